package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/management/move"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// MoveCluster takes a cluster, with its secrets and its hosts, to another management cluster.
const MoveCluster = "MoveCluster"

// MoveInput is the input of MoveCluster.
type MoveInput struct {
	contract.Target
	resource.MoveRequest
}

func init() {
	register(Kind{
		Name: MoveCluster, Verb: "move", Input: reflect.TypeFor[MoveInput](), Role: resource.Operator, Exclusive: true, Alone: true,
		StartsFrom:  []cluster.Status{cluster.Running, cluster.UpdateError, cluster.BootstrapError, cluster.InstallError},
		Preliminary: []string{"CheckMove", "PrepareHostsForMove", "PauseForMove", "CopyCluster", settleMove},
		admit:       admitMove, cleanUp: resumeAfterMove,
		retryInput: func(_ context.Context, _ *postgres.DB, _ postgres.Cluster, last postgres.Operation) (json.RawMessage, error) {
			return json.Marshal(MoveInput{last.Acceptance.Target, resource.MoveRequest{To: last.Acceptance.MoveTo}})
		},
		advice: advice{
			overdue: func(postgres.Operation) string {
				return "Run slipway management list to see how both management clusters answer"
			},
			interrupted: "slipway get shows where the cluster is, " +
				"and Slipway finishes the move by itself once both management clusters answer",
		},
	})
}

// sideAttempts is how many attempts a move waits for short operations, such as a token's, to end.
const sideAttempts = 8

func admitMove(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[MoveInput](r.Input)
	r.setTarget(in.Target, &problems)
	if problems.Merge(cluster.ValidateName("to", in.To)); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	_, err := r.currentCluster(ctx)
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		target, err := tx.ManagementClusters.LockShared(ctx, in.To)
		switch {
		case errors.Is(err, postgres.ErrNotFound):
			return registry.NotFound(in.To)
		case err != nil:
			return err
		case c.Management == in.To:
			r.op.Acceptance.Warnings = []string{c.Name + " is already in the management cluster " + in.To + "."}
		default:
			err = target.CheckOpen()
		}
		if err := cmp.Or(err, refuseIfHeld(ctx, tx, c), RefuseIfHalfAdopted(*c), r.refuseIfBusy(ctx, tx, *c)); err != nil {
			return err
		}
		r.hold(c)
		r.op.Acceptance.MoveTo = in.To
		return tx.Clusters.Save(ctx, *c)
	}, err
}

// refuseIfBusy refuses a kind that runs alone while any other operation is running.
func (r *request) refuseIfBusy(ctx context.Context, tx *postgres.DB, c postgres.Cluster) error {
	running, err := tx.Operations.Running(ctx, c.ID)
	if len(running) == 0 {
		return err
	}
	message := fmt.Sprintf("the operation %s (%s) is running on %s; wait until it has ended", running[0].ID, running[0].Kind, c.Name)
	if r.Attempt < sideAttempts {
		return failure.RetryLater{After: 500 * time.Millisecond, Message: message}
	}
	return failure.New(failure.Busy, "%s", message)
}

// Side returns a management cluster for the steps of a move.
func (m *Manager) Side(name string) *move.Side { return move.At(name, m.Management.Named(name).Client) }

// settleMove is the activity that ends a move, on either side of its switch.
const settleMove = "SettleMove"

// HasSettled reports whether a move has begun to resume its cluster, which can then no longer change hands.
func HasSettled(op postgres.Operation) bool {
	return slices.ContainsFunc(op.Steps, func(step resource.Step) bool { return step.Activity == settleMove })
}

// resumeAfterMove ends the pause of a move that was terminated. If it cannot, the sweep does.
func resumeAfterMove(ctx context.Context, m *Manager, op postgres.Operation) error {
	var c *postgres.Cluster
	err := m.DB.Transact(ctx, func(tx *postgres.DB) (err error) {
		c, err = postgres.Optional(tx.Clusters.LockOf(ctx, op.ID))
		if c == nil || c.Holder != op.ID || c.Management == op.Acceptance.MoveTo || HasSettled(op) {
			return err
		}
		// An attempt at the switch may still be running, and this step keeps it from taking effect.
		step := resource.Step{Name: "Put the cluster back in " + c.Management, Activity: settleMove}
		_, err = tx.Operations.BeginStep(ctx, op.ID, math.MaxInt32, step, "")
		return err
	})
	if err != nil || c == nil || c.Holder != op.ID {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := m.Side(c.Management).Resume(bounded, move.Marker{Ref: c.Ref(), Move: op.FirstRunID}); err != nil {
		Log(op).WarnContext(ctx, "left the end of a move to the sweep", "reason", redact.Text(err.Error()))
	}
	return nil
}

// Settle makes one pass towards the end of a move, whether or not that has come to its switch. The cluster is resumed where the
// record has it. Only then, since that may be gone for good, is it removed from the other management cluster.
func Settle(ctx context.Context, marker move.Marker, owner, other *move.Side) (contract.WaitStatus, error) {
	if err := owner.Resume(ctx, marker); err != nil || other.Name == owner.Name {
		return contract.WaitStatus{Done: err == nil}, err
	}
	return other.Remove(ctx, marker)
}

// SettleMoves goes on with what the moves that have ended have left in a management cluster.
func (m *Manager) SettleMoves(ctx context.Context, at *registry.Connection) error {
	here := m.Side(at.Name)
	markers, err := here.Markers(ctx)
	for _, marker := range markers {
		owner, lookErr := m.ownerAfter(ctx, marker)
		if owner != "" {
			_, lookErr = Settle(ctx, marker, m.Side(owner), here)
		}
		err = errors.Join(err, lookErr)
	}
	return err
}

// ownerAfter names the management cluster that has what a move was about. It is empty until the record says that the move has ended.
func (m *Manager) ownerAfter(ctx context.Context, marker move.Marker) (string, error) {
	if ownership.IsPool(marker.ID) {
		all, err := m.Management.Refresh(ctx)
		if i := slices.IndexFunc(all, func(r postgres.ManagementCluster) bool { return r.Home && !r.Frozen }); i >= 0 {
			return all[i].Name, nil
		}
		return "", err
	}
	if op, err := postgres.Optional(m.DB.Operations.OfRun(ctx, marker.Move)); op == nil || op.EndedAt == nil {
		return "", err
	}
	c, err := m.DB.Clusters.Get(ctx, marker.ID)
	return c.Management, err
}
