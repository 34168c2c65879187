package planner

import (
	"encoding/json"
	"slices"

	"sigs.k8s.io/yaml"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

// takeInPlace has a step change the nodes of some roles where they run, and reports whether all of them can.
func takeInPlace(step *Step, roles ...string) bool {
	if slices.ContainsFunc(roles, func(role string) bool {
		before, could := step.Before.Nodes[role]
		after, can := step.After.Nodes[role]
		return !could || !can || before.Fixed != after.Fixed
	}) {
		return false
	}
	step.InPlace, step.Roles, step.Machines = roles, roles, 0
	for _, role := range roles {
		size, before, after := step.State.Sizes()[role], step.Before.Nodes[role].Config, step.After.Nodes[role].Config
		step.Machines += size
		step.Components = append(step.Components, restarted(*step, role)...)
		step.Restarts = step.Restarts || !cluster.Same(before, after)
		step.AwaitsSystemPods = before.Version != after.Version || before.NodeLocalBalancer != after.NodeLocalBalancer
		if kubeversion.OlderMinor(before.Version, after.Version) && podsCanLeave(step.State, role) {
			step.Drain = step.State.DrainTimeout()
		}
		if role == cluster.ControlPlaneRole {
			step.Kubeadm = step.Restarts
			step.APIDowntime = size == 1 && slices.Contains(step.Components, "kube-apiserver")
		}
	}
	step.Components = slices.Compact(slices.Sorted(slices.Values(step.Components)))
	return true
}

// restarted returns the components that restart on a role's nodes.
func restarted(step Step, role string) []string {
	before, after := step.Before.Nodes[role].Config, step.After.Nodes[role].Config
	if cluster.Same(before, after) {
		return nil
	}
	components := []string{"kubelet"}
	if role != cluster.ControlPlaneRole {
		return components
	}
	// Each component has a part of kubeadm's configuration.
	was, is := partsOf(before), partsOf(after)
	differs := func(part string) bool {
		return before.Version != after.Version || string(was[part]) != string(is[part])
	}
	etcd := differs("etcd") && !step.State.ExternalEtcd()
	for component, restarts := range map[string]bool{
		"etcd": etcd, "kube-controller-manager": differs("controllerManager"), "kube-scheduler": differs("scheduler"),
		"kube-apiserver": etcd || differs("apiServer") || differs("controlPlaneEndpoint") || before.OIDCAuthority != after.OIDCAuthority,
	} {
		if restarts {
			components = append(components, component)
		}
	}
	return components
}

func partsOf(config hosts.NodeConfig) map[string]json.RawMessage {
	var parts map[string]json.RawMessage
	_ = yaml.Unmarshal([]byte(config.ClusterConfiguration), &parts) // render has just written it
	return parts
}

// podsCanLeave reports whether the cluster has a node for ordinary pods, besides any one of a role.
func podsCanLeave(state cluster.Resolved, role string) bool {
	for other, size := range state.Sizes() {
		if i := state.PoolIndex(other); i >= 0 && state.Pools[i].Max != nil {
			size = *state.Pools[i].Max
		}
		if (size > 1 || size == 1 && other != role) && (other != cluster.ControlPlaneRole || *state.ControlPlane.Schedulable) {
			return true
		}
	}
	return false
}

// resumeInPlace has the step that finishes a failed update take back the nodes that got ahead of the cluster's revision,
// unless a later step takes them on from where they are.
func resumeInPlace(first *Step, later []Step) {
	taken := func(role string) bool {
		return slices.ContainsFunc(later, func(s Step) bool {
			return slices.Contains(s.InPlace, role) || s.Replaces && slices.Contains(s.Roles, role)
		})
	}
	for _, role := range first.State.Roles() {
		if _, can := first.After.Nodes[role]; can && !taken(role) {
			first.InPlace = append(first.InPlace, role)
		}
	}
	// The cluster's API may be what a later step is to bring back.
	next := slices.IndexFunc(later, func(s Step) bool { return slices.Contains(s.Roles, cluster.ControlPlaneRole) })
	first.Kubeadm = next < 0 || !later[next].Kubeadm && !later[next].Replaces
	// The failed update may have stopped while kube-proxy and CoreDNS were still restarting.
	first.AwaitsSystemPods = len(later) == 0
}
