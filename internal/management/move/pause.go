package move

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/manifest"
)

// pausedBeforeKey is the annotation on a Cluster that stays paused after its move.
const pausedBeforeKey = "slipway.dev/paused-before-move"

// pausable reports whether an object gets the annotation of a move. A control plane's Machine does, since only a change of its own
// has Cluster API notice that its Cluster has been paused or resumed.
func pausable(o *manifest.Object) bool {
	_, ofControlPlane := o.GetLabels()[clusterv1.MachineControlPlaneLabel]
	return kindOf(o) == machineKind && ofControlPlane || slices.Contains([]schema.GroupKind{clusterKind, hostKind, policyKind}, kindOf(o))
}

func annotate(o *manifest.Object, key, value string) {
	o.SetAnnotations(labels.Merge(o.GetAnnotations(), labels.Set{key: value}))
}

// Pause stops Cluster API and the provider at the source. If patient, it also waits for each controller to show that it has stopped.
// One that is down reads afresh when it starts.
func (m Move) Pause(ctx context.Context, patient bool) (contract.WaitStatus, error) {
	source, err := m.From.Collect(ctx, m.Ref)
	if err != nil {
		return contract.WaitStatus{}, err
	}
	running := slices.DeleteFunc(slices.Clone(source.Own), func(o *manifest.Object) bool {
		return !pausable(o) || hosts.MoveOf(o) == m.Move
	})
	begun := slices.ContainsFunc(source.Own, func(o *manifest.Object) bool { return hosts.MoveOf(o) == m.Move })
	if going := deleting(source); going != "" && !begun {
		return waiting("the deletion of %s to end", going), nil
	}
	if slices.Contains(running, source.cluster(m.Ref)) {
		running = slices.DeleteFunc(running, func(o *manifest.Object) bool { return kindOf(o) == machineKind })
	}
	if err := m.Fence(ctx); err != nil {
		return contract.WaitStatus{}, err
	}
	err = each(running, func(o *manifest.Object) error {
		return m.From.change(ctx, o, func(o *manifest.Object) {
			if annotate(o, hosts.MovingAnnotation, m.Move); kindOf(o) == clusterKind {
				if paused, _, _ := unstructured.NestedBool(o.Object, "spec", "paused"); paused {
					annotate(o, pausedBeforeKey, "true")
				}
				_ = unstructured.SetNestedField(o.Object, true, "spec", "paused")
			}
		})
	})
	if len(running) > 0 {
		return waiting("Cluster API to pause"), ignoreConflict(err)
	}
	for _, o := range source.Own {
		if _, blocks := o.GetAnnotations()[clusterctlv1.BlockMoveAnnotation]; blocks {
			return waiting("the provider of %s to take the annotation %s off it", manifest.Name(o), clusterctlv1.BlockMoveAnnotation), nil
		} else if patient && showsRunning(o) {
			return waiting("the controller of %s to pause", manifest.Name(o)), nil
		}
	}
	return done, nil
}

// ignoreConflict leaves a lost race to the next pass.
func ignoreConflict(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// deleting names one of the cluster's objects that is being deleted, which a copy could not be.
func deleting(found Objects) string {
	for _, o := range found.Own {
		if o.GetDeletionTimestamp() != nil {
			return manifest.Name(o)
		}
	}
	return ""
}

// showsRunning leaves out what does not follow a Cluster's pause, and health checks, which show it late and write only conditions.
func showsRunning(o *manifest.Object) bool {
	conditions, _, _ := unstructured.NestedSlice(o.Object, "status", "conditions")
	leftOut := []string{classKind.Kind, "ClusterResourceSet", "MachineHealthCheck"}
	return !slices.Contains(leftOut, o.GetKind()) && slices.ContainsFunc(conditions, func(item any) bool {
		c, _ := item.(map[string]any)
		return c["type"] == clusterv1.PausedCondition && c["status"] == string(metav1.ConditionFalse)
	})
}

// Resume lets a management cluster act on a cluster that the record says is its own, and then takes the marker away. It
// touches nothing that another move has.
func (s *Side) Resume(ctx context.Context, m Marker) error {
	if here, err := s.Marker(ctx, m.Ref); err != nil || here.Move != m.Move {
		return err
	}
	// The hosts are about to learn from this where the management cluster is.
	if access, err := s.Gateway.Access(ctx, m.Namespace()); err != nil {
		return err
	} else if access.ClusterID == m.ID && s.Gateway.Settings.HasTunnels() {
		if err := s.Gateway.Open(ctx, m.Ref); err != nil {
			return err
		}
	}
	for _, kind := range []schema.GroupVersionKind{
		hostKind.WithVersion(hosts.GroupVersion.Version), policyKind.WithVersion(hosts.GroupVersion.Version),
		clusterKind.WithVersion(clusterv1.GroupVersion.Version), machineKind.WithVersion(clusterv1.GroupVersion.Version),
	} {
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			all, err := s.list(ctx, kind, client.InNamespace(m.Namespace()))
			return cmp.Or(err, each(all, func(o *manifest.Object) error { return s.resume(ctx, o, m.Move) }))
		})
		if err != nil {
			return err
		}
	}
	return s.unmark(ctx, m)
}

func (s *Side) resume(ctx context.Context, o *manifest.Object, move string) error {
	if readied, _, _ := unstructured.NestedString(o.Object, "spec", "move", "id"); hosts.MoveOf(o) != move && readied != move {
		return nil
	}
	return s.change(ctx, o, func(o *manifest.Object) {
		annotations := o.GetAnnotations()
		if kindOf(o) == clusterKind && annotations[pausedBeforeKey] == "" {
			unstructured.RemoveNestedField(o.Object, "spec", "paused")
		}
		unstructured.RemoveNestedField(o.Object, "spec", "move")
		for _, key := range []string{hosts.MovingAnnotation, pausedBeforeKey} {
			unstructured.RemoveNestedField(o.Object, "metadata", "annotations", key)
		}
	})
}
