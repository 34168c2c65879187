package main

import (
	"context"
	"errors"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// enqueueInPool answers an event of a cluster's host with the same host in the pool that it has come from.
var enqueueInPool = handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
	if h, ok := object.(*hosts.SlipwayHost); ok && h.Spec.Pool != nil {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: h.Spec.Pool.Namespace, Name: h.Name}}}
	}
	return nil
})

// followAssignment enrols a host of a pool in the cluster that it is assigned to, and ends the assignment when that enrolment has.
func (r *hostReconciler) followAssignment(ctx context.Context, h host) error {
	to := h.Spec.Assignment
	if to == nil {
		return nil
	}
	if to.Enrolled {
		// The cache may not show a host that has just been made.
		for _, reader := range []client.Reader{r, r.live} {
			var inCluster hosts.SlipwayHost
			err := reader.Get(ctx, client.ObjectKey{Namespace: to.Namespace, Name: h.Name}, &inCluster)
			if client.IgnoreNotFound(err) != nil || inCluster.Spec.EnrolmentID == to.ID {
				return err
			}
		}
		h.Spec.Assignment = nil
		return nil
	}
	err := r.addHost(ctx, enrolment.Scope{Namespace: to.Namespace, Cluster: to.ClusterName, Role: to.Role}, h.Name, hosts.HostSpec{
		EnrolmentID: to.ID, MachineID: h.Spec.MachineID, KeyID: enrolment.KeyID(*h.SlipwayHost),
		Pool: &hosts.PoolOrigin{Namespace: h.Namespace, KeptAsSpare: !to.BySelector},
	})
	if reason, refused := errors.AsType[refusal](err); refused {
		ctrl.LoggerFrom(ctx).Info("ending an assignment", "reason", reason)
		h.Spec.Assignment = nil
		return nil
	}
	to.Enrolled = err == nil
	return err
}
