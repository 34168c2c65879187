package activities

import (
	"context"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/activity"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
)

// finishTimeout bounds what Finish does besides ending the operation.
const finishTimeout = 8 * time.Second

// Lifecycle is the first and the last activity of every operation.
type Lifecycle struct {
	manager *operation.Manager
	health  *Health
}

// AcceptInput is a request as its workflow got it. Any client can start a workflow, so nothing in
// it has been checked.
type AcceptInput struct {
	Input      json.RawMessage `json:"input"`
	Origin     contract.Origin `json:"origin,omitzero"`
	FirstRunID string          `json:"firstRunID"`
	Requested  time.Time       `json:"requested"`
}

// Accept takes or refuses an operation. A second attempt gives the first one's answer.
func (a *Lifecycle) Accept(ctx context.Context, in AcceptInput) (contract.Acceptance, error) {
	return a.manager.Accept(ctx, requestOf(ctx, in))
}

func requestOf(ctx context.Context, in AcceptInput) operation.Request {
	info := activity.GetInfo(ctx)
	return operation.Request{
		Kind: info.WorkflowType.Name, Input: in.Input, Origin: in.Origin, Requested: in.Requested, Attempt: int(info.Attempt),
		WorkflowID: info.WorkflowExecution.ID, RunID: info.WorkflowExecution.RunID, FirstRunID: in.FirstRunID,
	}
}

// NoteInput says what a workflow is about to wait for by itself.
type NoteInput struct {
	StepRef

	Message string `json:"words"`
}

// NoteWait records a wait that no activity carries out.
func (a *Lifecycle) NoteWait(ctx context.Context, in NoteInput) error {
	return jobOf(ctx).setWaiting(ctx, in.Message)
}

// FinishInput is how an operation ended.
type FinishInput struct {
	Result  contract.Result `json:"result"`
	Failure *failure.Error  `json:"failure,omitempty"`
}

// Finish ends an operation and lets go of its cluster. It saves a diagnosis of one that failed, and
// the health of one that runs. It returns the result as the record has it.
func (a *Lifecycle) Finish(ctx context.Context, in FinishInput) (contract.Result, error) {
	j, err := job{StepRef: StepRef{Operation: in.Result.Operation}, db: a.manager.DB, registry: a.manager.Management}.reload(ctx)
	if err != nil {
		return in.Result, err
	}
	if err := a.manager.CleanUp(ctx, j.op); err != nil {
		return in.Result, err
	}
	end := operation.Ending{Result: in.Result, Failure: in.Failure}
	end.Result.Leftovers = j.op.Leftovers
	bounded, cancel := context.WithTimeout(ctx, finishTimeout)
	defer cancel()
	switch kind, held := operation.KindOf(j.op.Kind), j.cluster.Holder == j.op.ID; {
	case held && in.Failure == nil && in.Result.Status == cluster.Running:
		if j.op.Acceptance.DeleteOnFailure {
			if err := j.mgmt.Clusters.MarkBuilt(ctx, j.ref); err != nil {
				return in.Result, err
			}
		}
		a.health.checkHealth(bounded, j.cluster, settled, nil)
		j.recordEvent(bounded, corev1.EventTypeNormal, j.op.Kind, "Done")
	case held && in.Failure != nil:
		end.Diagnosis = a.diagnose(bounded, j, in.Failure)
	case kind.ChangesNodes && !kind.Exclusive:
		a.health.checkHealth(bounded, j.cluster, j.cluster.Holder == "", j.cluster.Health.Drift)
	}
	op, err := a.manager.End(ctx, j.op.ID, end)
	return op.Result, err
}

// diagnose returns a diagnosis. It also notes the health, since the operation may have got halfway.
func (a *Lifecycle) diagnose(ctx context.Context, j job, failed *failure.Error) *resource.Diagnosis {
	diagnosis, err := j.mgmt.Diagnostics.Diagnose(ctx, j.ref)
	j.recordEvent(ctx, corev1.EventTypeWarning, string(failed.Reason), failed.Message)
	if operation.KindOf(j.op.Kind).ChangesNodes && j.cluster.HasRun() {
		a.health.checkHealth(ctx, j.cluster, !settled, j.cluster.Health.Drift)
	}
	if err != nil || len(diagnosis.Tree) == 0 {
		return nil
	}
	return &diagnosis
}
