package activities

import (
	"context"
	"errors"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/platform/agents"
	"github.com/slipway/slipway/internal/platform/version"
)

// Agents keeps the hosts' agents at this Slipway's version.
type Agents struct {
	hosts  management.Hosts
	folder *agents.Folder
	// address is where hosts fetch the agent. It is empty if they are not to.
	address string
}

// UpdateNextAgents tells at most one host of each cluster to update its agent, and returns how many it told.
func (a *Agents) UpdateNextAgents(ctx context.Context) (int, error) {
	if a.address == "" {
		return 0, nil
	}
	binaries, err := a.folder.List(a.address)
	if err != nil {
		return 0, err
	}
	builds := map[string]hosts.AgentBuild{}
	for arch, binary := range binaries {
		builds[arch] = hosts.AgentBuild{Version: version.Version, URL: binary.URL, SHA256: binary.SHA256}
	}
	all, err := a.hosts.All(ctx)
	updates := management.NextAgentUpdates(all, builds)
	for _, update := range updates {
		err = errors.Join(err, a.hosts.UpdateAgent(ctx, update))
	}
	return len(updates), err
}
