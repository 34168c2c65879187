package simulated

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/internal/operation"
)

func (u *user) startMaintenance() {
	u.T.Helper()
	u.Run(`temporal workflow execute --type MaintainClusters --task-queue slipway`)
}

func TestAutomaticPatches(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.fleet("version: v1.34.0\n", "exact", "minor", "closed")
	u.Run(`sed -i s/v1.34.0/1.34/ fleet/minor.yaml
		echo 'maintenance: {autoPatch: true}' | tee -a fleet/exact.yaml >>fleet/minor.yaml
		echo "maintenance: {autoPatch: true, $1}" >>fleet/closed.yaml
		slipway freeze set all --until 2099-01-01 && slipway apply -f fleet`, closedWindow())
	u.startMaintenance()
	assert.NotContains(t, u.Run(`slipway audit`), "maintenance.autoPatch")
	aloneWithSchedulers(func() {
		u.Run(`slipway freeze delete all`)
		u.startMaintenance()
	})
	u.Await(patience, `slipway list --version v1.34.3 --status running | awk 'NR > 1 { print $1 }' | xargs`, "exact minor")
	u.startMaintenance()
	assert.Equal(t, 2, strings.Count(u.Run(`slipway audit --type operation.started`), "maintenance.autoPatch"))
	assert.Contains(t, u.Run(`slipway plan -f fleet/minor.yaml`), "minor: no changes")
	assert.Contains(t, u.Fail(`slipway apply -f fleet/exact.yaml`), "an automatic patch has changed version from v1.34.0 to v1.34.3")
	assert.Contains(t, u.Run(`slipway rollout sync -f fleet >&2 && cat fleet/exact.yaml`), "\n\nversion: v1.34.3\n")
	u.checkPromise()
}

// beforeActivity runs do before the first attempt at an activity.
type beforeActivity struct {
	interceptor.WorkerInterceptorBase

	name string
	do   func()
}

func (b *beforeActivity) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &activityAfter{interceptor.ActivityInboundInterceptorBase{Next: next}, b}
}

type activityAfter struct {
	interceptor.ActivityInboundInterceptorBase

	before *beforeActivity
}

func (a *activityAfter) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if activity.GetInfo(ctx).ActivityType.Name == a.before.name {
		a.before.do()
	}
	return a.Next.ExecuteActivity(ctx, in)
}

func TestNoNodeIsBegunOnOnceTheWindowHasClosed(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	checkKept := u.threeWorkers()
	const digests = `get slipwayhosts -o jsonpath='{.items[*].status.agent.node.digest}'`
	before := u.kubectl("a", digests)
	w := u.startWorker([]interceptor.WorkerInterceptor{&beforeActivity{name: "UpdateHosts", do: sync.OnceFunc(func() {
		_, log, err := u.Try(`slipway freeze set sudden --until 2099-01-01`)
		assert.NoError(t, err, log)
	})}})
	run := w.start(operation.Rollout,
		"name: r, all: true, patch: {pools: [{name: workers, count: 3, labels: {tier: web}, kubeletArgs: {v: '2'}}]}")
	u.Await(patience, `slipway get a`, "Keep to the maintenance window", "the end of the freeze sudden")
	u.Run(`slipway rollout pause r && slipway freeze delete sudden`)
	u.Await(patience, `slipway rollout get r`, "waiting for the rollout r to go on")
	assert.Equal(t, before, u.kubectl("a", digests))
	u.Run(`slipway rollout resume r`)
	require.NoError(t, w.await(run))
	assert.Len(t, strings.Fields(u.kubectl("a", digests)), 3)
	checkKept()

	// The window reaches the hosts, which renew their own certificates, and changes no machine.
	u.Run(`slipway get a --spec >a.yaml && echo "maintenance: {$1}" >>a.yaml && slipway apply -f a.yaml`, closedWindow())
	u.Await(patience, `kubectl -n `+u.Cluster("a").Namespace+` get slipwayhost sim-a -o yaml`, "timeZone: Europe/Berlin")
	checkKept()
	u.checkPromise()
}

// A machine cannot be made old, so the test says itself that the renewal is due.
func TestARenewalHasClusterAPIReplaceTheControlPlane(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.kubeadmCluster("a", "backup: {}\n")
	b := backendtest.Open(u.User)
	c, err := b.DB.Clusters.Named(t.Context(), u.organization, "a")
	require.NoError(t, err)
	snapshot, err := b.Management.Of(c).Clusters.Snapshot(t.Context(), c.Ref())
	require.NoError(t, err)
	require.NoError(t, b.Management.Of(c).Clusters.Renew(t.Context(), snapshot, time.Now()))
	u.Await(patience, `kubectl -n `+c.Ref().Namespace()+` get kubeadmcontrolplane -o yaml`, "rolloutAfter expired")
	assert.NotContains(t, u.Run(`slipway plan -f a.yaml`), "rollout")
	u.Run(`slipway delete a --yes --force`)
}
