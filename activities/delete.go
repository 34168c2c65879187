package activities

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload"
)

// Deletion takes a cluster down, from the inside out.
type Deletion struct {
	inspector inspect.Inspector
}

// EmptyCluster removes the LoadBalancer Services and the provisioned volumes, while there is still
// a cluster to delete what is behind them.
func (a *Deletion) EmptyCluster(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	snapshot, err := j.mgmt.Clusters.Snapshot(ctx, j.ref)
	if err = cmp.Or(err, snapshot.CheckOwned()); err != nil || !snapshot.Initialized() {
		return err
	}
	var contents workload.Contents
	short := j.stepBegan().Add(j.op.Acceptance.Deadlines.Release)
	err = j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		seen, err := a.removeContents(ctx, j)
		switch force, late := j.op.Acceptance.Force, time.Now().After(short); {
		case err == nil:
			contents = seen
			return contract.WaitStatus{Done: seen.Status().Done || force && late, Message: seen.Status().Message}, nil
		case force || late && !j.cluster.HasRun():
			const leftover = "any load balancers and volumes of the cluster, which did not answer"
			return contract.WaitStatus{Done: true}, j.addLeftovers(ctx, leftover)
		case late:
			return contract.WaitStatus{}, j.overdue(short, err.Error())
		}
		return contract.WaitStatus{Message: "the cluster to answer; the last attempt failed: " + redact.Text(err.Error())}, nil
	})
	if err != nil {
		return err
	}
	return j.addLeftovers(ctx, contents.Leftovers()...)
}

func (a *Deletion) removeContents(ctx context.Context, j job) (workload.Contents, error) {
	ctx, cancel := context.WithTimeout(ctx, inspect.ReachTimeout)
	defer cancel()
	w, err := a.inspector.Reach(ctx, j.cluster)
	if err != nil {
		return workload.Contents{}, err
	}
	defer w.Close()
	contents, err := w.Contents(ctx)
	if err != nil {
		return contents, err
	}
	return contents, w.Remove(ctx, contents)
}

// DeleteMachines deletes the Cluster, and waits while Cluster API takes it down.
func (a *Deletion) DeleteMachines(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	return j.watch(ctx, in.Deadline, func(ctx context.Context, snapshot management.Snapshot) (contract.WaitStatus, error) {
		var err error
		if snapshot.Cluster == nil {
			// The informers may not have seen it yet.
			if snapshot, err = j.mgmt.Clusters.Snapshot(ctx, j.ref); err != nil {
				return contract.WaitStatus{}, err
			}
		}
		status, err := j.mgmt.Clusters.Delete(ctx, snapshot)
		return status, errors.Join(err, j.handleFinalizers(ctx, &status))
	})
}

// DeleteNamespace deletes the cluster's namespace, and with it every credential. An adopted cluster's stays, without what
// Slipway has put there.
func (a *Deletion) DeleteNamespace(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx).ignoringSite()
	if j.ref.Adopted() {
		kinds, err := j.db.Revisions.Kinds(ctx, j.cluster.ID)
		if err != nil {
			return err
		}
		return j.mgmt.Manifests.RemoveAll(ctx, j.ref, kinds)
	}
	changes, stop := j.mgmt.Watcher.Changes(j.ref)
	defer stop()
	return j.await(ctx, in.Deadline, changes, func(ctx context.Context) (contract.WaitStatus, error) {
		status, err := j.mgmt.Watcher.Namespaces.Delete(ctx, j.ref)
		if status.Done {
			status, err = j.mgmt.Namespaces.Delete(ctx, j.ref)
		}
		return status, errors.Join(err, j.handleFinalizers(ctx, &status))
	})
}

// unregister removes the credential of a cluster that was a management cluster. The record goes when the delete ends.
func (j job) unregister(ctx context.Context) error {
	m, err := postgres.Optional(j.db.ManagementClusters.LockOfCluster(ctx, j.cluster.ID))
	if m == nil {
		return err
	}
	return j.registry.Home.Registrations.Delete(ctx, m.Name)
}

// FindLeftovers removes what a late attempt may have made meanwhile, and lists what is still there.
func (a *Deletion) FindLeftovers(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	err := errors.Join(j.mgmt.Enrolment.RevokeTokens(ctx, j.ref), j.mgmt.Hosts.DeleteBindings(ctx, j.ref), j.unregister(ctx))
	if err != nil {
		return err
	}
	leftovers, err := j.mgmt.Namespaces.Leftovers(ctx, j.ref)
	if err != nil {
		return err
	}
	return j.addLeftovers(ctx, leftovers...)
}
