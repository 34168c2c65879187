package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

// addManagement gives the stack one more management cluster until the test ends. The test must not be a parallel one, whose
// clusters could be placed there.
func (u *user) addManagement(name string) {
	u.T.Helper()
	u.Run(`slipway-dev management add "$1"`, name)
	u.T.Cleanup(func() { u.Run(`slipway-dev management rm "$1"`, name) })
}

// moveUnderKills kills the worker once in each of some steps.
func (u *user) moveUnderKills(cluster, to string, steps ...string) {
	u.T.Helper()
	op := stacktest.JSON[client.Operation](u.User, `slipway move "$1" --to "$2" --no-wait -o json`, cluster, to)
	for _, step := range steps {
		u.Await(patience, `slipway history `+cluster+` -o json | grep '"name": "`+step+`'`)
		u.restartWorker()
	}
	u.Run(`slipway watch "$1"`, op.ID)
}

const nodesAndPods = `kubectl get nodes -o jsonpath='{.items[*].metadata.uid}'
	kubectl get pod witness -o jsonpath='{.status.containerStatuses[0].containerID}'`

func TestARealClusterMoves(t *testing.T) {
	u := onHosts(t)
	u.addManagement("old")
	u.addHosts("mover-1", "mover-2", "mover-3")
	u.create("mover", "managementCluster: old\npools: [{name: workers, count: 1}]\n")
	u.join("mover", "control-plane", "mover-1")
	u.join("mover", "workers", "mover-2")
	u.Run(`slipway watch mover`)
	inside := u.in("mover")
	u.Write("pod.yaml", pod("witness", "mover-2", "sleep inf"))
	inside.Await(patience, `kubectl apply -f pod.yaml && kubectl wait --for condition=Ready pod/witness`)
	before := inside.Run(nodesAndPods)

	// The host that the cluster is to grow with is off during the move.
	u.join("mover", "workers", "mover-3")
	u.awaitPhase("mover", "mover-3", "Available")
	u.Run(`slipway-dev host stop mover-3`)
	u.awaitPhase("mover", "mover-3", "Silent")
	u.moveUnderKills("mover", "default", "Pause the cluster", "Resume it")
	assert.Equal(t, before, inside.Run(nodesAndPods))
	assert.NotContains(t, u.Run(`kubectl --kubeconfig "$1" get namespaces`, u.Stack.Extras()["old"].Kubeconfig("admin")), "mover")

	u.Run(`slipway-dev management stop old && slipway-dev host start mover-3`)
	u.edit("mover", "count: 1", "count: 2")
	u.Run(`timeout 360 slipway apply -f mover.yaml`)
	assert.Equal(t, "mover-1=True mover-2=True mover-3=True", inside.Run(nodeStates))
	u.Run(`slipway delete mover --yes`)
	u.checkLeft("mover-2")
}
