//go:build long

package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

// failOnce makes kubeadm fail on a host, by a file that its own checks trip over and Slipway's do not.
const failOnce = `mkdir -p /etc/kubernetes/pki && echo junk >/etc/kubernetes/pki/ca.crt`

// TestLongHostsThatFail has one worker fail its bootstrap, one lose power during it, and one die for good.
func TestLongHostsThatFail(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	addresses := u.addHosts("frail-cp", "frail-a", "frail-b")
	s := u.withSSH([]string{"frail-b"}, addresses[2:])
	registry := startPrivateRegistry(u)
	u.Run(`printf %s "$1" | slipway secret set frail-registry`, registry.password)
	u.create("frail", fmt.Sprintf(`hosts:
  interface: eth0
  users: [{name: visitor, sudo: true, keys: [%q]}]
  registries: [{name: private.test, mirror: %q, username: puller, password: {secretRef: frail-registry}}]
`, s.publicKey(), registry.url))
	u.on("frail-a", failOnce)
	u.join("frail", "control-plane", "frail-cp")
	u.join("frail", "workers", "frail-a")

	u.awaitPhase("frail", "frail-a", "SetAside")
	failed := u.host("frail", "frail-a")
	assert.Contains(t, failed.Message, "ca.crt already exists")
	assert.Contains(t, failed.Log, "[preflight]")
	u.Await(patience, `slipway get frail`, "no free workers host; frail-a: bootstrap failed")
	assert.Contains(t, u.Run(`slipway describe frail`), "ca.crt already exists")

	// With the cluster out of its reach, the spare's kubeadm waits for long enough to be interrupted.
	u.on("frail-b", `ip route add blackhole `+addresses[0])
	u.join("frail", "workers", "frail-b")
	u.Await(patience, `slipway get frail`, "frail-b: running kubeadm")
	u.Run(`slipway-dev host stop frail-b && slipway-dev host start frail-b && slipway watch frail`)
	frail := u.in("frail")
	assert.Equal(t, "frail-b=True frail-cp=True", frail.Run(nodeStates))
	for _, host := range []string{"frail-cp", "frail-b"} {
		assert.NotRegexp(t, `\b[a-z0-9]{6}\.[a-z0-9]{16}\b`,
			u.on(host, `journalctl -o cat -u slipway-agent`), "a token in the log of %s", host)
	}

	assert.Contains(t, u.Fail(`slipway hosts check frail --role workers -i plain "visitor@$1"`, addresses[2]),
		"fails ports, blank", "the user's key and sudo work")
	u.Write("private.yaml", podFrom("private.test/library/busybox:stable", "private", "frail-b", "sleep inf"))
	frail.Run(`kubectl apply -f private.yaml && kubectl wait --for=condition=Ready pod/private --timeout=5m`)
	assert.NotContains(t, u.Run(`kubectl get slipwayhosts,slipwayhostpolicies -A -o yaml; slipway get frail -o yaml`), registry.password)

	// An agent that is refused leaves its node running.
	namespace := u.Cluster("frail").Namespace
	u.Run(`kubectl -n "$1" get rolebindings -l slipway.dev/role=control-plane -o yaml >binding.yaml && kubectl delete -f binding.yaml`,
		namespace)
	u.on("frail-cp", `systemctl restart slipway-agent`)
	u.Await(patience, `slipway-dev host exec frail-cp -- journalctl -u slipway-agent`, "leaves the host as it is")
	assert.Equal(t, "frail-b=True frail-cp=True", frail.Run(nodeStates))
	u.Run(`grep -vE '^    (resourceVersion|uid):' binding.yaml | kubectl create --validate=false -f -`)

	assert.Contains(t, u.Fail(`slipway hosts remove frail frail-cp`), "the only control plane")
	u.Run(`slipway-dev host stop frail-b`)
	u.awaitPhase("frail", "frail-b", "Silent")
	assert.Contains(t, u.Fail(`slipway hosts remove frail frail-b`), "with --force")
	forced := stacktest.JSON[client.Operation](u.User, `slipway hosts remove frail frail-b --force -o json`)
	require.Len(t, forced.Leftovers, 1)
	assert.Contains(t, forced.Leftovers[0], "the host frail-b, which did not answer and needs a wipe")

	u.Run(`slipway hosts reinstate frail frail-a`)
	frail.Await(patience, nodeStates+`; echo .`, "frail-a=True frail-cp=True .")
	// This stands for a shim that containerd has lost track of, with its container.
	u.on("frail-a", `cp /bin/sh /tmp/containerd-shim-x && systemd-run -q /tmp/containerd-shim-x -c 'sleep inf; :' -namespace k8s.io`)
	u.Run(`slipway hosts remove frail frail-a --yes`)
	u.checkLeft("frail-a")

	id := u.Cluster("frail").ID
	u.Run(`slipway delete frail --yes && slipway-dev host start frail-b`)
	u.checkLeft("frail-b")
	assert.Empty(t, u.on("frail-b", `cat /home/visitor/.ssh/authorized_keys; ls /etc/sudoers.d | grep slipway || true`))
	u.Await(patience, `set -- `+id+`; test -z "$(`+inventory+`)"`)
}
