package api

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/render"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload/addons"
)

func (s *Server) plan(ctx context.Context, in *organizationBody) (*body[resource.Plan], error) {
	spec, problems := readSpec(in.RawBody, Named{Org: in.Org})
	plan := resource.Plan{Name: spec.Name, Organization: in.Org, Action: resource.Create}
	c, err := s.find(ctx, Named{Org: in.Org, Name: spec.Name})
	exists := err == nil
	switch {
	case !exists && failure.ReasonOf(err) == "":
		return nil, err
	case cluster.DeleteBegun(c.Status):
		return nil, failure.New(failure.WrongStatus, "%s is %s; its name is free once slipway delete %[1]s has finished", c.Name, c.Status)
	}
	if plan.Overtaken, err = operation.Overtaken(ctx, s.DB, c, spec); err != nil {
		return nil, err
	}
	planned, err := s.review(ctx, spec, problems, c)
	if err == nil {
		plan.Warnings, err = s.Reviewer.Verify(ctx, planned)
	}
	if len(plan.Overtaken) > 0 && len(problems) == 0 && failure.ReasonOf(err) == failure.Invalid {
		// That an old version cannot be gone back to is not what the user needs to hear first.
		return nil, failure.New(failure.Overtaken, "%s. As it is, it cannot be applied at all: %v",
			rollout.Describe(plan.Overtaken), err)
	} else if err != nil {
		return nil, err
	}
	if len(plan.Overtaken) > 0 {
		plan.Warnings = append(plan.Warnings, "Apply will refuse it, because "+rollout.DescribeOvertaken(plan.Overtaken)+".")
	}
	if !exists && s.Management.Several(ctx) {
		plan.ManagementCluster = planned.Management
	}
	snapshot := management.Snapshot{}
	if exists {
		if err := operation.RefuseIfHalfAdopted(c); err != nil {
			return nil, err
		}
		if snapshot, err = s.Management.Of(c).Clusters.Snapshot(ctx, c.Ref()); err != nil {
			return nil, err
		}
		if err := s.addDrift(ctx, &plan, c, snapshot); err != nil {
			return nil, err
		}
		holder := s.holder(ctx, c)
		plan.ETag, plan.Operation = c.ETag(), holder.ID
		plan.Action = actionFor(c, spec, holder, len(planned.Steps)+len(plan.Drift) > 0)
	}
	if len(planned.Steps) == 0 && len(plan.Drift) > 0 {
		for _, name := range planned.Final.SecretsInCluster() {
			if err := s.Management.Home.Secrets.MayEnterCluster(ctx, name, true); err != nil {
				return nil, err
			}
		}
	}
	// Only a drain that ends in a wipe can cost a local volume.
	var drained, wiped []string
	for _, step := range planned.Steps {
		described := describeStep(step, snapshot)
		if plan.Steps, drained = append(plan.Steps, described), append(drained, described.Drains...); len(step.InPlace) == 0 {
			wiped = append(wiped, described.Drains...)
		}
	}
	plan.Warnings = slices.Concat(planned.Warnings, plan.Warnings, stepWarnings(planned, snapshot),
		s.drainWarnings(ctx, c, drained, wiped))
	return ok(plan, nil)
}

// stepWarnings says what the steps' summaries and lists of machines do not show.
func stepWarnings(v planner.Plan, snapshot management.Snapshot) []string {
	if len(v.Steps) == 0 {
		return nil
	}
	var warnings []string
	if location := v.Asked.Backup.Location; location != "" && v.Upgrades() {
		warnings = append(warnings, "The cluster is backed up to "+location+" before the upgrade.")
	}
	for _, old := range v.Steps[0].Before.Addons {
		if !slices.ContainsFunc(v.Final.Addons, func(a cluster.Addon) bool { return a.Name == old.Name }) {
			warnings = append(warnings, "The add-on "+old.Name+" will be uninstalled. "+
				"Its objects are deleted, unless another add-on has them too. That includes the data of any PersistentVolumeClaim.")
		}
	}
	for _, step := range v.Steps {
		if !step.Replaces || step.Resumes {
			continue
		}
		var warning string
		switch role := step.Roles[0]; {
		case v.Steps[0].Resumes:
			warning = "The last update did not finish. Of the machines that are listed, those that are already as this file says are kept."
		case v.Resolved.OwnHosts() && role != cluster.ControlPlaneRole && len(snapshot.MachinesOf(role)) == 1 && !snapshot.HasSpare(role):
			warning = "The pool " + role + " has one node and no spare host, so it has no node until the new one has joined."
		}
		if warning != "" && !slices.Contains(warnings, warning) {
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

// holder returns the operation that has the cluster, if its workflow is still open.
func (s *Server) holder(ctx context.Context, c postgres.Cluster) postgres.Operation {
	op, err := s.DB.Operations.Get(ctx, c.Holder)
	if err != nil {
		return postgres.Operation{ID: c.Holder}
	} else if s.describeOperation(ctx, op).Ended() {
		return postgres.Operation{}
	}
	return op
}

// takesNoFile are the kinds that hold a cluster, and do not work towards its file.
var takesNoFile = []string{operation.MaintainHost, operation.RestoreCluster, operation.MoveCluster}

func actionFor(c postgres.Cluster, spec cluster.Spec, holder postgres.Operation, changes bool) resource.Action {
	switch same := cluster.Same(c.Spec, spec); {
	case same && holder.ID != "" && !slices.Contains(takesNoFile, holder.Kind):
		return resource.Wait
	case same && c.Status != cluster.Running:
		return resource.Resume
	case changes || c.Status != cluster.Running:
		return resource.Update
	}
	return resource.None
}

func describeStep(step planner.Step, snapshot management.Snapshot) resource.PlanStep {
	described := resource.PlanStep{
		Summary: step.Summary, Spares: management.Shortfall(snapshot.Hosts, step.Hosts), Diff: render.Diff(step.Before, step.After),
		Restarts: step.Components, APIDowntime: step.APIDowntime,
	}
	for _, role := range step.InPlace {
		for _, n := range snapshot.NodesOf(role) {
			if step.Resumes && !n.Marked() {
				continue
			}
			described.Updates = append(described.Updates, n.Name())
			switch restarts := n.Differs(step.Before.Nodes[role].Digest(), step.After.Nodes[role].Digest()); {
			case restarts && step.Drain > 0:
				described.Drains = append(described.Drains, n.Name())
			case restarts && step.Resumes:
				described.Restarts = []string{"what the last update has changed"}
				described.APIDowntime = described.APIDowntime || role == cluster.ControlPlaneRole && step.State.Sizes()[role] == 1
			}
		}
	}
	for _, role := range step.Roles {
		replaced := step.Replaces && !step.Resumes
		for _, machine := range snapshot.MachinesOf(role) {
			if replaced {
				described.Replaces = append(described.Replaces, strings.TrimSuffix(machine.Name+" on "+machine.Status.NodeRef.Name, " on "))
			}
			if machine.Status.NodeRef.IsDefined() && (replaced || step.State.Sizes()[role] < step.Before.Values.Cluster.Sizes()[role]) {
				described.Drains = append(described.Drains, machine.Status.NodeRef.Name)
			}
		}
	}
	return described
}

func (s *Server) drainWarnings(ctx context.Context, c postgres.Cluster, drained, wiped []string) []string {
	if len(drained) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var warnings []string
	w, err := s.Inspector.Reach(ctx, c)
	if err == nil {
		defer w.Close()
		warnings, err = w.DrainWarnings(ctx, drained, wiped)
	}
	if err != nil {
		return []string{
			"The cluster does not answer, so its disruption budgets and local volumes could not be checked: " + redact.Text(err.Error()),
		}
	}
	return warnings
}

// current renders the revision that a cluster has, which gives what its commit holds.
func (s *Server) current(ctx context.Context, c postgres.Cluster) (postgres.Revision, render.Output, error) {
	revision, err := postgres.Optional(s.DB.Revisions.Get(ctx, c.ID, c.Revision))
	if err != nil {
		return postgres.Revision{}, render.Output{}, err
	} else if revision == nil {
		return postgres.Revision{}, render.Output{}, failure.New(failure.WrongStatus, "nothing has been committed for %s yet", c.Name)
	}
	output, err := admission.Render(ctx, s.DB.Templates, *revision)
	return *revision, output, err
}

// addDrift looks at the management cluster, the add-ons and the nodes now. Of git, which only workers
// read, and of a cluster that does not answer, it has the last health check's word.
func (s *Server) addDrift(ctx context.Context, plan *resource.Plan, c postgres.Cluster, snapshot management.Snapshot) error {
	if c.Status != cluster.Running {
		return nil
	}
	revision, output, err := s.current(ctx, c)
	if err != nil {
		return err
	}
	secrets, err := s.Management.Home.Secrets.Values(ctx, c.Organization, output.Secrets())
	if err != nil {
		return err
	}
	plan.Drift, err = s.Management.Of(c).Manifests.Drift(ctx, management.ManifestSet{
		Ref: c.Ref(), Revision: revision.Revision, Objects: output.Objects, Secrets: secrets,
	})
	if err != nil {
		return err
	}
	plan.Drift = append(plan.Drift, resource.DriftOf(resource.GitDrift, c.Health.Drift)...)
	bounded, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	health, uid := s.Inspector.Inspect(bounded, c, true, func(context.Context) (management.Snapshot, error) { return snapshot, nil })
	var inAddons []addons.Drift
	if uid != "" {
		inAddons, err = s.Inspector.AddonDrift(ctx, c, output.Addons, secrets)
	} else if len(output.Addons) > 0 {
		err = errors.New(health.Message)
	}
	for _, d := range inAddons {
		plan.Drift = append(plan.Drift, d.String())
	}
	if err != nil {
		plan.Warnings = append(plan.Warnings, addons.DriftUnknownWarning(secrets, err))
		plan.Drift = append(plan.Drift, resource.DriftOf(resource.AddonDrift, c.Health.Drift)...)
	}
	plan.Drift = append(plan.Drift, health.Drift...)
	return nil
}

func (s *Server) planDelete(ctx context.Context, in *Deletion) (*body[resource.DeletePlan], error) {
	c, err := s.find(ctx, in.Named)
	if err != nil {
		return nil, err
	}
	plan, err := s.Operations.PlanDelete(ctx, c, in.input())
	if failure.ReasonOf(err) != "" {
		// A delete that has begun is not checked again.
		if !cluster.DeleteBegun(c.Status) {
			plan.Refusal, plan.Reason = err.Error(), string(failure.ReasonOf(err))
		}
		err = nil
	}
	return ok(plan, err)
}
