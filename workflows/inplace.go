package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
)

// These are the steps of a change in place. The hosts go first, and Cluster API is told once they have.

func (o *execution) prepareHosts(ctx workflow.Context) error {
	limit := time.Duration(0)
	for _, change := range o.Changes {
		if change.Restarts {
			limit += max(trialLimit, o.Deadlines.ForMachines(change.Machines))
		}
	}
	return when(limit > 0, o.waitStep("Fetch and try the update on every host", inPlace.PrepareHosts, limit))(ctx)
}

func (o *execution) updateHosts(ctx workflow.Context) error {
	c := o.change
	for _, role := range c.InPlace {
		wait := o.beginWait(ctx, "Update the nodes of "+role+" in place", o.Deadlines.ForDrained(c.Machines, c.Drain))
		err := executeWait(ctx, o, inPlace.UpdateHosts, activities.UpdateHostsInput{
			MachinesInput: activities.MachinesInput{WaitInput: wait, Revision: c.Revision}, Role: role, Drain: c.Drain,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *execution) updateKubeadm(ctx workflow.Context) error {
	wait := o.beginWait(ctx, "Update kubeadm's settings and add-ons in the cluster", o.Deadlines.Addon)
	return executeWait(ctx, o, inPlace.UpdateKubeadm, activities.MachinesInput{WaitInput: wait, Revision: o.change.Revision})
}

// awaitSystemPods comes once, at the end, since those pods restart beside the later steps.
func (o *execution) awaitSystemPods(ctx workflow.Context) error {
	nodes, restarted := 0, false
	for _, change := range o.Changes {
		nodes, restarted = nodes+change.Machines, restarted || change.AwaitsSystemPods
	}
	if !restarted {
		return nil
	}
	return o.awaitSystemPodsOn(ctx, nodes)
}

func (o *execution) awaitSystemPodsOn(ctx workflow.Context, nodes int) error {
	wait := o.beginWait(ctx, "Wait for kube-proxy and CoreDNS", o.Deadlines.ForMachines(nodes))
	return executeWait(ctx, o, inPlace.AwaitSystemPods, activities.MachinesInput{WaitInput: wait, Revision: o.change.Revision})
}
