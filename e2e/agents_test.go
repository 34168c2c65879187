//go:build long

package e2e

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/process"
)

// TestLongAgentsUpdateThemselves runs alone, since it gives the stack's API and worker another folder of agents.
func TestLongAgentsUpdateThemselves(t *testing.T) {
	u := onHosts(t)
	hosts := []string{"aged-1", "aged-2"}
	u.addHosts(hosts...)
	u.create("aged", "install: manual\n")
	current, served := u.Run(`slipway-agent --version | cut -d' ' -f3`), "slipway-agent-linux-"+runtime.GOARCH
	build := exec.CommandContext(t.Context(), "go", "build", "-o", filepath.Join(u.Home, "agents", served),
		"-ldflags=-s -w -X github.com/slipway/slipway/internal/platform/version.Version=older", "../hosts/agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err := process.Output(build)
	require.NoError(t, err)

	usual := u.Stack.Settings
	restart := func(settings ...string) {
		u.Stack.Settings = append(slices.Clone(usual), settings...)
		require.NoError(t, errors.Join(u.Stack.Stop("api", "worker"), u.Stack.Start(context.Background(), "api", "worker")))
	}
	t.Cleanup(func() { restart() })
	ownFolder := []string{"SLIPWAY_API_AGENTS=" + u.Home + "/agents", "SLIPWAY_WORKER_AGENTS_INTERVAL=3s"}
	restart(append(ownFolder, "SLIPWAY_WORKER_FREEZE_AGENTS=true")...)
	u.join("aged", "workers", hosts...)
	assert.Contains(t, u.Run(`temporal workflow execute --task-queue slipway --type UpdateAgents -o json`), `"result": 0`)

	u.Write("agents/"+served, "#!/bin/sh\nexit 1\n")
	restart(ownFolder...)
	u.Await(patience, `slipway hosts aged | grep aged-1`, "older", "went back to its old agent")
	assert.Empty(t, u.Run(`kubectl -n "$1" get slipwayhost aged-2 -o jsonpath={.spec.agent}`, u.Cluster("aged").Namespace),
		"no other host gets a build that has failed")

	u.Run(`cp "$(command -v "$1")" agents/`, served)
	for _, host := range hosts {
		u.Await(patience, `slipway hosts aged | grep `+host, "Available", current)
		u.Await(patience,
			`slipway-dev host exec `+host+` -- sh -c '! ls /usr/local/bin/*.previous /etc/systemd/system/*rollback* | grep .'`)
	}
	u.Run(`slipway delete aged --yes`)
	u.checkLeft("aged-1")
}
