package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// pauseNotice is how long the control plane's controller gets to show that it is paused. One that is down reads afresh when it starts.
const pauseNotice = 20 * time.Second

// A RestoreInput is the input of a step that depends on where the backup goes.
type RestoreInput struct {
	WaitInput
	Target RestoreTarget `json:"target"`
}

// watchLive is a wait that acts on what it sees, so it goes by the API server's answer, and only while its step is the present one.
func (a *Restores) watchLive(ctx context.Context, deadline time.Time, check snapshotFunc) error {
	j := jobOf(ctx)
	changes, stop := j.mgmt.Watcher.Changes(j.ref)
	defer stop()
	return j.await(ctx, deadline, changes, a.whilePresent(j, check))
}

func (a *Restores) whilePresent(j job, check snapshotFunc) statusFunc {
	return func(ctx context.Context) (contract.WaitStatus, error) {
		s, err := j.mgmt.Clusters.Snapshot(ctx, j.ref)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		if past, err := j.isPast(ctx); past || err != nil {
			return contract.WaitStatus{Done: err == nil}, err
		} else if s.ControlPlane == nil {
			return contract.WaitStatus{}, errors.New("the control plane does not exist")
		}
		return check(ctx, s)
	}
}

// StopControlPlanes is a restore's first effect. It pauses what would fight the restore, and takes every other control plane
// out, so that at no moment do two of them serve different data.
func (a *Restores) StopControlPlanes(ctx context.Context, in RestoreInput) error {
	j, began := jobOf(ctx), time.Now()
	return a.watchLive(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		if err := j.checkTarget(s, in.Target); err != nil {
			return contract.WaitStatus{}, err
		}
		if paused, err := j.mgmt.Clusters.PauseForRestore(ctx, s); err != nil || !paused && time.Since(began) < pauseNotice {
			return contract.WaitStatus{Message: "Cluster API to pause the control plane"}, err
		}
		if h, _ := s.Host(in.Target.Host); h.Status.Silent {
			return j.targetIsSilent(h), nil
		}
		status, err := j.mgmt.Clusters.Supersede(ctx, s, in.Target.Machine)
		if err == nil {
			err = j.mgmt.Clusters.CountRestore(ctx, s, j.op.Acceptance.Restore.Number)
		}
		status.Done = status.Done && err == nil
		return status, err
	})
}

// checkTarget fails if the host can no longer take the backup.
func (j job) checkTarget(s management.Snapshot, target RestoreTarget) error {
	h, _ := s.Host(target.Host)
	if machine, staying := s.StayingMachineOn(h); !management.HoldsRestore(h, j.op.FirstRunID) || !h.DeletionTimestamp.IsZero() ||
		target.InPlace && (!staying || machine.Name != target.Machine) {
		return failure.New(failure.HostFailed,
			"%s was taken out while it held the backup; run slipway retry %s to use another host", target.Host, j.cluster.Name)
	}
	return nil
}

func (j job) targetIsSilent(h hosts.SlipwayHost) contract.WaitStatus {
	return contract.WaitStatus{
		Message: h.Name + ": " + h.Status.Message,
		Hint:    fmt.Sprintf("To use another host, run slipway cancel %s, and then the restore again", j.cluster.Name),
	}
}

// MoveEndpoint returns a revision that is the cluster's current one, but on the node-local balancer.
func (a *Restores) MoveEndpoint(ctx context.Context, _ StepRef) (number int, err error) {
	j := jobOf(ctx)
	err = a.db.Transact(ctx, func(tx *postgres.DB) error {
		c, err := tx.Clusters.LockOf(ctx, j.op.ID)
		if err != nil || c.Holder != j.op.ID {
			return errors.Join(err, errors.New("the cluster could not be locked for the restore"))
		}
		revision, err := tx.Revisions.Get(ctx, c.ID, c.Revision)
		if number = c.Revision; err != nil || revision.State.OnBalancer() {
			return err
		}
		revision.Summary = "Move the cluster's endpoint to the node-local balancer"
		revision.State, c.Resolved = revision.State.MovedToBalancer(), c.Resolved.MovedToBalancer()
		if c.Spec.ControlPlane.NodeLocalBalancer != nil {
			c.Generation = max(c.Generation, c.HighestGeneration) + 1
			revision.Asked.ControlPlane.NodeLocalBalancer, c.Spec.ControlPlane.NodeLocalBalancer = nil, nil
		}
		if number, err = tx.Revisions.Add(ctx, revision); err != nil {
			return err
		}
		return tx.Clusters.Save(ctx, c)
	})
	return number, err
}

// RestoreEtcd has the host start a control plane on the backup's data, as etcd's only member.
func (a *Restores) RestoreEtcd(ctx context.Context, in RestoreInput) error {
	j := jobOf(ctx)
	return a.watchLive(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		switch h, _ := s.Host(in.Target.Host); {
		case j.checkTarget(s, in.Target) != nil:
			return contract.WaitStatus{}, j.checkTarget(s, in.Target)
		case h.Status.Silent:
			return j.targetIsSilent(h), nil
		case in.Target.InPlace:
			return a.restoreInPlace(ctx, j, h)
		}
		return a.restoreOnSpare(ctx, j, s, in.Target)
	})
}

func (a *Restores) restoreInPlace(ctx context.Context, j job, h hosts.SlipwayHost) (contract.WaitStatus, error) {
	task, status := hosts.Task{ID: j.op.FirstRunID, Action: hosts.TaskRestore}, contract.WaitStatus{Message: management.TaskStatus(h)}
	switch outcome, why := management.TaskOutcome(h, task.ID); {
	case outcome == hosts.Pass:
		return contract.WaitStatus{Done: true}, nil
	case outcome != "":
		return status, failure.New(failure.HostFailed,
			"on %s, %s. Run slipway retry %s to try again, or restore another backup or onto another host", h.Name, why, j.cluster.Name)
	case management.TaskRuns(h) || management.HasTask(h, task.ID):
		return status, nil
	}
	return status, j.mgmt.Hosts.GiveTask(ctx, h, task)
}

func (a *Restores) restoreOnSpare(ctx context.Context, j job, s management.Snapshot, target RestoreTarget) (contract.WaitStatus, error) {
	status, err := s.RestoredStatus(target.Host, target.Machine)
	if err != nil || s.HasMachine(target.Machine) {
		return status, err
	}
	if target.MovesEndpoint && s.Endpoint() != enrolment.BalancerEndpoint {
		return contract.WaitStatus{Message: "the Cluster to show its new endpoint"}, nil
	}
	return status, j.mgmt.Clusters.AddRestoredMachine(ctx, s, target.Machine, target.Host, j.op.FirstRunID)
}

// ResumeClusterAPI lets the control plane grow again, and repair come again, once the Machines agree with the Nodes.
func (a *Restores) ResumeClusterAPI(ctx context.Context, in WaitInput) error {
	j, began := jobOf(ctx), time.Now()
	return a.watchLive(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		if status, err := j.mgmt.Clusters.SupersededGone(ctx, s); err != nil || !status.Done {
			return status, err
		}
		if status := s.NodesSeen(); !status.Done && time.Since(began) < nodeGrace {
			return status, nil
		}
		err := j.mgmt.Clusters.ResumeAfterRestore(ctx, s)
		return contract.WaitStatus{Done: err == nil}, err
	})
}
