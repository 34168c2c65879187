package simulated

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	"google.golang.org/protobuf/proto"
	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/dev/pki"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stacktest"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	doctor := fmt.Sprintf(`slipway doctor --config %q --kubeconfig %q `, u.Stack.Path("slipway.yaml"), u.Stack.Kubeconfig("worker"))
	assert.Regexp(t,
		`^CHECK.*\n((PostgreSQL|Temporal|search attributes|workers|git) +pass +-\n){5}OIDC issuer +skipped.*(\n[\w:' -]+ pass +-){11}$`,
		u.Run(doctor))
	u.Await(patience, `! kubectl get namespaces,configmaps -A --show-labels | grep -E 'slipway-doctor|cluster-name=doctor'`)

	u.Run(
		`kubectl create clusterrolebinding lax --group system:bootstrappers ` +
			`--clusterrole system:certificates.k8s.io:certificatesigningrequests:nodeclient`)
	report, _, err := u.Try(doctor +
		`--database-url postgres://someone:hunter2@127.0.0.1:1 --temporal-task-queue idle --git-folder /proc/none ` +
		`--oidc-issuer http://127.0.0.1:1 --oidc-audience a`)
	u.Run(`kubectl delete clusterrolebinding lax`)
	assert.Error(t, err)
	assert.Regexp(t,
		`(?s)PostgreSQL +fail.*check database.url.*workers +fail.*git +fail.*OIDC issuer +fail.*tokens' rights +fail.*"lax"`, report)
	assert.NotContains(t, report, "hunter2")
}

// secureTemporal puts TLS, a client certificate and an API key in front of the stack's Temporal, as
// its own frontend would with those settings.
func (u *user) secureTemporal(address string) {
	serving, err := pki.Load(u.Stack.Path("pki", "tls"))
	require.NoError(u.T, err)
	certificate, err := serving.TLS()
	require.NoError(u.T, err)
	clients, err := cert.NewPool(u.Stack.Path("pki", "ca.crt"))
	require.NoError(u.T, err)
	listener, err := new(net.ListenConfig).Listen(u.T.Context(), "tcp", address)
	require.NoError(u.T, err)

	proxy, plain := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: u.Stack.Address("temporal")}), new(http.Protocols)
	plain.SetUnencryptedHTTP2(true)
	proxy.Transport, proxy.ErrorHandler = &http.Transport{Protocols: plain}, func(http.ResponseWriter, *http.Request, error) {}
	server := &httptest.Server{Listener: listener, EnableHTTP2: true,
		Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if assert.Equal(u.T, "Bearer the-key", r.Header.Get("Authorization")) {
				proxy.ServeHTTP(w, r)
			}
		})}}
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert}
	server.StartTLS()
	u.T.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
}

// collectTraces returns an OTLP collector's address, and the names of the spans of a trace.
func collectTraces(t *testing.T) (string, func(trace string) []string) {
	t.Helper()
	var mu sync.Mutex
	names := map[string][]string{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var request collector.ExportTraceServiceRequest
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, proto.Unmarshal(body, &request))
		mu.Lock()
		defer mu.Unlock()
		for _, process := range request.GetResourceSpans() {
			for _, scope := range process.GetScopeSpans() {
				for _, span := range scope.GetSpans() {
					trace := fmt.Sprintf("%x", span.GetTraceId())
					names[trace] = append(names[trace], span.GetName())
				}
			}
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func(trace string) []string {
		mu.Lock()
		defer mu.Unlock()
		return names[trace]
	}
}

// TestAsInProduction starts a second installation before its dependencies, with TLS on every connection.
func TestAsInProduction(t *testing.T) {
	t.Parallel()
	u := &user{stacktest.NewUser(t, fixture.Stack(t)), "default"}
	temporal, api, worker := u.FreeAddress(), u.FreeAddress(), u.FreeAddress()
	traces, spansOf := collectTraces(t)
	u.Write("settings.yaml", fmt.Sprintf(`
database: {url: "postgres://slipway:%[1]s@%[2]s/production?sslmode=verify-full&sslrootcert=%[3]s/ca.crt"}
temporal: {address: %[4]q, namespace: production, ca-file: %[3]s/ca.crt, cert-file: %[3]s/tls.crt, key-file: %[3]s/tls.key, `+
		`api-key: the-key}
api: {listen: %[5]q, cert-file: %[3]s/tls.crt, key-file: %[3]s/tls.key, operator-token: %[1]s, rate: 20, burst: 40}
worker: {listen: %[6]q}
tracing: {endpoint: %[7]q}
templates: %[8]q
git: {folder: git}
versions: [v1.34.3]
`, u.Stack.Token, u.Stack.Address("postgres"), u.Stack.Path("pki"), temporal, api, worker, traces, u.Stack.Path("templates")))
	u.User = u.With("SLIPWAY_CONFIG=settings.yaml", "SLIPWAY_SERVER=https://"+api, "SSL_CERT_FILE="+u.Stack.Path("pki", "ca.crt"))
	stopAPI := u.Background("api.log", `slipway serve --kubeconfig "$1"`, u.Stack.Kubeconfig("api"))
	stopWorker := u.Background("worker.log", `slipway-worker --kubeconfig "$1"`, u.Stack.Kubeconfig("worker"))
	u.Await(patience, `curl -fsS $SLIPWAY_SERVER/healthz && curl -sS $SLIPWAY_SERVER/readyz http://`+worker+`/readyz`,
		"waiting for: PostgreSQL, Temporal\nwaiting for: PostgreSQL, Temporal")
	assert.Contains(t, u.Run(`curl -fsS $SLIPWAY_SERVER/metrics`), `slipway_dependency_up{dependency="Temporal"} 0`)

	u.Run(
		`psql "$1" -c "ALTER SYSTEM SET ssl_cert_file = '$2/tls.crt'" -c "ALTER SYSTEM SET ssl_key_file = '$2/tls.key'" `+
			`-c 'ALTER SYSTEM SET ssl = on' \
		-c 'SELECT pg_reload_conf()' -c 'CREATE DATABASE production' && temporal operator namespace create --namespace production`,
		u.Stack.DatabaseURL("postgres"), u.Stack.Path("pki"))
	u.secureTemporal(temporal)
	u.Await(patience, `curl -fsS $SLIPWAY_SERVER/readyz http://`+worker+`/readyz`)

	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	u.Run(
		`curl -fsS -H "Authorization: Bearer $SLIPWAY_TOKEN" -H "traceparent: 00-$1-00f067aa0ba902b7-01" `+
			`-d '{name: a, template: simulated}' $SLIPWAY_SERVER/v1/orgs/default/clusters`, trace)
	u.Await(patience, `slipway watch a`)
	stacktest.Eventually(t, patience, func(t require.TestingT) {
		require.Subset(t, spansOf(trace), []string{"POST /v1/orgs/{org}/clusters", "RunWorkflow:CreateCluster", "RunActivity:Apply"})
	})
	assert.Regexp(t, `(?m)^\{.*"msg":"ended".*"cluster":"a","operation":"create-a-\w+"`, u.Run(`cat worker.log`))
	assert.Contains(t, u.kubectl("a", `get events --field-selector involvedObject.kind=Cluster`), "Done (operation create-a-")
	assert.Regexp(t, `█.* Wait until every machine has a Ready node`, u.Run(`slipway history a`))

	u.checkMetrics(u.Run(`curl -fsS $SLIPWAY_SERVER/metrics http://` + worker + `/metrics`))
	u.Run(`slipway delete a --yes`)
	u.Await(patience, `curl -s -Z -i -H "Authorization: Bearer $SLIPWAY_TOKEN" "$SLIPWAY_SERVER/v1/whoami?[1-200]"`,
		"429 Too Many Requests", "Retry-After: 1")
	u.Await(patience, `curl -s -Z "$SLIPWAY_SERVER/readyz?[1-200]"`, "RateLimited")
	assert.NoError(t, stopAPI())
	assert.NoError(t, stopWorker())
}

func (u *user) checkMetrics(metrics string) {
	for _, want := range []string{
		`slipway_operations_total{kind="CreateCluster",outcome="succeeded"} 1`,
		`slipway_step_duration_seconds_count{kind="CreateCluster",step="Apply"} 1`,
		`slipway_clusters{health="healthy",status="RUNNING"} 1`, `slipway_hosts{phase="Silent"}`,
		`slipway_worker_running 1`, "temporal_workflow_completed",
	} {
		assert.Contains(u.T, metrics, want)
	}
	address, file := u.FreeAddress(), stacktest.Source()+"/deploy/chart/alerts.yaml"
	rules := u.Run(`cat "$1"`, file)
	u.Write("prometheus.yaml", fmt.Sprintf("{global: {evaluation_interval: 1s}, rule_files: [%q]}", file))
	u.Background("prometheus.log", `"$1" --config.file prometheus.yaml --web.listen-address "$2"`,
		stacktest.Program(u.T, programs.Prometheus), address)
	u.Await(patience, `curl -fsS `+address+`/api/v1/rules | grep -o '"health":"ok"' | wc -l`, fmt.Sprint(strings.Count(rules, "- alert:")))
	for _, name := range regexp.MustCompile(`slipway_\w+`).FindAllString(rules, -1) {
		assert.Regexp(u.T, `(?m)^`+name+`[{ ]`, metrics, "an alert is on a metric that there is not")
	}
}

func TestARequestOutlastsAShutdown(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	address := u.FreeAddress()
	// No worker has this queue, so a create waits five seconds to be accepted.
	stop := u.Background("api.log", `slipway serve --config "$1" --api-listen "$2" --temporal-task-queue nobody`,
		u.Stack.Path("slipway.yaml"), address)
	u.Await(patience, `grep serving api.log`)
	var asking sync.WaitGroup
	asking.Go(func() {
		_, log, err := u.With("SLIPWAY_SERVER=http://" + address).
			Try(`echo '{name: a, template: simulated}' | slipway create -f - --no-wait`)
		assert.NoError(t, err, log)
	})
	u.Await(patience, `temporal workflow list --query 'TaskQueue = "nobody"'`, "create-a-")
	assert.NoError(t, stop())
	asking.Wait()
}
