package management

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

// A Snapshot is one cluster's objects at about one moment. Gathering it is kept apart from evaluating it,
// which is pure.
type Snapshot struct {
	ownership.Ref

	// Cluster and ControlPlane are nil while they do not exist.
	Cluster      *clusterv1.Cluster
	ControlPlane *ControlPlane
	Deployments  []clusterv1.MachineDeployment
	Sets         []clusterv1.MachineSet
	Pools        []clusterv1.MachinePool
	Machines     []clusterv1.Machine
	Hosts        []hosts.SlipwayHost
}

// A ControlPlane is what Cluster API's contract says that every kind of control plane has.
type ControlPlane struct {
	metav1.PartialObjectMetadata `json:",inline"`

	Spec struct {
		Replicas *int32 `json:"replicas"`
		Version  string `json:"version"`
		// Kubeadm is set for a KubeadmControlPlane.
		Kubeadm *struct {
			ClusterConfiguration bootstrapv1.ClusterConfiguration `json:"clusterConfiguration"`
		} `json:"kubeadmConfigSpec"`
		Rollout struct {
			Before controlplanev1.KubeadmControlPlaneRolloutBeforeSpec `json:"before"`
			After  metav1.Time                                         `json:"after"`
		} `json:"rollout"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Version            string             `json:"version"`
		UpToDateReplicas   *int32             `json:"upToDateReplicas"`
		Conditions         []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// Snapshot reads a cluster's objects. What controllers and hosts say in it has none of the cluster's secrets.
func (m Clusters) Snapshot(ctx context.Context, ref ownership.Ref) (Snapshot, error) {
	known, err := ClusterSecrets(m).Known(ctx, ref)
	if err != nil {
		return Snapshot{Ref: ref}, err
	}
	return m.snapshot(ctx, ref, known)
}

// Snapshots returns a function that reads a Snapshot from memory. It asks the API server once, for the cluster's secrets.
func (w *Watcher) Snapshots(ref ownership.Ref) func(context.Context) (Snapshot, error) {
	var known KnownSecrets
	return func(ctx context.Context) (_ Snapshot, err error) {
		if known == nil {
			if known, err = (ClusterSecrets{w.live}).Known(ctx, ref); err != nil {
				return Snapshot{Ref: ref}, err
			}
		}
		return Clusters{w.cached}.snapshot(ctx, ref, known)
	}
}

// LiveSnapshot asks the API server, for a wait to confirm what the informers have shown.
func (w *Watcher) LiveSnapshot(ctx context.Context, ref ownership.Ref) (Snapshot, error) {
	return Clusters{w.live}.Snapshot(ctx, ref)
}

func (m Clusters) snapshot(ctx context.Context, ref ownership.Ref, known KnownSecrets) (Snapshot, error) {
	v := Snapshot{Ref: ref}
	var (
		c           clusterv1.Cluster
		deployments clusterv1.MachineDeploymentList
		sets        clusterv1.MachineSetList
		pools       clusterv1.MachinePoolList
		machines    clusterv1.MachineList
	)
	// Owners are read before what they own, which is then at least as new.
	err := m.reader.Get(ctx, ref.Key(), &c)
	if err == nil {
		v.Cluster = &c
		v.ControlPlane, err = m.controlPlaneOf(ctx, &c)
	}
	errs := []error{ignoreAbsent(err)}
	for _, list := range []client.ObjectList{&deployments, &sets, &pools, &machines} {
		errs = append(errs, ignoreAbsent(m.reader.List(ctx, list, objectsOf(ref)...)))
	}
	v.Deployments, v.Sets, v.Pools, v.Machines = deployments.Items, sets.Items, pools.Items, machines.Items
	slices.SortFunc(v.Deployments, func(a, b clusterv1.MachineDeployment) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(v.Pools, func(a, b clusterv1.MachinePool) int { return strings.Compare(a.Name, b.Name) })
	slices.SortFunc(v.Machines, func(a, b clusterv1.Machine) int { return strings.Compare(a.Name, b.Name) })
	v.Hosts, err = listHosts(ctx, m.reader, ref, known)
	for _, conditions := range v.Conditions() {
		for i := range conditions {
			conditions[i].Message = known.Redact(conditions[i].Message)
		}
	}
	return v, errors.Join(append(errs, err)...)
}

func (m Clusters) controlPlaneOf(ctx context.Context, c *clusterv1.Cluster) (*ControlPlane, error) {
	if !c.Spec.ControlPlaneRef.IsDefined() {
		return nil, nil
	}
	mapping, err := m.kube.RESTMapper().RESTMapping(c.Spec.ControlPlaneRef.GroupKind())
	if err != nil {
		return nil, err
	}
	object := &manifest.Object{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := m.reader.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: c.Spec.ControlPlaneRef.Name}, object); err != nil {
		return nil, err
	}
	var controlPlane ControlPlane
	return &controlPlane, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &controlPlane)
}

// A group is the control plane or a pool, whichever kind it is.
type group struct {
	role, kind string
	object     client.Object
	observed   int64
	replicas   *int32
	version    string
	machines   []clusterv1.Machine
	// outdated are those of the machines that are not as the group now wants them.
	outdated []clusterv1.Machine
	// current and ready are the group's own counts of its machines. They may be from another moment
	// than machines is, so they can hold a rollout up but never end it, unless the group has no Machines.
	current, ready int
	// behind is an earlier version that some nodes have, where the group's own counts do not tell.
	behind string
}

// handle returns an object that a patch can overwrite.
func (g group) handle() client.Object {
	object, _ := g.object.DeepCopyObject().(client.Object)
	return object
}

// observed returns the generation that a controller has seen, by its status or by one of its conditions. The status alone can stay
// behind for good: after a failed reconcile, Cluster API 1.14 writes the conditions but not status.observedGeneration, and it
// skips the write of the next reconcile if nothing else has changed.
func observed(generation int64, conditions []metav1.Condition, conditionType string) int64 {
	if c := meta.FindStatusCondition(conditions, conditionType); c != nil {
		return max(generation, c.ObservedGeneration)
	}
	return generation
}

func (v Snapshot) groups() []group {
	var groups []group
	if cp := v.ControlPlane; cp != nil {
		g := group{
			role: hosts.ControlPlaneRole, kind: cp.Kind, object: &cp.PartialObjectMetadata,
			// The kubeadm control plane sets this condition only after it has marked its outdated machines.
			observed: observed(cp.Status.ObservedGeneration, cp.Status.Conditions,
				controlplanev1.KubeadmControlPlaneControlPlaneComponentsHealthyCondition),
			replicas: cp.Spec.Replicas, version: cp.Spec.Version, machines: v.machinesWith(clusterv1.MachineControlPlaneLabel, ""),
		}
		g.current = int(*cmp.Or(cp.Status.UpToDateReplicas, new(int32(len(g.machines))))) // five at most
		g.outdated = filter(g.machines, func(m clusterv1.Machine) bool {
			return m.Spec.Version != "" && m.Spec.Version != g.version ||
				meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineUpToDateCondition) && !ahead(m)
		})
		// The kubeadm control plane sets a condition on each of its machines, so one without it is not known to be up to date.
		if cp.Kind == "KubeadmControlPlane" {
			g.current = min(g.current+count(g.machines, ahead), count(g.machines, func(m clusterv1.Machine) bool {
				return meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineUpToDateCondition) || ahead(m)
			}))
		}
		groups = append(groups, g)
	}
	for i := range v.Deployments {
		d := &v.Deployments[i]
		g := group{
			role: d.Spec.Template.Labels[hosts.RoleLabel], kind: "MachineDeployment", object: d,
			observed: observed(d.Status.ObservedGeneration, d.Status.Conditions, clusterv1.MachineDeploymentAvailableCondition),
			replicas: d.Spec.Replicas, version: d.Spec.Template.Spec.Version,
			machines: v.machinesWith(clusterv1.MachineDeploymentNameLabel, d.Name),
		}
		// The deployment's own count of up-to-date machines lags behind its observed generation.
		sets := filter(v.Sets, func(set clusterv1.MachineSet) bool { return set.Labels[clusterv1.MachineDeploymentNameLabel] == d.Name })
		g.outdated = filter(g.machines, func(m clusterv1.Machine) bool {
			return !slices.ContainsFunc(sets, func(set clusterv1.MachineSet) bool {
				have, want := set.Spec.Template.Spec, d.Spec.Template.Spec
				return metav1.IsControlledBy(&m, &set) && have.Version == want.Version && have.FailureDomain == want.FailureDomain &&
					have.InfrastructureRef == want.InfrastructureRef && have.Bootstrap.ConfigRef == want.Bootstrap.ConfigRef
			})
		})
		g.current = len(g.machines) - len(g.outdated)
		groups = append(groups, g)
	}
	for i := range v.Pools {
		p := &v.Pools[i]
		ready := cmp.Or(p.Status.ReadyReplicas, new(int32(0)))
		g := group{
			role: p.Spec.Template.Labels[hosts.RoleLabel], kind: "MachinePool", object: p, observed: p.Status.ObservedGeneration,
			replicas: p.Spec.Replicas, version: p.Spec.Template.Spec.Version,
			machines: v.machinesWith(clusterv1.MachinePoolNameLabel, p.Name),
			current:  int(*cmp.Or(p.Status.UpToDateReplicas, ready)), ready: int(*ready),
		}
		g.outdated = filter(g.machines, func(m clusterv1.Machine) bool { return m.Spec.Version != "" && m.Spec.Version != g.version })
		for _, running := range p.Status.Versions {
			if g.version != "" && minor(running.Version) != minor(g.version) {
				g.behind = running.Version
			}
		}
		groups = append(groups, g)
	}
	return groups
}

func (v Snapshot) machinesWith(label, value string) []clusterv1.Machine {
	return slices.DeleteFunc(slices.Clone(v.Machines), func(m clusterv1.Machine) bool {
		have, labelled := m.Labels[label]
		return !labelled || value != "" && have != value
	})
}

// MachinesOf returns the machines of a role.
func (v Snapshot) MachinesOf(role string) []clusterv1.Machine {
	if role == hosts.ControlPlaneRole {
		return v.machinesWith(clusterv1.MachineControlPlaneLabel, "")
	}
	return v.machinesWith(hosts.RoleLabel, role)
}

// everything returns copies of the objects that can be paused.
func (v Snapshot) everything() []client.Object {
	var objects []client.Object
	if v.Cluster != nil {
		objects = append(objects, v.Cluster.DeepCopy())
	}
	for _, g := range v.groups() {
		objects = append(objects, g.handle())
	}
	for _, set := range v.Sets {
		objects = append(objects, set.DeepCopy())
	}
	for _, machine := range v.Machines {
		objects = append(objects, machine.DeepCopy())
	}
	return objects
}

func (v Snapshot) paused() bool {
	return v.Cluster != nil && v.Cluster.Spec.Paused != nil && *v.Cluster.Spec.Paused
}

// KubeadmConfig returns the settings that the control plane's next machine would have, if that is kubeadm's.
func (v Snapshot) KubeadmConfig() (bootstrapv1.ClusterConfiguration, bool) {
	cp := v.ControlPlane
	if cp == nil || cp.Kind != "KubeadmControlPlane" || cp.Spec.Kubeadm == nil {
		return bootstrapv1.ClusterConfiguration{}, false
	}
	spec := bootstrapv1.KubeadmConfigSpec{ClusterConfiguration: *cp.Spec.Kubeadm.ClusterConfiguration.DeepCopy()}
	if version, err := semver.ParseTolerant(cp.Spec.Version); err == nil {
		desiredstate.DefaultFeatureGates(&spec, version)
	}
	spec.ClusterConfiguration.ControlPlaneEndpoint = cmp.Or(spec.ClusterConfiguration.ControlPlaneEndpoint, v.Endpoint())
	return spec.ClusterConfiguration, true
}

// Endpoint returns the Cluster's HOST:PORT, or nothing.
func (v Snapshot) Endpoint() string {
	if v.Cluster == nil || !v.Cluster.Spec.ControlPlaneEndpoint.IsValid() {
		return ""
	}
	return v.Cluster.Spec.ControlPlaneEndpoint.String()
}

// Initialized reports whether the cluster's API has ever answered, and its deletion has not begun.
func (v Snapshot) Initialized() bool {
	return v.Cluster != nil && v.Cluster.DeletionTimestamp.IsZero() &&
		*cmp.Or(v.Cluster.Status.Initialization.ControlPlaneInitialized, new(false))
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func count[T any](items []T, match func(T) bool) int {
	n := 0
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

// Conditions returns those of each of the snapshot's objects, by kind and name.
func (v Snapshot) Conditions() map[string][]metav1.Condition {
	conditions := map[string][]metav1.Condition{}
	if v.Cluster != nil {
		conditions["Cluster/"+v.Name] = v.Cluster.Status.Conditions
	}
	if cp := v.ControlPlane; cp != nil {
		conditions[cp.Kind+"/"+cp.Name] = cp.Status.Conditions
	}
	for _, o := range v.Deployments {
		conditions["MachineDeployment/"+o.Name] = o.Status.Conditions
	}
	for _, o := range v.Sets {
		conditions["MachineSet/"+o.Name] = o.Status.Conditions
	}
	for _, o := range v.Pools {
		conditions["MachinePool/"+o.Name] = o.Status.Conditions
	}
	for _, o := range v.Machines {
		conditions["Machine/"+o.Name] = o.Status.Conditions
	}
	return conditions
}
