package operation

import (
	"context"
	"encoding/json"
	"log/slog"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/platform/telemetry"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A Manager accepts and ends the operations of one installation.
type Manager struct {
	DB         *postgres.DB
	Management *registry.Registry
	Temporal   *temporalclient.Client
	Reviewer   admission.Reviewer
	Telemetry  *telemetry.Telemetry
	// Deadlines are given to each operation as it is accepted.
	Deadlines contract.Deadlines
	// APIURL is where hosts reach the API, if the settings say.
	APIURL string
	// LargeFiles lets each organization have one large file evaluated at a time.
	LargeFiles *admission.Slots
}

// Log returns a logger whose lines name an operation.
func Log(op postgres.Operation) *slog.Logger {
	return slog.With("organization", op.Organization, "cluster", op.ClusterName, "operation", op.ID)
}

// CleanUp removes what an operation has staged or holds, and has no more use for.
func (m *Manager) CleanUp(ctx context.Context, op postgres.Operation) error {
	if cleanUp := KindOf(op.Kind).cleanUp; cleanUp != nil {
		return cleanUp(ctx, m, op)
	}
	return nil
}

// ToRetry returns the operation that slipway retry means: the latest that has held the cluster.
func (m *Manager) ToRetry(ctx context.Context, c postgres.Cluster) (postgres.Operation, error) {
	return toRetry(ctx, m.DB, c)
}

func toRetry(ctx context.Context, db *postgres.DB, c postgres.Cluster) (postgres.Operation, error) {
	var exclusive []string
	for _, k := range Kinds() {
		// One that leaves the status as it is cannot mend an error.
		if k.Exclusive && (k.EndsIn != "" || c.Status == cluster.Running) {
			exclusive = append(exclusive, k.Name)
		}
	}
	// A delete or a restore that was cancelled before it began must never be what a retry starts.
	last, err := db.Operations.ToRetry(ctx, c, exclusive, DeleteCluster, RestoreCluster)
	if last.State == resource.Succeeded && last.Acceptance.Restore.UpdateUnfinished {
		return db.Operations.ToRetry(ctx, c, []string{UpdateCluster})
	}
	return last, err
}

// RetryInput returns the input that starts an operation from ToRetry again.
func (m *Manager) RetryInput(ctx context.Context, c postgres.Cluster, last postgres.Operation) (json.RawMessage, error) {
	return KindOf(last.Kind).retryInput(ctx, m.DB, c, last)
}
