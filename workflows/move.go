package workflows

import (
	"cmp"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/contract"
)

// MoveCluster takes a cluster to another management cluster. Its input is an operation.MoveInput. Up to the switch, a cancel or
// a failure puts everything back. From then on, it finishes.
func MoveCluster(ctx workflow.Context, input json.RawMessage) (contract.Result, error) {
	return run(ctx, input, (*execution).move)
}

func (o *execution) move(ctx workflow.Context) error {
	from, to, limit := o.Management, o.MoveTo, o.Deadlines.Nodes
	err := steps(ctx,
		o.waitStep("Check that "+to+" can take the cluster", moves.CheckMove, limit),
		when(from != to,
			when(o.OwnHosts, o.waitStep("Have the hosts reach "+to, moves.PrepareHostsForMove, limit)),
			o.waitStep("Pause the cluster in "+from, moves.PauseForMove, limit),
			o.waitStep("Copy its objects to "+to+", and compare them", moves.CopyCluster, limit)),
	)
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		stopped := o.progress.Step
		// What this cannot undo, the sweep does.
		_ = o.waitStep("Put the cluster back in "+from, moves.SettleMove, 2*o.Deadlines.Release+time.Minute)(lasting)
		o.progress.Step = stopped
		return err
	}
	return when(from != to,
		o.step("Switch the cluster to "+to, moves.SwitchCluster),
		o.waitStep("Resume it in "+to+", and remove it from "+from, moves.SettleMove, limit),
		o.awaitArrival,
	)(lasting)
}

// arrivalLimit is longer than a host that has been switched off takes to be known as silent.
const arrivalLimit = 2 * time.Minute

func (o *execution) awaitArrival(ctx workflow.Context) error {
	wait := o.beginWait(ctx, "Wait for Cluster API and any hosts to report in "+o.MoveTo, arrivalLimit)
	warnings, err := executeWaitWithResult(ctx, o, moves.AwaitArrival, wait)
	o.result.Warnings = append(o.result.Warnings, warnings...)
	return err
}
