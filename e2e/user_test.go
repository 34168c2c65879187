package e2e

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/mirror"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
)

// patience bounds every wait. It is long, because the tests share two cores.
const patience = 6 * time.Minute

// A user also has test hosts.
type user struct{ *stacktest.User }

// addHosts boots hosts, which are removed when the test ends, and returns their addresses.
func (u *user) addHosts(names ...string) []string { return u.boot("", names) }

// addSite is addHosts for hosts behind NAT, which the stack cannot dial and which cannot dial the management cluster.
func (u *user) addSite(names ...string) []string { return u.boot("--behind-nat", names) }

func (u *user) boot(flags string, names []string) []string {
	u.T.Helper()
	var addresses []string
	for _, name := range names {
		addresses = append(addresses, u.Run(`slipway-dev host add "$1" `+flags, name))
		u.removeLater(name)
	}
	return addresses
}

var addressesTaken atomic.Uint32

// floatingAddress returns an address of the testbed that no host and no other test has.
func (u *user) floatingAddress() string {
	return u.Stack.Testbed.Address(200 + byte(addressesTaken.Add(1)%40)).String()
}

func (u *user) removeLater(host string) {
	u.T.Cleanup(func() {
		if u.T.Failed() {
			log, _, _ := u.Try(`slipway-dev host exec "$1" -- journalctl -n 40 -o cat -u slipway-agent`, host)
			u.T.Logf("the agent of %s:\n%s", host, log)
		}
		_, _, _ = u.Try(`slipway-dev host rm "$1"`, host)
	})
}

// on runs a script on a host.
func (u *user) on(host, script string) string {
	u.T.Helper()
	return u.Run(`slipway-dev host exec "$1" -- sh -ec "$2"`, host, script)
}

const joinScript = `slipway-dev host exec "$3" -- sh -c "$(slipway join-command "$1" --role "$2")"`

func (u *user) join(cluster, role string, hosts ...string) {
	u.T.Helper()
	for _, host := range hosts {
		u.Run(joinScript, cluster, role, host)
	}
}

// create starts a create, and has the cluster deleted at the end if the test has not done that.
func (u *user) create(name, file string) {
	u.T.Helper()
	u.Write(name+".yaml", "name: "+name+"\n"+file)
	u.Run(`slipway create -f "$1.yaml" --no-wait`, name)
	u.deleteLater(name)
}

func (u *user) deleteLater(cluster string) {
	u.T.Cleanup(func() {
		if u.T.Failed() {
			state, _, _ := u.Try(`slipway get "$1"; slipway describe "$1"; slipway hosts "$1"`, cluster)
			u.T.Logf("%s at the end:\n%s", cluster, state)
		}
		_, _, _ = u.Try(`slipway delete "$1" --yes --force --delete-workloads --no-wait`, cluster)
	})
}

// in returns the user with kubectl pointed at a cluster.
func (u *user) in(cluster string) *user {
	u.T.Helper()
	u.Run(`slipway kubeconfig "$1" --gateway="$2" >"$1.kubeconfig"`, cluster, strconv.FormatBool(u.Cluster(cluster).Gateway))
	return &user{u.With("KUBECONFIG=" + u.Home + "/" + cluster + ".kubeconfig")}
}

func (u *user) host(cluster, name string) client.Host {
	u.T.Helper()
	for _, host := range stacktest.JSON[client.Hosts](u.User, `slipway hosts "$1" -o json`, cluster).Hosts {
		if host.Name == name {
			return host
		}
	}
	return client.Host{}
}

func (u *user) awaitPhase(cluster, host, phase string) {
	u.T.Helper()
	u.Await(patience, fmt.Sprintf(`slipway hosts %s | grep -E '^%s +\S+ +%s '`, cluster, host, phase))
}

const nodeStates = `kubectl get nodes -o jsonpath='{range .items[*]}{.metadata.name}={.status.conditions[?(@.type=="Ready")].status} {end}'`

// pod returns the manifest of one that runs a shell script on a node.
func pod(name, node, script string) string { return podFrom(mirror.ShellImage, name, node, script) }

func podFrom(image, name, node, script string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: {app: %[1]s}}
spec:
  nodeName: %s
  terminationGracePeriodSeconds: 0
  containers: [{name: main, image: %q, command: [sh, -c, %q]}]
`, name, node, image, script)
}

// checkDNS has a pod on one node fetch a page from a Service, by its name, on the other.
func (u *user) checkDNS(from, to string) {
	u.T.Helper()
	u.Write("pods.yaml", pod("web", to, "echo hello >/tmp/index.html && httpd -f -p 8080 -h /tmp")+"---"+pod("caller", from, "sleep inf"))
	u.Await(patience, `kubectl apply -f pods.yaml`)
	u.Run(`kubectl expose pod web --port 80 --target-port 8080`)
	assert.Equal(u.T, "hello", u.Await(patience, `kubectl exec caller -- timeout 5 wget -qO- http://web.default.svc.cluster.local`))
}

// checkWiped checks that a host holds nothing of Kubernetes or of a cluster.
func (u *user) checkWiped(host string) {
	u.T.Helper()
	require.Empty(u.T, u.on(host, `ctr -n k8s.io containers list -q; pgrep -l 'kube|etcd|flannel|coredns|shim|keepalived' || true`),
		"containers on %s", host)
	require.Empty(u.T,
		u.on(host,
			`find /etc/kubernetes /var/lib/kubelet /var/lib/etcd /run/kubeadm /etc/cni/net.d `+
				`-mindepth 1 ! -name lost+found 2>/dev/null || true`),
		"state on %s", host)
	require.Empty(u.T, u.on(host, `ip -o link | grep -E 'cni0|flannel' || true; nft list tables | grep -E 'kube|flannel' || true`),
		"network of %s", host)
}

// checkLeft is checkWiped for a host that has also lost its agent and its identity.
func (u *user) checkLeft(host string) {
	u.T.Helper()
	u.Await(patience,
		`slipway-dev host exec `+host+` -- sh -c '! test -e /usr/local/bin/slipway-agent && ! systemctl -q is-active slipway-agent'`)
	u.checkWiped(host)
	require.Empty(u.T,
		u.on(host,
			`grep -rlE 'PRIVATE KEY|client-key-data' /etc /var/lib /run /root /opt --exclude-dir=ssh --exclude-dir=.ssh `+
				`--exclude-dir=containerd -s || true`), "keys on %s", host)
}

// listenForHosts listens where test hosts can reach this machine, until the test ends.
func (u *user) listenForHosts() net.Listener {
	u.T.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: u.Stack.Testbed.MachineAddress().AsSlice()})
	require.NoError(u.T, err)
	u.T.Cleanup(func() { _ = listener.Close() })
	return listener
}

// restarting keeps two tests from starting the worker at once.
var restarting sync.Mutex

// restartWorker kills the worker, under every test that is running, and starts another.
func (u *user) restartWorker() {
	u.T.Helper()
	restarting.Lock()
	defer restarting.Unlock()
	u.Run(`slipway-dev kill worker && slipway-dev start worker`)
}

// gitea returns a page that only the repositories' owner can see.
func (u *user) gitea(address string) string {
	u.T.Helper()
	return u.Run(`curl -fsS -u "$1" "$2"`, stack.GiteaOwner+":"+u.Stack.GiteaToken(), address)
}

// edit replaces a part of a cluster's file.
func (u *user) edit(cluster, from, to string) {
	u.T.Helper()
	file := u.Run(`cat "$1.yaml"`, cluster)
	require.Contains(u.T, file, from)
	u.Write(cluster+".yaml", strings.Replace(file, from, to, 1))
}

const claim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: writer}
spec:
  containers: [{name: main, image: "` + mirror.ShellImage + `", command: [sleep, inf], volumeMounts: [{name: data, mountPath: /data}]}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`
