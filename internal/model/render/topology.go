package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	bootstrap "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/conversion"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
)

// shapeTopology fits a template with a ClusterClass to the cluster. The class comes with the
// template, so each cluster has a copy of its own to edit.
func (r *renderer) shapeTopology(set objects, c *clusterv1.Cluster) (objects, error) {
	topology := &c.Spec.Topology
	classObject := set.find("ClusterClass", topology.ClassRef.Name)
	if classObject == nil {
		return nil, fmt.Errorf("it lacks the ClusterClass %s; list its file under manifests in template.yaml", topology.ClassRef.Name)
	}
	topology.ClassRef.Namespace, topology.Version = "", r.Cluster.Version
	topology.Workers = clusterv1.WorkersTopology{}
	err := edit(classObject, func(class *clusterv1.ClusterClass) error {
		if err := r.shapeClassControlPlane(set, class, topology); err != nil {
			return err
		}
		for _, pool := range r.Cluster.Pools {
			if err := r.addTopologyPool(set, class, topology, pool); err != nil {
				return err
			}
		}
		return r.nameClassTemplates(set, class)
	})
	r.stampShapes(topology)
	return set, err
}

// stampShapes lets a wait tell when an edit has reached each object that is made from the class. An edit of the class alone
// would leave the Cluster's generation as it is.
func (r *renderer) stampShapes(topology *clusterv1.Topology) {
	stamp := func(metadata *clusterv1.ObjectMeta, role string, replicas *int32) {
		metadata.Annotations = with(metadata.Annotations, ownership.ShapeAnnotation, digest(r.out.Machines[role], replicas))
	}
	stamp(&topology.ControlPlane.Metadata, cluster.ControlPlaneRole, topology.ControlPlane.Replicas)
	for i, d := range topology.Workers.MachineDeployments {
		stamp(&topology.Workers.MachineDeployments[i].Metadata, d.Name, d.Replicas)
	}
	for i, p := range topology.Workers.MachinePools {
		stamp(&topology.Workers.MachinePools[i].Metadata, p.Name, p.Replicas)
	}
}

func (r *renderer) shapeClassControlPlane(set objects, class *clusterv1.ClusterClass, topology *clusterv1.Topology) error {
	find := func(ref clusterv1.ClusterClassTemplateReference) *object { return set.find(ref.Kind, ref.Name) }
	infrastructure, controlPlane := find(class.Spec.Infrastructure.TemplateRef), find(class.Spec.ControlPlane.TemplateRef)
	if infrastructure == nil || controlPlane == nil {
		return fmt.Errorf("it lacks the infrastructure or the control plane of the ClusterClass %s", class.Name)
	}
	if err := r.setIdentity(infrastructure, controlPlane, "spec", "template", "spec"); err != nil {
		return err
	}
	machines := find(class.Spec.ControlPlane.MachineInfrastructure.TemplateRef)
	if controlPlane.GetKind() != "KubeadmControlPlaneTemplate" || machines == nil {
		r.refuseKubeadmSettings(controlPlane.GetKind())
		r.out.Machines[cluster.ControlPlaneRole] = digest(r.Cluster.Version)
		return nil
	}
	count := *r.Cluster.ControlPlane.Count
	topology.ControlPlane.Replicas = int32Of(count)
	topology.ControlPlane.HealthCheck = topologyHealthCheck[clusterv1.ControlPlaneTopologyHealthCheck](r, &count)
	topology.ControlPlane.Metadata.Labels = r.controlPlaneLabels(topology.ControlPlane.Metadata.Labels)
	err := edit(controlPlane, func(t *controlplanev1.KubeadmControlPlaneTemplate) error {
		r.shapeRollout(&t.Spec.Template.Spec.Rollout)
		r.configureControlPlane(&t.Spec.Template.Spec.KubeadmConfigSpec)
		return nil
	})
	if err != nil {
		return err
	}
	r.patch(controlPlane, controlPlane.GetName(), r.Cluster.Patches)
	r.patch(machines, machines.GetName(), r.Cluster.Patches)
	return edit(controlPlane, func(t *controlplanev1.KubeadmControlPlaneTemplate) error {
		spec := &t.Spec.Template.Spec.KubeadmConfigSpec
		r.checkProxyMode(spec)
		r.noteFlags(cluster.ControlPlaneRole, spec)
		r.out.Machines[cluster.ControlPlaneRole] = digest(r.Cluster.Version, spec, machines.Object["spec"], topology.Variables)
		return nil
	})
}

func topologyHealthCheck[T any](r *renderer, machines *int) T {
	check := struct {
		clusterv1.MachineHealthCheckSpec

		Enabled bool `json:"enabled"`
	}{Enabled: !r.Cluster.Repair.Disabled}
	if check.Enabled {
		check.MachineHealthCheckSpec = r.repairRules(machines)
	}
	return recast[T](check)
}

// A topologyPool is a group of workers that has been added to a topology.
type topologyPool struct {
	// builtin is machineDeployment or machinePool. It is empty if the template has no such pool.
	builtin, class string
	overrides      []clusterv1.ClusterVariable
}

// repeatWorkers repeats one of the topology's groups of workers, as the pool's variables make it.
func (r *renderer) repeatWorkers(topology *clusterv1.Topology, pool cluster.ResolvedPool) (topologyPool, error) {
	own, err := r.objectsFor(&pool)
	if err != nil {
		return topologyPool{}, err
	}
	r.keep(own.core("Cluster"))
	c, err := read[clusterv1.Cluster](own.core("Cluster")[0])
	if err != nil {
		return topologyPool{}, err
	}
	overrides := slices.DeleteFunc(c.Spec.Topology.Variables, func(v clusterv1.ClusterVariable) bool {
		return slices.ContainsFunc(topology.Variables, func(shared clusterv1.ClusterVariable) bool { return cluster.Same(shared, v) })
	})
	shapeMetadata := func(metadata *clusterv1.ObjectMeta) *int32 {
		metadata.Labels = machineLabels(pool, metadata.Labels)
		if pool.Version != r.Cluster.Version {
			metadata.Annotations = with(metadata.Annotations, clusterv1.ClusterTopologyDeferUpgradeAnnotation, "")
		}
		return size(pool, &metadata.Annotations)
	}
	workers := c.Spec.Topology.Workers
	chosen := r.choosePool(pool, topologyPoolNames(workers))
	if chosen < 0 {
		return topologyPool{}, nil
	} else if chosen >= len(workers.MachineDeployments) {
		p := workers.MachinePools[chosen-len(workers.MachineDeployments)]
		p.Name, p.Variables.Overrides = pool.Name, append(p.Variables.Overrides, overrides...)
		p.Replicas = shapeMetadata(&p.Metadata)
		topology.Workers.MachinePools = append(topology.Workers.MachinePools, p)
		return topologyPool{"machinePool", p.Class, overrides}, nil
	}
	d := workers.MachineDeployments[chosen]
	d.Name, d.Variables.Overrides = pool.Name, append(d.Variables.Overrides, overrides...)
	if d.Replicas = shapeMetadata(&d.Metadata); r.setsHealthChecks() {
		d.HealthCheck = topologyHealthCheck[clusterv1.MachineDeploymentTopologyHealthCheck](r, pool.Count)
	}
	if r.Cluster.OwnHosts() {
		d.Rollout.Strategy = recast[clusterv1.MachineDeploymentTopologyRolloutStrategy](withoutSpare(pool))
	}
	topology.Workers.MachineDeployments = append(topology.Workers.MachineDeployments, d)
	return topologyPool{"machineDeployment", d.Class, overrides}, nil
}

// templatesIn returns what a class makes the pool's machines from, and how a patch of the class selects those.
func (p topologyPool) templatesIn(
	class *clusterv1.ClusterClass,
) (bootstrap, machines clusterv1.ClusterClassTemplateReference, match clusterv1.PatchSelectorMatch) {
	for _, workers := range class.Spec.Workers.MachineDeployments {
		if p.builtin == "machineDeployment" && workers.Class == p.class {
			match.MachineDeploymentClass = &clusterv1.PatchSelectorMatchMachineDeploymentClass{Names: []string{p.class}}
			return workers.Bootstrap.TemplateRef, workers.Infrastructure.TemplateRef, match
		}
	}
	for _, workers := range class.Spec.Workers.MachinePools {
		if p.builtin == "machinePool" && workers.Class == p.class {
			match.MachinePoolClass = &clusterv1.PatchSelectorMatchMachinePoolClass{Names: []string{p.class}}
			return workers.Bootstrap.TemplateRef, workers.Infrastructure.TemplateRef, match
		}
	}
	return bootstrap, machines, match
}

// addTopologyPool adds a pool to the topology, and what is the pool's own to the class.
func (r *renderer) addTopologyPool(
	set objects, class *clusterv1.ClusterClass, topology *clusterv1.Topology, pool cluster.ResolvedPool,
) error {
	added, err := r.repeatWorkers(topology, pool)
	if added.builtin == "" {
		return err
	}
	bootstrap, machines, match := added.templatesIn(class)
	template, infrastructure := set.find(bootstrap.Kind, bootstrap.Name), set.find(machines.Kind, machines.Name)
	if template == nil || infrastructure == nil {
		return fmt.Errorf("the ClusterClass %s lacks the workers' class or its templates", class.Name)
	}
	r.patch(template, template.GetName(), r.Cluster.Patches)
	r.patch(infrastructure, infrastructure.GetName(), r.Cluster.Patches)
	configured := template.DeepCopy()
	if err := r.configureBootstrap(configured, pool); err != nil {
		return err
	}
	r.notePoolFlags(configured, pool.Name)
	r.out.Machines[pool.Name] = digest(pool.Version, configured.Object["spec"],
		infrastructure.Object["spec"], topology.Variables, added.overrides)
	if !needsKubeadm(pool.Pool) && r.Cluster.Network.MaxPodsPerNode == 0 {
		return nil
	}
	// Pools share a class, so what is the pool's own comes in as a patch, ahead of the class's patches.
	patch, err := poolPatch(pool.Name, added.builtin,
		clusterv1.PatchSelector{APIVersion: bootstrap.APIVersion, Kind: bootstrap.Kind, MatchResources: match}, configured)
	class.Spec.Patches = slices.Insert(class.Spec.Patches, 0, patch)
	return err
}

func poolPatch(pool, builtin string, selector clusterv1.PatchSelector, configured *object) (clusterv1.ClusterClassPatch, error) {
	// A class's patches, and so this one, are written in the version that the class refers to.
	if configured.GetKind() == "KubeadmConfigTemplate" && strings.HasSuffix(selector.APIVersion, "/v1beta1") {
		if err := convert(bootstrap.ConvertKubeadmConfigTemplateHubToV1Beta1, "v1beta1")(configured); err != nil {
			return clusterv1.ClusterClassPatch{}, err
		}
	}
	spec, _, _ := unstructured.NestedFieldNoCopy(configured.Object, "spec", "template", "spec")
	value, err := json.Marshal(spec)
	return clusterv1.ClusterClassPatch{
		Name:      "slipway-pool-" + pool,
		EnabledIf: fmt.Sprintf(`{{ if .builtin.%[1]s }}{{ eq .builtin.%[1]s.topologyName %[2]q }}{{ end }}`, builtin, pool),
		Definitions: []clusterv1.PatchDefinition{{
			Selector:    selector,
			JSONPatches: []clusterv1.JSONPatch{{Op: "add", Path: "/spec/template/spec", Value: &apiextensionsv1.JSON{Raw: value}}},
		}},
	}, err
}

// nameClassTemplates names each template of the class by its content.
func (r *renderer) nameClassTemplates(set objects, class *clusterv1.ClusterClass) error {
	spec := &class.Spec
	refs := []*clusterv1.ClusterClassTemplateReference{
		&spec.Infrastructure.TemplateRef, &spec.ControlPlane.TemplateRef, &spec.ControlPlane.MachineInfrastructure.TemplateRef,
	}
	for i := range spec.Workers.MachineDeployments {
		refs = append(refs, &spec.Workers.MachineDeployments[i].Bootstrap.TemplateRef,
			&spec.Workers.MachineDeployments[i].Infrastructure.TemplateRef)
	}
	for i := range spec.Workers.MachinePools {
		refs = append(refs, &spec.Workers.MachinePools[i].Bootstrap.TemplateRef, &spec.Workers.MachinePools[i].Infrastructure.TemplateRef)
	}
	renamed := map[string]string{}
	for _, ref := range refs {
		key := ref.Kind + "/" + ref.Name
		if o := set.find(ref.Kind, ref.Name); o != nil {
			r.patch(o, ref.Name, r.Cluster.Patches)
			renamed[key] = nameByContent(o, ref.Name)
		}
		if ref.Name != "" && renamed[key] == "" {
			return fmt.Errorf("it lacks %s, which the ClusterClass %s uses", key, class.Name)
		}
		ref.Name = renamed[key]
	}
	return nil
}
