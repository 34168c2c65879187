// Package chaos runs random operations on the simulated provider, while the stack is killed and
// frozen under them. make test-long does a short run, and make chaos a long one.
package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/audit"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/monkey"
	"github.com/slipway/slipway/dev/simulator"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/model/contract"
)

var (
	seed       = flag.Uint64("seed", 1, "Fixes the faults and the random choices, though not how they fall in time.")
	operations = flag.Int("operations", 24, "How many operations to run.")
	postgres   = flag.Bool("postgres", false, "Keep Temporal's data in PostgreSQL, as in production.")
)

const (
	patience = 10 * time.Minute
	password = "correct-horse-battery"
)

// atOnce is how many operations run side by side. They mostly wait, so a long run has more.
func atOnce() int { return min(max(*operations/25, 6), 20) }

var fixture = stacktest.Fixture{Name: "chaos", Start: func(ctx context.Context, s *stack.Stack) error {
	// With few install slots, faults also meet creates that are in line.
	s.Gitea, s.Settings = true, []string{
		"SLIPWAY_WORKER_SWEEP_INTERVAL=10s", "SLIPWAY_DEADLINES_RELEASE=10m", fmt.Sprint("SLIPWAY_WORKER_INSTALLS=", atOnce()/5),
	}
	s.TemporalOnPostgres = *postgres
	if err := errors.Join(stacktest.Build(ctx), s.UpWithBackups(ctx, false)); err != nil {
		return err
	}
	return s.Start(ctx, "worker-2")
}}

func TestMain(m *testing.M) { fixture.Main(m) }

func TestChaos(t *testing.T) {
	u := stacktest.NewUser(t, fixture.Stack(t)).In("chaos")
	u.Run(`echo "$1" | slipway secret set word`, password)
	c := caller{User: u, api: u.Client(), temporal: backendtest.Open(u).Temporal, outcomes: &outcomes{counts: map[string]int{}}}
	u.Run(`slipway-dev management add "$1"`, extra)
	for _, name := range imported {
		u.Write(name, u.Stack.StandIn(name))
		u.Run(`kubectl create secret generic "$1" --from-file=value="$1"`, name)
	}

	u.Run(`slipway secret allow local-s3 && echo "$1" | slipway backup-location set -f -`, u.Stack.LocalLocation())
	c.buildOnHosts(ownFile("1"))
	c.buildOnHosts(safeFile())
	u.Run(`slipway backup create "$1"`, safe)
	charts := httptest.NewServer(http.NotFoundHandler())
	defer charts.Close()
	choices := &chooser{api: c.api, charts: charts.URL, names: clusterNames(), busy: map[string]int{}}
	stop := monkey.Start(t, *seed, slices.Concat(
		monkey.Components(u.Stack, "worker", "worker-2", "api", "temporal", "postgres", "gitea", "apiserver"),
		monkey.Components(u.Stack.Extras()[extra], "apiserver")))
	var running errgroup.Group
	running.SetLimit(atOnce())
	for i := range *operations {
		running.Go(func() error {
			op, ended := choices.choose(t.Context(), i)
			defer ended()
			return c.run(op)
		})
	}
	assert.NoError(t, running.Wait())
	stop()
	t.Log(
		u.Run(
			`psql "$1" -c "SELECT kind, state, failure->>'reason' AS reason, count(*) FROM operations GROUP BY ROLLUP ((1, 2, `+
				`3)) ORDER BY 1, 2, 3"`, u.Stack.DatabaseURL("postgres")))

	counts := c.outcomes.counts
	t.Log("The requests:", counts)
	// In a short run, a few races are already a fifth.
	if *operations >= 200 {
		assert.Less(t, 5*counts[string(client.Refused)], counts["all"], "too many were only refused")
	}

	// What was cancelled or terminated has kept what it built, and a retry must finish it.
	check := audit.Audit{
		Stack: u.Stack, Backend: backendtest.Open(u), Organization: "chaos",
		Secrets: []string{password, u.Stack.GiteaToken()}, AllLogs: true,
	}
	check.Excused = c.outcomes.excused
	stacktest.Eventually(t, patience, func(t require.TestingT) {
		for _, cluster := range c.clusters(t) {
			require.NoError(t, c.finish(cluster.Name))
		}
		findings, err := check.Run(u.T.Context())
		require.NoError(t, err)
		require.Empty(t, findings)
	})

	// The next backup clears away what those that were stopped have left.
	u.Run(`slipway backup create "$1"`, safe)
	store, err := check.Backend.Locations.Open(t.Context(), "local", contract.Target{Organization: "chaos", Name: safe})
	require.NoError(t, err)
	unfinished, err := store.Unfinished(t.Context())
	assert.Empty(t, unfinished, err)
	kept, err := store.List(t.Context())
	assert.LessOrEqual(t, len(kept), safeFile().Backup.Keep, err)

	for _, cluster := range c.clusters(t) {
		running.Go(func() error { return c.await(c.api.DeleteCluster(t.Context(), cluster.Name, client.Deletion{})) })
	}
	require.NoError(t, running.Wait())
	stacktest.Eventually(t, time.Minute, func(t require.TestingT) {
		findings, err := check.Run(u.T.Context())
		require.NoError(t, err)
		require.Empty(t, findings)
	})
}

func (c caller) buildOnHosts(file client.Spec) {
	ctx := c.T.Context()
	create, err := c.api.CreateCluster(ctx, file)
	require.NoError(c.T, err)
	for _, role := range []string{"control-plane", "workers"} {
		joinConfig := c.Await(patience,
			`curl -fsS -H "Authorization: Bearer $SLIPWAY_TOKEN" "$SLIPWAY_SERVER/v1/orgs/chaos/clusters/`+file.Name+
				`/bootstrap-kubeconfig?role=`+role+`"`)
		require.NoError(c.T, simulator.Enrol(ctx, []byte(joinConfig), simulator.HostPrefix+role))
	}
	require.NoError(c.T, c.await(create, nil))
}

func (c caller) clusters(t require.TestingT) []client.Cluster {
	clusters, err := client.All(c.api.Clusters(c.T.Context(), client.Filter{}))
	require.NoError(t, err)
	return clusters
}

// finish does what the last operation's message tells a user to.
func (c caller) finish(name string) error {
	ctx := c.T.Context()
	switch cluster, err := c.api.Cluster(ctx, name); {
	case err != nil || cluster.Status == client.StatusRunning:
		return err
	case cluster.Imported && cluster.Status == client.StatusBootstrapError:
		return c.await(c.api.ImportCluster(ctx, client.Import{Name: cluster.Name, Kubeconfig: c.Stack.StandIn(cluster.Name)}))
	case cluster.Status != client.StatusDeleteError && !worthRetrying(cluster):
		cluster.Spec.Addons = slices.DeleteFunc(cluster.Spec.Addons, func(a client.Addon) bool { return a.Name == badAddon })
		return c.await(c.api.UpdateCluster(ctx, cluster.Spec))
	}
	return c.await(c.api.Retry(ctx, name))
}

func (c caller) await(op client.Operation, err error) error {
	ctx, cancel := context.WithTimeout(c.T.Context(), patience)
	defer cancel()
	if err == nil {
		_, err = c.api.Wait(ctx, op.ID, nil)
	}
	return err
}
