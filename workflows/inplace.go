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
	for _, role := range o.change.InPlace {
		if err := o.updateRole(role)(ctx); err != nil {
			return err
		}
	}
	return nil
}

// updateRole goes on in the next maintenance window if one closes halfway.
func (o *execution) updateRole(role string) step {
	return func(ctx workflow.Context) error {
		c := o.change
		wait := o.beginWait(ctx, "Update the nodes of "+role+" in place", o.Deadlines.ForDrained(c.Machines, c.Drain))
		interrupted, err := executeWaitWithResult(ctx, o, inPlace.UpdateHosts, activities.UpdateHostsInput{
			MachinesInput: activities.MachinesInput{WaitInput: wait, Revision: c.Revision}, Role: role, Drain: c.Drain,
		})
		if err != nil || !interrupted {
			return err
		}
		return steps(ctx, o.awaitWindow, o.updateRole(role))
	}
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
