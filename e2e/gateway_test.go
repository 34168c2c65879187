//go:build long

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

const siteFile = `connection: gateway
version: v1.34.0
backup: {location: local}
repair: {afterSeconds: 60}
pools: [{name: workers, hostSelector: {site: shop}}]
`

// TestLongASiteBehindNAT has two replicas of the API, and a management cluster that is like EKS. So it runs alone.
func TestLongASiteBehindNAT(t *testing.T) {
	u := onHosts(t)
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(u.Stack.SetManaged(context.Background(), false), u.Stack.Stop("api-2")))
	})
	require.NoError(t, u.Stack.SetManaged(t.Context(), true))
	u.Run(`slipway-dev start api-2`)
	u.Await(patience, `cd "$SLIPWAY_DEV_DIR" && slipway doctor --config slipway.yaml --kubeconfig pki/worker.kubeconfig | tr -s ' '`,
		"connection: gateway pass", "connection: direct skipped")

	addresses := u.addSite("shop-1", "shop-2", "shop-3")
	assert.Contains(t, u.Fail(`slipway-dev host exec shop-1 -- curl -ksS "https://$1"`, u.Stack.Outside("apiserver")), "connect")
	// The control plane gets out only by an HTTP proxy, which is far away. The worker loses a packet in twenty.
	u.filter("shop-1", fmt.Sprint("tcp dport ", u.Stack.Port("https"), " reject"))
	u.filter("shop-2", "numgen random mod 20 0 drop")
	u.create("shop", siteFile)
	u.Run(`slipway-dev host exec shop-1 -- env https_proxy="$1" sh -c "$(slipway join-command shop --role control-plane)"`,
		u.startSlowProxy(100*time.Millisecond))
	u.Run(`slipway-dev host exec shop-2 -- sh -c "$(slipway join-command --pool -l site=shop)"
		slipway-dev host exec shop-3 -- sh -c "$(slipway join-command --pool)"`)
	for _, step := range []string{"Wait for the control plane", "Wait until every machine"} {
		u.Await(patience, `slipway history shop`, step)
		u.Run(`slipway-dev kill api && slipway-dev kill api-2 && sleep 10 && slipway-dev start api api-2`)
	}
	t.Log(u.Run(`slipway watch shop 2>&1`))
	u.Fail(`curl -ksS -m 5 "https://$1:6443"`, addresses[0])
	assert.Regexp(t, `shop-2 +Assigned +shop/workers .*site=shop.*\nshop-3 +Available .* [1-9]\d* +\S+ GiB`, u.Run(`slipway hosts pool`))

	u.checkKubectl("shop", "shop-2")
	before := u.identities("shop")
	u.edit("shop", "v1.34.0", "v1.34.3")
	u.checkOfflineSite("shop", "shop-1", "shop-2")
	assert.Equal(t, before, u.identities("shop"))
	assert.Equal(t, "2", u.in("shop").Run(`kubectl get nodes | grep -c ' Ready .* v1.34.3'`))
	u.Run(`slipway backup create shop && slipway support-bundle shop`)

	// A repair takes a spare from the pool, and the host that it has given up goes back there.
	u.Run(`slipway hosts assign shop-3 shop --role workers && slipway hosts replace shop shop-2 && slipway hosts remove shop shop-2 --yes`)
	u.Await(patience, `slipway hosts pool | grep shop-2`, "Available")
	u.checkWiped("shop-2")
	assert.Equal(t, "shop-1=True shop-3=True", u.in("shop").Run(nodeStates))

	assert.Empty(t, stacktest.JSON[client.Operation](u.User, `slipway delete shop --yes -o json`).Leftovers)
	u.checkLeft("shop-1")
	for _, host := range []string{"shop-2", "shop-3"} {
		u.Await(patience, `slipway hosts pool | grep `+host, "Available")
		u.Run(`slipway hosts pool remove "$1"`, host)
		u.checkLeft(host)
	}
}

// filter adds a rule of nftables for what a host sends to the stack.
func (u *user) filter(host, rule string) {
	u.T.Helper()
	u.on(host, fmt.Sprintf(`nft add table ip link; nft 'add chain ip link out { type filter hook output priority 0; }'
		nft insert rule ip link out ip daddr %s %s`, u.Stack.Testbed.MachineAddress(), rule))
}

// startSlowProxy returns the address of an HTTP proxy that leads to the stack's ingress, and delays all that passes each way.
func (u *user) startSlowProxy(delay time.Duration) string {
	listener := u.listenForHosts()
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", u.Stack.Outside("https"))
		if !assert.NoError(u.T, err) {
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go copyLate(near, far, delay)
		go copyLate(far, near, delay)
	})}
	go func() { _ = server.Serve(listener) }()
	return "http://" + listener.Addr().String()
}

func copyLate(to io.WriteCloser, from io.Reader, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	onTheWay := make(chan chunk, 1024)
	go func() {
		defer close(onTheWay)
		for {
			data := make([]byte, 32<<10)
			n, err := from.Read(data)
			if onTheWay <- (chunk{data[:n], time.Now().Add(delay)}); err != nil {
				return
			}
		}
	}()
	defer to.Close()
	for c := range onTheWay {
		time.Sleep(time.Until(c.due))
		_, _ = to.Write(c.data)
	}
}

func (u *user) checkKubectl(cluster, node string) {
	t, in := u.T, u.in(cluster)
	u.Write("pod.yaml", pod("web", node, "echo hello | tee /tmp/index.html && httpd -f -p 8080 -h /tmp"))
	in.Await(patience, `kubectl apply -f pod.yaml && kubectl wait --for=condition=Ready pod/web`)
	assert.Equal(t, "hello", in.Run(`{ timeout 10 kubectl logs -f web || true; } | head -1`))
	assert.Equal(t, "typed", in.Run(`echo typed | kubectl exec -i web -- cat`))
	assert.Equal(t, "typed", in.Run(`echo typed | KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false kubectl exec -i web -- cat`))
	in.Run(`head -c 5M /dev/urandom >sent && kubectl cp sent web:/tmp/sent && kubectl cp web:/tmp/sent back && cmp sent back`)
	assert.Equal(t, "hello", in.Run(`kubectl port-forward web :8080 >forwarded & trap 'kill $!' EXIT
		until grep -q 127.0.0.1 forwarded; do sleep 0.2; done; curl -fsS "$(grep -o '127.0.0.1:[0-9]*' forwarded)"`))
	in.Run(`helm install greeting shop --repo "$1" --set greeting=hi --wait && helm uninstall greeting`, u.ServeChart("shop", shopChart))

	for role, open := range map[client.Access]string{
		client.Viewer: "logs -f web", client.Editor: "exec web -- sh -c 'echo hello; sleep inf'",
	} {
		token := stacktest.JSON[client.IssuedToken](u.User, `slipway token create ann --role "$1" -o json`, string(role))
		ann := in.With("SLIPWAY_TOKEN=" + token.Secret)
		assert.Contains(t, ann.Run(`kubectl auth whoami`), "slipway:token:ann/"+token.ID)
		if role == client.Viewer {
			assert.Contains(t, ann.Fail(`kubectl get secrets`), `cannot list resource "secrets"`)
		}
		stream := ann.Command(t.Context(), `exec kubectl `+open+` >`+token.ID)
		require.NoError(t, stream.Start())
		u.Await(patience, `cat `+token.ID, "hello")
		u.Run(`slipway token revoke "$1"`, token.ID)
		revoked := time.Now()
		_ = stream.Wait()
		t.Logf("kubectl %s ended %s after its token was revoked", open, time.Since(revoked))
		assert.Contains(t, ann.Fail(`kubectl get --raw /version`), "has been revoked")
	}
}

// checkOfflineSite applies the cluster's file while the site's link carries nothing, for longer than repair waits.
func (u *user) checkOfflineSite(cluster string, hosts ...string) {
	for _, host := range hosts {
		u.filter(host, `drop comment offline`)
	}
	u.Await(patience, `slipway get `+cluster, "disconnected since")
	u.Run(`slipway apply -f "$1.yaml" --no-wait`, cluster)
	u.Await(patience, `slipway get `+cluster, "the cluster's tunnel; the site is disconnected since")
	time.Sleep(70 * time.Second)
	for _, host := range hosts {
		u.on(host, `pgrep kubelet; nft delete rule ip link out handle "$(nft -a list table ip link | awk '/offline/ { print $NF }')"`)
	}
	u.T.Log(u.Run(`slipway watch "$1" 2>&1`, cluster))
}

// TestLongAClusterChangesItsConnection has a host from the pool, which connects through the gateway until it is assigned.
func TestLongAClusterChangesItsConnection(t *testing.T) {
	inParallel(t)
	u := &user{onHosts(t).In("moving")}
	u.addHosts("moving-1")
	u.Run(`slipway-dev host exec moving-1 -- sh -c "$(slipway join-command --pool -l any=host)"`)
	u.create("a", "connection: direct\ncontrolPlane: {hostSelector: {any: host}}\npools: []\n")
	u.Run(`slipway watch a`)
	assert.Equal(t, "moving-1=True", u.Run(`slipway kubeconfig a --gateway >named && KUBECONFIG=named `+nodeStates))
	before := u.identities("a")
	for _, change := range [][2]string{{"direct", "gateway"}, {"gateway", "direct"}} {
		u.edit("a", change[0], change[1])
		u.Run(`slipway apply -f a.yaml`)
		assert.Contains(t, u.on("moving-1", `journalctl -o cat -u slipway-agent | grep 'from now on' | tail -1`),
			map[string]string{"direct": "the management cluster", "gateway": "the gateway"}[change[1]])
		assert.Equal(t, before, u.identities("a"))
		u.checkAtRest("a")
	}
	u.Run(`slipway delete a --yes`)
	u.Await(patience, `slipway hosts pool`, "Available")
	u.checkWiped("moving-1")
	u.Run(`slipway hosts pool remove moving-1`)
	u.checkLeft("moving-1")
}
