package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/manifest"
)

// Remove makes one pass over what a move has left of a cluster that the record says is another management cluster's.
// The marker goes once nothing else is there.
func (s *Side) Remove(ctx context.Context, m Marker) (contract.WaitStatus, error) {
	found, err := s.Collect(ctx, m.Ref)
	if err != nil {
		return contract.WaitStatus{}, err
	}
	if here, err := s.Marker(ctx, m.Ref); err != nil || here.Move != m.Move {
		return contract.WaitStatus{Done: err == nil}, err
	}
	if c := found.cluster(m.Ref); c != nil && hosts.MoveOf(c) == "" {
		return contract.WaitStatus{}, fmt.Errorf("the record says that %s has left %s, but it is running there", m.Name, s.Name)
	}
	// The namespace takes with it all that has no finalizer and no controller.
	objects := slices.DeleteFunc(found.Own, func(o *manifest.Object) bool {
		return !m.Adopted() && o.GetNamespace() == m.Namespace() && slices.Contains(alwaysMoved, kindOf(o)) && len(o.GetFinalizers()) == 0
	})
	if err := s.destroy(ctx, objects); err != nil {
		return contract.WaitStatus{}, err
	}
	if err := s.Hosts.DeleteBindings(ctx, m.Ref); err != nil {
		return contract.WaitStatus{}, err
	}
	status, err := s.Namespaces.Delete(ctx, m.Ref)
	if err != nil || !status.Done || len(objects) > 0 {
		return waiting("the removal of %s from %s", cmp.Or(status.Message, "the cluster's objects"), s.Name), err
	}
	return done, s.unmark(ctx, m)
}

// destroy removes objects without what their controllers would do first, which is to destroy what they stand for. The paused
// Cluster goes after all that it owns.
func (s *Side) destroy(ctx context.Context, objects []*manifest.Object) error {
	strip := client.RawPatch(types.MergePatchType,
		fmt.Appendf(nil, `{"metadata": {"finalizers": null, "annotations": {%q: ""}}}`, clusterctlv1.DeleteForMoveAnnotation))
	for _, level := range slices.Backward(levels(objects)) {
		err := each(level, func(o *manifest.Object) error {
			uid, held := o.GetUID(), len(o.GetFinalizers()) > 0
			if held {
				if err := s.Kube.Patch(ctx, o.DeepCopy(), strip, manager); err != nil {
					return client.IgnoreNotFound(err)
				}
			}
			err := s.Kube.Delete(ctx, o, client.Preconditions{UID: &uid})
			if err == nil && held {
				// Even a paused controller puts its finalizer back.
				err = s.Kube.Patch(ctx, o.DeepCopy(), strip, manager)
			}
			return client.IgnoreNotFound(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
