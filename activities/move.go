package activities

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/management/move"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Moves takes clusters to other management clusters.
type Moves struct{ manager *operation.Manager }

// errPast ends an attempt whose operation has gone on from its step.
var errPast = errors.New("the operation has gone on")

func (a *Moves) moveOf(j job) move.Move {
	accepted := j.op.Acceptance
	return move.Move{
		Marker: move.Marker{Ref: j.ref, Move: j.op.FirstRunID},
		From:   a.manager.Side(accepted.Management), To: a.manager.Side(accepted.MoveTo),
		Fence: func(ctx context.Context) error {
			if past, err := j.isPast(ctx); !past || err != nil {
				return err
			}
			return errPast
		},
	}
}

// A movePass is a statusFunc that goes by a move.
type movePass func(context.Context, move.Move) (contract.WaitStatus, error)

// beforeSwitch is a wait that writes. One that was overtaken in the middle leaves markers, so that the sweep undoes what it wrote.
func (a *Moves) beforeSwitch(ctx context.Context, in WaitInput, pass movePass) (err error) {
	j := jobOf(ctx).ignoringSite()
	m := a.moveOf(j)
	if m.Kinds, err = j.db.Revisions.Kinds(ctx, j.cluster.ID); err != nil {
		return err
	}
	return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		if err := m.Fence(ctx); err != nil {
			return contract.WaitStatus{Done: errors.Is(err, errPast)}, ignorePast(err)
		}
		status, err := pass(ctx, m)
		if activity.GetInfo(ctx).ActivityType.Name == "CheckMove" {
			// It writes only the markers, and a target that it has refused must get none.
			return status, ignorePast(err)
		}
		lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		if late := m.Fence(lasting); !errors.Is(err, errPast) && (errors.Is(late, errPast) || failure.ReasonOf(late) != "") {
			_ = errors.Join(m.From.Mark(lasting, m.Marker), m.To.Mark(lasting, m.Marker))
		}
		return status, ignorePast(err)
	})
}

func ignorePast(err error) error {
	if errors.Is(err, errPast) {
		return nil
	}
	return err
}

// CheckMove waits for the end of what earlier moves have left, and then checks that the target can take the cluster.
func (a *Moves) CheckMove(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	return a.beforeSwitch(ctx, in, func(ctx context.Context, m move.Move) (contract.WaitStatus, error) {
		for _, side := range []*move.Side{m.From, m.To} {
			earlier, err := side.Marker(ctx, j.ref)
			switch {
			case registry.IsDown(err) && time.Since(j.stepBegan()) > j.op.Acceptance.Deadlines.Release:
				return contract.WaitStatus{}, failure.New(failure.Unreachable, "a move needs both management clusters, but %v",
					j.mgmt.Down(ctx, err))
			case err != nil:
				return contract.WaitStatus{}, err
			case earlier.Move == "" || earlier.Move == m.Move:
				continue
			}
			if status, err := operation.Settle(ctx, earlier, m.From, side); err != nil || !status.Done {
				return status, err
			}
		}
		if m.From.Name == m.To.Name {
			return contract.WaitStatus{Done: true}, nil
		}
		err := m.Begin(ctx, j.cluster.Installed && !j.cluster.Resolved.Imported)
		return contract.WaitStatus{Done: err == nil}, err
	})
}

// PrepareHostsForMove has each host that connects directly reach the target, and gives it a certificate for there.
func (a *Moves) PrepareHostsForMove(ctx context.Context, in WaitInput) error {
	return a.beforeSwitch(ctx, in, func(ctx context.Context, m move.Move) (contract.WaitStatus, error) { return m.PrepareHosts(ctx) })
}

// PauseForMove stops the source from acting on the cluster.
func (a *Moves) PauseForMove(ctx context.Context, in WaitInput) error {
	began := time.Now()
	return a.beforeSwitch(ctx, in, func(ctx context.Context, m move.Move) (contract.WaitStatus, error) {
		return m.Pause(ctx, time.Since(began) < pauseNotice)
	})
}

// CopyCluster copies the cluster's objects, still paused, until the target has all that the source has.
func (a *Moves) CopyCluster(ctx context.Context, in WaitInput) error {
	return a.beforeSwitch(ctx, in, func(ctx context.Context, m move.Move) (contract.WaitStatus, error) { return m.Copy(ctx) })
}

// SwitchCluster is the one moment at which the cluster changes hands.
func (a *Moves) SwitchCluster(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	return j.db.Transact(ctx, func(tx *postgres.DB) error {
		c, clusterErr := tx.Clusters.LockOf(ctx, j.op.ID)
		op, err := tx.Operations.Get(ctx, j.op.ID)
		if err := cmp.Or(clusterErr, err); err != nil || c.Management == op.Acceptance.MoveTo {
			return err
		}
		// A late attempt, or a workflow that has been reset, may come here after its move has been undone.
		if operation.HasSettled(op) {
			return failure.New(failure.Cancelled, "the move was undone before its switch")
		}
		return tx.ManagementClusters.HandOver(ctx, c.ID, op.ID, op.Acceptance.MoveTo)
	})
}

// SettleMove resumes the cluster where the record has it, and removes it from the other management cluster. If that one stays
// away, the sweep does the rest.
func (a *Moves) SettleMove(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx).ignoringSite()
	m := a.moveOf(j)
	owner, other := m.From, m.To
	if j.cluster.Management == m.To.Name {
		owner, other = m.To, m.From
	}
	return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		status, err := operation.Settle(ctx, m.Marker, owner, other)
		switch down, isDown := errors.AsType[registry.DownError](err); {
		case isDown && len(j.op.Steps) <= 2:
			// The move has stopped at its check, so there is nothing to undo.
			return contract.WaitStatus{Done: true}, nil
		case isDown && down.Name == other.Name && time.Since(j.stepBegan()) > j.op.Acceptance.Deadlines.Release:
			return contract.WaitStatus{Done: true}, j.addLeftovers(ctx,
				"a paused copy of the cluster in the management cluster "+other.Name+", which Slipway removes once that answers")
		}
		return status, err
	})
}

// AwaitArrival waits for Cluster API and the hosts to report at the target, and returns warnings. The move stands whatever they do.
func (a *Moves) AwaitArrival(ctx context.Context, in WaitInput) ([]string, error) {
	j := jobOf(ctx).ignoringSite()
	var warnings []string
	err := j.watchAndConfirm(ctx, in.Deadline, func(_ context.Context, s management.Snapshot) (status contract.WaitStatus, _ error) {
		if status, warnings = move.Arrival(s); !status.Done && time.Now().After(in.Deadline) {
			status.Done, warnings = true, append(warnings, "The cluster has moved, but Slipway was still waiting for "+status.Message+
				". See slipway describe "+j.cluster.Name+".")
		}
		return status, nil
	})
	return warnings, err
}
