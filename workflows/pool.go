package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

// poolAttempts comes to about half a minute of failures, for which somebody is waiting.
const poolAttempts = 10

// AssignHost gives a cluster a host from its organization's pool. Its input is an operation.AssignInput.
func AssignHost(ctx workflow.Context, input json.RawMessage) (contract.Result, error) {
	return run(ctx, input, func(o *execution, ctx workflow.Context) error {
		return o.waitStep("Assign "+o.Host+" as "+o.Role, hostPool.AssignHost, o.Deadlines.Nodes)(ctx)
	})
}

// ChangeHostPool issues a pool's token, or labels or removes one of its hosts. Its input is an operation.PoolInput.
func ChangeHostPool(ctx workflow.Context, input json.RawMessage) error {
	changing := workflow.WithActivityOptions(ctx, options("Change the pool of hosts", poolAttempts))
	err := orCancelled(ctx, workflow.ExecuteActivity(changing, hostPool.ChangePool, input).Get(ctx, nil))
	if err == nil || ctx.Err() != nil {
		return err
	}
	return temporalclient.ApplicationError(temporalclient.FailureOf(err))
}
