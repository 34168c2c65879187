package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/contract"
)

// ImportCluster takes on a cluster that exists. Its input is an operation.ImportInput. Unless the cluster
// is to open a tunnel, Accept has already reached it, and read its version and nodes.
func ImportCluster(ctx workflow.Context, input json.RawMessage) (contract.Result, error) {
	return run(ctx, input, (*execution).importCluster)
}

func (o *execution) importCluster(ctx workflow.Context) error {
	o.change = o.Changes[0]
	return steps(ctx,
		o.makeNamespace,
		when(!o.Gateway, o.keepCredential),
		when(o.Gateway, o.waitStep("Wait for the manifest to be applied in the cluster", connections.AwaitTunnel, o.Deadlines.Hosts)),
		o.setUpRepository,
		o.renderAndCommit,
	)
}

func (o *execution) keepCredential(ctx workflow.Context) error {
	name := "Store the credential as a Secret"
	if o.Import.ServiceAccount {
		name = "Exchange the credential for a ServiceAccount"
	}
	return execute(ctx, o, credentials.KeepCredential, o.begin(ctx, name))
}
