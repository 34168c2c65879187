package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/contract"
)

// UpdateCluster takes a cluster to what a new version of its file says, one revision at a time.
// With nothing to change, it puts drift right.
func UpdateCluster(ctx workflow.Context, file json.RawMessage) (contract.Result, error) {
	return run(ctx, file, (*operation).update)
}

func (o *operation) update(ctx workflow.Context) error {
	if o.Building {
		return o.build(ctx)
	}
	for _, o.change = range o.Changes {
		if err := o.converge(ctx); err != nil {
			return err
		}
	}
	return steps(ctx,
		when(len(o.Changes) == 0, o.mendDrift),
		when(len(o.Changes) > 0 && !o.Imported, o.prune),
		o.endAs(cluster.Running),
	)
}

func (o *operation) converge(ctx workflow.Context) error {
	return steps(ctx,
		when(len(o.change.Hosts) > 0, o.issueTokens, o.awaitHosts),
		o.renderAndCommit,
		when(!o.Imported, o.roll),
		o.installAddons,
	)
}

// roll applies a revision and waits for its machines. Cancelled, it halts their replacement.
func (o *operation) roll(ctx workflow.Context) error {
	err := steps(ctx, o.apply, when(len(o.change.Roles) > 0, o.awaitMachines))
	if err != nil && o.change.Provisional && contract.FromTemporal(err).Reason == contract.Rejected {
		return nil
	}
	if temporal.IsCanceledError(err) && o.change.Replaces {
		stopped := o.progress.Step
		lasting, _ := workflow.NewDisconnectedContext(ctx)
		// This is refused if a delete did the cancelling, which needs the rollout to be free to end.
		wait := o.beginWait(lasting, "Halt the rollout", o.Deadlines.PerMachine)
		_ = await(lasting, o, a.Halt, activities.MachinesInput{WaitInput: wait, Revision: o.change.Revision, Roles: o.change.Roles})
		o.progress.Step = stopped
	}
	return err
}

func (o *operation) mendDrift(ctx workflow.Context) error {
	o.change = o.Current
	drifted, err := ask(ctx, o, a.FindDrift, o.beginRevision(ctx, "Look for drift"))
	if err != nil {
		return err
	}
	return when(drifted, o.become(cluster.Updating), o.apply, o.awaitMachines)(ctx)
}
