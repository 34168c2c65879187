package simulated

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/operation"
)

func (u *user) machineOn(cluster, host string) string {
	u.T.Helper()
	return u.kubectl(cluster, `get slipwayhost `+host+` -o jsonpath={.spec.claim.machine}`)
}

const three = "pools: [{name: workers, count: 3, labels: {tier: web}}]\n"

// threeWorkers builds the cluster a on sim-a, sim-b and sim-c. It returns a check that their machines are still the same, and at rest.
func (u *user) threeWorkers() (checkKept func()) {
	u.T.Helper()
	const name = "a"
	u.apply(name, onHosts+three, "--no-wait")
	u.enrol(name, "control-plane", "first")
	u.enrol(name, "workers", "a", "b", "c")
	u.Run(`slipway watch "$1" && slipway kubeconfig "$1" -f kubeconfig`, name)
	const machines = `get machines,machinesets -o jsonpath='{.items[*].metadata.uid}'`
	before := u.kubectl(name, machines)
	return func() {
		u.T.Helper()
		assert.Equal(u.T, before, u.kubectl(name, machines))
		assert.NotRegexp(u.T, `cluster.x-k8s.io/paused:|slipway.dev/update:|beginBy:`,
			u.kubectl(name, `get machinedeployments,machines,slipwayhosts -o yaml`))
		assert.NotContains(u.T, u.Run(`kubectl --kubeconfig kubeconfig get nodes -o yaml`), "unschedulable")
	}
}

func TestAnUpdateInPlaceThatFailsHalfwayCanBeTakenBack(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	checkKept := u.threeWorkers()
	const labels = `kubectl --kubeconfig kubeconfig get nodes -l slipway-test -o name`
	const digests = `get slipwayhosts -o jsonpath='{.items[*].status.agent.node.digest}'`

	u.file("a", onHosts+"pools: [{name: workers, count: 3, labels: {slipway-test: a}, kubeletArgs: {fatal-flag: sim-b}}]\n")
	assert.Regexp(t, `on sim-b, kubelet keeps exiting.*has undone the update.*apply the old one`, u.Fail(`slipway apply -f a.yaml`))
	failed, ahead := u.Cluster("a"), u.kubectl("a", digests)
	assert.Equal(t, client.StatusUpdateError, failed.Status)
	assert.Len(t, strings.Fields(ahead), 1, "the update stops at the first host that fails")
	assert.Equal(t, "node/sim-a", u.Run(labels))

	// Maintenance is possible meanwhile, and is not what a retry means.
	u.Run(`slipway hosts reboot a sim-c`)
	assert.Contains(t, u.Run(`slipway get a`), "an earlier update did not finish")
	retried := u.Fail(`slipway retry a`)
	assert.Contains(t, retried, "on sim-b")
	again := u.Cluster("a").Operation.ID

	u.file("a", onHosts+three)
	assert.Contains(t, u.Run(`slipway plan -f a.yaml`), "changes sim-a, sim-b in place")
	u.Run(`slipway apply -f a.yaml`)
	assert.Empty(t, u.Run(labels))
	assert.NotContains(t, u.kubectl("a", digests), ahead)
	checkKept()
	u.checkPromise(failed.Operation.ID, again)
}

func TestAnUpdateInPlaceThatIsTerminatedReplacesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	checkKept := u.threeWorkers()
	s := u.startFaultInjector(terminateAfter)
	for i, activity := range []string{"UpdateHosts", "Commit", "Apply"} {
		// This is what a worker leaves that dies while it tells Cluster API.
		u.kubectl("a", `annotate machinedeployment a-workers 'cluster.x-k8s.io/paused=recording an update in place'`)
		require.Error(t, s.try(only+activity, operation.UpdateCluster, fmt.Sprintf("name: a, template: simulated-hosts, "+
			"controlPlane: {endpoint: '127.0.0.1:1'}, pools: [{name: workers, count: 3, maxUnavailable: 2, kubeletArgs: {v: '%d'}}]", i)))
		u.Await(patience, `slipway get a`, "UPDATE_ERROR")
		assert.NotContains(t, u.kubectl("a", `get machinedeployment a-workers -o jsonpath={.metadata.annotations}`), "paused", activity)
		u.Run(`slipway retry a`)
		checkKept()
	}
	u.checkPromise()
}

func TestHostMaintenance(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	checkKept := u.threeWorkers()
	const cordoned = `kubectl --kubeconfig kubeconfig get nodes -o jsonpath='{.items[?(@.spec.unschedulable)].metadata.name}'`
	u.enrol("a", "workers", "spare")
	u.Await(patience, `slipway hosts a | grep sim-spare`, "Available")
	for command, refusal := range map[string]string{
		"drain a sim-z": `has no host "sim-z"`, "reboot a sim-spare": "is Available and not a node", "reboot a": "name one host",
		"reboot a sim-a --role workers": "name one host", "reboot a --role worker": `no node of the role "worker"`,
		"cordon a sim-a": `has no command "cordon"; it has`,
	} {
		assert.Contains(t, u.Fail(`slipway hosts `+command), refusal)
	}

	u.Run(`slipway hosts drain a SIM-B`)
	u.Await(patience, `kubectl -n `+u.Cluster("a").Namespace+` get machine `+u.machineOn("a", "sim-b")+` -o yaml`, "is being serviced")
	assert.Regexp(t, `sim-b .*in maintenance`, u.Run(`slipway hosts a`))
	rebooted := stacktest.JSON[client.Operation](u.User, `slipway hosts reboot a --role workers -o json`)
	assert.Equal(t, strings.Repeat(rebooted.RunID, 3),
		u.kubectl("a", `get slipwayhosts -o jsonpath='{range .items[*]}{.status.agent.task.id}{end}'`))
	assert.Equal(t, "sim-b", u.Run(cordoned), "a host that was drained before its reboot stays so")
	u.Run(`slipway hosts uncordon a sim-b`)
	checkKept()
	u.checkPromise()
}
