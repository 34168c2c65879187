package workflows

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/rollouts"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

const (
	// maxHistory is the number of events after which a rollout or a drain continues as new.
	maxHistory = 2000
	// A rollout in which nothing moves looks again after a pause that grows from the one to the other.
	leastPause, longestPause = time.Second, time.Minute
)

// A rollout is the workflow of one. How far it has come is in its record, so a new run needs only to know which that is.
type rollout struct {
	activities.AcceptedRollout

	progress contract.Progress
	// started has the updates that this run has started. woken is set when one of them ends.
	started map[string]bool
	woken   bool
	// refusal is why the last signal had no effect, if it had none.
	refusal string
}

// Rollout takes many clusters through one change, in waves. Each gets an UpdateCluster, as a child that outlives the
// rollout's run. Its input is a rollout's file, and it returns the state that the rollout ended in.
func Rollout(ctx workflow.Context, file json.RawMessage) (resource.RolloutState, error) {
	r := &rollout{started: map[string]bool{}, progress: contract.Progress{Status: cluster.Pending, Step: "Plan the members"}}
	status := func() (contract.Progress, error) { return r.progress, nil }
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	if err := cmp.Or(workflow.SetQueryHandler(ctx, operation.StatusQuery, status), r.accept(lasting, file)); err != nil {
		return "", temporalclient.ApplicationError(temporalclient.FailureOf(err))
	}
	for pause, cancelled := leastPause, false; ; pause = min(2*pause, longestPause) {
		if ctx.Err() != nil && !cancelled {
			cancelled = true
			r.steer(lasting, resource.CancelRollout, nil)
		}
		next, err := r.advance(lasting)
		switch interrupted := func() bool { return signalled(ctx) || ctx.Err() != nil && !cancelled }; {
		case err != nil:
			return "", temporalclient.ApplicationError(temporalclient.FailureOf(err))
		case next.Ended && next.State == resource.RolloutCancelled:
			return next.State, ctx.Err()
		case next.Ended:
			return next.State, nil
		case workflow.GetInfo(ctx).GetCurrentHistoryLength() > maxHistory && !interrupted():
			return "", r.continueAsNew(lasting)
		default:
			if next.Moved {
				pause = leastPause
			}
			wait := workflow.AwaitOptions{Timeout: min(pause, cmp.Or(next.Within, pause))}
			wait.TimerOptions.Summary = markdown(next.Step)
			_, _ = workflow.AwaitWithOptions(lasting, wait, func() bool { return r.woken || interrupted() })
		}
	}
}

func (r *rollout) accept(ctx workflow.Context, file json.RawMessage) error {
	planning := options(r.progress.Step, 0)
	planning.StartToCloseTimeout = time.Hour
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, planning), rolloutSteps.AcceptRollout, acceptInput(ctx, file)).
		Get(ctx, &r.AcceptedRollout)
	if err != nil {
		return err
	}
	return workflow.UpsertTypedSearchAttributes(ctx, temporalclient.Organization.ValueSet(r.Organization))
}

// signalled reports whether a signal waits to be read.
func signalled(ctx workflow.Context) bool {
	waiting := workflow.GetSignalChannel(ctx, operation.WakeSignal).Len()
	for _, command := range resource.RolloutCommands {
		waiting += workflow.GetSignalChannel(ctx, command).Len()
	}
	return waiting > 0
}

// advance carries out the signals that have come, takes the rollout as far as it can go, and starts the updates that this asks for.
func (r *rollout) advance(ctx workflow.Context) (rollouts.Next, error) {
	for r.woken = false; workflow.GetSignalChannel(ctx, operation.WakeSignal).ReceiveAsync(nil); {
		continue
	}
	for _, command := range resource.RolloutCommands {
		for input := json.RawMessage(nil); workflow.GetSignalChannel(ctx, command).ReceiveAsync(&input); input = nil {
			r.steer(ctx, command, input)
		}
	}
	var next rollouts.Next
	if err := workflow.ExecuteActivity(bookkeeping(ctx, "Advance"), rolloutSteps.AdvanceRollout, r.ID).Get(ctx, &next); err != nil {
		return next, err
	}
	r.progress = contract.Progress{
		Status: cluster.Status(strings.ToUpper(string(next.State))), Step: next.Step, WaitingFor: next.WaitingFor,
	}
	if r.refusal != "" {
		r.progress.Done = []string{"The last signal was refused: " + r.refusal}
	}
	workflow.SetCurrentDetails(ctx, "**"+markdown(next.Step+", "+string(next.State))+"**\n\n"+markdown(next.WaitingFor))
	r.startUpdates(ctx, next.Start)
	return next, nil
}

func (r *rollout) steer(ctx workflow.Context, command string, input json.RawMessage) {
	in := activities.SteerInput{ID: r.ID, Command: command, Input: input}
	if err := workflow.ExecuteActivity(bookkeeping(ctx, command), rolloutSteps.SteerRollout, in).Get(ctx, &r.refusal); err != nil {
		r.refusal = temporalclient.FailureOf(err).Message
	}
}

// startUpdates returns once Temporal has them all. One that an earlier run has started is refused by its ID.
func (r *rollout) startUpdates(ctx workflow.Context, updates []rollouts.Update) {
	var children []workflow.ChildWorkflowFuture
	for _, update := range updates {
		if r.started[update.WorkflowID] {
			continue
		}
		r.started[update.WorkflowID] = true
		child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID: update.WorkflowID, WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
			ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON, Memo: map[string]any{contract.MemoKey: update.Origin},
			StaticSummary: "update " + r.Organization + "/" + update.Origin.Name,
		}), operation.UpdateCluster, operation.AutomaticInput{Target: update.Origin.Target, Automatic: true})
		children = append(children, child)
		workflow.Go(ctx, func(ctx workflow.Context) {
			// How it has ended is in the record.
			_ = child.Get(ctx, nil)
			r.woken = true
		})
	}
	for _, child := range children {
		_ = child.GetChildWorkflowExecution().Get(ctx, nil)
	}
}

// continueAsNew leaves the record's ID in the memo, which the next run inherits and AcceptRollout goes by.
func (r *rollout) continueAsNew(ctx workflow.Context) error {
	if err := workflow.UpsertMemo(ctx, map[string]any{contract.MemoKey: contract.Origin{Target: r.Target, Rollout: r.ID}}); err != nil {
		return err
	}
	return workflow.NewContinueAsNewError(ctx, operation.Rollout, r.Target)
}
