package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// RestoreCluster takes a cluster on own hosts back to a backup, or makes it again from one.
const RestoreCluster = "RestoreCluster"

// RestoreInput is the input of RestoreCluster.
type RestoreInput struct {
	contract.Target
	resource.RestoreRequest

	// Retry goes on with a restore of the same backup that has stopped, and does not replace the data again if that had done so.
	Retry bool `json:"retry,omitempty"`
}

func init() {
	register(Kind{
		Name: RestoreCluster, Verb: "restore", Input: reflect.TypeFor[RestoreInput](), Role: resource.Editor,
		Exclusive: true, EndsIn: cluster.Running, ChangesNodes: true,
		StartsFrom:  []cluster.Status{noCluster, cluster.Running, cluster.UpdateError, cluster.BootstrapError, cluster.InstallError},
		Preliminary: []string{"CheckBackup", "FetchBackup", "TakeBackup"},
		admit:       admitRestore, cleanUp: releaseSnapshot,
		retryInput: func(_ context.Context, _ *postgres.DB, _ postgres.Cluster, last postgres.Operation) (json.RawMessage, error) {
			restore := last.Acceptance.Restore
			request := resource.RestoreRequest{From: restore.Backup, Location: restore.Location, Host: restore.Host}
			return json.Marshal(RestoreInput{Target: last.Acceptance.Target, RestoreRequest: request, Retry: true})
		},
		advice: advice{
			overdue: func(op postgres.Operation) string {
				if !hasBegun(op) {
					return "Run the restore again once that is mended"
				}
				return "Run slipway describe " + op.ClusterName + " to see more, and slipway retry " + op.ClusterName + " to go on"
			},
			interrupted: "the cluster may be down, and is not repaired, until slipway retry has finished the restore",
		},
	})
}

func hasBegun(op postgres.Operation) bool {
	return hadEffect(postgres.OpenOperation{Kind: op.Kind, Steps: op.Steps, ClusterBefore: &postgres.ClusterState{}})
}

// stageOf returns how far a restore has come, with those that it is a retry of.
func stageOf(op postgres.Operation) contract.RestoreStage {
	began := func(activity string) bool {
		return slices.ContainsFunc(op.Steps, func(step resource.Step) bool { return step.Activity == activity })
	}
	switch {
	case began("ResumeClusterAPI") && op.Steps[len(op.Steps)-1].Activity != "ResumeClusterAPI":
		return contract.NodesRestored
	case began("RejoinNodes"):
		return contract.DataRestored
	}
	return op.Acceptance.Restore.Done
}

// stoppedRestore returns the restore that has left a cluster in an error, or nil.
func stoppedRestore(ctx context.Context, db *postgres.DB, c *postgres.Cluster) (*postgres.Operation, error) {
	if c == nil || c.Holder != "" || c.Status == cluster.Running {
		return nil, nil
	}
	last, err := postgres.Optional(toRetry(ctx, db, *c))
	if last == nil || last.Kind != RestoreCluster {
		return nil, err
	}
	return last, nil
}

// refuseDuringRestore refuses to change or back up a cluster that a restore has, or has left halfway.
func refuseDuringRestore(ctx context.Context, db *postgres.DB, c postgres.Cluster) error {
	if holder, err := postgres.Optional(db.Operations.Get(ctx, c.Holder)); err != nil || holder != nil && holder.Kind == RestoreCluster {
		return cmp.Or(err, refuseIfHeld(ctx, db, &c))
	}
	stopped, err := stoppedRestore(ctx, db, &c)
	if stopped == nil || stageOf(*stopped) == contract.NodesRestored {
		return err
	}
	return failure.New(failure.WrongStatus,
		"the restore of %s has stopped halfway; finish it with slipway retry %[1]s, or restore another backup", c.Name)
}

func (m *Manager) managesItself(ctx context.Context, c postgres.Cluster) bool {
	records, _ := m.Management.Records(ctx)
	return slices.ContainsFunc(records, func(r postgres.ManagementCluster) bool { return r.Name == c.Management && r.ClusterID == c.ID })
}

// ReviewRestore says what a restore would do, or why it would be refused. c is nil if no cluster has the name.
func (m *Manager) ReviewRestore(ctx context.Context, c *postgres.Cluster, in RestoreInput, id string) (admission.Restore, error) {
	stopped, err := stoppedRestore(ctx, m.DB, c)
	switch {
	case err != nil:
		return admission.Restore{}, err
	case c == nil:
		c = &postgres.Cluster{ID: id, Name: in.Name, Organization: in.Organization}
	case cluster.DeleteBegun(c.Status):
		err = failure.New(failure.WrongStatus, "%s is %s; finish that with slipway delete %[1]s, and then restore it", c.Name, c.Status)
	case c.Holder != "":
		err = refuseIfHeld(ctx, m.DB, c)
	case m.managesItself(ctx, *c):
		err = failure.New(failure.WrongStatus, "%s is its own management cluster, so a restore would undo Slipway's own work in it; "+
			"move it to another first, or see \"Restore by hand\" in docs/cluster-backups.md", c.Name)
	case cluster.NeverRan(c.Status) && stopped == nil:
		err = failure.New(failure.WrongStatus, "this %s has never run; to bring back an earlier cluster of its name, delete it first",
			c.Name)
	}
	if err != nil {
		return admission.Restore{}, err
	}
	review, err := m.Reviewer.ReviewRestore(ctx, m.DB, *c, in.RestoreRequest)
	records, _ := m.Management.Records(ctx)
	if slices.ContainsFunc(records, func(r postgres.ManagementCluster) bool { return r.ClusterID == c.ID }) {
		review.Plan.Warnings = append(review.Plan.Warnings, c.Name+" is a management cluster. A cluster that has left it since the backup "+
			"comes back too, and is then acted on from two places. First read docs/management-clusters.md.")
	}
	return review, err
}

func admitRestore(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[RestoreInput](r.Input)
	r.setTarget(in.Target, &problems)
	if problems.Merge(admission.ValidateRestore(in.RestoreRequest)); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	in.Organization = r.op.Organization
	seen, err := r.currentCluster(ctx)
	if err != nil {
		return nil, err
	}
	id := ownership.NewID()
	file, err := r.planRestore(ctx, seen, in, id)
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		if c == nil && seen == nil {
			c = &postgres.Cluster{
				ID: id, Organization: in.Organization, Name: in.Name, CreatedAt: r.op.RequestedAt,
				Health: resource.Health{State: resource.Unknown},
			}
			if err := cmp.Or(tx.Organizations.LockShared(ctx, in.Organization, ""), r.refuseIfDeleteCameFirst(ctx, tx)); err != nil {
				return err
			}
		} else if c == nil || seen == nil || c.LastOperation != seen.LastOperation || c.Holder != "" || c.Paused != seen.Paused {
			return errors.New("the cluster has changed meanwhile")
		}
		return r.takeRestore(ctx, tx, c, file)
	}, err
}

// planRestore fills in the acceptance's Restore, and returns the plan of the cluster if that has to be built or gets a new file.
func (r *request) planRestore(ctx context.Context, c *postgres.Cluster, in RestoreInput, id string) (*planner.Plan, error) {
	accepted := &r.op.Acceptance
	stopped, err := stoppedRestore(ctx, r.DB, c)
	if err != nil {
		return nil, err
	}
	if in.Retry && stopped != nil && stopped.Acceptance.Restore.Backup == in.From && stageOf(*stopped) > 0 {
		accepted.Restore = stopped.Acceptance.Restore
		accepted.Restore.Done = stageOf(*stopped)
		return nil, nil
	}
	review, err := r.ReviewRestore(ctx, c, in, id)
	if err != nil {
		return nil, err
	}
	earlier, err := r.DB.Operations.Count(ctx, in.Organization, in.Name, RestoreCluster)
	m := review.Manifest
	accepted.Warnings, accepted.Restore = review.Plan.Warnings, contract.Restore{
		Location: review.Plan.Backup.Location, Backup: m.ID, TakenAt: m.CreatedAt, ClusterID: m.ClusterID, Revision: m.Revision,
		Host: strings.ToLower(in.Host), Server: cmp.Or(r.APIURL, r.Origin.Server), Number: earlier + 1,
		NewFile:          review.File != nil && !review.File.Building,
		UpdateUnfinished: c != nil && c.Status == cluster.UpdateError && (stopped == nil || stopped.Acceptance.Restore.UpdateUnfinished),
	}
	if accepted.Restore.Server == "" {
		return nil, failure.New(failure.WrongStatus, "the workers lack the setting api.url, so they cannot tell a host where to "+
			"download the backup; give them that, or use slipway restore")
	}
	return review.File, err
}

func (r *request) takeRestore(ctx context.Context, tx *postgres.DB, c *postgres.Cluster, file *planner.Plan) error {
	accepted := &r.op.Acceptance
	if file != nil && file.Building {
		err := r.takeChange(ctx, tx, c, file.Asked, *file)
		accepted.ManualInstall, accepted.DeleteOnFailure = false, false
		if err == nil {
			accepted.Current = restoredChange(accepted.Changes[0])
		}
		return err
	}
	if err := refuseConcurrentRemoval(ctx, tx, *c, ""); err != nil {
		return err
	}
	change, err := changeToRestore(ctx, tx, c, file)
	if err != nil {
		return err
	}
	// A host that has failed an earlier restore gets another try.
	accepted.Current, accepted.Role, accepted.Recovers = restoredChange(change), cluster.ControlPlaneRole, c.Status == cluster.UpdateError
	if location := c.Spec.Backup.Location; location != "" {
		accepted.Backup = contract.Backup{Location: location, Reason: resource.BeforeRestore, Optional: true}
	}
	c.Status = cluster.Updating
	r.hold(c)
	return tx.Clusters.Save(ctx, *c)
}

// changeToRestore returns all of the cluster's revision, or of a new one if there is a file.
func changeToRestore(ctx context.Context, tx *postgres.DB, c *postgres.Cluster, file *planner.Plan) (change contract.Change, err error) {
	if file != nil {
		if err := cmp.Or(takeFile(ctx, tx, c, file.Asked, file.Resolved), tx.Templates.SaveRevision(ctx, file.Template)); err != nil {
			return change, err
		}
		change = planner.FullChange("Take the file of a restore", file.Resolved, file.Final)
		change.Revision, err = revisionFor(ctx, tx, *c, planner.Step{Change: change, State: file.Resolved, After: file.Final})
		return change, err
	}
	revision, err := tx.Revisions.Get(ctx, c.ID, c.Revision)
	if err != nil {
		return change, err
	}
	output, err := admission.Render(ctx, tx.Templates, revision)
	change = planner.FullChange("", revision.State, output)
	change.Revision = c.Revision
	return change, err
}

// restoredChange returns the change that brings all that a backup has of a cluster up to that cluster's revision.
func restoredChange(full contract.Change) contract.Change {
	return contract.Change{
		Summary: full.Summary, Revision: full.Revision, Roles: full.Roles, Machines: full.Machines, Addons: full.Addons, DropsAddons: true,
	}
}

// releaseSnapshot takes back the snapshot, its key, and the tasks that no host has begun.
func releaseSnapshot(ctx context.Context, m *Manager, op postgres.Operation) error {
	c, err := postgres.Optional(m.DB.Clusters.Get(ctx, op.ClusterID))
	if c == nil || c.Holder != op.ID {
		return err
	}
	mgmt := m.Management.Of(*c)
	all, err := mgmt.Hosts.List(ctx, c.Ref())
	for _, h := range all {
		err = errors.Join(err, mgmt.Hosts.WithdrawTask(ctx, h), mgmt.Hosts.WithdrawRestore(ctx, h))
	}
	return errors.Join(err, mgmt.ClusterSecrets.DeleteSnapshotKey(ctx, c.Ref()))
}
