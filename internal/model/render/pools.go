package render

import (
	"fmt"
	"maps"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
)

// withoutSpare drains, wipes and rejoins as many hosts at a time as the pool allows.
func withoutSpare(pool cluster.ResolvedPool) clusterv1.MachineDeploymentRolloutStrategy {
	return clusterv1.MachineDeploymentRolloutStrategy{
		Type: clusterv1.RollingUpdateMachineDeploymentStrategyType,
		RollingUpdate: clusterv1.MachineDeploymentRolloutStrategyRollingUpdate{
			MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt(max(pool.MaxUnavailable, 1))),
		},
	}
}

// renderPool expands the template with the pool's variables, and keeps the group of workers that it copies.
func (r *renderer) renderPool(pool cluster.ResolvedPool) (objects, error) {
	set, err := r.objectsFor(&pool)
	if err != nil {
		return nil, err
	}
	groups := set.core("MachineDeployment", "MachinePool")
	chosen := r.choosePool(pool, r.poolNames(groups))
	if chosen < 0 {
		return nil, nil
	}
	group, name := groups[chosen], r.Cluster.Name+"-"+pool.Name
	kept, original := objects{group}, r.isOriginal(group, pool)
	if original {
		name = group.GetName()
	}
	if group.GetKind() == "MachinePool" {
		err = edit(group, func(p *clusterv1.MachinePool) error {
			// A managed pool that names no version is never upgraded.
			p.Spec.Replicas, p.Spec.Template.Spec.Version = size(pool, &p.Annotations), pool.Version
			return r.shapeMachines(set, pool, &p.Spec.Template, &kept, original)
		})
	} else {
		err = edit(group, func(d *clusterv1.MachineDeployment) error {
			d.Spec.Replicas = size(pool, &d.Annotations)
			if !original {
				r.selectOwnMachines(d, name)
			}
			if r.Cluster.OwnHosts() {
				d.Spec.Rollout.Strategy = withoutSpare(pool)
			}
			return r.shapeMachines(set, pool, &d.Spec.Template, &kept, original)
		})
	}
	r.patch(group, name, pool.Patches)
	group.SetName(name)
	group.SetLabels(with(group.GetLabels(), hosts.RoleLabel, pool.Name))
	var specs []any
	for _, o := range kept[1:] {
		specs = append(specs, o.Object["spec"])
	}
	failureDomain, _, _ := unstructured.NestedString(group.Object, "spec", "template", "spec", "failureDomain")
	r.out.Machines[pool.Name] = digest(pool.Version, failureDomain, specs)
	// The infrastructure's template comes before the bootstrap's.
	if len(kept) == 3 && group.GetKind() == "MachineDeployment" {
		r.notePoolNode(pool, kept[2], digest(failureDomain, specs[0]))
	}
	if err != nil || r.Cluster.Repair.Disabled || group.GetKind() == "MachinePool" {
		return kept, err
	}
	check, err := r.healthCheck(pool.Name, pool.Count, clusterv1.MachineDeploymentNameLabel, name)
	r.patch(check, name, pool.Patches)
	return append(kept, check), err
}

// selectOwnMachines gives a deployment a selector that matches no other's machines.
func (r *renderer) selectOwnMachines(d *clusterv1.MachineDeployment, name string) {
	if r.Cluster.Adopted() {
		maps.DeleteFunc(d.Spec.Template.Labels, func(key, _ string) bool { return labels.Set(d.Spec.Selector.MatchLabels).Has(key) })
		d.Spec.Selector.MatchExpressions = nil
	}
	own := labels.Set{clusterv1.ClusterNameLabel: r.Cluster.Name, clusterv1.MachineDeploymentNameLabel: name}
	d.Spec.Selector.MatchLabels, d.Spec.Template.Labels = own, labels.Merge(d.Spec.Template.Labels, own)
}

// size returns a pool's replicas, or leaves them to the autoscaler and sets its bounds.
func size(pool cluster.ResolvedPool, annotations *map[string]string) *int32 {
	if pool.Count != nil {
		return int32Of(*pool.Count)
	}
	*annotations = with(*annotations, clusterv1.AutoscalerMinSizeAnnotation, strconv.Itoa(*pool.Min))
	*annotations = with(*annotations, clusterv1.AutoscalerMaxSizeAnnotation, strconv.Itoa(*pool.Max))
	return nil
}

func machineLabels(pool cluster.ResolvedPool, existing map[string]string) map[string]string {
	return with(labels.Merge(existing, labelsOf(pool.Pool, cluster.MachineLabel)), hosts.RoleLabel, pool.Name)
}

// shapeMachines makes a group's machines the pool's, and adds the objects that they refer to to kept.
func (r *renderer) shapeMachines(
	set objects, pool cluster.ResolvedPool, machines *clusterv1.MachineTemplateSpec, kept *objects, original bool,
) error {
	machines.Labels = machineLabels(pool, machines.Labels)
	if machines.Spec.Version != "" {
		machines.Spec.Version = pool.Version
	}
	infrastructureRef, bootstrapRef := &machines.Spec.InfrastructureRef, &machines.Spec.Bootstrap.ConfigRef
	infrastructure, bootstrap := set.find(infrastructureRef.Kind, infrastructureRef.Name), set.find(bootstrapRef.Kind, bootstrapRef.Name)
	if infrastructure == nil || bootstrap == nil && bootstrapRef.IsDefined() {
		return fmt.Errorf("it lacks the workers' %s or their bootstrap configuration", infrastructureRef.Kind)
	}
	if err := r.configureBootstrap(bootstrap, pool); err != nil {
		return err
	}
	prefix, old := r.Cluster.Name+"-"+pool.Name, infrastructureRef.Name
	if !original {
		r.nameManagedPool(infrastructure, pool)
	}
	r.patch(infrastructure, prefix, pool.Patches)
	r.patch(bootstrap, prefix, pool.Patches)
	r.notePoolFlags(bootstrap, pool.Name)
	infrastructureRef.Name = r.nameTemplate(infrastructure, prefix, original)
	*kept = append(*kept, infrastructure)
	if bootstrap != nil {
		followRename(bootstrap, old, infrastructureRef.Name)
		bootstrapRef.Name = r.nameTemplate(bootstrap, prefix, original)
		*kept = append(*kept, bootstrap)
	}
	return nil
}

// configureBootstrap gives the pool's nodes their flags, labels and taints. o is nil where the
// cloud bootstraps them.
func (r *renderer) configureBootstrap(o *object, pool cluster.ResolvedPool) error {
	switch {
	case o != nil && o.GetKind() == "KubeadmConfigTemplate":
		return edit(o, func(t *bootstrapv1.KubeadmConfigTemplate) error {
			r.configureNode(&t.Spec.Template.Spec.JoinConfiguration.NodeRegistration, pool.Pool)
			return nil
		})
	case o != nil && o.GetKind() == "KubeadmConfig":
		return edit(o, func(c *bootstrapv1.KubeadmConfig) error {
			r.configureNode(&c.Spec.JoinConfiguration.NodeRegistration, pool.Pool)
			return nil
		})
	case needsKubeadm(pool.Pool):
		r.problems.Add("pools",
			"%s has labels, taints or kubeletArgs, which need workers that kubeadm bootstraps; use the template's variables", pool.Name)
	}
	return nil
}
