//go:build long

package e2e

import (
	"flag"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/audit"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/monkey"
	"github.com/slipway/slipway/dev/stacktest"
)

var seed = flag.Uint64("seed", 1, "Fixes the order of the faults on real hosts.")

// TestLongChaosOnRealHosts kills the provider, the worker and the agents all through a create and a
// delete. It runs alone, and before the others.
func TestLongChaosOnRealHosts(t *testing.T) {
	u := &user{onHosts(t).In("chaos")}
	hosts := []string{"chaos-1", "chaos-2"}
	u.addHosts(hosts...)
	u.create("a", "")
	u.join("a", "control-plane", "chaos-1")
	u.join("a", "workers", "chaos-2")
	faults := []monkey.Fault{monkey.Kill(u.Stack, "provider"), monkey.Kill(u.Stack, "worker")}
	for _, host := range hosts {
		// An agent gives up on a bootstrap that is interrupted four times.
		bootstraps := 0
		faults = append(faults, monkey.Fault{Name: "kill the agent of " + host, Do: func(func()) error {
			// It may be down already, from the last kill.
			const script = `slipway-dev host exec "$1" -- sh -c "pgrep -x kubeadm && test $2 -ge 2 || systemctl kill -s KILL slipway-agent"`
			if kubeadm, _, _ := u.Try(script, host, strconv.Itoa(bootstraps)); kubeadm != "" {
				bootstraps++
			}
			return nil
		}})
	}
	check := audit.Audit{Stack: u.Stack, Backend: backendtest.Open(u.User), Organization: "chaos", AllLogs: true}
	under := func(script string) {
		stop := monkey.Start(t, *seed, faults)
		u.Run(script)
		stop()
		stacktest.Eventually(t, patience, func(t require.TestingT) {
			findings, err := check.Run(u.T.Context())
			require.NoError(t, err)
			require.Empty(t, findings)
		})
	}

	under(`slipway watch a`)
	assert.Equal(t, "chaos-1=True chaos-2=True", u.in("a").Run(nodeStates))
	under(`slipway delete a --yes`)
	for _, host := range hosts {
		journal := u.on(host, `journalctl -o cat -u slipway-agent`)
		assert.Contains(t, journal, "status=9/KILL", "the agent of %s was never killed", host)
		assert.Empty(t, audit.Scan([]byte(journal)), "in the log of %s", host)
		u.checkLeft(host)
	}
}
