package operation

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// An Ending is how an operation ended.
type Ending struct {
	Result    contract.Result
	Failure   *failure.Error
	Diagnosis *resource.Diagnosis
}

// End ends an operation unless it has ended, and returns it. If the operation holds its cluster, that gets the
// status that follows, or if the operation had no effect, all that it had before.
func (m *Manager) End(ctx context.Context, id string, end Ending) (postgres.Operation, error) {
	var endedNow bool
	err := m.DB.Transact(ctx, func(tx *postgres.DB) (err error) {
		endedNow, err = endLocked(ctx, tx, id, end)
		return err
	})
	if err != nil {
		return postgres.Operation{}, err
	}
	op, err := m.DB.Operations.Get(ctx, id)
	if err == nil && endedNow {
		m.observeEnd(ctx, op)
	}
	return op, err
}

// EndIfClosed ends an operation whose workflow has closed without ending it: one that was
// terminated, or timed out. It returns the workflow's open run, if it has one.
func (m *Manager) EndIfClosed(ctx context.Context, id, workflowID, firstRunID string) (string, error) {
	run, err := m.Temporal.LatestRun(ctx, workflowID, firstRunID)
	if err != nil || temporalclient.IsOpen(run) {
		return run.GetExecution().GetRunId(), err
	}
	op, err := m.DB.Operations.Get(ctx, id)
	if err == nil {
		err = m.CleanUp(ctx, op)
	}
	if err != nil {
		return "", err
	}
	_, err = m.End(ctx, id, Ending{Result: contract.Result{Operation: id}, Failure: temporalclient.AbandonedFailure(run)})
	return "", err
}

func endLocked(ctx context.Context, tx *postgres.DB, id string, end Ending) (bool, error) {
	c, err := tx.Clusters.LockOf(ctx, id)
	if err != nil && !errors.Is(err, postgres.ErrNotFound) {
		return false, err
	}
	open, err := tx.Operations.LockOpen(ctx, id, c.ID)
	if err != nil || len(open) == 0 || open[0].ID != id {
		return false, err
	}
	op, state := open[0], postgres.StateOf(&c)
	end.Result.Unchanged = end.Failure != nil && !hadEffect(op)
	if c.Holder == id {
		state = end.stateAfter(op, state)
		err = tx.Clusters.SetState(ctx, c, state)
	}
	// A delete that took the cluster from this operation can no longer give it back.
	for _, other := range open[1:] {
		if other.ClusterBefore.Holder == id {
			err = errors.Join(err, tx.Operations.SetClusterBefore(ctx, other.ID, end.stateAfter(op, *other.ClusterBefore)))
		}
	}
	ended := postgres.Operation{ID: id, State: resource.Succeeded, Result: end.Result, Diagnosis: end.Diagnosis}
	if end.Failure != nil {
		ended.State, ended.Failure, ended.Result.Status = resource.Failed, end.finalFailure(op), cluster.AfterFailure(state.Status)
		if reason := end.Failure.Reason; reason == failure.Cancelled || reason == failure.Superseded {
			ended.State = resource.Cancelled
		}
	}
	if err := errors.Join(err, tx.Operations.End(ctx, ended)); err != nil {
		return false, err
	}
	if ended, err = tx.Operations.Get(ctx, id); err != nil {
		return false, err
	}
	return true, audit(ctx, tx, ended)
}

// hadEffect is always true of an exclusive operation that a release without ClusterBefore has accepted.
func hadEffect(op postgres.OpenOperation) bool {
	kind := KindOf(op.Kind)
	return kind.Exclusive && op.ClusterBefore == nil ||
		slices.ContainsFunc(op.Steps, func(step resource.Step) bool { return !slices.Contains(kind.Preliminary, step.Activity) })
}

// stateAfter returns what becomes of a cluster's state when the operation that holds it ends.
func (end Ending) stateAfter(op postgres.OpenOperation, state postgres.ClusterState) postgres.ClusterState {
	switch state.Holder = ""; {
	case end.Result.Unchanged:
		return *op.ClusterBefore
	case end.Failure != nil:
		state.Status = cluster.AfterFailure(state.Status)
	default:
		state.Status = end.Result.Status
	}
	return state
}

// finalFailure adds to the failure's message what the operation has left, or what to do next.
func (end Ending) finalFailure(op postgres.OpenOperation) *failure.Error {
	unchanged, advice, next := end.Result.Unchanged, KindOf(op.Kind).advice, ""
	switch reason := end.Failure.Reason; {
	case unchanged && len(op.Steps) > 0 && advice.afterPreliminary != "":
		unchanged, next = false, advice.afterPreliminary
	case reason == failure.Abandoned:
		next = "run slipway retry to go on from where it stopped"
	case reason == failure.Cancelled || reason == failure.Unavailable:
		next = cmp.Or(advice.interrupted, "what was built is kept")
	}
	return end.Failure.Concluded(unchanged, next)
}

func (m *Manager) observeEnd(ctx context.Context, op postgres.Operation) {
	log := Log(op).With("kind", op.Kind, "state", op.State)
	if op.Failure != nil {
		log = log.With("reason", op.Failure.Reason, "message", op.Failure.Message)
	}
	log.InfoContext(ctx, "ended")
	m.Telemetry.Operations.WithLabelValues(op.Kind, string(op.State)).Inc()
	next := *op.EndedAt
	for _, step := range slices.Backward(op.Steps) {
		m.Telemetry.Steps.WithLabelValues(op.Kind, step.Activity).Observe(next.Sub(step.StartedAt).Seconds())
		next = step.StartedAt
	}
}
