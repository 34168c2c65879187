package cluster

import (
	"cmp"
	"net/netip"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/slipway/slipway/internal/model/document"
)

// Identity names a provider's identity object in the management cluster.
type Identity struct {
	Kind      string `json:"kind" doc:"Such as AWSClusterRoleIdentity."`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty" doc:"For providers whose identities have one."`
}

// An Account is what a cloud account gives a cluster.
type Account struct {
	Provider  string           `json:"provider" doc:"Must be that of the templates it is used with."`
	Identity  Identity         `json:"identity,omitzero" doc:"Set as the infrastructure's identityRef. Only an operator can give one."`
	Variables map[string]Value `json:"variables,omitempty" doc:"Values that clusters cannot override. Give credentials as {secretRef: NAME}."`
}

// Rules are what resolving needs to know of a template.
type Rules struct {
	Revision        string
	Provider        string
	RequiresAccount bool
	UsesVPC         bool
	Releases        Releases
	Defaults        Defaults
}

// An Offer is everything outside the file that it is resolved against.
type Offer struct {
	Template Rules
	// Published has the versions of the cluster's mirror, for a template that lists none of its own.
	Published    Published
	Account      *Account
	AddressPools []AddressPool
	// Taken holds the ranges of the organization's other clusters.
	Taken []netip.Prefix
	// AdoptedIn is the namespace of a cluster that is adopted, or is to be.
	AdoptedIn string
	// Before is nil for a new cluster.
	Before *History
}

// History is what a cluster has been so far.
type History struct {
	// Asked and Wanted are the last file that was accepted, and what it resolved to.
	Asked  Spec
	Wanted Resolved
	// Current is the last step that was begun. It is nil until the management cluster has had one.
	Current *Resolved
	// Running is set after a failed upgrade of the control plane. It is the last step with the version that still answers.
	Running *Resolved
	// Upgrade is a version to go to, although the file would also allow the one that the cluster has.
	Upgrade string
}

// StateAt returns the latest of the cluster's states that has a version, or nil.
func (h *History) StateAt(version string) *Resolved {
	for _, state := range []*Resolved{&h.Wanted, h.Current, h.Running} {
		if state != nil && state.Version == version {
			return state
		}
	}
	return nil
}

// KeptVersion returns the version that the cluster has, or is heading for, if the file still allows it.
func (h *History) KeptVersion(s Spec) string {
	switch {
	case h == nil || s.Channel != h.Asked.Channel || h.Upgrade != "":
		return ""
	case s.Version == h.Asked.Version:
		return h.Wanted.Version
	case h.Running != nil && matches(h.Running.Version, s.Version):
		return h.Running.Version
	case h.Current != nil && matches(h.Current.Version, s.Version):
		return h.Current.Version
	}
	return ""
}

// Resolve fills in all that a valid file leaves open.
func Resolve(s Spec, o Offer) (Resolved, document.Problems) {
	var v validator
	r := Resolved{Spec: Clone(s), Provider: o.Template.Provider, AdoptedIn: o.AdoptedIn}
	r.Organization, r.Template, r.TemplateRevision = Owner(s), cmp.Or(s.Template, HostsProvider), o.Template.Revision
	r.Install, r.OnFailure = cmp.Or(s.Install, "auto"), cmp.Or(s.OnFailure, "keep")
	// The record says where the cluster is. Its manifests are the same anywhere.
	r.ManagementCluster = ""
	if r.Version = o.Before.KeptVersion(s); r.Version == "" {
		r.Version = v.chooseVersion(o, o.Before.askedVersion(s), s.Channel)
	}
	r.fillIn(o.Template.Defaults)
	r.Addons = expandBuiltIn(r.Addons, r.Version, o.Before)
	v.useAccount(&r, s, o)
	v.resolveNetwork(&r, s.Network, o)
	r.resolveMachines(s, o.Before)
	r.resolveOwnHosts(o.Before)
	v.checkProvider(r, s)
	if r.Adopted() {
		v.checkAdopted(r)
	} else {
		v.fit(r)
	}
	v.checkAddresses(s, r)
	v.checkFlags(s, r)
	if o.Before != nil {
		v.checkFixed(*o.Before, r)
	}
	if o.Before != nil && o.Before.Current != nil && r.Version != "" && (o.Before.Running == nil || r.Version != o.Before.Running.Version) {
		r.Via = v.route(o, o.Before.Current.Version, r.Version, s.Channel)
	}
	return r, v.Problems
}

// ResolveImported resolves the file of a cluster that Slipway did not make.
func ResolveImported(s Spec, before *History) (Resolved, document.Problems) {
	var v validator
	allowed := Spec{
		Name: s.Name, Organization: s.Organization, DisplayName: s.DisplayName, Description: s.Description, Labels: s.Labels,
		Addons: s.Addons, DeletionProtection: s.DeletionProtection, Maintenance: s.Maintenance,
	}
	if s.Maintenance.AutoPatch {
		v.Add("maintenance.autoPatch", "cannot be set for an imported cluster, which Slipway does not upgrade")
	}
	for _, field := range Differences(allowed, s) {
		v.Add(field, "cannot be set for an imported cluster, which takes displayName, description, labels, addons, maintenance and "+
			"deletionProtection")
	}
	r := Resolved{Spec: Clone(allowed), Imported: true}
	r.Organization, r.Addons = Owner(s), slices.DeleteFunc(r.Addons, func(a Addon) bool { return a.Disabled })
	if r.Addons = expandBuiltIn(r.Addons, "", before); before != nil {
		r.Connection = before.Wanted.Connection
	}
	return r, v.Problems
}

func (r *Resolved) fillIn(d Defaults) {
	own := Defaults{
		Network: r.Network, KubeletArgs: r.KubeletArgs, Hosts: r.Hosts, Variables: r.Variables, Addons: r.Addons, Repair: r.Repair,
	}
	merged := Defaults{
		Network: Network{DNSDomain: "cluster.local"},
		Repair:  Repair{AfterSeconds: 300, MaxUnhealthyPercent: 40},
	}.Overlay(d).Overlay(own)
	r.Network, r.KubeletArgs, r.Variables, r.Repair = merged.Network, merged.KubeletArgs, merged.Variables, merged.Repair
	if r.OwnHosts() {
		r.Hosts = merged.Hosts
	}
	r.Addons = slices.DeleteFunc(merged.Addons, func(a Addon) bool { return a.Disabled })
	for i, a := range r.Addons {
		named := func(other Addon) bool { return other.Name == a.Name }
		if !slices.ContainsFunc(own.Addons, named) {
			r.TemplateAddons = append(r.TemplateAddons, a.Name)
		} else if j := slices.IndexFunc(d.Addons, named); j >= 0 && d.Addons[j].BeforeNodes {
			r.Addons[i].BeforeNodes = true
		}
	}
}

func (v *validator) useAccount(r *Resolved, s Spec, o Offer) {
	switch {
	case o.Account == nil && s.CloudAccount == "" && o.Template.RequiresAccount:
		v.AddCoded(document.Required, "cloudAccount", "is required by the template %s; see slipway cloud-account list", r.Template)
	case o.Account == nil:
	case o.Account.Provider != r.Provider:
		v.Add("cloudAccount", "%s is for the provider %s, but the template %s is for %s",
			s.CloudAccount, o.Account.Provider, r.Template, r.Provider)
	default:
		r.AccountVariables = o.Account.Variables
		if h := o.Before; h != nil && h.Current != nil && h.StateAt(r.Version) != nil {
			r.AccountVariables = h.StateAt(r.Version).AccountVariables
		}
		r.Identity, r.Variables = o.Account.Identity, mergeMaps(r.Variables, r.AccountVariables)
		for field, name := range VariableFields(s) {
			if _, set := r.AccountVariables[name]; set {
				v.Add(field, "is set by the cloud account %s", s.CloudAccount)
			}
		}
	}
}

// VariableFields yields the field and the name of each variable that a file sets.
func VariableFields(s Spec) func(func(field, name string) bool) {
	return func(yield func(string, string) bool) {
		for i, p := range append([]Pool{{Variables: s.Variables}}, s.Pools...) {
			prefix := "variables."
			if i > 0 {
				prefix = index("pools", i-1) + ".variables."
			}
			for name := range sorted(p.Variables) {
				if !yield(prefix+name, name) {
					return
				}
			}
		}
	}
}

// resolveNetwork keeps what the cluster has for every field that the file leaves out, so that a
// change of the defaults or of the pools never moves a cluster's addresses.
func (v *validator) resolveNetwork(r *Resolved, asked Network, o Offer) {
	n := &r.Network
	n.Pods, n.Services, n.VPC = asked.Pods, asked.Services, asked.VPC
	if o.Before != nil && (o.Before.Current != nil || Same(asked, o.Before.Asked.Network)) {
		*n = Defaults{Network: o.Before.Wanted.Network}.Overlay(Defaults{Network: asked}).Network
	}
	if o.Before != nil && o.Before.Current != nil {
		r.Hosts.Interface = cmp.Or(r.Hosts.Interface, o.Before.Current.Hosts.Interface)
		return
	}
	if !r.Adopted() {
		v.allocate(n, o.Template.Defaults.Network, o)
	}
}

func (r *Resolved) resolveMachines(s Spec, before *History) {
	pools := r.Spec.Pools
	if s.Pools == nil {
		pools = []Pool{{Name: "workers"}}
	}
	r.Spec.Pools = nil
	for _, p := range pools {
		if p.Min == nil {
			p.Count = cmp.Or(p.Count, new(1))
		}
		p.KubeletArgs, p.Variables = mergeMaps(r.KubeletArgs, p.KubeletArgs), mergeMaps(r.Variables, p.Variables)
		r.Pools = append(r.Pools, ResolvedPool{Pool: p, Version: r.Version, TemplateRevision: r.TemplateRevision, Patches: r.Patches})
	}
	c := &r.ControlPlane
	if before != nil && before.Current != nil {
		c.Schedulable = cmp.Or(c.Schedulable, before.Current.ControlPlane.Schedulable)
	}
	c.Count, c.Schedulable = cmp.Or(c.Count, new(1)), cmp.Or(c.Schedulable, new(len(pools) == 0))
}

// resolveOwnHosts gives a new cluster the balancer and updates in place. One that exists keeps what it has, unless its file asks.
func (r *Resolved) resolveOwnHosts(before *History) {
	if !r.OwnHosts() {
		return
	}
	c, balanced, strategy := &r.ControlPlane, true, UpdateInPlace
	if before != nil {
		was := cmp.Or(before.Current, &before.Wanted)
		balanced, strategy, r.Connection = !was.Pinned(), was.UpdateStrategy, cmp.Or(r.Connection, was.Connection)
		if strategy == "" && was.InPlace() && ptr.Deref(c.NodeLocalBalancer, false) {
			strategy = UpdateInPlace
		}
	}
	if r.Connection == ConnectDirect {
		r.Connection = ""
	}
	balanced, c.NodeLocalBalancer = ptr.Deref(c.NodeLocalBalancer, balanced && r.Endpoint() == ""), nil
	if r.UpdateStrategy = cmp.Or(r.UpdateStrategy, strategy); balanced {
		c.NodeLocalBalancer = &balanced
	}
}

func (v *validator) checkProvider(r Resolved, s Spec) {
	if r.Pinned() && *r.ControlPlane.Count > 1 {
		v.AddCoded(document.Required, "controlPlane.nodeLocalBalancer",
			"must be true for %d control planes, since the cluster's endpoint is otherwise one host's own address", *r.ControlPlane.Count)
	}
	ofOwnHosts := map[string]bool{
		"hosts": !Same(s.Hosts, Hosts{}), "updateStrategy": s.UpdateStrategy != "", "drainTimeoutSeconds": s.DrainTimeoutSeconds != 0,
		"connection": s.Connection != "", "controlPlane.hostSelector": s.ControlPlane.HostSelector != nil,
		"controlPlane.floatingAddress":   s.ControlPlane.FloatingAddress != "",
		"controlPlane.nodeLocalBalancer": s.ControlPlane.NodeLocalBalancer != nil,
	}
	for i, p := range s.Pools {
		ofOwnHosts[index("pools", i)+".maxUnavailable"] = p.MaxUnavailable != 0
		ofOwnHosts[index("pools", i)+".hostSelector"] = p.HostSelector != nil
	}
	for field, set := range sorted(ofOwnHosts) {
		if set && !r.OwnHosts() {
			v.Add(field, "is for own hosts, but the template %s is for %s", r.Template, r.Provider)
		}
	}
	for i, role := range s.Hosts.Preflight.GPURoles {
		if _, known := r.Sizes()[role]; !known {
			v.Add(index("hosts.preflight.gpuRoles", i), "there is no role %q%s", role, document.Suggest(role, r.Roles()))
		}
	}
}
