package activities

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"golang.org/x/time/rate"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/render"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// probeInterval is how long an API that should be up may be silent before a wait tries it, and how often it then does.
const probeInterval = 10 * time.Second

// Machines waits for Cluster API's rollouts, halts them, and tries their flags beforehand.
type Machines struct {
	revisions postgres.Revisions
	templates postgres.Templates
	inspector inspect.Inspector
}

// A MachinesInput is the input of a wait for machines.
type MachinesInput struct {
	WaitInput
	Revision int      `json:"revision"`
	Roles    []string `json:"roles,omitempty"`
}

func (in MachinesInput) revision() int { return in.Revision }

// AwaitControlPlane waits until the cluster's API answers.
func (a *Machines) AwaitControlPlane(ctx context.Context, in MachinesInput) error {
	return a.awaitRollout(ctx, in, (*management.Rollout).ControlPlaneStatus)
}

// AwaitMachines waits until each machine of the roles is as the revision wants it, and has a Ready node.
func (a *Machines) AwaitMachines(ctx context.Context, in MachinesInput) error {
	return a.awaitRollout(ctx, in, (*management.Rollout).Status)
}

func (a *Machines) awaitRollout(
	ctx context.Context, in MachinesInput, check func(*management.Rollout, management.Snapshot) contract.WaitStatus,
) error {
	j := jobOf(ctx)
	revision, err := a.revisions.Get(ctx, j.cluster.ID, in.Revision)
	if err != nil {
		return err
	}
	rollout, probe := &management.Rollout{Revision: revision.Revision, State: revision.State, Roles: in.Roles}, a.prober(j)
	applied := j.appliedAt()
	return j.watchAndConfirm(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		if err := s.EndpointHostFailure(); err != nil {
			return contract.WaitStatus{}, err
		}
		if err := s.JoinFailure(j.rolesThatStop(in), applied); err != nil {
			return contract.WaitStatus{}, err
		}
		found := check(rollout, s)
		if !found.Done && s.APIUnreachable() {
			found = probe(ctx, found)
		}
		// Given back any sooner, a host would go to a machine of the file that it failed with.
		again := slices.DeleteFunc(failedBefore(j.op, s.Hosts), func(h hosts.SlipwayHost) bool { return !rollout.Adopted(s, h.Spec.Role) })
		return found, j.mgmt.Hosts.Reinstate(ctx, again)
	})
}

// rolesThatStop returns the roles whose rollout ends at the first host that fails to join. A new cluster
// and a pool that only grows have nothing to lose, and go on with their spares.
func (j job) rolesThatStop(in MachinesInput) []string {
	accepted := j.op.Acceptance
	switch i := slices.IndexFunc(accepted.Changes, func(c contract.Change) bool { return c.Revision == in.Revision }); {
	case i < 0:
	case accepted.Changes[i].Replaces:
		return in.Roles
	case !accepted.Building && slices.Contains(in.Roles, hosts.ControlPlaneRole):
		return []string{hosts.ControlPlaneRole}
	}
	return nil
}

// appliedAt returns when the operation last began to apply a revision.
func (j job) appliedAt() time.Time {
	for _, step := range slices.Backward(j.op.Steps) {
		if step.Activity == "Apply" {
			return step.StartedAt
		}
	}
	return j.op.RequestedAt
}

// prober returns a function that adds to a wait's message why the cluster's API does not answer Slipway.
func (a *Machines) prober(j job) func(context.Context, contract.WaitStatus) contract.WaitStatus {
	var problem string
	began, sometimes := time.Now(), rate.Sometimes{Interval: probeInterval}
	return func(ctx context.Context, status contract.WaitStatus) contract.WaitStatus {
		if time.Since(began) > probeInterval {
			sometimes.Do(func() { problem = a.probe(ctx, j) })
		}
		if problem != "" {
			status.Message += ". " + problem
			status.Hint = "Open that port to Slipway's workers and to the management cluster"
		}
		return status
	}
}

func (a *Machines) probe(ctx context.Context, j job) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	w, err := a.inspector.Reach(ctx, j.cluster)
	if failure.ReasonOf(err) == failure.Invalid {
		return err.Error()
	} else if err != nil {
		return ""
	}
	defer w.Close()
	// Any answer will do, but none is a *url.Error.
	if silence, silent := errors.AsType[*url.Error](w.RESTClient().Get().AbsPath("/livez").MaxRetries(0).Do(ctx).Error()); silent {
		return redact.Text("Slipway cannot reach the cluster's API at " + w.Config.Cluster.Server + ": " + silence.Err.Error())
	}
	return ""
}

// A HaltInput names the roles whose rollouts are to stop. It has no revision, so that a halt is never skipped.
type HaltInput struct {
	WaitInput
	Roles []string `json:"roles,omitempty"`
}

// Halt keeps Cluster API from replacing any more of the roles' machines, until the next apply.
func (a *Machines) Halt(ctx context.Context, in HaltInput) error {
	j := jobOf(ctx)
	return j.watch(ctx, in.Deadline, func(ctx context.Context, _ management.Snapshot) (contract.WaitStatus, error) {
		// The informers may not show the rollout yet.
		snapshot, err := j.mgmt.Clusters.Snapshot(ctx, j.ref)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		return j.mgmt.Clusters.Halt(ctx, snapshot, in.Roles, time.Now().After(in.Deadline))
	})
}

// A TrialInput names the role of a revision whose flags are to be tried.
type TrialInput struct {
	WaitInput
	Revision int    `json:"revision"`
	Role     string `json:"role"`
}

func (in TrialInput) revision() int { return in.Revision }

// TryFlags has one of the cluster's hosts start a role's components with the revision's version and
// flags, apart from the cluster, and fails if one of them does not come up.
func (a *Machines) TryFlags(ctx context.Context, in TrialInput) error {
	j := jobOf(ctx)
	revision, err := a.revisions.Get(ctx, j.cluster.ID, in.Revision)
	if err != nil {
		return err
	}
	output, err := admission.Render(ctx, a.templates, revision)
	if err != nil {
		return err
	}
	trial := j.trialOf(output, in.Revision, in.Role)
	return j.watchAndConfirm(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		return j.mgmt.Hosts.Try(ctx, s, in.Role, trial)
	})
}

func (j job) trialOf(output render.Output, revision int, role string) hosts.Trial {
	return hosts.Trial{
		ID: fmt.Sprintf("%s/%d/%s", j.op.FirstRunID, revision, role), Version: output.Values.Cluster.VersionOf(role),
		ControlPlane: role == hosts.ControlPlaneRole, Flags: output.Flags[role],
	}
}
