//go:build long

package simulated

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

// copies gives the record 10,000 more of the cluster "real", with nothing behind them.
const copies = `CREATE TEMP TABLE made AS SELECT id AS of, 'copy' || n AS copy FROM clusters, generate_series(1, 10000) n
	WHERE organization = '%s' AND deleted_at IS NULL;
INSERT INTO clusters (id, organization, name, status, spec, resolved, labels, revision, installed, health, created_at)
	SELECT copy, organization, copy, status, replace(spec::text, '"real"', '"' || copy || '"')::json,
		replace(resolved::text, '"real"', '"' || copy || '"')::json, labels, revision, installed, health, created_at
	FROM made JOIN clusters ON id = of;
INSERT INTO revisions SELECT copy, number, stamp, summary, asked, replace(state::text, '"real"', '"' || copy || '"')::json
	FROM made JOIN revisions ON cluster_id = of`

// TestLongARolloutOf10000 runs alone, since the health checks of other tests would come to its copies. Those are deleted
// before their turn. What makes history grow, a pass with something to do, is brought about by signals.
func TestLongARolloutOf10000(t *testing.T) {
	u := newUser(t)
	u.fleet("", "real")
	t.Cleanup(func() {
		u.Run(`psql "$1" -c "DELETE FROM revisions WHERE cluster_id LIKE 'copy%'; DELETE FROM clusters WHERE id LIKE 'copy%'"`,
			u.Stack.DatabaseURL("postgres"))
	})
	backendtest.Exec(t, u.Stack, fmt.Sprintf(copies, u.organization))
	u.Write("r.yaml", "{name: r, all: true, patch: {description: new}, waves: [{percent: 100, approvers: [operator]}]}")
	began := time.Now()
	r := stacktest.JSON[client.Rollout](u.User, `slipway rollout start -f r.yaml --no-wait -o json`)
	t.Logf("%s were planned in %s", r.Counts, time.Since(began))
	u.Await(patience, `slipway rollout get r`, "operator to approve")
	b := backendtest.Open(u.User)
	for range 400 {
		require.NoError(t, b.Temporal.SignalWorkflow(t.Context(), r.WorkflowID, "", "resume", nil))
	}
	backendtest.Exec(t, u.Stack, `UPDATE clusters SET status = 'DELETED', deleted_at = now(), swept = true WHERE id LIKE 'copy%'`)
	r = stacktest.JSON[client.Rollout](u.User, `slipway rollout approve r >&2 && slipway rollout watch r -o json 2>/dev/null`)
	assert.Equal(t, 1, r.Counts["succeeded"], r.Counts)
	assert.Equal(t, 10_000, r.Counts["skipped"]+r.Counts["refused"], r.Counts)

	stacktest.Eventually(t, patience, func(t require.TestingT) {
		runs, err := temporalclient.ListRuns(u.T.Context(), b.Temporal, "WorkflowId = '"+r.WorkflowID+"'")
		require.NoError(t, err)
		require.Greater(t, len(runs), 1)
		for _, run := range runs {
			require.False(t, temporalclient.IsOpen(run))
			require.Less(t, run.GetHistoryLength(), int64(5000))
		}
	})
}
