package rollouts

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// acceptWait is how long an update may go unaccepted before Temporal is asked what has become of it.
const acceptWait = 10 * time.Second

// collect takes in the updates that have ended.
func (p *pass) collect(ctx context.Context) error {
	settled, err := p.tx.Members.Settled(ctx, p.r.ID)
	for i := 0; err == nil && i < len(settled); i++ {
		var op *postgres.Operation
		if op, err = postgres.Optional(p.tx.Operations.Get(ctx, settled[i].Operation)); op != nil {
			err = p.collectEnd(ctx, settled[i], *op)
		} else if err == nil {
			err = p.collectUnaccepted(ctx, settled[i])
		}
	}
	return err
}

func (p *pass) collectEnd(ctx context.Context, m postgres.Member, op postgres.Operation) error {
	switch {
	case op.EndedAt == nil:
		return nil
	case op.Failure == nil:
		m.State, p.next.Moved = resource.MemberSoaking, true
		return p.tx.Members.Save(ctx, m)
	}
	c, err := p.tx.Clusters.Get(ctx, m.ClusterID)
	if err != nil {
		return err
	} else if cluster.DeleteBegun(c.Status) {
		return p.conclude(ctx, m, resource.MemberSkipped, "it has been deleted")
	}
	if operation.LostRace(op) || op.State == resource.Refused && c.Paused {
		m.State, m.Reason, m.NotBefore = resource.MemberWaiting, "another try, since "+op.Failure.Message, new(p.now.Add(time.Second))
		return p.tx.Members.Save(ctx, m)
	}
	return p.conclude(ctx, m, resource.MemberFailed, op.Failure.Message)
}

// collectUnaccepted has an update started again, since the pass that asked for it may not have been heard.
func (p *pass) collectUnaccepted(ctx context.Context, m postgres.Member) error {
	if p.now.Sub(m.UpdatedAt) < acceptWait && !p.abandoned {
		p.start(m)
		return nil
	}
	run, err := p.Temporal.LatestRun(ctx, m.Operation, "")
	if err != nil || temporalclient.IsOpen(run) {
		return err
	} else if run == nil && !p.abandoned {
		p.start(m)
		return nil
	}
	// It may have been accepted, and have ended, since the record was read.
	if op, err := postgres.Optional(p.tx.Operations.Get(ctx, m.Operation)); op != nil || err != nil {
		return err
	}
	return p.conclude(ctx, m, resource.MemberFailed, temporalclient.AbandonedFailure(run).Concluded(true, "").Message)
}
