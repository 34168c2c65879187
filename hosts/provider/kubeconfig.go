package main

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/platform/readyz"
)

// serverCheckInterval is how long Cluster API may be left with the address of a control plane that has failed.
const serverCheckInterval = 10 * time.Second

// kubeconfigReconciler serves the clusters whose endpoint is the node-local balancer, which only their hosts have. It keeps the
// address of a control plane that is ready in the kubeconfig by which Cluster API reaches each. Every API server's certificate
// names its own address, and Cluster API keeps the address when it renews the kubeconfig.
type kubeconfigReconciler struct{ provider }

func (r kubeconfigReconciler) register(manager ctrl.Manager) error {
	ofCluster := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: clusterLabel(object)}}}
	})
	changed := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return ctrl.NewControllerManagedBy(manager).Named("kubeconfig").
		For(&clusterv1.Cluster{}, changed).
		Watches(&hosts.SlipwayHost{}, ofCluster, builder.WithPredicates(apiServerChanged)).
		Watches(&clusterv1.Machine{}, ofCluster, changed).
		Watches(&corev1.Secret{}, ofCluster, builder.OnlyMetadata).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		Complete(r)
}

func onBalancer(cluster clusterv1.Cluster) bool {
	return cluster.Spec.ControlPlaneEndpoint.String() == enrolment.BalancerEndpoint
}

func (r kubeconfigReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var cluster clusterv1.Cluster
	if err := r.Get(ctx, request.NamespacedName, &cluster); err != nil || !onBalancer(cluster) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	servers, err := r.stayingServers(ctx, cluster)
	if err != nil || len(servers) == 0 {
		return ctrl.Result{}, err
	}
	var secret corev1.Secret
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Name + "-kubeconfig"}, &secret); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	inUse := enrolment.ServerOf(secret.Data["value"])
	if chosen := readyz.Choose(ctx, inUse, servers); inUse != "" && chosen != inUse {
		ctrl.LoggerFrom(ctx).Info("pointing the kubeconfig at another control plane", "server", chosen)
		secret.Data["value"] = enrolment.WithServer(secret.Data["value"], chosen)
		return outcome(r.Update(ctx, &secret))
	}
	if len(servers) == 1 {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{RequeueAfter: serverCheckInterval}, nil
}

// stayingServers leaves out the control planes whose machines are being deleted.
func (r kubeconfigReconciler) stayingServers(ctx context.Context, cluster clusterv1.Cluster) ([]string, error) {
	all, err := r.hostsOf(ctx, r, cluster.Namespace, cluster.Name)
	return apiServers(slices.DeleteFunc(all, func(h host) bool {
		machine, _ := r.machineOf(ctx, h)
		return machine != nil && !machine.DeletionTimestamp.IsZero()
	})), err
}

func apiServers(all []host) []string {
	var objects []hosts.SlipwayHost
	for _, h := range all {
		objects = append(objects, *h.SlipwayHost)
	}
	return enrolment.APIServers(objects)
}
