package management

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Cluster API knows nothing of an update in place until the hosts have it. The control plane or the pool is then paused
// for a few seconds, while its new spec is applied and its Machines are made to agree with that.
const (
	// updateKey is the annotation on a Machine whose node an update has begun on. Its value is the revision.
	updateKey = "slipway.dev/update"
	// recording is the value of the pause annotation meanwhile.
	recording = "recording an update in place"
	// noticeLimit is how long Cluster API gets to show that it has seen a change. A controller that is down reads afresh when it starts.
	noticeLimit = 20 * time.Second
	// cacheDelay is for the kubeadm control plane, which has no way to show that it has seen its Machines change.
	cacheDelay = 2 * time.Second
)

// Marked reports whether an update has begun on the node that Cluster API has not been told of.
func (n Node) Marked() bool { return n.Machine.Annotations[updateKey] != "" }

// ahead reports whether an upgrade in place has reached a machine's node and not its Machine. Cluster API does not call
// that up to date, but replaces nothing for it.
func ahead(m clusterv1.Machine) bool {
	return m.Annotations[updateKey] != "" && m.Status.NodeInfo != nil && m.Status.NodeInfo.KubeletVersion != m.Spec.Version
}

// BeingReplaced reports whether a role has machines that Cluster API is to replace, and that no update in place has begun on.
func (v Snapshot) BeingReplaced(role string) bool {
	return slices.ContainsFunc(v.groups(), func(g group) bool {
		return g.role == role && slices.ContainsFunc(g.outdated, func(m clusterv1.Machine) bool { return m.Annotations[updateKey] == "" })
	})
}

// Mark notes that a node is being taken to a revision. It must come before the node changes.
func (m Clusters) Mark(ctx context.Context, n Node, revision ownership.Revision) error {
	if n.Machine.Annotations[updateKey] == revision.String() {
		return nil
	}
	return m.mergePatch(ctx, n.Machine.DeepCopy(), `{"metadata": {"annotations": {%q: %q}}}`, updateKey, revision.String())
}

// RecordUpdate applies a revision so that Cluster API replaces no machine that is marked with it.
func (m Clusters) RecordUpdate(ctx context.Context, set ManifestSet) error {
	v, err := m.Snapshot(ctx, set.Ref)
	if err != nil {
		return err
	}
	set.Objects = slices.Clone(set.Objects)
	for _, g := range v.groups() {
		i := slices.IndexFunc(set.Objects, func(o *manifest.Object) bool { return manifest.Name(o) == g.kind+"/"+g.object.GetName() })
		if i < 0 || len(g.marked(set.Revision.String())) == 0 {
			continue
		}
		// The new spec brings the pause with it too, in case the sweep has lifted that meanwhile.
		set.Objects[i] = set.Objects[i].DeepCopy()
		set.Objects[i].SetAnnotations(labels.Merge(set.Objects[i].GetAnnotations(), labels.Set{clusterv1.PausedAnnotation: recording}))
		err = errors.Join(err,
			m.mergePatch(ctx, g.handle(), `{"metadata": {"annotations": {%q: %q}}}`, clusterv1.PausedAnnotation, recording))
	}
	if err == nil {
		m.awaitNotice(ctx, set.Ref, func(v Snapshot, g group) bool {
			return meta.IsStatusConditionTrue(v.Conditions()[g.kind+"/"+g.object.GetName()], clusterv1.PausedCondition)
		})
		err = Manifests(m).Apply(ctx, set)
	}
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return errors.Join(err, m.EndRecording(lasting, set.Ref))
}

// EndRecording finishes a RecordUpdate, also one that was cut off at any point. It goes only by what is in the management cluster.
func (m Clusters) EndRecording(ctx context.Context, ref ownership.Ref) error {
	v, err := m.Snapshot(ctx, ref)
	paused := v.recording()
	if err != nil || len(paused) == 0 {
		return err
	}
	var delay time.Duration
	for _, g := range paused {
		if g.role == hosts.ControlPlaneRole {
			err, delay = m.alignControlPlane(ctx, v, g), cacheDelay
		} else {
			err = m.alignPool(ctx, v, g)
		}
		if err != nil {
			return err
		}
	}
	time.Sleep(delay)
	m.awaitNotice(ctx, ref, func(v Snapshot, _ group) bool {
		return !slices.ContainsFunc(v.Sets, func(s clusterv1.MachineSet) bool { return s.Status.ObservedGeneration < s.Generation }) &&
			!slices.ContainsFunc(v.Machines, func(m clusterv1.Machine) bool { return m.Status.ObservedGeneration < m.Generation })
	})
	for _, g := range paused {
		for _, machine := range g.updated() {
			err = errors.Join(err, m.mergePatch(ctx, machine.DeepCopy(), `{"metadata": {"annotations": {%q: null}}}`, updateKey))
		}
		err = errors.Join(err, m.unpause(ctx, g))
	}
	return err
}

// unpause fails if the group has been given another revision since it was read, which its machines may not agree with yet.
func (m Clusters) unpause(ctx context.Context, g group) error {
	path := func(key string) string { return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1") }
	patch := fmt.Appendf(nil, `[{"op": "test", "path": %q, "value": %q}, {"op": "remove", "path": %q}]`,
		path(ownership.RevisionAnnotation), g.revision(), path(clusterv1.PausedAnnotation))
	return ignoreAbsent(m.kube.Patch(ctx, g.handle(), client.RawPatch(types.JSONPatchType, patch)))
}

func (v Snapshot) recording() []group {
	return filter(v.groups(), func(g group) bool { return g.object.GetAnnotations()[clusterv1.PausedAnnotation] == recording })
}

func (g group) revision() string { return g.object.GetAnnotations()[ownership.RevisionAnnotation] }

// updated returns the machines whose nodes have the revision that the group's spec is of.
func (g group) updated() []clusterv1.Machine { return g.marked(g.revision()) }

func (g group) marked(revision string) []clusterv1.Machine {
	return filter(g.machines, func(m clusterv1.Machine) bool { return revision != "" && m.Annotations[updateKey] == revision })
}

func (m Clusters) awaitNotice(ctx context.Context, ref ownership.Ref, noticed func(Snapshot, group) bool) {
	_ = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, noticeLimit, true, func(ctx context.Context) (bool, error) {
		v, err := m.snapshot(ctx, ref, nil)
		return err == nil && !slices.ContainsFunc(v.recording(), func(g group) bool { return !noticed(v, g) }), nil
	})
}

func (m Clusters) setVersions(ctx context.Context, g group) error {
	var err error
	for _, machine := range g.updated() {
		err = errors.Join(err, m.mergePatch(ctx, machine.DeepCopy(), `{"spec": {"version": %q}}`, g.version))
	}
	return err
}

// alignControlPlane gives each machine the KubeadmConfig that the control plane would make for it now.
func (m Clusters) alignControlPlane(ctx context.Context, v Snapshot, g group) error {
	var plane controlplanev1.KubeadmControlPlane
	if err := m.kube.Get(ctx, client.ObjectKeyFromObject(g.object), &plane); err != nil {
		return err
	}
	for _, machine := range g.updated() {
		var config bootstrapv1.KubeadmConfig
		key := client.ObjectKey{Namespace: plane.Namespace, Name: machine.Spec.Bootstrap.ConfigRef.Name}
		if err := m.kube.Get(ctx, key, &config); err != nil {
			return err
		}
		joined := config.Spec.JoinConfiguration.ControlPlane != nil
		wanted, err := desiredstate.ComputeDesiredKubeadmConfig(&plane, v.Cluster, joined, config.Name, &config)
		if err != nil {
			return err
		}
		before := config.DeepCopy()
		config.Spec = wanted.Spec
		config.Spec.JoinConfiguration.Discovery = before.Spec.JoinConfiguration.Discovery
		if err := m.kube.Patch(ctx, &config, client.MergeFrom(before)); err != nil {
			return err
		}
	}
	return m.setVersions(ctx, g)
}

// alignPool makes the machines' MachineSet the one that the deployment wants. A machine that missed the update is made anew.
func (m Clusters) alignPool(ctx context.Context, v Snapshot, g group) error {
	deployment, isDeployment := g.object.(*clusterv1.MachineDeployment)
	updated := g.updated()
	if !isDeployment || len(updated) == 0 {
		return nil
	}
	for _, set := range v.Sets {
		if !slices.ContainsFunc(updated, func(m clusterv1.Machine) bool { return metav1.IsControlledBy(&m, &set) }) {
			continue
		}
		before, wanted := set.DeepCopy(), deployment.Spec.Template.Spec
		set.Spec.Template.Spec.Version, set.Spec.Template.Spec.Bootstrap = wanted.Version, wanted.Bootstrap
		if err := m.kube.Patch(ctx, &set, client.MergeFrom(before)); err != nil {
			return err
		}
	}
	for _, machine := range g.machines {
		if machine.Annotations[updateKey] == "" && (!hasNode(machine) || machine.Spec.Version != g.version) {
			if err := ignoreAbsent(m.kube.Delete(ctx, &machine)); err != nil {
				return err
			}
		}
	}
	return m.setVersions(ctx, g)
}
