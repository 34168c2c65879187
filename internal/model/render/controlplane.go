package render

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/slipway/slipway/internal/model/cluster"
)

// renewalDays is ahead of the agent's own renewal, so that a rollout comes first where there can be one.
const renewalDays = 60

// shapeControlPlane edits the control plane, and returns the objects that it needs besides.
func (r *renderer) shapeControlPlane(set objects, o *object) (objects, error) {
	if o.GetKind() != "KubeadmControlPlane" {
		r.refuseKubeadmSettings(o.GetKind())
		r.checkVersionOf(o)
		r.out.Machines[cluster.ControlPlaneRole] = digest(r.Cluster.Version)
		return nil, nil
	}
	err := edit(o, func(k *controlplanev1.KubeadmControlPlane) error {
		k.Spec.Replicas, k.Spec.Version = int32Of(*r.Cluster.ControlPlane.Count), r.Cluster.Version
		r.shapeRollout(&k.Spec.Rollout)
		r.configureControlPlane(&k.Spec.KubeadmConfigSpec)
		k.Spec.MachineTemplate.ObjectMeta.Labels = r.controlPlaneLabels(k.Spec.MachineTemplate.ObjectMeta.Labels)
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.patch(o, o.GetName(), r.Cluster.Patches)
	var old, renamed string
	err = edit(o, func(k *controlplanev1.KubeadmControlPlane) error {
		r.checkProxyMode(&k.Spec.KubeadmConfigSpec)
		r.noteFlags(cluster.ControlPlaneRole, &k.Spec.KubeadmConfigSpec)
		ref := &k.Spec.MachineTemplate.Spec.InfrastructureRef
		machines := set.find(ref.Kind, ref.Name)
		if machines == nil {
			return fmt.Errorf("it lacks the control plane's %s/%s", ref.Kind, ref.Name)
		}
		// Renamed, it is safe from the removal of the workers' objects, which may share it.
		prefix := r.Cluster.Name + "-" + cluster.ControlPlaneRole
		r.patch(machines, prefix, r.Cluster.Patches)
		old, renamed = ref.Name, r.nameTemplate(machines, prefix, false)
		ref.Name = renamed
		r.out.Machines[cluster.ControlPlaneRole] = digest(k.Spec.Version, k.Spec.KubeadmConfigSpec, ref)
		r.noteControlPlaneNode(k)
		return nil
	})
	if followRename(o, old, renamed); err != nil || r.Cluster.Repair.Disabled {
		return nil, err
	}
	check, err := r.healthCheck(cluster.ControlPlaneRole, r.Cluster.ControlPlane.Count, clusterv1.MachineControlPlaneLabel, "")
	return objects{check}, err
}

// controlPlaneLabels adds the labels that Cluster API puts on the nodes.
func (r *renderer) controlPlaneLabels(existing map[string]string) map[string]string {
	for key, value := range labelsOf(cluster.Pool{Labels: r.Cluster.ControlPlane.Labels}, cluster.MachineLabel) {
		existing = with(existing, key, value)
	}
	return existing
}

// checkVersionOf objects where a template takes the control plane's version from a variable of its own, as
// RKE2's do, and that differs from the cluster's.
func (r *renderer) checkVersionOf(o *object) {
	own, _, _ := unstructured.NestedString(o.Object, "spec", "version")
	for _, name := range slices.Sorted(maps.Keys(r.Cluster.Variables)) {
		switch {
		case own == "" || own == r.Cluster.Version || r.Cluster.Variables[name] != cluster.Text(own):
		case cluster.SameVersion(own, r.Cluster.Version):
			r.warn("The control plane gets %s from %s, and the workers get %s. Write version: %[1]s.", own, name, r.Cluster.Version)
		default:
			r.out.Objections.Add("variables."+name,
				"gives the control plane %s, but version is %s; change the two together", own, r.Cluster.Version)
		}
	}
}

// shapeRollout has own hosts replaced without a spare where etcd can bear that, which is from three.
func (r *renderer) shapeRollout(rollout *controlplanev1.KubeadmControlPlaneRolloutSpec) {
	// The default is spelled out, because v1beta1 would add it to a class's template, which is immutable.
	if rollout.Strategy.Type = controlplanev1.RollingUpdateStrategyType; rollout.Strategy.RollingUpdate.MaxSurge == nil {
		rollout.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(1))
	}
	if r.Cluster.OwnHosts() && *r.Cluster.ControlPlane.Count < 3 {
		return
	}
	// In place, the agents renew the certificates. An adopted cluster's may be due, and adopting replaces no machine.
	if rollout.Before.CertificatesExpiryDays == 0 && !r.Cluster.InPlace() && !r.Cluster.Adopted() {
		rollout.Before.CertificatesExpiryDays = renewalDays
	}
	if r.Cluster.OwnHosts() {
		rollout.Strategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(0))
	}
}

// refuseKubeadmSettings names the fields that would silently do nothing on this kind of control plane.
func (r *renderer) refuseKubeadmSettings(kind string) {
	c := r.Cluster.ControlPlane
	for _, setting := range []struct {
		field string
		set   bool
	}{
		{"backup", r.Cluster.Backup.Location != ""},
		{"controlPlane.certSANs", len(c.CertSANs) > 0},
		{"controlPlane.apiServerArgs", len(c.APIServerArgs) > 0},
		{"controlPlane.controllerManagerArgs", len(c.ControllerManagerArgs) > 0},
		{"controlPlane.schedulerArgs", len(c.SchedulerArgs) > 0},
		{"controlPlane.etcdArgs", len(c.EtcdArgs) > 0},
		{"controlPlane.labels", len(c.Labels) > 0},
		{"controlPlane.taints", len(c.Taints) > 0},
		{"controlPlane.etcd", r.Cluster.ExternalEtcd()},
		{"network.maxPodsPerNode", r.Cluster.Network.MaxPodsPerNode != 0},
		{"network.proxyMode", r.Cluster.Network.ProxyMode != ""},
		{"oidc", r.Cluster.OIDC.Issuer != ""},
	} {
		if setting.set {
			r.problems.Add(setting.field, "needs a kubeadm control plane, but the template's is %s", kind)
		}
	}
}
