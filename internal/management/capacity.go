package management

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
)

// A Quorum counts the control plane's machines that have joined, and those of them that can be relied on.
type Quorum struct{ Members, Alive int }

// Holds reports whether etcd has a majority.
func (q Quorum) Holds() bool { return 2*q.Alive > q.Members }

// CanSpare reports whether the control plane keeps its quorum while one machine is down. A lone one has none to keep.
func (v Snapshot) CanSpare(machine string) bool {
	others := v.Quorum(machine)
	return others.Members == 0 || Quorum{Members: others.Members + 1, Alive: others.Alive}.Holds()
}

// Quorum counts all but one machine, which is named by without.
func (v Snapshot) Quorum(without string) Quorum {
	var q Quorum
	for _, m := range v.MachinesOf(hosts.ControlPlaneRole) {
		if m.Name == without || !m.Status.NodeRef.IsDefined() {
			continue
		}
		host, onHost := v.hostOf(m)
		staying := !onHost || host.Status.Phase == hosts.HostInUse && host.DeletionTimestamp.IsZero() && host.Spec.SetAside == nil &&
			!host.Spec.Maintenance
		sick := meta.IsStatusConditionFalse(m.Status.Conditions, controlplanev1.KubeadmControlPlaneMachineEtcdMemberHealthyCondition)
		if q.Members++; staying && !sick && blocker(m, false) == "" {
			q.Alive++
		}
	}
	return q
}

// ControlPlaneRuns reports whether the control plane has nodes, and each of them has a version.
func (v Snapshot) ControlPlaneRuns(version string) bool {
	joined := filter(v.MachinesOf(hosts.ControlPlaneRole), hasNode)
	return len(joined) > 0 && !slices.ContainsFunc(joined, func(m clusterv1.Machine) bool { return m.Spec.Version != version })
}

// WantedNodes returns how many nodes the cluster should have, and says of each role that lacks some how many.
func (v Snapshot) WantedNodes() (wanted int, lacking []string) {
	for _, g := range v.groups() {
		size, have := int(*cmp.Or(g.replicas, new(int32(0)))), count(g.machines, hasNode)
		if wanted += size; g.kind != "MachinePool" && have < size {
			lacking = append(lacking, fmt.Sprintf("%s has %d of %d", g.role, have, size))
		}
	}
	return wanted, lacking
}

func hasNode(m clusterv1.Machine) bool { return m.Status.NodeRef.IsDefined() }

// NodeDrift says where Kubernetes has been upgraded behind Cluster API's back. kubelets has each
// node's version. Managed control planes and machine pools choose their own patches, and are left out.
func (v Snapshot) NodeDrift(apiServer string, kubelets map[string]string) []string {
	var drift []string
	for _, g := range v.groups() {
		for _, m := range g.machines {
			running := kubelets[m.Status.NodeRef.Name]
			if g.kind != "MachinePool" && running != "" && m.Spec.Version != "" && !cluster.SameVersion(running, m.Spec.Version) {
				drift = append(drift, fmt.Sprintf("%s%s runs the kubelet %s, where %s is wanted",
					resource.NodeDrift, m.Status.NodeRef.Name, oneLine(running), m.Spec.Version))
			}
		}
		explains := func(m clusterv1.Machine) bool {
			return m.Spec.Version == "" || cluster.SameVersion(apiServer, m.Spec.Version)
		}
		if strings.HasPrefix(g.kind, "Kubeadm") && len(g.machines) > 0 && !slices.ContainsFunc(g.machines, explains) {
			drift = append(drift,
				fmt.Sprintf("%sthe API server runs %s, where %s is wanted", resource.NodeDrift, oneLine(apiServer), g.version))
		}
	}
	return drift[:min(len(drift), maxParts)]
}
