package planner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

// addonsSummary is a placeholder. addonsLast replaces it once the manifests show which add-ons differ.
const addonsSummary = "Change the add-ons"

// A stage is one revision on the way from one state of a cluster to another. Once rendered, it becomes a Step.
type stage struct {
	Summary string
	// Role is the control plane or the pool whose machines the step concerns, if any.
	Role string
	// State is the whole cluster once the step is done.
	State cluster.Resolved
}

// An ordering walks from one state towards another, and notes each stop.
type ordering struct {
	at, to cluster.Resolved
	steps  []stage
}

// order returns the stages from one state to another: none if they are the same, and otherwise with
// to as the last one's state. Capacity is added before any is taken away, the control plane is
// never older than a pool, and no step but a move of the endpoint changes more than one role's machines.
func order(from, to cluster.Resolved) []stage {
	p := ordering{at: cluster.Clone(from), to: cluster.Clone(to)}
	p.connection()
	p.settings()
	if !to.Imported {
		p.step(cluster.ControlPlaneRole, "Move the cluster's endpoint to the node-local balancer", func(r *cluster.Resolved) {
			r.ControlPlane.NodeLocalBalancer = to.ControlPlane.NodeLocalBalancer
		})
		p.scaleControlPlane(func(from, to int) bool { return to > from })
		// Pools that an earlier upgrade left behind catch up first, to keep within Kubernetes' skew.
		if cluster.Older(p.at.Version, to.Version) {
			p.upgradePools(p.at.Version)
		}
		for _, version := range to.Via {
			if cluster.Older(p.at.Version, version) {
				p.changeControlPlane(version)
				p.upgradePools(version)
			}
		}
		p.changeControlPlane(to.Version)
		p.changePools()
		p.scalePools(func(from, to int) bool { return to >= from })
		p.scalePools(func(from, to int) bool { return to < from })
		p.removePools()
		p.scaleControlPlane(func(from, to int) bool { return to < from })
	}
	p.addons()
	if len(p.steps) == 0 && !cluster.Same(p.at, p.to) {
		p.steps = []stage{{Summary: "Reorder the pools"}}
	}
	if len(p.steps) > 0 {
		p.steps[len(p.steps)-1].State = p.to
	}
	return p.steps
}

// step makes a change, and notes it if it was one.
func (p *ordering) step(role, summary string, change func(*cluster.Resolved)) {
	next := cluster.Clone(p.at)
	change(&next)
	if !cluster.Same(next, p.at) {
		p.at = next
		p.steps = append(p.steps, stage{Summary: summary, Role: role, State: next})
	}
}

// connection comes first, since the one that the cluster has may be what no longer works.
func (p *ordering) connection() {
	summary := map[bool]string{false: "Connect the hosts directly", true: "Connect the hosts through the gateway"}[p.to.Gateway()]
	p.step("", summary, func(r *cluster.Resolved) { r.Connection = p.to.Connection })
}

func (p *ordering) settings() {
	change := func(r *cluster.Resolved) {
		r.Description, r.Labels, r.Channel, r.Install = p.to.Description, p.to.Labels, p.to.Channel, p.to.Install
		r.OnFailure, r.DeletionProtection, r.Hosts, r.Repair = p.to.OnFailure, p.to.DeletionProtection, p.to.Hosts, p.to.Repair
		r.Identity, r.DisplayName, r.Backup, r.Maintenance = p.to.Identity, p.to.DisplayName, p.to.Backup, p.to.Maintenance
		r.UpdateStrategy, r.DrainTimeoutSeconds = p.to.UpdateStrategy, p.to.DrainTimeoutSeconds
	}
	changed := p.at
	change(&changed)
	p.step("", "Change "+strings.Join(cluster.Differences(p.at, changed), ", "), change)
}

func (p *ordering) scaleControlPlane(now func(from, to int) bool) {
	if from, to := *p.at.ControlPlane.Count, *p.to.ControlPlane.Count; now(from, to) {
		p.step(cluster.ControlPlaneRole, fmt.Sprintf("Scale the control plane from %d to %d", from, to), func(r *cluster.Resolved) {
			r.ControlPlane.Count = &to
		})
	}
}

// changeControlPlane also brings in all else that is new about it, so that its machines are
// replaced once and not twice.
func (p *ordering) changeControlPlane(version string) {
	summary := "Reconfigure the control plane and the infrastructure"
	if cluster.Older(version, p.at.Version) {
		summary = fmt.Sprintf("Roll the control plane back from %s to %s", p.at.Version, version)
	} else if version != p.at.Version {
		summary = fmt.Sprintf("Upgrade the control plane from %s to %s", p.at.Version, version)
	}
	p.step(cluster.ControlPlaneRole, summary, func(r *cluster.Resolved) {
		count, bindings := r.ControlPlane.Count, r.OIDC.Bindings
		r.Version, r.TemplateRevision, r.Provider = version, p.to.TemplateRevision, p.to.Provider
		r.ControlPlane, r.KubeletArgs, r.Variables, r.OIDC = p.to.ControlPlane, p.to.KubeletArgs, p.to.Variables, p.to.OIDC
		r.ControlPlane.Count, r.OIDC.Bindings, r.AccountVariables = count, bindings, p.to.AccountVariables
		r.Patches = p.to.Patches
	})
}

func (p *ordering) upgradePools(version string) {
	for i, pool := range p.at.Pools {
		p.step(pool.Name, upgradeSummary(pool, version), func(r *cluster.Resolved) {
			// The pool takes its new flags only at its last step, but no kubelet starts with one that it has lost.
			r.Pools[i].Version = version
			if wanted := p.to.PoolIndex(pool.Name); wanted >= 0 && version != pool.Version {
				r.Pools[i].MaxUnavailable = p.to.Pools[wanted].MaxUnavailable
			}
			maps.DeleteFunc(r.Pools[i].KubeletArgs, func(flag, _ string) bool {
				return kubeversion.RemovedIn(version, kubeversion.Kubelet, flag) != ""
			})
		})
	}
}

func upgradeSummary(pool cluster.ResolvedPool, version string) string {
	if pool.Version == version {
		return "Reconfigure the pool " + pool.Name
	}
	return fmt.Sprintf("Upgrade the pool %s from %s to %s", pool.Name, pool.Version, version)
}

// changePools changes all but the size of each pool that stays.
func (p *ordering) changePools() {
	for _, wanted := range p.to.Pools {
		if i := p.at.PoolIndex(wanted.Name); i >= 0 {
			pool := p.at.Pools[i]
			wanted.Count, wanted.Min, wanted.Max = pool.Count, pool.Min, pool.Max
			p.step(pool.Name, upgradeSummary(pool, wanted.Version), func(r *cluster.Resolved) { r.Pools[i] = wanted })
		}
	}
}

func (p *ordering) scalePools(now func(from, to int) bool) {
	for _, wanted := range p.to.Pools {
		switch i := p.at.PoolIndex(wanted.Name); {
		case i < 0:
			p.step(wanted.Name, fmt.Sprintf("Add the pool %s of %s", wanted.Name, sizeInWords(wanted)), func(r *cluster.Resolved) {
				r.Pools = append(r.Pools, wanted)
			})
		case now(p.at.Pools[i].Size(), wanted.Size()):
			summary := fmt.Sprintf("Scale the pool %s from %s to %s", wanted.Name, sizeInWords(p.at.Pools[i]), sizeInWords(wanted))
			p.step(wanted.Name, summary, func(r *cluster.Resolved) { r.Pools[i] = wanted })
		}
	}
}

func (p *ordering) removePools() {
	for _, pool := range p.at.Pools {
		if p.to.PoolIndex(pool.Name) < 0 {
			p.step(pool.Name, "Remove the pool "+pool.Name, func(r *cluster.Resolved) {
				i := r.PoolIndex(pool.Name)
				r.Pools = slices.Delete(r.Pools, i, i+1)
			})
		}
	}
}

func (p *ordering) addons() {
	p.step("", addonsSummary, func(r *cluster.Resolved) {
		r.Addons, r.TemplateAddons, r.OIDC = p.to.Addons, p.to.TemplateAddons, p.to.OIDC
	})
}

func sizeInWords(p cluster.ResolvedPool) string {
	if p.Count == nil {
		return fmt.Sprintf("%d–%d", *p.Min, *p.Max)
	}
	return fmt.Sprint(*p.Count)
}
