package workflows

import (
	"encoding/json"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

// UpdateCluster takes a cluster to what a new version of its file says, one revision at a time.
// With nothing to change, it corrects drift.
func UpdateCluster(ctx workflow.Context, file json.RawMessage) (contract.Result, error) {
	return run(ctx, file, (*execution).update)
}

func (o *execution) update(ctx workflow.Context) error {
	if o.Building {
		return o.build(ctx)
	}
	if err := steps(ctx, when(o.InWindow, o.awaitWindow), o.tryFlags, o.prepareHosts, o.backUp); err != nil {
		return err
	}
	for _, o.change = range o.Changes {
		if err := o.converge(ctx); err != nil {
			return err
		}
	}
	return steps(ctx,
		o.awaitSystemPods,
		when(len(o.Changes) == 0, o.correctDrift),
		when(len(o.Changes) > 0 && !o.Imported, o.prune),
		o.correctAddonDrift,
	)
}

func (o *execution) converge(ctx workflow.Context) error {
	return steps(ctx,
		when(len(o.change.Hosts) > 0, o.issueTokens, o.awaitHosts),
		when(o.InWindow && o.change.Disrupts(), o.awaitWindowAgain),
		o.updateHosts,
		o.renderAndCommit,
		when(!o.Imported, o.roll),
		when(o.InWindow && len(o.change.Roles) > 0 && len(o.change.Addons)+len(o.change.Dropped) > 0, o.awaitWindow),
		o.installAddons,
	)
}

// windowWait is how long one activity waits for a window. A freeze may last longer than any activity can.
const windowWait = 7 * 24 * time.Hour

func (o *execution) awaitWindow(ctx workflow.Context) error {
	for {
		open, err := executeWaitWithResult(ctx, o, windows.AwaitWindow,
			o.beginWait(ctx, "Keep to the maintenance window and to freezes", windowWait))
		if o.windowStep = len(o.progress.Done); open || err != nil {
			return err
		}
	}
}

// awaitWindowAgain does nothing where awaitWindow was the step before.
func (o *execution) awaitWindowAgain(ctx workflow.Context) error {
	return when(o.windowStep != len(o.progress.Done), o.awaitWindow)(ctx)
}

// haltLimit is how long a machine that is on its way out gets to be replaced, before its rollout is halted all the same.
const haltLimit = 2 * time.Minute

// roll applies a revision and waits for its machines. If it is cancelled, or a new machine cannot come
// up, it halts their replacement.
func (o *execution) roll(ctx workflow.Context) error {
	err := steps(ctx,
		o.apply,
		when(o.change.Reconnects, o.awaitConnection),
		when(o.change.Kubeadm, o.updateKubeadm),
		when(len(o.change.Roles) > 0, o.awaitMachines),
	)
	if err != nil && o.change.Provisional && temporalclient.FailureOf(err).Reason == failure.Rejected {
		return nil
	}
	if err != nil && o.change.Replaces && haltsRollout(ctx, err) {
		stopped := o.progress.Step
		lasting, _ := workflow.NewDisconnectedContext(ctx)
		// This is refused if a delete did the cancelling, which needs the rollout to be free to end.
		wait := o.beginWait(lasting, "Halt the rollout of "+strings.Join(o.change.Roles, ", "), min(o.Deadlines.PerMachine, haltLimit))
		_ = executeWait(lasting, o, machines.Halt, activities.HaltInput{WaitInput: wait, Roles: o.change.Roles})
		o.progress.Step = stopped
	}
	return err
}

func (o *execution) awaitConnection(ctx workflow.Context) error {
	wait := o.beginWait(ctx, "Wait for the hosts to change their connection", o.Deadlines.Nodes)
	return executeWait(ctx, o, connections.AwaitConnection, activities.MachinesInput{WaitInput: wait, Revision: o.change.Revision})
}

func haltsRollout(ctx workflow.Context, err error) bool {
	return temporal.IsCanceledError(err) || temporalclient.FailureOf(err).Reason == failure.BootstrapFailed &&
		workflow.GetVersion(ctx, "halt-after-a-failed-bootstrap", workflow.DefaultVersion, 1) == 1
}

func (o *execution) correctDrift(ctx workflow.Context) error {
	o.change = o.Current
	drifted, err := executeWithResult(ctx, o, manifests.FindDrift, o.beginRevision(ctx, "Check git and the management cluster for drift"))
	if err != nil {
		return err
	}
	return when(drifted, o.enterStep(cluster.Updating), o.apply, o.awaitMachines)(ctx)
}

// correctAddonDrift installs again the add-ons that are no longer as the cluster's revision has them.
func (o *execution) correctAddonDrift(ctx workflow.Context) error {
	if workflow.GetVersion(ctx, "mend-add-ons", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
		return nil
	}
	drift, err := executeWithResult(ctx, o, addons.FindAddonDrift, o.beginRevision(ctx, "Check the add-ons for drift"))
	if err != nil {
		return err
	}
	o.warn(drift.Warning)
	if err := when(o.InWindow && len(drift.Addons) > 0, o.awaitWindow)(ctx); err != nil {
		return err
	}
	for _, name := range drift.Addons {
		o.enter(ctx, cluster.Updating)
		if err := o.installAddon(ctx, "Install the add-on "+name+" again", contract.Addon{Name: name}, true); err != nil {
			return err
		}
	}
	return nil
}
