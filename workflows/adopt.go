package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/contract"
)

// AdoptCluster takes over a cluster that plain Cluster API has made. Its input is an operation.AdoptInput. Accept has already
// worked out its file, and checked that applying that changes no machine.
func AdoptCluster(ctx workflow.Context, input json.RawMessage) (contract.Result, error) {
	return run(ctx, input, (*execution).adopt)
}

func (o *execution) adopt(ctx workflow.Context) error {
	o.change = o.Changes[0]
	return steps(ctx,
		o.setUpRepository,
		o.step("Store any secrets that its objects hold", adoptions.KeepFoundSecrets),
		o.renderAndCommit,
		o.claimObjects,
		o.apply,
	)
}

func (o *execution) claimObjects(ctx workflow.Context) error {
	return execute(ctx, o, adoptions.ClaimObjects, o.beginRevision(ctx, "Label its objects as Slipway's"))
}

// ReleaseCluster lets a cluster go, still running, to plain Cluster API. Its input is a contract.Target. It cannot be cancelled
// once it has begun, since half of the cluster would be Slipway's.
func ReleaseCluster(ctx workflow.Context, input json.RawMessage) (contract.Result, error) {
	return run(ctx, input, (*execution).release)
}

func (o *execution) release(ctx workflow.Context) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	return steps(lasting,
		o.step("Remove Slipway's ServiceAccounts from the cluster", credentials.WithdrawAccess),
		o.step("Take Slipway's labels off its objects", adoptions.DisownObjects),
		o.step("Archive the git repository", git.ArchiveRepository),
	)
}
