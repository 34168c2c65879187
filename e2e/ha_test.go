//go:build long

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const haFile = `version: 1.33
updateStrategy: replace
controlPlane: {count: 3, floatingAddress: FLOATING, certSANs: [api.test], apiServerArgs: {event-ttl: 2h}}
pools:
  - name: workers
    count: 1
    labels: {tier: web, node-role.kubernetes.io/web: ""}
    taints: [{key: soft, effect: PreferNoSchedule}]
    kubeletArgs: {registry-qps: 7}
repair: {afterSeconds: 600}
`

// TestLongHighAvailability enrols a cluster of three control planes over SSH, and takes it through its life.
func TestLongHighAvailability(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	planes := []string{"ha-1", "ha-2", "ha-3"}
	hosts := append(slices.Clone(planes), "ha-worker", "ha-jump")
	addresses := u.addHosts(hosts...)
	floating := u.floatingAddress()
	u.create("ha", strings.Replace(haFile, "FLOATING", floating, 1))

	s := u.withSSH(hosts, addresses)
	jump, worker := addresses[4], addresses[3]
	s.checkEveryWayIn("ha", "ha-jump", jump, worker)
	assert.Empty(t, u.on("ha-worker", `ls -A /usr/local/bin`), "hosts check leaves nothing")

	u.on("ha-worker", `apt-get -qy remove containerd runc containernetworking-plugins && ! command -v containerd`)
	u.on("ha-2", `systemd-run -q --unit squatter busybox httpd -f -p 6443`)
	u.Run(`SLIPWAY_SUDO_PASSWORD=secret slipway hosts add ha --role workers -i plain -J "root@$1" -u ops "$2"`, jump, worker)
	u.Run(`slipway hosts add ha --role control-plane -i plain -u root -J "$@"`, append([]string{jump}, addresses[:3]...)...)
	u.Await(15*time.Second, `slipway hosts ha; slipway get ha | grep 'Waiting for'`,
		"control-plane: 2 of 3 hosts; ha-2 failed ports: found port 6443 in use")
	assert.Equal(t, "slipway-agent", u.on("ha-2", `ls /usr/local/bin`), "nothing is installed on a host that is unfit")
	u.on("ha-2", `systemctl stop squatter`)

	u.Run(`slipway watch ha`)
	ha := u.in("ha")
	assert.Equal(t, "ha-1=True ha-2=True ha-3=True ha-worker=True", ha.Run(nodeStates))
	assert.Equal(t, "https://"+floating+":6443", u.Cluster("ha").Health.Endpoint)
	ha.Await(patience, `kubectl get node ha-worker -o yaml`, "tier: web",
		`node-role.kubernetes.io/web: ""`, "key: soft", "kubeletVersion: v1.33.4")
	assert.Contains(t, u.on("ha-worker", `pgrep -a kubelet`), "--registry-qps=7")
	assert.Contains(t, u.on("ha-1", `pgrep -a kube-apiserver`), "--event-ttl=2h")
	assert.Equal(t, "ok", ha.Run(`kubectl --tls-server-name api.test get --raw /readyz`))

	holder := slices.IndexFunc(planes, func(host string) bool { return strings.Contains(u.on(host, `ip -o address`), floating+"/") })
	require.GreaterOrEqual(t, holder, 0)
	joined := u.on(planes[holder], `stat -c %Y /etc/kubernetes/manifests/etcd.yaml`)
	u.Run(`slipway-dev host stop "$1"`, planes[holder])
	ha.Await(patience,
		`kubectl --request-timeout 3s create configmap survived --dry-run=client -o yaml | kubectl --request-timeout 3s apply -f -`)
	u.Run(`slipway-dev host start "$1"`, planes[holder])
	u.Await(patience, `slipway-dev host exec `+planes[holder]+` -- slipway-agent probe`)
	assert.Equal(t, joined, u.on(planes[holder], `stat -c %Y /etc/kubernetes/manifests/etcd.yaml`),
		"a host that reboots does not bootstrap again")

	u.growAfterAPause()
	u.upgrade(addresses)
	u.correctDrift()
	dead := u.shrinkAndRepair()

	u.Run(`slipway-dev host start "$1"`, dead)
	u.awaitPhase("ha", dead, "Available")
	u.Run(`slipway delete ha --yes`)
	for _, host := range hosts {
		u.checkLeft(host)
		assert.NotContains(t, u.on(host, `ip -o address`), floating+"/")
	}
}
