package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

// BenchmarkRolloutBesideApply gives 200 clusters a new value in an add-on, by turns from their files and by a rollout.
func BenchmarkRolloutBesideApply(b *testing.B) {
	var rollout, apply []float64
	addons := func(value string) string {
		return "addons: [{name: a, manifest: '{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: " + value + "}}'}]"
	}
	onStack(b, false, func(u *stacktest.User) {
		write := func(value string) {
			for i := range 200 {
				u.Write(fmt.Sprintf("fleet/c%d.yaml", i), fmt.Sprintf("{name: c%d, template: simulated, %s}", i, addons(value)))
			}
		}
		write("first")
		u.Run(`slipway apply -f fleet --parallel 50`)
		for run := range *runs {
			write(fmt.Sprint("applied", run))
			apply = append(apply, profiled(u.Stack, "200 by apply", func() { u.Run(`slipway apply -f fleet --parallel 20`) }))
			rollout = append(rollout, profiled(u.Stack, "200 by a rollout", func() {
				r := stacktest.JSON[client.Rollout](u, `slipway rollout start "$1" --all --waves 100% --parallel 20 --patch "$2" -o json`,
					fmt.Sprint("r", run), addons(fmt.Sprint("rolled", run)))
				require.Equal(b, "200 succeeded", r.Counts.String())
			}))
		}
	})
	report(b, "rollout_vs_apply", median(rollout)/median(apply), 1.2, "a rollout %.1f s, apply %.1f s", rollout, apply)
}

// events fills the log with one a second, of 200 clusters and 50 actors.
const events = `TRUNCATE audit_events CASCADE;
INSERT INTO audit_events (time, type, organization, actor, actor_name, source, action, cluster, operation, rollout, outcome, message)
SELECT now() - n * interval '1s', (ARRAY['operation.started', 'operation.ended', 'credential.issued'])[n %% 3 + 1], 'default',
	'oidc:a' || n %% 50, 'a' || n %% 50, '127.0.0.1', 'UpdateCluster', 'c' || n / 7 %% 200, 'update-' || n, '', 'succeeded',
	'Upgrade the control plane from v1.34.0 to v1.34.3' FROM generate_series(%d, 1, -1) n;
ANALYZE audit_events`

// BenchmarkAudit asks for 1,500 pages of 100 events, by cluster, by actor, and by type within a day.
func BenchmarkAudit(b *testing.B) {
	var small, large []float64
	onStack(b, false, func(u *stacktest.User) {
		u.Stack.Settings = append(u.Stack.Settings, "SLIPWAY_API_RATE=10000")
		require.NoError(b, errors.Join(u.Stack.Stop("api"), u.Stack.Start(b.Context(), "api")))
		p99s := func(count int) (all []float64) {
			u.Run(`psql "$1" -c "$2" -c CHECKPOINT`, u.Stack.DatabaseURL("postgres"), fmt.Sprintf(events, count))
			random, yesterday := rand.New(rand.NewPCG(1, 1)), time.Now().AddDate(0, 0, -1).UTC().Format(time.RFC3339)
			for range *runs {
				all = append(all, p99(u, 1500, func(i int) string {
					return "/v1/orgs/default/audit?limit=100&" + []string{
						fmt.Sprint("cluster=c", random.IntN(200)), fmt.Sprint("actor=a", random.IntN(50)),
						"type=operation.ended&since=" + yesterday,
					}[i%3]
				}))
			}
			return all
		}
		small, large = p99s(100_000), p99s(1_000_000)
	})
	report(b, "audit_growth", median(large)/median(small), 1.5, "p99 at a million %.1f ms, at 100,000 %.1f ms", large, small)
}
