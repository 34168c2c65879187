package activities

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// site returns the state of the cluster's tunnels. It is zero where no wait is to make allowances for those.
func (j job) site(ctx context.Context) postgres.Site {
	if !j.op.Acceptance.Gateway || j.op.Acceptance.Force {
		return postgres.Site{}
	}
	site, err := j.db.Tunnels.Site(ctx, j.cluster.ID)
	if err != nil {
		// Not knowing is no reason to give up.
		return postgres.Site{BackAt: time.Now()}
	}
	if j.closesSite && site.SeenAt.After(j.stepBegan()) {
		site.SeenAt = time.Time{}
	}
	return site
}

// ignoringSite returns the job for a step that needs no tunnel, or that waits for the first one.
func (j job) ignoringSite() job {
	j.op.Acceptance.Gateway = false
	return j
}

// excused reports whether the step is to go on past its deadline. Time does not count while a site is disconnected,
// and a step has all of its time again once the site is back.
func (j job) excused(ctx context.Context, deadline time.Time) bool {
	site := j.site(ctx)
	return site.Disconnected() || site.BackAt.After(j.stepBegan()) && time.Since(site.BackAt) < deadline.Sub(j.stepBegan())
}

// settlingTime is for how long after a site is back its steps' failures are put down to that.
const settlingTime = 30 * time.Minute

// outOfAttempts does for a cluster on the gateway what Temporal's retry policy does for any other.
func (j job) outOfAttempts(ctx context.Context, attempt int32) bool {
	if !j.op.Acceptance.Gateway || attempt < contract.MaxAttempts {
		return false
	}
	site := j.site(ctx)
	return !site.Disconnected() && time.Since(site.BackAt) > settlingTime
}

// siteWait is the status of any wait while its site is disconnected.
func (j job) siteWait(site postgres.Site) string {
	message := "the cluster's tunnel; " + site.String()
	if j.op.Kind == operation.DeleteCluster {
		message += ". If it is gone for good, run slipway delete " + j.cluster.Name + " --force"
	}
	return message
}

// openGateway gives the cluster its credentials at the gateway, if a state of it needs them.
func (j job) openGateway(ctx context.Context, state cluster.Resolved) error {
	if !state.Gateway() {
		return nil
	}
	return j.mgmt.Gateway.Open(ctx, j.ref)
}
