package rollouts

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// batch is how many members one pass looks at.
	batch = 200
	// lookAgain is how long a member waits between looks, for what a change of its cluster's record does not announce.
	lookAgain = 10 * time.Second
)

// launch starts the updates of as many of the wave's members as may run.
func (p *pass) launch(ctx context.Context, counts resource.MemberCounts, doubts doubts) error {
	running, left := counts[resource.MemberRunning], counts[resource.MemberPending]+counts[resource.MemberWaiting]
	freeze, err := operation.AwaitedFreeze(ctx, p.tx, p.r.Organization)
	if p.r.Message = ""; err != nil || left == 0 || running >= p.wave().Parallel {
		return err
	} else if doubts.harm || freeze != "" {
		p.r.Message = cmp.Or(freeze, doubts.message)
		return nil
	}
	candidates, err := p.tx.Members.Candidates(ctx, p.r.ID, p.r.Wave, batch)
	for _, m := range candidates {
		if err != nil || running == p.wave().Parallel {
			return err
		}
		if m, err = p.turnOf(ctx, m); m.State == resource.MemberRunning {
			running++
		}
	}
	if err != nil || running == p.wave().Parallel {
		return err
	} else if len(candidates) == batch {
		p.within(p.now)
	}
	return p.showWaiting(ctx)
}

func (p *pass) showWaiting(ctx context.Context) error {
	waiting, err := p.tx.Members.In(ctx, p.r.ID, resource.MemberWaiting, 1)
	if err != nil || len(waiting) == 0 {
		return err
	}
	p.r.Message = waiting[0].Name + ", which waits for " + waiting[0].Reason
	next, err := p.tx.Members.NextLook(ctx, p.r.ID)
	if next != nil {
		p.within(*next)
	}
	return err
}

// turnOf starts a member's update, or skips the member, or notes what it waits for.
func (p *pass) turnOf(ctx context.Context, m postgres.Member) (postgres.Member, error) {
	c, err := p.tx.Clusters.Get(ctx, m.ClusterID)
	if err != nil {
		return m, err
	}
	awaited, until, err := p.awaited(ctx, c)
	if err != nil {
		return m, err
	} else if awaited != "" && !cluster.DeleteBegun(c.Status) {
		m.State, m.Reason, m.NotBefore = resource.MemberWaiting, awaited, &until
		return m, p.tx.Members.Save(ctx, m)
	}
	records, err := p.tx.Clusters.Edits(ctx, c.ID)
	if err != nil {
		return m, err
	} else if why := p.outdated(c, m, records); why != "" {
		p.within(p.now)
		return m, p.conclude(ctx, m, resource.MemberSkipped, why)
	}
	m.State, m.Reason, m.ETag, m.Attempts = resource.MemberRunning, "", c.ETag(), m.Attempts+1
	m.Operation = fmt.Sprintf("update-%s-%s-%d", m.Name, p.r.ID, m.Attempts)
	p.start(m)
	p.next.Moved = true
	return m, p.tx.Members.Save(ctx, m)
}

func (p *pass) start(m postgres.Member) {
	p.next.Start = append(p.next.Start, Update{WorkflowID: m.Operation, Origin: contract.Origin{
		Target:    contract.Target{Name: m.Name, Organization: p.r.Organization},
		Requester: contract.RolloutRequester + p.r.Name, Rollout: p.r.ID, IfMatch: m.ETag, InWindow: true,
	}})
}

// awaited says what keeps a cluster from being changed now, and until when that need not be asked again.
func (p *pass) awaited(ctx context.Context, c postgres.Cluster) (string, time.Time, error) {
	soon := p.now.Add(lookAgain)
	if owner, err := p.tx.Members.Owner(ctx, c.ID, p.r.CreatedAt); owner != "" || err != nil {
		return "the earlier rollout " + owner + " to be done with it", soon, err
	}
	if window, opens := operation.AwaitedWindow(c.Spec, p.now); window != "" {
		return window, opens, nil
	}
	switch {
	case c.Holder != "":
		return "the operation " + c.Holder + " to end", soon, nil
	case c.Paused:
		return "slipway resume " + c.Name + ", since it is paused", soon, nil
	}
	if c.Resolved.Gateway() {
		if site, err := p.tx.Tunnels.Site(ctx, c.ID); site.Disconnected() || err != nil {
			return "its tunnel; " + site.String(), soon, err
		}
	}
	if c.Health.State == resource.Unreachable && !c.Health.Disconnected {
		return "it to answer: " + c.Health.Message, soon, nil
	}
	// A rollout may be the cure for another. It does not take up what a person has left unfinished.
	if c.Status == cluster.UpdateError {
		last, err := p.tx.Operations.Get(ctx, c.LastOperation)
		if err != nil || !strings.HasPrefix(last.Requester, contract.RolloutRequester) {
			return "slipway retry " + c.Name + ", since its last update has not finished", soon, err
		}
	}
	return "", soon, nil
}

// outdated says what has made the rollout's change wrong or needless for a cluster since it was planned, or nothing.
func (p *pass) outdated(c postgres.Cluster, m postgres.Member, records []rollout.Record) string {
	switch field := rollout.Conflict(c.Spec, m.Edits, p.r.CreatedAt, records); {
	case cluster.DeleteBegun(c.Status):
		return "it has been deleted"
	case !m.Retried && !rollout.Selects(p.r.Spec.Selector, c.Spec.Labels):
		return "its labels no longer match"
	case field != "":
		return "its " + field + " has been edited since the rollout started"
	case m.Version != "" && cluster.Older(m.Version, c.Resolved.Version):
		return "it has gone on to " + c.Resolved.Version + " since the rollout started"
	case !m.Retried && hasChange(c, m):
		return hasIt(p.r.Spec, c)
	}
	return ""
}

// conclude has a member fail or be skipped.
func (p *pass) conclude(ctx context.Context, m postgres.Member, state resource.MemberState, why string) error {
	m.State, m.Reason, p.next.Moved = state, why, true
	event := eventOf(*p.r, resource.RolloutChanged, string(state), why)
	event.Cluster, event.Operation = m.Name, m.Operation
	return cmp.Or(p.tx.Members.Save(ctx, m), p.tx.Audit.Add(ctx, event))
}
