package simulated

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/simulator"
	"github.com/slipway/slipway/dev/stacktest"
	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/platform/tunnel"
)

const onGateway = "template: simulated-kubeadm\nbackup: {location: local}\nconnection: gateway\n"

func (u *user) proxyOf(cluster string) string {
	u.T.Helper()
	return u.kubectl(cluster, `get secret `+cluster+`-kubeconfig -o jsonpath={.data.value} | base64 -d | sed -n 's/.*proxy-url: //p'`)
}

func TestASiteThatGoesOffline(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.setLocation()
	u.kubeadmCluster("a", "connection: gateway\n")
	assert.Contains(t, u.proxyOf("a"), u.Stack.Address("gateway"))
	assert.Equal(t, "node/sim-a\nnode/sim-first", u.Run(`slipway kubeconfig a --gateway >a && kubectl --kubeconfig a get nodes -o name`))
	machines := u.kubectl("a", `get machines -o name`)

	u.kubectl("a", `annotate slipwayhosts --all `+simulator.OfflineAnnotation+`=`)
	u.Await(patience, `! kubectl --kubeconfig a get nodes 2>&1`, "the site is disconnected since 20")
	u.checkHealth()
	u.Await(patience, `slipway list`, "disconnected")
	assert.Contains(t, u.Run(`slipway get a`), "the site is disconnected since 20")
	assert.Contains(t, u.Run(`slipway describe a`), "Blocked by: the site is disconnected since 20")
	assert.True(t, u.Cluster("a").Health.Disconnected)
	backup := stacktest.JSON[client.Operation](u.User, `slipway backup create a --no-wait -o json`)
	u.apply("a", onGateway+"addons: ["+podNetwork+"]\n", "--no-wait")
	u.Await(patience, `slipway get a`, "UPDATING", "the cluster's tunnel; the site is disconnected since")

	u.kubectl("a", `annotate slipwayhosts --all `+simulator.OfflineAnnotation+`-`)
	u.Run(`slipway watch a && slipway watch "$1"`, backup.ID)
	assert.Equal(t, machines, u.kubectl("a", `get machines -o name`))
	assert.False(t, u.Cluster("a").Health.Disconnected)
	u.checkPromise()
	u.Run(`slipway delete a --yes`)
	u.checkPromise()
}

// The hosts that leave close their tunnels, and a delete must not take that for a site that has gone offline.
func TestDeletesOfSitesWithDeadHosts(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	cutOff := func(cluster, host string) {
		lease := enrolment.Identity{ID: u.kubectl(cluster, `get slipwayhost `+host+` -o jsonpath={.spec.enrolmentID}`)}.ObjectName()
		u.kubectl(cluster, `patch lease `+lease+` --type merge -p '{"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}'`)
		u.kubectl(cluster, `annotate slipwayhost `+host+` `+simulator.OfflineAnnotation+`=`)
	}
	for _, name := range []string{"partly", "wholly"} {
		u.kubeadmCluster(name, "connection: gateway\nbackup: {}\n")
	}
	cutOff("partly", "sim-a")
	cutOff("wholly", "sim-first")
	cutOff("wholly", "sim-a")
	u.Await(patience, `slipway hosts partly | grep sim-a`, "Silent")
	u.Run(`slipway delete partly --yes --no-wait`)
	u.Await(patience, `! slipway delete wholly --dry-run 2>&1`, "the site is disconnected since", "give --force")
	u.Await(patience, `slipway get partly`, string(client.StatusDeleteError), "sim-a")
	u.Run(`timeout 180 slipway delete partly --yes --force & timeout 180 slipway delete wholly --yes --force; wait $!`)
}

func TestAClusterChangesItsConnection(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.setLocation()
	u.kubeadmCluster("a", "")
	machines := u.kubectl("a", `get machines -o name`)
	const gateways = `get slipwayhosts -o jsonpath='{.items[*].status.agent.gateway}'`

	u.file("a", onGateway)
	assert.Contains(t, u.Run(`slipway plan -f a.yaml`), "gateway")
	u.Run(`slipway apply -f a.yaml`)
	assert.Equal(t, "true true", u.kubectl("a", gateways))
	assert.NotEmpty(t, u.proxyOf("a"))

	u.apply("a", strings.Replace(onGateway, "gateway", "direct", 1))
	assert.Empty(t, u.kubectl("a", gateways))
	assert.Empty(t, u.proxyOf("a"))
	assert.Equal(t, machines, u.kubectl("a", `get machines -o name`))
	u.checkPromise()
}

// A farEnd is a host that the test plays itself.
type farEnd struct {
	kube.ObjectKey

	user string
	key  []byte
}

func (u *user) enrolFarEnd(cluster, name string) farEnd {
	u.T.Helper()
	u.Await(patience, `slipway get `+cluster, "Wait for hosts")
	joinConfig, err := enrolment.ParseKubeconfig([]byte(
		u.request(http.MethodGet, u.clusters()+"/"+cluster+"/bootstrap-kubeconfig?role=workers", "").body))
	require.NoError(u.T, err)
	_, key, err := management.RequestCertificate(u.T.Context(), joinConfig, name)
	require.NoError(u.T, err)
	u.Await(patience, `slipway hosts `+cluster, name)
	_, public, err := enrolment.ParseKey(key)
	require.NoError(u.T, err)
	id := enrolment.Identity{Namespace: joinConfig.Scope.Namespace, Name: name, ID: enrolment.IDFor(public)}
	return farEnd{kube.ObjectKey{Namespace: id.Namespace, Name: name}, id.User(), key}
}

// open returns the management cluster as the host sees it through a tunnel to the user's server, and what becomes of that tunnel.
func (u *user) open(far farEnd, as rest.ImpersonationConfig) (kube.Client, <-chan error) {
	changes := make(chan error, 100)
	link := &tunnel.Client{
		URL: u.Getenv("SLIPWAY_SERVER") + enrolment.GatewayPath, Hello: tunnel.Hello{Host: far.user}, Key: far.key,
		Changed: func(err error) { changes <- err },
	}
	go link.Run(u.T.Context())
	through := &http.Transport{DialContext: link.Dial}
	m, err := management.Connect(&rest.Config{Host: "http://gateway", Transport: through, Impersonate: as}, management.Settings{})
	require.NoError(u.T, err)
	return m.Kube, changes
}

func TestWhatATunnelMayDo(t *testing.T) {
	t.Parallel()
	u, ctx := newUser(t), t.Context()
	u.apply("a", onHosts+"connection: gateway\n", "--no-wait")
	u.apply("b", onHosts+"connection: gateway\n", "--no-wait")
	own, neighbour, stranger := u.enrolFarEnd("a", "own"), u.enrolFarEnd("a", "neighbour"), u.enrolFarEnd("b", "stranger")

	m, changes := u.open(own, rest.ImpersonationConfig{UserName: "admin", Groups: []string{"system:masters"}})
	require.NoError(t, <-changes)
	stacktest.Eventually(t, patience, func(t require.TestingT) { require.NoError(t, m.Get(ctx, own.ObjectKey, &hosts.SlipwayHost{})) })
	for what, err := range map[string]error{
		"another host":         m.Get(ctx, neighbour.ObjectKey, &hosts.SlipwayHost{}),
		"all hosts":            m.List(ctx, &hosts.SlipwayHostList{}, kube.InNamespace(own.Namespace)),
		"the proxy's password": m.Get(ctx, kube.ObjectKey{Namespace: own.Namespace, Name: enrolment.GatewaySecret}, &corev1.Secret{}),
	} {
		assert.True(t, apierrors.IsForbidden(err), "%s: %v", what, err)
	}

	unknown, err := keyutil.MakeEllipticPrivateKeyPEM()
	require.NoError(t, err)
	for _, key := range [][]byte{own.key, unknown} {
		_, refusals := u.open(farEnd{user: stranger.user, key: key}, rest.ImpersonationConfig{})
		assert.ErrorContains(t, <-refusals, "this host is not enrolled, or not with this key")
	}
	password := u.kubectl("a", `get secret `+enrolment.GatewaySecret+` -o jsonpath={.data.password} | base64 -d`)
	for namespace, want := range map[string]string{
		stranger.Namespace: "does not know this cluster's credential", own.Namespace: "no control plane of the cluster has a tunnel",
	} {
		proxy := &url.URL{Scheme: "http", Host: u.Stack.Address("gateway"), User: url.UserPassword(namespace, password)}
		assert.Contains(t, u.Fail(`curl -v -x "$1" https://127.0.0.1:1`, proxy.String()), want)
	}

	small := u.startAPI("--gateway-tunnels=1")
	_, first := small.open(neighbour, rest.ImpersonationConfig{})
	require.NoError(t, <-first)
	_, second := small.open(stranger, rest.ImpersonationConfig{})
	assert.ErrorContains(t, <-second, "holds the 1 tunnels that the setting gateway.tunnels allows")
	assert.Regexp(t, `(?s)slipway_gateway_refusals_total{reason="tunnels"} [1-9].*slipway_gateway_tunnels [12]\n`,
		small.request(http.MethodGet, "/metrics", "").body)

	u.Run(`slipway hosts remove a own --force`)
	assert.ErrorContains(t, <-changes, "was lost")
	stacktest.Eventually(t, patience, func(t require.TestingT) {
		err := m.Get(ctx, own.ObjectKey, &hosts.SlipwayHost{})
		require.True(t, apierrors.IsForbidden(err), "it can read only its tombstone: %v", err)
	})
	u.Run(`slipway delete a --yes --force & slipway delete b --yes --force; wait $!`)
}

// runTunnel does what the pods of an import's manifest would, which nothing here runs. It connects to the user's server.
func (u *user) runTunnel(manifest, kubeconfig string) (stop func() error) {
	u.T.Helper()
	text, err := os.ReadFile(u.Home + "/" + manifest)
	require.NoError(u.T, err)
	_, quoted, _ := strings.Cut(string(text), "  tunnel: ")
	var settings string
	_, err = fmt.Sscanf(quoted, "%q", &settings)
	require.NoError(u.T, err, "%s", text)
	settings = strings.Replace(settings, u.Stack.GatewayURL(), u.Getenv("SLIPWAY_SERVER"), 1)
	return u.With("SLIPWAY_TUNNEL="+settings, "KUBECONFIG="+kubeconfig).Background(manifest+".log", `slipway tunnel`)
}
