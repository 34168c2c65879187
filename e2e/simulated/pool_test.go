package simulated

import (
	"regexp"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/interceptor"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/simulator"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/operation"
)

// rack adds simulated hosts to the organization's pool.
func (u *user) rack(names ...string) {
	u.T.Helper()
	joinConfig := regexp.MustCompile(`printf %s '(.*)' \|`).FindStringSubmatch(u.Run(`slipway join-command --pool`))[1]
	for _, name := range names {
		stacktest.Eventually(u.T, patience, func(t require.TestingT) {
			require.NoError(t, simulator.Enrol(u.T.Context(), []byte(joinConfig), simulator.HostPrefix+name))
		})
		u.awaitInPool(name, "Available")
	}
}

func (u *user) awaitInPool(name, state string) {
	u.T.Helper()
	u.Await(patience, `slipway hosts pool | grep -E '^sim-`+name+` +`+state+` '`)
}

func TestThePool(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.rack("big", "small", "wanted")
	assert.Regexp(t, `sim-big +Available .* 4 +8.0 GiB +100 GiB +0 +Simulated`, u.Run(`slipway hosts pool`))
	assert.Regexp(t, `^sim-big +size=big$`,
		u.Run(`slipway hosts pool label sim-big size=big rack=1 >&2 && slipway hosts pool label sim-big rack-`))
	assert.Contains(t, u.Fail(`slipway hosts pool label sim-none a=b`), "has no host")
	assert.Contains(t, u.Fail(`slipway org delete "$SLIPWAY_ORG"`), "still has hosts")
	assert.Empty(t, stacktest.JSON[[]client.PoolHost](u.In(u.organization+"-2"), `slipway hosts pool -o json`))

	const file = "template: simulated-hosts\ncontrolPlane: {endpoint: '127.0.0.1:1'}\n"
	for _, name := range []string{"a", "b"} {
		u.apply(name, file+"pools: [{name: workers, hostSelector: {gpu: 'yes'}}]\n", "--no-wait")
		u.Await(patience, `slipway get `+name, "workers: 0 of 1 hosts")
	}
	u.Run(`slipway hosts assign sim-big a --role control-plane`)
	u.Await(patience, `slipway get a`, "The role takes Available hosts with the labels gpu=yes")
	assert.Contains(t, u.Fail(`slipway hosts assign sim-big b --role control-plane`), "sim-big is assigned to a as control-plane")
	assert.Contains(t, u.Fail(`slipway hosts assign sim-small b --role worker`), "has no role")
	assert.Contains(t, u.Fail(`slipway hosts pool remove sim-big`), "first run slipway hosts remove a sim-big")
	u.Run(`slipway hosts assign sim-small b --role control-plane && slipway hosts pool label sim-wanted gpu=yes`)

	u.awaitInPool("wanted", "Assigned")
	winner := stacktest.JSON[[]client.PoolHost](u.User, `slipway hosts pool -o json`)[2].Cluster
	loser := map[string]string{"a": "b", "b": "a"}[winner]
	u.Run(`slipway watch "$1"`, winner)
	assert.NotContains(t, u.Run(`slipway hosts "$1"`, loser), "sim-wanted")

	// The host goes back to the pool, and from there to the cluster that has waited for it.
	u.apply(winner, file+"pools: [{name: workers, count: 0, hostSelector: {gpu: 'yes'}}]\n")
	u.Run(`timeout 180 slipway watch "$1"`, loser)
	u.awaitInPool("wanted", "Assigned +"+loser+"/workers")
	u.checkPromise()

	u.Run(`slipway delete a --yes & slipway delete b --yes; wait $!`)
	for _, name := range []string{"big", "small", "wanted"} {
		u.awaitInPool(name, "Available")
		u.Run(`slipway hosts pool remove "sim-$1"`, name)
	}
	u.Await(patience, `slipway org delete "$SLIPWAY_ORG"`)
	u.sweep()
	u.Await(patience, `test -z "$(kubectl get namespaces -l slipway.dev/organization="$SLIPWAY_ORG")"`)
}

func TestAnAssignmentThatAnotherRequestHasJustMade(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.rack("wanted")
	u.apply("a", onHosts, "--no-wait")
	u.Await(patience, `slipway get a`, "workers: 0 of 1 hosts")
	w := u.startWorker([]interceptor.WorkerInterceptor{&beforeActivity{name: "AssignHost", do: sync.OnceFunc(func() {
		_, log, err := u.Try(`slipway hosts assign sim-wanted a --role workers`)
		assert.NoError(t, err, log)
	})}})
	_, err := w.run(operation.AssignHost, "name: a, host: sim-wanted, role: workers")
	assert.NoError(t, err)
	u.Run(`slipway delete a --yes`)
}
