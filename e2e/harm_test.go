//go:build long

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
)

// TestLongAControlPlaneOutlivesItsMistakes has what no trial catches: new machines that really fail to join.
func TestLongAControlPlaneOutlivesItsMistakes(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	floating := u.floatingAddress()
	file := u.loneCluster("solo", floating, "1.33", func() {
		u.on("solo-1",
			fmt.Sprintf(
				`nft 'add table ip closed; add chain ip closed in { type filter hook input priority 0; }; `+
					`add rule ip closed in ip saddr %s tcp dport 6443 drop'`,
				u.Stack.Testbed.MachineAddress()))
		u.Await(patience, `slipway get solo`, "Slipway cannot reach the cluster's API at https://"+floating+":6443: ", "Open that port")
		u.on("solo-1", `nft delete table ip closed`)
	})
	machine, stopAsking := u.host("solo", "solo-1").Machine, u.keepAsking("solo")
	kubeadmConfig := func() []string {
		config := u.in("solo").Run(`kubectl -n kube-system get configmap kubeadm-config -o jsonpath={.data.ClusterConfiguration}`)
		return regexp.MustCompile(`kubernetesVersion: .*|no-such-flag|event-ttl`).FindAllString(config, -1)
	}
	joinsWith := kubeadmConfig()
	require.Len(t, joinsWith, 1)
	fails := func(controlPlane, rest, want string) {
		file(controlPlane, rest)
		assert.Regexp(t, "solo-2: bootstrap failed: "+want+".*If the file is at fault, apply the old one",
			u.Fail(`slipway apply -f solo.yaml`))
		require.Equal(t, client.StatusUpdateError, u.Cluster("solo").Status)
		file("", "")
		u.Run(`slipway apply -f solo.yaml`)
		assert.Equal(t, machine, u.host("solo", "solo-1").Machine)
		u.awaitPhase("solo", "solo-2", "Available")
		assert.Equal(t, joinsWith, kubeadmConfig(), "the next control plane would join with what failed")
	}
	// The spare is a voting member of etcd by the time that its API server fails.
	fails("apiServerArgs: {no-such-flag: '1'}", "hosts: {preflight: {skip: [flags]}}",
		"kube-apiserver keeps exiting: Error: unknown flag: --no-such-flag")
	fails("", "kubeletArgs: {eviction-soft: memory.available<lots}", "kubelet keeps exiting: .*quantities must match")
	u.on("solo-2", `mkdir -p /var/lib/etcd && touch /var/lib/etcd/in-the-way`)
	fails("apiServerArgs: {event-ttl: 2h}", "", "kubeadm failed: .*/var/lib/etcd is not empty")
	fails("", "version: 1.34", "kubeadm failed: .*/var/lib/etcd is not empty")
	u.on("solo-2", `rm /var/lib/etcd/in-the-way`)

	// A cancel ends, whatever the new machine is in the middle of.
	file("schedulerArgs: {no-such-flag: '1'}", "hosts: {preflight: {skip: [flags]}}")
	u.Run(`slipway apply -f solo.yaml --no-wait`)
	u.Await(patience, `slipway get solo`, "solo-2: running kubeadm")
	file("", "")
	u.Run(`slipway cancel solo && slipway apply -f solo.yaml`)
	assert.Equal(t, machine, u.host("solo", "solo-1").Machine)
	stopAsking()

	u.addHosts("solo-3")
	u.join("solo", "control-plane", "solo-3")
	u.on("solo-3", `mkdir -p /var/lib/etcd && touch /var/lib/etcd/in-the-way`)
	file("count: 3", "")
	assert.Regexp(t, "solo-3: bootstrap failed: .*/var/lib/etcd is not empty",
		u.Fail(`slipway hosts reinstate solo solo-2; slipway apply -f solo.yaml`))
	u.on("solo-3", `rm -f /var/lib/etcd/in-the-way`)
	u.Run(`slipway retry solo`)
	u.removeTwoAtOnce("solo", "solo-2", "solo-3")
}

func (u *user) removeTwoAtOnce(cluster string, hosts ...string) {
	refusals := make([]string, len(hosts))
	var removals sync.WaitGroup
	for i, host := range hosts {
		removals.Go(func() {
			if _, log, err := u.Try(`slipway hosts remove "$1" "$2"`, cluster, host); err != nil {
				refusals[i] = log
			}
		})
	}
	removals.Wait()
	assert.Contains(u.T, refusals, "", "one is removed")
	assert.Regexp(u.T, `can spare only one machine at a time|etcd would stop`, strings.Join(refusals, ""), "and one is refused")
	assert.Len(u.T, strings.Fields(u.in(cluster).Await(patience, `kubectl get nodes -o name`)), 2)
	assert.Contains(u.T, u.Cluster(cluster).Health.Message, "only 2 of 3 nodes exist")
}

func TestLongADrainThatCannotEnd(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	u.addHosts("stuck-cp", "stuck-worker")
	u.create("stuck", "repair: {disabled: true}\npools: [{name: workers, count: 1}]\n")
	u.join("stuck", "control-plane", "stuck-cp")
	u.join("stuck", "workers", "stuck-worker")
	u.Run(`slipway watch stuck`)
	in := u.in("stuck")
	u.Write("web.yaml", fmt.Sprintf(web, "single", 1))
	in.Await(patience, `kubectl apply -f web.yaml && kubectl rollout status deployment single`)
	u.on("stuck-worker", `systemctl stop kubelet`)
	in.Await(patience, nodeStates, "stuck-worker=Unknown")

	u.edit("stuck", "count: 1", "count: 0")
	u.Run(`slipway apply -f stuck.yaml --no-wait`)
	const wayOut = "slipway hosts remove stuck stuck-worker --force"
	u.Await(patience, `slipway get stuck`, "disruption budget single", wayOut)
	u.Run(wayOut + ` && slipway watch stuck`)
	assert.Equal(t, client.StatusRunning, u.Cluster("stuck").Status)
	u.checkLeft("stuck-worker")
}
