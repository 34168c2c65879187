//go:build long

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/audit"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/monkey"
	"github.com/slipway/slipway/dev/stacktest"
)

// TestLongARolloutUnderFaults kills the worker, the API and Temporal all through a rollout over 60 simulated clusters and a
// real one, whose window opens on the way. It runs alone.
func TestLongARolloutUnderFaults(t *testing.T) {
	u := &user{onHosts(t).In("fleet")}
	const simulated = "template: simulated\npools: []\nversion: v1.34.0\n"
	for i := range 60 {
		u.Write(fmt.Sprintf("fleet/c%02d.yaml", i), fmt.Sprintf("name: c%02d\nlabels: {env: prod}\n%s", i, simulated))
	}
	u.Write("fleet/other.yaml", "name: other\nlabels: {env: test}\n"+simulated)
	u.addHosts("fleet-1")
	u.create("real", "labels: {env: prod}\npools: []\nversion: 1.33\n")
	u.join("real", "control-plane", "fleet-1")
	t.Cleanup(func() {
		_, _, _ = u.Try(`slipway list | awk 'NR > 1 { print $1 }' | xargs -P 16 -n 1 slipway delete --yes --force`)
	})
	u.Run(`slipway apply -f fleet --parallel 16 && slipway watch real`)
	tokyo, err := time.LoadLocation("Asia/Tokyo")
	require.NoError(t, err)
	opens := time.Now().Add(4 * time.Minute).Truncate(time.Minute).In(tokyo)
	u.Run(`echo "maintenance: {window: '$1', timeZone: Asia/Tokyo}" >>real.yaml && slipway apply -f real.yaml`,
		opens.Format("Mon 15:04-")+opens.Add(2*time.Hour).Format("15:04"))
	receiver, approver := stacktest.Receive(t, u.Client(), "all", 3), &user{u.As(client.Editor)}

	u.Run(`slipway rollout start up -l env=prod --version 1.34 --waves 1,100% --parallel 8 --soak 20s --approver editor --no-wait`)
	stop := monkey.Start(t, *seed, []monkey.Fault{
		monkey.Kill(u.Stack, "worker"), monkey.Kill(u.Stack, "api"), monkey.Kill(u.Stack, "temporal"),
	})
	u.Await(patience, `slipway rollout get up`, "editor to approve wave 2", "1 succeeded, 60 pending")
	approver.Await(patience, `slipway rollout approve up >&2 || true; slipway rollout get up`, "given by token:editor")
	var r client.Rollout
	stacktest.Eventually(t, 40*time.Minute, func(t require.TestingT) {
		r, err = u.Client().Rollout(u.T.Context(), "up")
		require.NoError(t, err)
		require.NotEqual(t, client.RolloutRunning, r.State, r.Message)
	})
	stop()
	require.Equal(t, "succeeded: 61 succeeded", fmt.Sprint(r.State, ": ", r.Counts), r.Message)

	story := stacktest.JSON[[]client.AuditEvent](u.User, `slipway audit --rollout up -o json`)
	updates := map[string]string{}
	for _, e := range story {
		if strings.HasPrefix(string(e.Type), "operation.") {
			updates[e.Cluster] += e.Outcome + " "
			assert.False(t, e.Cluster == "real" && e.Time.Before(opens), "the window had not opened")
		}
	}
	for _, c := range stacktest.JSON[[]client.Cluster](u.User, `slipway list -l env=prod -o json`) {
		assert.Equal(t, "started succeeded v1.34.3", updates[c.Name]+c.RunningVersion, c.Name)
	}
	assert.Len(t, updates, 61)
	assert.NotContains(t, u.Run(`slipway history other`), "UpdateCluster")
	stacktest.Eventually(t, patience, func(t require.TestingT) { receiver.Has(t, story) })
	u.Run(`slipway rollout sync -f fleet && slipway rollout sync -f real.yaml && slipway plan -f real.yaml --detailed-exitcode`)

	check := audit.Audit{Stack: u.Stack, Backend: backendtest.Open(u.User), Organization: "fleet"}
	stacktest.Eventually(t, patience, func(t require.TestingT) {
		findings, err := check.Run(u.T.Context())
		require.NoError(t, err)
		require.Empty(t, findings)
	})
}
