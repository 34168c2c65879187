package cluster

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"time"

	"k8s.io/utils/ptr"
)

// Resolved is a cluster with nothing left open. With the template revisions that it names, it
// determines the manifests. In the middle of a change it can hold pools that lag behind.
type Resolved struct {
	// Spec has every default filled in. Its Pools are unused.
	Spec

	Pools    []ResolvedPool `json:"pools,omitempty"`
	Provider string         `json:"provider,omitempty"`
	Identity Identity       `json:"identity,omitzero"`
	// AccountVariables are the cloud account's, as they were at the create or the last upgrade.
	AccountVariables map[string]Value `json:"accountVariables,omitempty"`
	// TemplateAddons names the add-ons that came with the template, and so take its variables.
	TemplateAddons []string `json:"templateAddons,omitempty"`
	// Via lists the versions that an upgrade passes through on its way to Version.
	Via      []string `json:"-"`
	Imported bool     `json:"imported,omitempty"`
	// AdoptedIn is the namespace of a cluster that Slipway has adopted, and that others may share.
	AdoptedIn string `json:"adoptedIn,omitempty"`
}

// A ResolvedPool holds all that its machines are made from, the cluster's share included.
type ResolvedPool struct {
	Pool

	Version          string  `json:"version"`
	TemplateRevision string  `json:"templateRevision"`
	Patches          []Patch `json:"patches,omitempty"`
}

// OwnHosts reports whether the cluster runs on hosts that enrol.
func (r Resolved) OwnHosts() bool { return r.Provider == HostsProvider }

// Gateway reports whether the cluster is reached through a tunnel. A direct one has no Connection.
func (r Resolved) Gateway() bool { return r.Connection == ConnectGateway }

// HostSelectors returns that of each role that has one.
func (r Resolved) HostSelectors() map[string]map[string]string {
	selectors := map[string]map[string]string{ControlPlaneRole: r.ControlPlane.HostSelector}
	for _, p := range r.Pools {
		selectors[p.Name] = p.HostSelector
	}
	maps.DeleteFunc(selectors, func(_ string, selector map[string]string) bool { return len(selector) == 0 })
	return selectors
}

// ExternalEtcd reports whether the cluster's data is in an etcd that the user runs.
func (r Resolved) ExternalEtcd() bool { return len(r.ControlPlane.Etcd.Endpoints) > 0 }

// Endpoint returns the HOST:PORT that the file fixes for the cluster's API, or nothing.
func (r Resolved) Endpoint() string {
	if r.ControlPlane.FloatingAddress != "" {
		return net.JoinHostPort(r.ControlPlane.FloatingAddress, "6443")
	}
	return r.ControlPlane.Endpoint
}

// Pinned reports whether the endpoint is one host's own address, so that the control plane can
// never be replaced.
func (r Resolved) Pinned() bool { return r.OwnHosts() && r.Endpoint() == "" && !r.OnBalancer() }

// OnBalancer reports whether the endpoint is the node-local balancer.
func (r Resolved) OnBalancer() bool { return ptr.Deref(r.ControlPlane.NodeLocalBalancer, false) }

// MovedToBalancer returns the cluster as it is once its endpoint is the node-local balancer.
func (r Resolved) MovedToBalancer() Resolved {
	if r.InPlace() {
		r.UpdateStrategy = UpdateInPlace
	}
	r.ControlPlane.NodeLocalBalancer = new(true)
	return r
}

// InPlace reports whether nodes change where they run. A cluster from before there was a strategy has none, and its
// nodes are replaced unless that is impossible.
func (r Resolved) InPlace() bool {
	return r.UpdateStrategy == UpdateInPlace || r.UpdateStrategy == "" && r.Pinned()
}

// DrainTimeout returns how long Slipway's own drain of a node may take.
func (r Resolved) DrainTimeout() time.Duration {
	return time.Duration(cmp.Or(r.DrainTimeoutSeconds, 600)) * time.Second
}

// MaxUnavailable returns how many of a role's nodes may be down at once.
func (r Resolved) MaxUnavailable(role string) int {
	if i := r.PoolIndex(role); i >= 0 {
		return max(r.Pools[i].MaxUnavailable, 1)
	}
	return 1
}

// Size returns how many machines the pool has at least.
func (p ResolvedPool) Size() int { return *cmp.Or(p.Count, p.Min) }

// Roles returns the control plane's role, and then each pool's.
func (r Resolved) Roles() []string {
	if r.Imported {
		return nil
	}
	roles := []string{ControlPlaneRole}
	for _, p := range r.Pools {
		roles = append(roles, p.Name)
	}
	return roles
}

// VersionOf returns the version of a role's machines.
func (r Resolved) VersionOf(role string) string {
	if i := r.PoolIndex(role); i >= 0 {
		return r.Pools[i].Version
	}
	return r.Version
}

// HasFlags reports whether the file or the defaults may give flags to any component of a role.
func (r Resolved) HasFlags(role string) bool {
	if i := r.PoolIndex(role); i >= 0 {
		return len(r.Pools[i].KubeletArgs)+len(r.Pools[i].Patches) > 0
	}
	c := r.ControlPlane
	return len(r.KubeletArgs)+len(c.APIServerArgs)+len(c.ControllerManagerArgs)+len(c.SchedulerArgs)+len(c.EtcdArgs) > 0 ||
		r.OIDC.Issuer != "" || len(r.Patches) > 0
}

// Sizes returns how many machines each role has at least.
func (r Resolved) Sizes() map[string]int {
	sizes := map[string]int{}
	if !r.Imported && r.ControlPlane.Count != nil {
		sizes[ControlPlaneRole] = *r.ControlPlane.Count
	}
	for _, p := range r.Pools {
		sizes[p.Name] = p.Size()
	}
	return sizes
}

// PoolIndex returns where a pool is in Pools, or -1.
func (r Resolved) PoolIndex(name string) int {
	return slices.IndexFunc(r.Pools, func(p ResolvedPool) bool { return p.Name == name })
}
