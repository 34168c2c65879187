package operation

import (
	"cmp"
	"context"
	"errors"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// DrainManagementCluster moves all that a management cluster has to another. It is not an operation, since it has no cluster.
// How far it is stands in the management cluster's record.
const DrainManagementCluster = "DrainManagementCluster"

// DrainInput is the input of DrainManagementCluster.
type DrainInput struct {
	Name string `json:"name"`
	resource.MoveRequest
}

// DrainRequester is followed by a management cluster's name.
const DrainRequester = "drain:"

// CheckDrain refuses a drain that cannot begin. run is its first, if it has been started.
func (m *Manager) CheckDrain(ctx context.Context, in DrainInput, run string) (postgres.ManagementCluster, error) {
	source, err := m.DB.ManagementClusters.Get(ctx, in.Name)
	target, targetErr := m.DB.ManagementClusters.Get(ctx, in.To)
	switch {
	case errors.Is(err, postgres.ErrNotFound):
		return source, registry.NotFound(in.Name)
	case in.To == "" || in.To == in.Name:
		return source, failure.Refuse(document.Problems{{Field: "to", Message: "must name another management cluster"}})
	case errors.Is(targetErr, postgres.ErrNotFound):
		return source, registry.NotFound(in.To)
	case err != nil || targetErr != nil:
		return source, cmp.Or(err, targetErr)
	}
	if d := m.DrainOf(ctx, source); d != nil && d.State == resource.Running && d.RunID != run {
		return source, failure.New(failure.Busy,
			"%s is already being drained to %s; slipway management uncordon %[1]s stops that", in.Name, d.To)
	}
	return source, target.CheckOpen()
}

// DrainOf returns a management cluster's, but shows as failed one whose workflow has closed without ending it.
func (m *Manager) DrainOf(ctx context.Context, of postgres.ManagementCluster) *resource.Drain {
	if of.Drain == nil || of.Drain.State != resource.Running {
		return of.Drain
	}
	run, err := m.Temporal.LatestRun(ctx, of.Drain.WorkflowID, of.Drain.RunID)
	if err != nil || temporalclient.IsOpen(run) {
		return of.Drain
	}
	// It may have ended by itself just now.
	latest, err := m.DB.ManagementClusters.Get(ctx, of.Name)
	if d := latest.Drain; err == nil && d != nil && d.State == resource.Running && d.RunID == of.Drain.RunID {
		d.State, d.Message = resource.Failed, temporalclient.AbandonedFailure(run).Message
	}
	return cmp.Or(latest.Drain, of.Drain)
}
