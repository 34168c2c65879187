package workflows

import (
	"context"
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
)

// RestoreCluster takes a cluster back to a backup, on one control plane, and then lets it grow again. A cluster that does
// not exist is first built, empty, with the backup's authorities. Its input is an operation.RestoreInput.
func RestoreCluster(ctx workflow.Context, input json.RawMessage) (contract.Result, error) {
	return run(ctx, input, func(o *execution, ctx workflow.Context) error { return (&restore{execution: o}).run(ctx) })
}

type restore struct {
	*execution
	target activities.RestoreTarget
}

func (r *restore) run(ctx workflow.Context) error {
	r.change = r.Current
	if r.Restore.UpdateUnfinished {
		r.endsIn = cluster.UpdateError
		r.warn("An update had failed before the restore. Run slipway retry " + r.Name + ", or apply the file, to finish that.")
	}
	return steps(ctx,
		when(r.Restore.Done < contract.DataRestored,
			r.checkBackup,
			when(r.Building, r.buildEmpty),
			r.fetchBackup,
			r.replaceData),
		when(r.Restore.Done < contract.NodesRestored,
			r.rejoinNodes,
			r.updateKubeadm,
			r.waitStep("Let Cluster API take over again", restores.ResumeClusterAPI, r.Deadlines.Nodes)),
		when(!r.Restore.UpdateUnfinished,
			r.awaitMachines,
			r.installAddons,
			r.awaitProxyAndDNS),
	)
}

func (r *restore) checkBackup(ctx workflow.Context) error {
	return executeWait(ctx, r.execution, restores.CheckBackup, r.begin(ctx, "Check all of the backup "+r.Restore.Backup))
}

func (r *restore) buildEmpty(ctx workflow.Context) error {
	r.change = r.Changes[0]
	defer func() { r.change = r.Current }()
	return steps(ctx,
		r.setUpRepository,
		r.renderAndCommit,
		r.makeNamespace,
		r.step("Bring back the cluster's authorities and secrets", restores.RestoreSecrets),
		r.enterStep(cluster.Bootstrapping), r.issueTokens, r.awaitHosts, r.tryFlags,
		r.enterStep(cluster.Installing), r.apply, r.awaitControlPlane, r.installEarlyAddons, r.awaitMachines,
		r.enterStep(cluster.Updating),
	)
}

func (r *restore) fetchBackup(ctx workflow.Context) (err error) {
	wait := r.beginWait(ctx, "Bring the backup to a control-plane host", r.Deadlines.Backup)
	r.target, err = executeWaitWithResult(ctx, r.execution, restores.FetchBackup, wait)
	return err
}

func (r *restore) replaceData(ctx workflow.Context) error {
	return steps(ctx,
		when(r.target.Alive, r.backUp),
		r.targetStep("Pause repair, and stop any other control plane", restores.StopControlPlanes),
		when(r.Restore.NewFile, r.renderAndCommit, r.apply),
		when(r.target.MovesEndpoint, r.moveEndpoint, r.renderAndCommit, r.apply),
		r.targetStep("Start the control plane from the backup on "+r.target.Host, restores.RestoreEtcd),
	)
}

func (r *restore) moveEndpoint(ctx workflow.Context) (err error) {
	r.change.Summary = "Move the cluster's endpoint to the node-local balancer"
	r.change.Revision, err = executeWithResult(ctx, r.execution, restores.MoveEndpoint, r.begin(ctx, "Plan a new endpoint"))
	return err
}

func (r *restore) rejoinNodes(ctx workflow.Context) error {
	return r.targetStep("Restart the kubelets, and match the Nodes with the hosts", restores.RejoinNodes)(ctx)
}

func (r *restore) targetStep(name string, activity func(context.Context, activities.RestoreInput) error) step {
	return func(ctx workflow.Context) error {
		in := activities.RestoreInput{WaitInput: r.beginWait(ctx, name, r.Deadlines.ControlPlane), Target: r.target}
		return executeWait(ctx, r.execution, activity, in)
	}
}

func (r *restore) awaitProxyAndDNS(ctx workflow.Context) error {
	return r.awaitSystemPodsOn(ctx, r.change.Machines)
}
