package activities

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/operation/registry"
)

// followAssignment enrols a host of a pool in the cluster that it is assigned to, and ends the assignment when that enrolment has.
// The provider cannot, since the pool and the cluster may be in different management clusters.
func (a *HostPool) followAssignment(ctx context.Context, h hosts.SlipwayHost) error {
	to := h.Spec.Assignment
	if to == nil || !h.DeletionTimestamp.IsZero() || hosts.MoveOf(&h) != "" {
		return nil
	}
	candidates, err := a.management.OfNamespace(ctx, to.Namespace)
	if err != nil || len(candidates) != 1 {
		// The record does not know the cluster, as after a restore of the database.
		return err
	}
	m, pools := candidates[0], a.management.Home.HostPools
	if to.Enrolled {
		if there, err := m.Watcher.HasHost(ctx, enrolment.Identity{Namespace: to.Namespace, Name: h.Name, ID: to.ID}); there || err != nil {
			return err
		}
		return a.endAssignment(ctx, h, m)
	}
	err = m.Hosts.AddFromPool(ctx, h)
	if refusal, refused := errors.AsType[enrolment.Refusal](err); refused {
		slog.InfoContext(ctx, "ending an assignment", "host", h.Name, "cluster", to.ClusterName, "reason", string(refusal))
		return a.endAssignment(ctx, h, m)
	} else if err != nil {
		return err
	}
	enrolled := *to
	enrolled.Enrolled = true
	return pools.Assign(ctx, h, &enrolled)
}

// endAssignment goes by what a management cluster lacks only if the cluster has not moved away from there meanwhile.
func (a *HostPool) endAssignment(ctx context.Context, h hosts.SlipwayHost, asked *registry.Connection) error {
	now, err := a.management.OfNamespace(ctx, h.Spec.Assignment.Namespace)
	if err != nil || !slices.Equal(now, []*registry.Connection{asked}) {
		return err
	}
	return a.management.Home.HostPools.Assign(ctx, h, nil)
}
