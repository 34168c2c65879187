package workflows

import (
	"cmp"
	"encoding/json"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

// homeAttempts comes to about five minutes of failures.
const homeAttempts = 40

// A drain is the workflow of one.
type drain struct {
	activities.DrainRef

	progress contract.Progress
}

// DrainManagementCluster moves every cluster of a management cluster to another, a few at a time, and then Slipway's own secrets
// if it has those. Its input is an operation.DrainInput.
func DrainManagementCluster(ctx workflow.Context, input json.RawMessage) error {
	d := &drain{progress: contract.Progress{Status: cluster.Running, Step: "Accept the request"}}
	status := func() (contract.Progress, error) { return d.progress, nil }
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	accepted := workflow.ExecuteActivity(bookkeeping(lasting, d.progress.Step), drains.BeginDrain, acceptInput(ctx, input))
	if err := cmp.Or(workflow.SetQueryHandler(ctx, operation.StatusQuery, status), accepted.Get(lasting, &d.DrainRef)); err != nil {
		return temporalclient.ApplicationError(temporalclient.FailureOf(err))
	}
	err := steps(ctx, d.moveClusters, d.moveHome)
	end := activities.DrainEnd{DrainRef: d.DrainRef}
	if workflow.IsContinueAsNewError(err) {
		return err
	} else if err != nil {
		end.Failure = temporalclient.FailureOf(err)
	}
	d.progress.Step = "Record the result"
	if err := workflow.ExecuteActivity(bookkeeping(lasting, d.progress.Step), drains.EndDrain, end).Get(lasting, nil); err != nil {
		return err
	} else if end.Failure == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return temporalclient.ApplicationError(end.Failure)
}

func (d *drain) moveClusters(ctx workflow.Context) error {
	for d.progress.Step = "Move the clusters"; workflow.GetInfo(ctx).GetCurrentHistoryLength() < maxHistory || ctx.Err() != nil; {
		var next []contract.Origin
		err := workflow.ExecuteActivity(bookkeeping(ctx, "Choose the next clusters"), drains.NextMoves, d.DrainRef).Get(ctx, &next)
		if err != nil || len(next) == 0 {
			return orCancelled(ctx, err)
		}
		var children []workflow.Future
		for _, origin := range next {
			children = append(children, workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
				WorkflowID: "move-" + origin.Name + "-" + origin.IfMatch + "-" + d.Run[len(d.Run)-8:], WaitForCancellation: true,
				ParentClosePolicy: enumspb.PARENT_CLOSE_POLICY_ABANDON, Memo: map[string]any{contract.MemoKey: origin},
				StaticSummary: "move " + origin.Organization + "/" + origin.Name,
			}), operation.MoveCluster, operation.MoveInput{Target: origin.Target, MoveRequest: d.MoveRequest}))
		}
		for _, child := range children {
			// How it has ended is in the record.
			_ = child.Get(ctx, nil)
		}
	}
	return workflow.NewContinueAsNewError(ctx, operation.DrainManagementCluster, d.DrainInput)
}

func (d *drain) moveHome(ctx workflow.Context) error {
	d.progress.Step = "Move Slipway's secrets and the pools of hosts, if it has those"
	moving := options(d.progress.Step, homeAttempts)
	moving.TaskQueue, moving.StartToCloseTimeout = waitQueue(workflow.GetInfo(ctx).TaskQueueName), 15*time.Minute
	return orCancelled(ctx, workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, moving), drains.MoveHome, d.DrainRef).Get(ctx, nil))
}
