package e2e

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/stacktest"
)

// TestEnrolment has hosts come to a cluster in each of the ways that go wrong. Nothing is installed.
func TestEnrolment(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	u.create("door", "install: manual\n")
	u.Run(`slipway-dev host add door-1 --hostname Prod-KUB02 && slipway-dev host add door-2 --hostname prod-kub02`)
	u.removeLater("door-1")
	u.removeLater("door-2")

	line := u.Run(`slipway join-command door --role workers --ttl 2s`)
	u.Await(patience, `slipway hosts door | grep -E '^workers .* none'`)
	const paste = `slipway-dev host exec "$1" -- sh -c "$2"`
	assert.Contains(t, u.Fail(paste, "door-1", line), "expired or was revoked; get another with: slipway join-command door --role workers")

	line = u.Run(`slipway join-command door --role workers`)
	assert.Equal(t, line, u.Run(`slipway join-command door --role workers`), "a live token is renewed")
	u.on("door-1",
		`mkdir /root/cut && printf '#!/bin/sh\n/usr/bin/curl "$@" | head -c 100000\n' >/root/cut/curl && chmod +x /root/cut/curl`)
	assert.Contains(t, u.Fail(paste, "door-1", "PATH=/root/cut:$PATH; "+line), "missing, cut off or altered")
	assert.Empty(t, u.on("door-1", `ls -A /usr/local/bin`))

	assert.Contains(t, u.Run(paste, "door-1", line), "prod-kub02 is enrolled in door as workers")
	pid := u.on("door-1", `pgrep -x slipway-agent`)
	u.Run(paste, "door-1", line)
	assert.Equal(t, pid, u.on("door-1", `pgrep -x slipway-agent`), "a second join changes nothing")
	assert.Contains(t, u.Fail(joinScript, "door", "control-plane", "door-1"),
		"already enrolled as prod-kub02 in door, with the role workers")

	assert.Contains(t, u.Fail(paste, "door-2", line), "another machine has enrolled as prod-kub02. Give this one a name of its own")
	u.on("door-2", `hostname clone && echo `+u.on("door-1", `cat /etc/machine-id`)+` >/etc/machine-id`)
	assert.Contains(t, u.Fail(paste, "door-2", line), "prod-kub02 has enrolled with the same machine ID")
	u.Run(`slipway join-command door --role workers --rotate`)
	u.on("door-2", `rm /etc/machine-id && systemd-id128 new >/etc/machine-id`)
	stacktest.Eventually(t, patience, func(t require.TestingT) {
		// The API server goes on trusting a token for a few seconds.
		_, refusal, _ := u.Try(`slipway-dev host exec door-2 -- hostname prod-kub02; `+paste, "door-2", line)
		require.Contains(t, refusal, "expired or was revoked")
	})
	first := u.host("door", "prod-kub02")
	assert.Equal(t, "Available", first.Phase)
	assert.Equal(t, u.Run(`slipway-agent --version | cut -d' ' -f3`), first.AgentVersion)

	u.checkRotation("door", "door-1", "prod-kub02")

	u.create("overlap", fmt.Sprintf("network: {pods: [%s]}\n", netip.PrefixFrom(u.Stack.Testbed.Subnet.Addr(), 16).Masked()))
	u.join("overlap", "control-plane", "door-2")
	u.Await(patience, `slipway get overlap`, "BOOTSTRAPPING", "failed address: found "+u.on("door-2", `hostname -I`)+" inside network.pods")
	u.Run(`slipway delete overlap --yes && slipway delete door --yes`)
	u.checkLeft("door-1")
	u.checkLeft("door-2")
}
