//go:build long

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// TestLongGrowWithoutALoadBalancer grows one control plane to three, upgrades and services those, loses the first, and shrinks again.
func TestLongGrowWithoutALoadBalancer(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	addresses := u.addHosts("grow-1", "grow-2", "grow-3", "grow-worker")
	u.create("grow", "version: 1.33.4\ncontrolPlane: {count: 1}\n")
	u.join("grow", "control-plane", "grow-1")
	u.join("grow", "workers", "grow-worker")
	u.Run(`slipway watch grow`)
	u.join("grow", "control-plane", "grow-2", "grow-3")
	u.edit("grow", "count: 1", "count: 3")
	u.Run(`slipway apply -f grow.yaml`)
	before := u.identities("grow")

	u.edit("grow", "1.33.4", "1.34.3")
	assert.NotContains(t, u.Run(`slipway plan -f grow.yaml`), "is away")
	u.Run(`slipway apply -f grow.yaml --no-wait`)
	u.awaitAgentLog("grow-2", "restarting etcd")
	u.Run(`slipway-dev kill provider && slipway cancel grow && slipway-dev start provider`)
	assert.Contains(t, u.Fail(`sed s/1.34.3/1.33.4/ grow.yaml | slipway plan -f -`), "on grow-1 already runs v1.34.3")
	u.Run(`slipway retry grow`)
	assert.Equal(t, "v1.34.3 v1.34.3 v1.34.3 v1.34.3", u.in("grow").Run(kubeletVersions))
	u.checkAtRest("grow")

	u.Run(`slipway hosts drain grow grow-2`)
	assert.Contains(t, u.Fail(`slipway hosts reboot grow grow-3`), "etcd could stop")
	u.Run(`slipway hosts uncordon grow grow-2`)
	assert.Equal(t, before, u.identities("grow"))

	// The worker's node must find another control plane with no help from its agent.
	u.on("grow-worker", `systemctl stop slipway-agent`)
	u.Run(`slipway-dev host stop grow-1`)
	u.Await(patience, `slipway kubeconfig grow >now.kubeconfig && kubectl --kubeconfig now.kubeconfig get --raw /readyz`, "ok")
	assert.NotContains(t, u.Run(`cat now.kubeconfig`), addresses[0]+":")
	in := u.in("grow")
	u.Write("late.yaml", pod("late", "grow-worker", "sleep inf"))
	in.Await(patience, `kubectl apply -f late.yaml && kubectl wait --for=condition=Ready pod/late`)
	u.on("grow-worker", `systemctl start slipway-agent`)

	u.awaitPhase("grow", "grow-1", "Silent")
	u.Await(patience, `slipway hosts remove grow grow-1 --force`)
	u.edit("grow", "count: 3", "count: 1")
	u.Run(`slipway apply -f grow.yaml`)
	u.in("grow").Await(patience, `kubectl get nodes --no-headers | grep -cw Ready`, "2")
	u.Run(`slipway delete grow --yes`)
}

// TestLongHostMaintenance also has the mistakes that a trial and a worker's own undo catch.
func TestLongHostMaintenance(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	u.addHosts("care-1", "care-2")
	u.create("care", "drainTimeoutSeconds: 45\n")
	u.join("care", "control-plane", "care-1")
	u.join("care", "workers", "care-2")
	u.Run(`slipway watch care`)
	in, before := u.in("care"), u.identities("care")

	const changed = `{ cat care.yaml; echo "$1"; } | slipway apply -f -`
	assert.Regexp(t, "in a trial on care-1, kube-apiserver exited: .*--no-such-flag.*Nothing was changed",
		u.Fail(changed, "controlPlane: {apiServerArgs: {no-such-flag: '1'}}"))
	assert.Regexp(t, "on care-2, kubelet keeps exiting: .*--max-podz.*has undone the update",
		u.Fail(changed, "pools: [{name: workers, kubeletArgs: {max-podz: 1}}]\nhosts: {preflight: {skip: [flags]}}"))
	u.Run(`slipway apply -f care.yaml`)

	u.Write("web.yaml", fmt.Sprintf(web, "single", 1))
	in.Await(patience, `kubectl apply -f web.yaml && kubectl rollout status deployment single`)
	assert.Regexp(t, "longer than the 45s of drainTimeoutSeconds.*disruption budget single", u.Fail(`slipway hosts reboot care care-2`))
	u.checkAtRest("care")

	in.Run(`kubectl delete pdb single`)
	u.Run(`slipway hosts drain care care-2`)
	assert.Empty(t, in.Run(`kubectl get pods --field-selector spec.nodeName=care-2 -o name`))
	assert.True(t, u.host("care", "care-2").Maintenance)
	u.Await(patience, `kubectl -n `+u.Cluster("care").Namespace+` get machines -o yaml`, "its host is being serviced")
	u.Run(`slipway hosts uncordon care care-2`)

	for host, what := range map[string]string{"care-1": "care-1", "care-2": "--role=workers"} {
		u.on(host, `touch /run/before`)
		u.Run(`slipway hosts reboot care "$1"`, what)
		u.on(host, `! test -e /run/before`)
		assert.Contains(t, in.Run(nodeStates), host+"=True")
	}
	in.Run(`kubectl rollout status deployment single`)
	assert.Equal(t, before, u.identities("care"))
	u.checkAtRest("care")
	u.Run(`slipway delete care --yes`)
}
