package activities

import (
	"context"
	"errors"
	"sync/atomic"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/agents"
	"github.com/slipway/slipway/internal/platform/version"
)

// Agents keeps the hosts' agents at this Slipway's version.
type Agents struct {
	management *registry.Registry
	folder     *agents.Folder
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
	var told atomic.Int64
	err = a.management.Each(ctx, func(m *registry.Connection) error {
		all, err := m.Hosts.All(ctx)
		for _, update := range management.NextAgentUpdates(all, builds) {
			err = errors.Join(err, m.Hosts.UpdateAgent(ctx, update))
			told.Add(1)
		}
		return err
	})
	return int(told.Load()), err
}
