package render

import (
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
)

// An adopted cluster's template has its objects as they were found. Its machines must not notice Slipway, and its neighbours
// may share its machine templates and its ClusterClass. So those keep their names, and Slipway never writes them.

// noteAsFound must come before anything has changed the objects.
func (r *renderer) noteAsFound(set objects) error {
	for _, o := range set {
		if !r.Cluster.Adopted() || !strings.HasSuffix(o.GetKind(), "Template") {
			continue
		}
		// Each edit takes it through its Go type, which alone must not count as a change.
		if o.GetKind() == "KubeadmConfigTemplate" {
			if err := edit(o, func(*bootstrapv1.KubeadmConfigTemplate) error { return nil }); err != nil {
				return err
			}
		}
		r.asFound[o] = digest(o.GetName(), o.Object["spec"])
	}
	return nil
}

func (r *renderer) isAsFound(o *object) bool {
	return r.asFound[o] != "" && r.asFound[o] == digest(o.GetName(), o.Object["spec"])
}

// nameTemplate is nameByContent, but keeps the name of a template that is as it was found. With original, it also keeps that
// of an object that changes in place, as a MachinePool's do.
func (r *renderer) nameTemplate(o *object, prefix string, original bool) string {
	if r.isAsFound(o) || original && !strings.HasSuffix(o.GetKind(), "Template") {
		return o.GetName()
	}
	return nameByContent(o, prefix)
}

// isOriginal reports whether a pool is a group that was adopted, and not a copy of that.
func (r *renderer) isOriginal(group *object, pool cluster.ResolvedPool) bool {
	return r.Cluster.Adopted() && group.GetLabels()[hosts.RoleLabel] == pool.Name
}

// setsHealthChecks is false while an adopted cluster keeps those that it had.
func (r *renderer) setsHealthChecks() bool { return !r.Cluster.Adopted() || !r.Cluster.Repair.Disabled }

// shapeAdoptedTopology changes only the Cluster.
func (r *renderer) shapeAdoptedTopology(topology *clusterv1.Topology) error {
	r.refuseKubeadmSettings("in a ClusterClass that Slipway does not change")
	topology.Version, topology.Workers = r.Cluster.Version, clusterv1.WorkersTopology{}
	if count := r.Cluster.ControlPlane.Count; topology.ControlPlane.Replicas != nil {
		if topology.ControlPlane.Replicas = int32Of(*count); r.setsHealthChecks() {
			topology.ControlPlane.HealthCheck = topologyHealthCheck[clusterv1.ControlPlaneTopologyHealthCheck](r, count)
		}
	}
	r.out.Machines[cluster.ControlPlaneRole] = digest(r.Cluster.Version, topology.Variables)
	for _, pool := range r.Cluster.Pools {
		added, err := r.repeatWorkers(topology, pool)
		if err != nil {
			return err
		}
		if r.out.Machines[pool.Name] = digest(pool.Version, topology.Variables, added.overrides); needsKubeadm(pool.Pool) {
			r.problems.Add("pools",
				"%s has labels, taints or kubeletArgs, which would change the ClusterClass; use its variables", pool.Name)
		}
	}
	if len(r.Cluster.KubeletArgs) > 0 {
		r.problems.Add("kubeletArgs", "would change the ClusterClass; use its variables")
	}
	r.stampShapes(topology)
	return nil
}

func namesSecret(field string) bool {
	return strings.Contains(strings.ToLower(field), "secret") || field == "contentFrom" || field == "passwdFrom"
}
