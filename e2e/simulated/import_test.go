package simulated

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/pki"
	"github.com/slipway/slipway/dev/simulator/standin"
	"github.com/slipway/slipway/dev/stacktest"
)

// standIn writes the kubeconfig KEY, of a simulated cluster. Its server has a path, and nothing
// that answers at / takes its token.
func (u *user) standIn(key string) { u.Write(key, u.Stack.StandIn(u.organization+"-"+key)) }

// startProxy returns the address of an HTTP proxy that takes every tunnel to one place, and counts them.
func startProxy(t *testing.T, to string, count *atomic.Int64) string {
	t.Helper()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := new(net.Dialer).DialContext(r.Context(), "tcp", to)
		if !assert.NoError(t, err) {
			return
		}
		defer far.Close()
		count.Add(1)
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestImportKubeconfigs(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, key := range []string{"a", "b", "c", "far"} {
		u.standIn(key)
	}
	prefix := u.organization + "-"
	u.Run(`KUBECONFIG=a:b:c kubectl config view --flatten >all && export KUBECONFIG=all && kubectl config unset current-context`)
	assert.Contains(t, u.Fail(`slipway import x --kubeconfig all`), "choose one with --context: "+prefix+"a, "+prefix+"b")
	u.Run(`kubectl --kubeconfig all config use-context "$1" && slipway import b --kubeconfig all`, prefix+"b")
	kept := u.kubectl("b", `get secret b-kubeconfig -o jsonpath={.data.value} | base64 -d`)
	assert.Contains(t, kept, "/"+prefix+"b")
	assert.NotContains(t, kept, standin.Token(prefix+"a"))

	_, log, err := u.Try(`slipway import --all-contexts --kubeconfig all`)
	require.NoError(t, err, log)
	assert.Contains(t, log, prefix+"b: skipped: Slipway already has this cluster, as b")
	assert.Equal(t, "b "+prefix+"a "+prefix+"c", u.Run(`slipway list | awk '/RUNNING +healthy/ { print $1 }' | xargs`))
	assert.Contains(t, u.In("rivals").Fail(`slipway import mine --kubeconfig b`), "in another organization")

	// The server's name leads nowhere but through the proxy, and is not in its certificate.
	var tunnels atomic.Int64
	u.Write("elsewhere/token", standin.Token(prefix+"far")+"\r\n")
	u.Write("elsewhere/config", fmt.Sprintf(
		`{kind: Config, apiVersion: v1, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {tokenFile: token}}],
		clusters: [{name: c, cluster: {server: "https://127.0.0.2:1/%sfar", tls-server-name: localhost, proxy-url: %q, `+
			`certificate-authority: %q}}]}`,
		prefix, startProxy(t, u.Stack.Address("stand-ins"), &tunnels), u.Stack.Path("pki", "ca.crt")))
	u.Run(`tr -d '\t' <elsewhere/config >elsewhere/clean && slipway import far --kubeconfig elsewhere/clean`)
	assert.Positive(t, tunnels.Load())

	post := func(user string) string {
		kubeconfig := strings.Replace(u.Stack.StandIn("never"), "token: "+standin.Token("never"), user, 1)
		return u.request(http.MethodPost, u.clusters()+":import", fmt.Sprintf(`{"name": "x", "kubeconfig": %q}`, kubeconfig)).body
	}
	assert.Contains(t, post("exec: {command: touch, args: ["+u.Home+"/ran]}"), "which the server never runs")
	assert.Contains(t, post("tokenFile: "+u.Home+"/elsewhere/token"), "which the server never reads")
	assert.NoFileExists(t, u.Home+"/ran")
	u.Write("wrong", strings.Replace(u.Stack.StandIn("never"), standin.Token("never"), "wrong", 1))
	assert.Contains(t, u.Fail(`slipway import x --kubeconfig wrong`), "does not accept the kubeconfig's credential")
	u.checkPromise()
}

func TestHealthOfAClusterThatHangs(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var hang atomic.Bool
	stands, released := new(standin.Server), make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hang.Load() {
			<-released
		}
		stands.ServeHTTP(w, r)
	}))
	defer server.Close()
	defer close(released)
	u.standIn("z-well")
	u.Run(
		`export KUBECONFIG=hangs; kubectl config set-cluster c --server "$1/hangs" --insecure-skip-tls-verify &&
			kubectl config set-credentials u --token "$2" &&
		kubectl config set-context c --cluster c --user u && slipway import a-hangs --kubeconfig hangs &&
			slipway import z-well --kubeconfig z-well`, server.URL, standin.Token("hangs"))
	u.Write("a-hangs.yaml", `{name: a-hangs, addons: [{name: one, manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}"}]}`)
	u.Run(`slipway apply -f a-hangs.yaml`)
	hang.Store(true)
	since := time.Now()
	u.checkHealth()
	u.Await(patience, `slipway get a-hangs`, "unreachable")
	hangs, well := u.Cluster("a-hangs").Health, u.Cluster("z-well").Health
	assert.Equal(t, "v1.34.3", hangs.Version, "what was known stays")
	assert.WithinRange(t, well.CheckedAt, since, time.Now())
	const unchecked = "Warning: The add-ons could not be checked for drift"
	assert.Contains(t, u.Run(`slipway apply -f a-hangs.yaml 2>&1`), unchecked)
	assert.Contains(t, u.Run(`sed -i 's/^{/{description: changed, /' a-hangs.yaml && slipway apply -f a-hangs.yaml 2>&1`), unchecked)
	assert.Contains(t, u.Run(`slipway delete a-hangs --yes`), "Left behind", "it can be forgotten all the same")
}

// The management cluster is the one real Kubernetes API here, so this test has all that needs one.
// It runs alone, because it kills the worker.
func TestImportTheManagementCluster(t *testing.T) {
	u := newUser(t)
	ca, err := u.Stack.Authority()
	require.NoError(t, err)
	expiring := func(at time.Time) string {
		pair, err := ca.Issue(pki.Request{
			Name: "someone", Groups: []string{"system:masters"}, NotBefore: at.AddDate(-1, 0, 0), NotAfter: at,
		})
		require.NoError(t, err)
		u.Run(
			`cp "$KUBECONFIG" config && export KUBECONFIG=config &&
				kubectl config set users.management.client-certificate-data "$1" &&
					kubectl config set users.management.client-key-data "$2"`,
			base64.StdEncoding.EncodeToString(pair.Cert), base64.StdEncoding.EncodeToString(pair.Key))
		return at.UTC().Format(time.DateOnly)
	}
	date := expiring(time.Now().AddDate(0, 0, -2))
	assert.Contains(t, u.Fail(`slipway import real --kubeconfig config`), "expired on "+date)
	date = expiring(time.Now().AddDate(0, 0, 10))
	assert.Contains(t, u.Run(`slipway import real --kubeconfig config 2>&1 && slipway delete real --yes`), "expires on "+date)

	const accounts = `kubectl get serviceaccounts,clusterroles,clusterrolebindings -A -o name | grep -E 'slipway-c[a-z0-9]{9}-' || true`
	u.Write("plugin",
		`printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s"}}' "$(cat token)"`)
	u.Run(
		`kubectl create serviceaccount someone &&
			kubectl create clusterrolebinding someone --clusterrole cluster-admin --serviceaccount default:someone &&
				kubectl create token someone >token
		export KUBECONFIG=config; kubectl config unset users.management
		kubectl config set-credentials management --exec-command sh --exec-arg plugin ` +
			`--exec-api-version client.authentication.k8s.io/v1 --exec-interactive-mode Never`)
	assert.Contains(t, u.Fail(`slipway import real --kubeconfig config`), "use --service-account")
	u.Run(`slipway import real --kubeconfig config --service-account && kubectl delete serviceaccount/someone clusterrolebinding/someone`)

	viewer := u.As(client.Viewer)
	assert.Equal(t, "600", viewer.Run(`slipway kubeconfig real -f viewer && stat -c %a viewer`))
	assert.Contains(t,
		viewer.Fail(`kubectl --kubeconfig viewer get nodes,pods && kubectl --kubeconfig viewer create configmap x`), "cannot create")
	assert.Contains(t, viewer.Fail(`slipway kubeconfig real --role editor`), "needs the role editor")
	u.As(client.Editor).Run(`slipway kubeconfig real >editor && kubectl --kubeconfig editor create service loadbalancer users-own --tcp 80`)
	expires, err := http.ParseTime(u.request(http.MethodGet, u.clusters()+"/real/kubeconfig", "").header.Get("Expires"))
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now().Add(8*time.Hour), expires, 10*time.Minute)

	u.checkAddons()
	u.checkAddonMishaps()
	require.NotEmpty(t, u.Run(accounts))
	assert.Contains(t, u.Run(`slipway delete real --dry-run`), "all else in it stays")
	assert.Empty(t, stacktest.JSON[client.Operation](u.User, `slipway delete real --yes -o json`).Leftovers)
	u.Await(patience, `test -z "$(`+accounts+`)"`)
	// A later import does not take the earlier one's add-ons for its own.
	u.Write("real.yaml", "{name: real, addons: [{name: plain, file: plain.yaml}]}")
	u.Run(
		`slipway import real --kubeconfig "$KUBECONFIG" && slipway apply -f real.yaml && echo 'name: real' | slipway apply -f - &&
			slipway delete real --yes`)
	u.Run(`kubectl get service/users-own pv/users-own && kubectl -n charted get configmap charted && helm -n charted status chart`)
}

// chart hangs in a hook, since nothing here runs Jobs, until there is a ConfigMap go-on.
const chart = `apiVersion: v1
kind: ConfigMap
metadata: {name: charted}
data: {password: {{ .Values.password | quote }}, colour: {{ .Values.colour }}}
{{- if not (lookup "v1" "ConfigMap" "default" "go-on") }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: slow, annotations: {helm.sh/hook: pre-install}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
{{- end }}
`

func (u *user) checkAddons() {
	u.T.Helper()
	u.Write("volume.yaml",
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: users-own, annotations: {pv.kubernetes.io/provisioned-by: x}},
  spec: {capacity: {storage: 1}, accessModes: [ReadWriteOnce], hostPath: {path: /x}, persistentVolumeReclaimPolicy: Delete, `+
			`storageClassName: x}}`)
	u.Write("plain.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: plain}, stringData: {password: {secretRef: word}}}")
	repository := u.ServeChart("chart", chart)
	file := func(colour, more string) {
		u.Write("real.yaml",
			fmt.Sprintf(`{name: real, addons: [%s{name: chart, namespace: charted, helm: {repository: %q, chart: chart, version: 1.0.0,
  values: {colour: %s, password: {secretRef: word}}}}]}`, more, repository, colour))
	}
	file("red", "{name: plain, file: plain.yaml}, ")
	assert.Contains(u.T, u.Fail(`slipway apply -f real.yaml`), "slipway secret set word")
	u.Run(`kubectl create -f volume.yaml && echo "$1" | slipway secret set word && slipway apply -f real.yaml --no-wait`, password)
	u.Await(patience, `helm -n charted list --pending && kubectl -n charted get job slow`, "pending-install")
	u.Run(`slipway-dev kill worker && kubectl create configmap go-on && slipway-dev start worker && slipway watch real`)
	assert.Equal(u.T, password+" red", u.Run(`kubectl -n charted get configmap charted -o jsonpath='{.data.password} {.data.colour}'`))
	assert.Equal(u.T, password, u.Run(`kubectl get secret plain -o jsonpath={.data.password} | base64 -d`))
	assert.Contains(u.T, u.Fail(`slipway secret delete word`), "named by the cluster real")

	file("blue", "")
	assert.Equal(u.T, "blue",
		u.Run(
			`slipway apply -f real.yaml >&2 && ! kubectl get secret plain &&
				kubectl -n charted get configmap charted -o jsonpath={.data.colour}`))
	u.checkPromise()
}
