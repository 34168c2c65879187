package gateway

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/platform/tunnel"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// maxPerOwner leaves room for the tunnels that a host has given up, and that this end has yet to find dead.
const maxPerOwner = 4

// A link is an open tunnel, and whose it is.
type link struct {
	*tunnel.Tunnel

	// clusterID is empty for a host that has been removed, and may only read its tombstone.
	clusterID string
	// owner is the host's enrolment ID, which is all that a tombstone knows it by.
	owner string
	// management is the management cluster that has the host now.
	management atomic.Pointer[registry.Connection]
	// leadsToAPI is set while the far end is one of the cluster's control planes, or runs in an imported cluster.
	leadsToAPI atomic.Bool
}

// A linkTable has this replica's tunnels, by cluster, the oldest first.
type linkTable struct {
	// open also counts those whose handshake is ending.
	open    atomic.Int64
	changed chan struct{}

	mu    sync.Mutex
	links map[string][]*link
}

func newLinkTable() linkTable {
	return linkTable{changed: make(chan struct{}, 1), links: map[string][]*link{}}
}

// add returns the function that takes the link out again.
func (r *linkTable) add(l *link) func() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if own := slices.DeleteFunc(slices.Clone(r.links[l.clusterID]), func(o *link) bool {
		return o.owner != l.owner || o.IsClosed()
	}); len(own) >= maxPerOwner {
		_ = own[0].Close()
	}
	r.links[l.clusterID] = append(r.links[l.clusterID], l)
	r.notify()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.links[l.clusterID] = slices.DeleteFunc(r.links[l.clusterID], func(o *link) bool { return o == l })
		if len(r.links[l.clusterID]) == 0 {
			delete(r.links, l.clusterID)
		}
		r.notify()
	}
}

func (r *linkTable) notify() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// toAPI returns the tunnels that lead to a cluster's API. The newest comes first, since it is the least likely to have stalled.
func (r *linkTable) toAPI(clusterID string) []*link {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := slices.DeleteFunc(slices.Clone(r.links[clusterID]), func(l *link) bool { return !l.leadsToAPI.Load() })
	slices.Reverse(found)
	return found
}

// clusters returns the IDs of those that have a tunnel.
func (r *linkTable) clusters() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(r.links)), func(id string) bool { return id == "" })
}

// publishPause lets the tunnels that come together, as after a restart, be recorded together.
const publishPause = 250 * time.Millisecond

// publish tells the other replicas and the workers which clusters' tunnels are here, until ctx ends.
func (g *Gateway) publish(ctx context.Context) {
	for ctx.Err() == nil {
		pause := postgres.TunnelsInterval
		bounded, cancel := context.WithTimeout(ctx, postgres.TunnelsInterval)
		if err := g.DB.Tunnels.Hold(bounded, g.address, g.tunnels.clusters()); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "could not record this replica's tunnels", "reason", redact.Text(err.Error()))
			pause = 2 * time.Second
		}
		cancel()
		time.Sleep(publishPause)
		select {
		case <-ctx.Done():
		case <-g.tunnels.changed:
		case <-time.After(pause):
		}
	}
}
