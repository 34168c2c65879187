package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// theHost returns the host that the operation is about, in a list of one or none.
func (j job) theHost(all []hosts.SlipwayHost) []hosts.SlipwayHost {
	return slices.DeleteFunc(slices.Clone(all), func(h hosts.SlipwayHost) bool { return h.Spec.EnrolmentID != j.op.Acceptance.Enrolment })
}

// Hosts takes hosts out of service, and back in.
type Hosts struct {
	revisions postgres.Revisions
}

// recheckHostRemoval repeats the acceptance's check just before the first effect, since the operation
// may have waited for a worker meanwhile.
func (a *Hosts) recheckHostRemoval(ctx context.Context, j job) error {
	snapshot, err := j.mgmt.Clusters.Snapshot(ctx, j.ref)
	for _, host := range j.theHost(snapshot.Hosts) {
		if err == nil && host.DeletionTimestamp.IsZero() && host.Spec.SetAside == nil {
			return operation.CheckHostRemoval(j.op.Kind, j.cluster, snapshot, host, j.op.Acceptance.Force)
		}
	}
	return err
}

// ReleaseHost drains, wipes and forgets the operation's host.
func (a *Hosts) ReleaseHost(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	if err := a.recheckHostRemoval(ctx, j); err != nil {
		return err
	}
	if err := a.release(ctx, j, in.Deadline, j.theHost); err != nil {
		return err
	}
	tombstones, err := j.mgmt.Hosts.Tombstones(ctx, j.ref, j.op.Acceptance.Host)
	return errors.Join(err, j.addLeftovers(ctx, tombstones...))
}

// release releases some of the cluster's hosts and waits until they are gone. It gives hosts that
// do not answer only a short while, since no wait is likely to help.
func (a *Hosts) release(ctx context.Context, j job, deadline time.Time, choose func([]hosts.SlipwayHost) []hosts.SlipwayHost) error {
	accepted := j.op.Acceptance
	giveUp := j.stepBegan().Add(accepted.Deadlines.Release)
	return j.watch(ctx, deadline, func(ctx context.Context, snapshot management.Snapshot) (contract.WaitStatus, error) {
		left := choose(snapshot.Hosts)
		if len(left) == 0 {
			all, err := j.mgmt.Hosts.List(ctx, j.ref)
			if left = choose(all); err != nil {
				return contract.WaitStatus{}, err
			}
		}
		status, silent := snapshot.HostsGone(left)
		// Cluster API deletes a Node only after its host has gone.
		if status.Done && accepted.Host != "" && !accepted.Force && snapshot.DeletingNode(accepted.Host) {
			return contract.WaitStatus{Message: "Cluster API to delete the node " + accepted.Host}, nil
		}
		if !accepted.Force && silent && time.Now().After(giveUp) {
			return status, j.overdue(giveUp, status.Message)
		}
		err := j.mgmt.Hosts.Release(ctx, left, accepted.Force)
		// Only the delete of the whole cluster may get past finalizers.
		if accepted.Host == "" {
			err = errors.Join(err, j.handleFinalizers(ctx, &status))
		}
		return status, err
	})
}

// ReplaceHost sets the operation's host aside, and waits until a spare has taken its place.
func (a *Hosts) ReplaceHost(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	revision, err := a.revisions.Get(ctx, j.cluster.ID, j.cluster.Revision)
	if err := cmp.Or(err, a.recheckHostRemoval(ctx, j)); err != nil {
		return err
	}
	rollout := management.Rollout{State: revision.State, Roles: []string{j.op.Acceptance.Role}}
	return j.watchAndConfirm(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		status := rollout.Status(s)
		for _, host := range j.theHost(s.Hosts) {
			if _, working := s.MachineOn(host); working || host.Spec.SetAside == nil {
				status.Done, status.Message = false, cmp.Or(status.Message, "the removal of the machine on "+host.Name)
				return status, j.mgmt.Hosts.SetAside(ctx, s, host, "replaced by the operation "+j.op.ID)
			}
		}
		return status, nil
	})
}

// ReinstateHost lets the operation's host be claimed again.
func (a *Hosts) ReinstateHost(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	all, err := j.mgmt.Hosts.List(ctx, j.ref)
	return errors.Join(err, j.mgmt.Hosts.Reinstate(ctx, j.theHost(all)))
}

// ReleaseHosts waits until every host has wiped itself and left.
func (a *Hosts) ReleaseHosts(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	j.closesSite = true
	return a.release(ctx, j, in.Deadline, slices.Clone)
}
