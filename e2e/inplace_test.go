package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/client"
)

// identities lists what a replacement would change: the UIDs of the cluster's Machines and Nodes.
func (u *user) identities(cluster string) string {
	u.T.Helper()
	const uids = ` -o jsonpath='{.items[*].metadata.uid}'`
	return u.Run(`kubectl -n "$1" get machines`+uids, u.Cluster(cluster).Namespace) + " " +
		u.in(cluster).Await(patience, `kubectl get nodes`+uids)
}

// checkAtRest checks that Cluster API agrees with every machine and is not paused, and that no host has a task.
func (u *user) checkAtRest(cluster string) {
	u.T.Helper()
	namespace := u.Cluster(cluster).Namespace
	u.Run(`kubectl -n "$1" wait --for=condition=UpToDate machines --all --timeout=3m`, namespace)
	assert.NotRegexp(u.T, `cluster.x-k8s.io/paused:|slipway.dev/update:|beginBy:`,
		u.Run(`kubectl -n "$1" get kubeadmcontrolplanes,machinedeployments,machines,slipwayhosts -o yaml`, namespace))
	assert.NotContains(u.T, u.in(cluster).Await(patience, `kubectl get nodes`), "SchedulingDisabled")
	assert.Equal(u.T, cluster+": no changes", u.Run(`slipway apply -f "$1.yaml"`, cluster))
}

func (u *user) awaitAgentLog(host, text string) {
	u.T.Helper()
	u.Await(patience, `slipway-dev host exec `+host+` -- journalctl -o cat -u slipway-agent`, text)
}

const kubeletVersions = `kubectl get nodes -o jsonpath='{.items[*].status.nodeInfo.kubeletVersion}'`

// TestUpdatesInPlace takes the README's cluster, with data on a local volume, through changes that go wrong on the way.
func TestUpdatesInPlace(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	u.addHosts("shop-1", "shop-2")
	u.create("shop", "version: 1.33.4\naddons: [{name: local-path}]\npools: [{name: workers, labels: {old: a}}]\ncontrolPlane: {}\n")
	u.join("shop", "control-plane", "shop-1")
	u.join("shop", "workers", "shop-2")
	u.Run(`slipway watch shop`)
	in := u.in("shop")
	u.Write("claim.yaml", claim)
	in.Await(patience, `kubectl apply -f claim.yaml`)
	in.Await(patience, `kubectl exec writer -- sh -c 'echo kept >/data/file && sync'`)
	before := u.identities("shop")

	const process = `systemctl show --value -p MainPID kubelet`
	kubelet := u.on("shop-2", process)
	u.edit("shop", "labels: {old: a}", "labels: {tier: web}, taints: [{key: soft, effect: PreferNoSchedule}]")
	assert.Regexp(t, `changes shop-2 in place\s+restarts nothing\s+drains nothing\s+the API stays up`, u.Run(`slipway plan -f shop.yaml`))
	u.Run(`slipway apply -f shop.yaml`)
	assert.Equal(t, "soft", in.Run(`kubectl get nodes -l 'tier=web,!old' -o jsonpath='{.items[0].spec.taints[?(@.key=="soft")].key}'`))
	assert.Equal(t, kubelet, u.on("shop-2", process))

	u.upgradeUnderFaults()
	u.undoABadFlag()

	assert.Equal(t, before, u.identities("shop"))
	in.Await(patience, `kubectl exec writer -- cat /data/file`, "kept")
	assert.Equal(t, "0", in.Run(`kubectl get pod writer -o jsonpath='{.status.containerStatuses[0].restartCount}'`))
	u.checkAtRest("shop")
	u.Run(`slipway delete shop --yes`)
	u.checkLeft("shop-1")
	assert.Empty(t, u.on("shop-1", `find /etc /usr/local /var/lib -iname '*slipway*' ! -path '/var/lib/containerd/*'`))
}

func (u *user) upgradeUnderFaults() {
	u.edit("shop", "version: 1.33.4", "version: 1.34.3")
	u.edit("shop", "controlPlane: {}",
		"controlPlane: {certSANs: [shop.test], apiServerArgs: {event-ttl: 2h}}\nkubeletArgs: {registry-qps: 7}")
	assert.Regexp(u.T, `(?s)changes shop-1 in place\s+restarts etcd, kube-apiserver.*drains shop-1\s+the API is away.*`+
		`changes shop-2 in place\s+restarts kubelet\s+drains nothing`, u.Run(`slipway plan -f shop.yaml --no-diff`))
	u.Run(`slipway apply -f shop.yaml --no-wait`)
	u.awaitAgentLog("shop-1", "restarting etcd")
	u.Run(`slipway-dev host stop shop-1`)
	u.restartWorker()
	u.Run(`slipway-dev host start shop-1`)
	u.awaitAgentLog("shop-2", "restarting kubelet")
	u.on("shop-2", `systemctl kill --kill-whom=main -s KILL slipway-agent`)
	u.Run(`slipway watch shop`)

	in := u.in("shop")
	assert.Equal(u.T, "v1.34.3 v1.34.3", in.Run(kubeletVersions))
	assert.Contains(u.T, in.Run(`kubectl --tls-server-name shop.test get --raw /version`), "v1.34.3")
	assert.Contains(u.T, in.Run(`kubectl -n kube-system get daemonset kube-proxy -o wide`), "kube-proxy:v1.34.3")
	assert.Regexp(u.T, `(?s)event-ttl.*kubernetesVersion: v1.34.3`, in.Run(`kubectl -n kube-system get configmap kubeadm-config -o yaml`))
	assert.Contains(u.T, u.on("shop-1", `pgrep -a kube-apiserver`), "--event-ttl=2h")
	assert.Contains(u.T, u.on("shop-2", `pgrep -a kubelet`), "--registry-qps=7")
	assert.Regexp(u.T, `^\w+-v1.33.4.db$`, u.on("shop-1", `ls /var/lib/slipway/etcd-snapshots | tail -n 1`))
}

// undoABadFlag skips the trial, which would catch the flag, and cuts the host off from Slipway.
func (u *user) undoABadFlag() {
	good := u.Run(`cat shop.yaml`)
	u.Write("shop.yaml", strings.Replace(good, "event-ttl", "no-such-flag", 1)+"\nhosts: {preflight: {skip: [flags]}}\n")
	u.Run(`slipway apply -f shop.yaml --no-wait`)
	u.awaitAgentLog("shop-1", "restarting kube-apiserver, kubelet")
	route := " blackhole " + u.Stack.Testbed.MachineAddress().String()
	u.on("shop-1", `ip route add`+route)
	u.awaitAgentLog("shop-1", "The host has undone the update")
	u.on("shop-1", `slipway-agent probe && ip route delete`+route+` && systemctl restart slipway-agent`)
	assert.Contains(u.T, u.Fail(`slipway watch shop`), "on shop-1, kube-apiserver keeps exiting: Error: unknown flag: --no-such-flag")
	assert.Equal(u.T, client.ReasonHostFailed, u.Cluster("shop").Operation.Error.Reason)
	u.Write("shop.yaml", good)
	u.Run(`slipway apply -f shop.yaml`)
}
