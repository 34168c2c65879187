package operation

import (
	"cmp"
	"context"
	"strings"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// TemporalSource is the source of a request that did not come through the API.
const TemporalSource = "temporal"

// OriginOf completes the origin of a workflow that any client may have started.
func (m *Manager) OriginOf(ctx context.Context, origin contract.Origin, workflowID, runID string) (contract.Origin, error) {
	if origin.Requester == "" {
		started, err := m.Temporal.StartOf(ctx, workflowID, runID)
		if err != nil {
			return origin, err
		}
		origin.Requester, origin.Source = TemporalSource+":"+started.GetIdentity(), TemporalSource
	}
	origin.Requester = OneLine(origin.Requester)
	return origin, nil
}

// OneLine makes a requester fit for commit messages and events, where it has a line.
func OneLine(requester string) string {
	return strings.Join(strings.Fields(requester[:min(len(requester), 200)]), " ")
}

// audit records that an operation has started or ended, in the transaction in which it has.
func audit(ctx context.Context, tx *postgres.DB, op postgres.Operation) error {
	accepted := op.Acceptance
	event := resource.AuditEvent{
		Type: resource.OperationStarted, Organization: op.Organization, Actor: op.Requester, Source: op.Source, Action: op.Kind,
		Cluster: op.ClusterName, Operation: op.ID, Outcome: "started",
	}
	if op.State != resource.Running {
		event.Type, event.Outcome = resource.OperationEnded, string(op.State)
	}
	if name, isMember := strings.CutPrefix(op.Requester, contract.RolloutRequester); isMember {
		event.Rollout = name
	}
	details := strings.Fields(accepted.Maintenance.Action + " " + cmp.Or(accepted.Host, accepted.Role) + " " + accepted.Restore.Backup)
	if accepted.MoveTo != "" {
		details = append(details, "from "+accepted.Management+" to "+accepted.MoveTo)
	}
	for _, change := range accepted.Changes {
		details = append(details, change.Summary)
	}
	if event.Message = strings.Join(details, "; "); op.Failure != nil {
		event.Message = op.Failure.Message
	}
	return tx.Audit.Add(ctx, event)
}
