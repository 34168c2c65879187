package workflows

import (
	"encoding/json"
	"time"

	"github.com/dustin/go-humanize/english"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/contract"
)

// holderGrace is how long the operation that had the cluster gets to end by itself.
const holderGrace = time.Minute

// DeleteCluster removes a cluster, whatever its status, or forgets one that was imported. Its input
// is an operation.DeleteInput.
func DeleteCluster(ctx workflow.Context, input json.RawMessage) (contract.Result, error) {
	return run(ctx, input, (*execution).delete)
}

func (o *execution) delete(ctx workflow.Context) error {
	if o.Joined != "" {
		return o.waitStep("Wait for the delete that is under way, "+o.Joined, takeover.JoinDelete, workerOutage)(ctx)
	}
	limit, wiped := o.Deadlines.Delete, "Wait for any hosts to be wiped"
	if o.HostCount > 0 {
		wiped = "Wait for " + english.Plural(o.HostCount, "host", "") + " to be wiped"
	}
	rest := "Remove the namespace"
	if o.Adopted {
		rest = "Remove its other objects, and leave the namespace"
	}
	return steps(ctx,
		when(o.Displaced != "", o.waitStep("Cancel the running operation "+o.Displaced, takeover.StopHolder, holderGrace)),
		when(o.OwnHosts, o.step("Revoke the bootstrap tokens", enrolment.StopEnrolment)),
		when(o.Imported, o.step("Remove Slipway's ServiceAccounts from the cluster", credentials.WithdrawAccess)),
		when(!o.Imported,
			o.waitStep("Remove load balancers and volumes", deletion.EmptyCluster, limit),
			o.waitStep("Delete the Cluster API cluster", deletion.DeleteMachines, limit)),
		when(o.OwnHosts, o.waitStep(wiped, hosts.ReleaseHosts, limit)),
		o.waitStep(rest, deletion.DeleteNamespace, limit),
		o.step("Archive the git repository", git.ArchiveRepository),
		o.step("Check that nothing is left", deletion.FindLeftovers),
	)
}
