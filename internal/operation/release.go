package operation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// uncordonTimeout is all that a cluster that does not answer adds to the end of an operation.
const uncordonTimeout = 5 * time.Second

// releaseNodes undoes what an update in place or a reboot holds for a while, however that has ended: Cluster API's pause,
// tasks that no host has begun, hosts from the pool, and cordons. A cluster that does not answer keeps its cordons until the retry.
func releaseNodes(ctx context.Context, m *Manager, op postgres.Operation) error {
	accepted := op.Acceptance
	if !accepted.OwnHosts || accepted.Building {
		return nil
	}
	c, err := postgres.Optional(m.DB.Clusters.Get(ctx, op.ClusterID))
	if c == nil || c.Holder != op.ID {
		return err
	}
	mgmt := m.Management.Of(*c)
	all, err := mgmt.Hosts.List(ctx, c.Ref())
	for _, h := range all {
		err = errors.Join(err, mgmt.Hosts.WithdrawTask(ctx, h))
	}
	if err := errors.Join(err, mgmt.Clusters.EndRecording(ctx, c.Ref()), returnSurplus(ctx, m, *c, all)); err != nil {
		return err
	}
	inPlace := slices.ContainsFunc(accepted.Changes, func(c contract.Change) bool { return len(c.InPlace) > 0 })
	if !inPlace && accepted.Maintenance.Action != Reboot {
		return nil
	}
	bounded, cancel := context.WithTimeout(ctx, uncordonTimeout)
	defer cancel()
	if err := m.endCordons(bounded, *c); err != nil {
		Log(op).WarnContext(ctx, "could not look for nodes to uncordon", "reason", redact.Text(err.Error()))
	}
	return nil
}

func (m *Manager) endCordons(ctx context.Context, c postgres.Cluster) error {
	w, err := m.Reviewer.Inspector.Reach(ctx, c)
	if err != nil {
		return err
	}
	defer w.Close()
	nodes, err := w.Nodes(ctx)
	for _, node := range nodes {
		err = errors.Join(err, w.EndCordon(ctx, node))
	}
	return err
}
