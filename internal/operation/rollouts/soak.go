package rollouts

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// confirmation is how long a changed cluster must stay unhealthy to have failed. Nothing more begins meanwhile.
	confirmation = 15 * time.Second
	// recheck is how soon a cluster that is in doubt is checked again.
	recheck = 5 * time.Second
)

// checkInterval is how often the clusters of a soak are checked.
func checkInterval(soak time.Duration) time.Duration {
	return min(max(soak/10, recheck), 5*time.Minute)
}

// checkedSince returns how new a changed cluster's health must be for its wave to pass. With no soak, the check that
// ends its update will do.
func checkedSince(w resource.Wave, now time.Time) time.Time {
	if w.State != resource.WaveSoaking || rollout.SoakOf(w) == 0 || now.Before(w.SoakEnds) {
		return time.Time{}
	}
	return w.SoakEnds
}

// ToCheck returns the changed clusters whose health should be checked before the next Advance.
func (m Manager) ToCheck(ctx context.Context, id string) ([]postgres.Cluster, error) {
	r, err := postgres.Optional(m.DB.Rollouts.Get(ctx, id))
	if r == nil || r.State != resource.RolloutRunning {
		return nil, err
	}
	w, now := r.Waves[r.Wave-1], time.Now()
	since := checkedSince(w, now)
	if w.State == resource.WaveSoaking && now.Before(w.SoakEnds) {
		since = now.Add(-checkInterval(rollout.SoakOf(w)))
	}
	doubtful, err := m.DB.Members.Doubtful(ctx, id, since)
	var clusters []postgres.Cluster
	for _, member := range doubtful {
		c, err := m.DB.Clusters.Get(ctx, member.ClusterID)
		if err != nil {
			return nil, err
		}
		if !cluster.DeleteBegun(c.Status) && (c.Health.CheckedAt.Before(since) || now.Sub(c.Health.CheckedAt) >= recheck) {
			clusters = append(clusters, c)
		}
	}
	return clusters, err
}

// doubts say why a wave cannot pass yet.
type doubts struct {
	message string
	// harm is set if a changed cluster is unhealthy, and not just out of sight.
	harm bool
}

// judge has the changed clusters fail that have stayed unhealthy.
func (p *pass) judge(ctx context.Context) (doubts, error) {
	var found doubts
	since := checkedSince(*p.wave(), p.now)
	doubtful, err := p.tx.Members.Doubtful(ctx, p.r.ID, since)
	for _, m := range doubtful {
		c, err := p.tx.Clusters.Get(ctx, m.ClusterID)
		if err != nil {
			return found, err
		}
		h, unhealthySince, undone := c.Health, m.UnhealthySince, rollout.Undone(c.Spec, m.Edits)
		switch m.Reason, m.UnhealthySince = "", nil; {
		case cluster.DeleteBegun(c.Status):
			err = p.conclude(ctx, m, resource.MemberSkipped, "it was changed, and has since been deleted")
		case undone != "":
			err = p.conclude(ctx, m, resource.MemberFailed, "someone has changed its "+undone+" again during the soak")
		case c.Holder != "":
			// Its pods are not checked meanwhile.
			m.Reason = "the operation " + c.Holder + " to end"
			err = p.tx.Members.Save(ctx, m)
		case h.State == resource.Healthy && !h.CheckedAt.Before(since):
			err = p.tx.Members.Save(ctx, m)
		case h.State == resource.Healthy || h.State == resource.Unknown || h.Disconnected:
			m.Reason = strings.TrimSuffix("a check that finds it healthy: "+h.Message, ": ")
			err = p.tx.Members.Save(ctx, m)
		case unhealthySince != nil && h.CheckedAt.Sub(*unhealthySince) >= confirmation:
			err = p.conclude(ctx, m, resource.MemberFailed, "it is "+string(h.State)+" after its update: "+h.Message)
		default:
			m.Reason, m.UnhealthySince, found.harm = "it to be healthy again: "+h.Message, cmp.Or(unhealthySince, &p.now), true
			err = p.tx.Members.Save(ctx, m)
			p.within(p.now.Add(recheck))
		}
		if err != nil {
			return found, err
		} else if m.Reason != "" {
			found.message = cmp.Or(found.message, m.Name+", which waits for "+m.Reason)
		}
	}
	return found, err
}
