// Package simulated drives the built binaries against the simulated provider, so it needs no root.
// Its tests share the stack of make demo, and each has an organization of its own.
package simulated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/audit"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/simulator"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/workload/addons/helm"
)

// patience bounds every wait. It is long, because the tests share two cores.
const patience = 3 * time.Minute

var (
	fixture = stacktest.Fixture{Name: "simulated", Start: func(ctx context.Context, s *stack.Stack) (err error) {
		demoOutput, err = stacktest.Make(ctx, "demo", "SIMULATED=1", "DIR="+s.Dir,
			"SLIPWAY_WORKER_HEALTH_INTERVAL=1h", "SLIPWAY_WORKER_BACKUPS_INTERVAL=8760h", "SLIPWAY_DEADLINES_RELEASE=5s")
		return errors.Join(err, s.Reload())
	}, Stop: func(s *stack.Stack) error { return errors.Join(recordHistories(s), s.Down(context.Background())) }}
	demoOutput string
)

func TestMain(m *testing.M) {
	helm.RunIfAsked()
	// What the tests' own workers log would bury a failure.
	slog.SetDefault(slog.New(slog.NewTextHandler(workersLog{}, nil)))
	fixture.Main(m)
}

func TestTheDemoWithoutRoot(t *testing.T) {
	stacktest.NeedOwnStack(t)
	u := stacktest.NewUser(t, fixture.Stack(t))
	assert.Regexp(t, `(?s)demo-control-plane\S+ +Ready .*demo-workers\S+ +Ready .*Temporal UI +http://127.*ARE SIMULATED`, demoOutput)
	assert.Equal(t, client.Status("RUNNING"), u.Cluster("demo").Status)
}

// A user is the operator, at work in an organization.
type user struct {
	*stacktest.User

	organization string
}

// newUser returns one in an organization that is named for the test.
func newUser(t *testing.T) *user {
	t.Helper()
	return newUserOf(t, fixture.Stack(t))
}

func newUserOf(t *testing.T, s *stack.Stack) *user {
	t.Helper()
	name := strings.ToLower(regexp.MustCompile(`^Test|\W`).ReplaceAllString(t.Name(), ""))
	name = name[max(0, len(name)-30):]
	u := &user{stacktest.NewUser(t, s).In(name), name}
	if stacktest.Borrowed() != "" {
		// What an earlier run has left stays until now, so that it can be looked at.
		u.Run(`slipway list | awk 'NR > 1 { print $1 }' | xargs -r -P 0 -n 1 slipway delete --yes --force --delete-workloads
			slipway org delete "$SLIPWAY_ORG" && slipway org set "$SLIPWAY_ORG"`)
		require.NoError(t, os.RemoveAll(u.Stack.Path("git", ".archive", name)))
	}
	return u
}

// file writes NAME.yaml, on the simulated template unless rest names another.
func (u *user) file(name, rest string) {
	u.T.Helper()
	if !strings.Contains(rest, "template:") {
		rest = "template: simulated\n" + rest
	}
	u.Write(name+".yaml", "name: "+name+"\n"+rest)
}

// apply writes a cluster's file and applies it.
func (u *user) apply(name, rest string, flags ...string) client.Operation {
	u.T.Helper()
	u.file(name, rest)
	return stacktest.JSON[client.Operation](u.User, `slipway apply -o json -f "$@"`, append([]string{name + ".yaml"}, flags...)...)
}

// at returns the user with kubectl pointed at a management cluster.
func (u *user) at(management string) *stacktest.User {
	return u.With("KUBECONFIG=" + cmp.Or(u.Stack.Extras()[management], u.Stack).Kubeconfig("admin"))
}

// kubectl runs against a cluster's namespace in its management cluster.
func (u *user) kubectl(cluster, args string) string {
	u.T.Helper()
	c := u.Cluster(cluster)
	return u.at(c.ManagementCluster).Run(`kubectl -n "$1" `+args, c.Namespace)
}

type answer struct {
	status int
	header http.Header
	body   string
}

// request calls the API as a program that has no client would.
func (u *user) request(method, path, body string, headers ...string) answer {
	u.T.Helper()
	request, err := http.NewRequestWithContext(u.T.Context(), method, u.Getenv("SLIPWAY_SERVER")+path, strings.NewReader(body))
	require.NoError(u.T, err)
	for _, header := range append([]string{"Authorization: Bearer " + u.Getenv("SLIPWAY_TOKEN")}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(u.T, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(u.T, err)
	return answer{response.StatusCode, response.Header, string(content)}
}

func (u *user) clusters() string { return "/v1/orgs/" + u.organization + "/clusters" }

// enrol adds simulated hosts to a cluster that is waiting for some.
func (u *user) enrol(cluster, role string, names ...string) {
	u.T.Helper()
	for _, name := range names {
		stacktest.Eventually(u.T, patience, func(t require.TestingT) {
			joinConfig := u.request(http.MethodGet, fmt.Sprintf("%s/%s/bootstrap-kubeconfig?role=%s", u.clusters(), cluster, role), "").body
			require.NoError(t, simulator.Enrol(u.T.Context(), []byte(joinConfig), simulator.HostPrefix+name), joinConfig)
		})
	}
}

// checkHealth runs the health Schedule now.
func (u *user) checkHealth() {
	u.T.Helper()
	u.Run(`temporal schedule trigger --schedule-id slipway-health --overlap-policy BufferOne`)
}

func (u *user) audit(excused ...string) audit.Audit {
	return audit.Audit{
		Stack: u.Stack, Backend: backendtest.Open(u.User), Organization: u.organization, Excused: excused, Secrets: []string{password},
	}
}

// password is the value of every secret that the tests store.
const password = "correct-horse-battery"

// checkPromise waits for the organization to pass an audit.
func (u *user) checkPromise(excused ...string) {
	u.T.Helper()
	a := u.audit(excused...)
	stacktest.Eventually(u.T, patience, func(t require.TestingT) {
		findings, err := a.Run(u.T.Context())
		require.NoError(t, err)
		require.Empty(t, findings)
	})
}

// restartWorker kills the stack's worker, and starts it with more settings until the test ends.
func (u *user) restartWorker(settings ...string) {
	restart := func(settings []string) {
		u.Stack.Settings = settings
		require.NoError(u.T, u.Stack.Kill("worker"))
		require.NoError(u.T, u.Stack.Start(context.Background(), "worker"))
	}
	before := u.Stack.Settings
	u.T.Cleanup(func() { restart(before) })
	restart(slices.Concat(before, settings))
}

func (u *user) sweep() {
	u.Run(`temporal schedule trigger --schedule-id slipway-sweep --overlap-policy BufferOne`)
}
