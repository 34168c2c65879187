package main

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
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

// kubeconfigReconciler keeps the kubeconfig by which Cluster API reaches a cluster, where the endpoint is of no use for that. For
// a cluster on the gateway, that has the gateway as its proxy, which Cluster API drops each time that it renews the kubeconfig.
// For another on the node-local balancer, it has the address of a control plane that is ready.
type kubeconfigReconciler struct{ provider }

func (r kubeconfigReconciler) register(manager ctrl.Manager) error {
	ofCluster := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: clusterLabel(object)}}}
	})
	changed := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return ctrl.NewControllerManagedBy(manager).Named("kubeconfig").
		For(&clusterv1.Cluster{}, builder.WithPredicates(predicate.Or[client.Object](
			predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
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
	if err := r.Get(ctx, request.NamespacedName, &cluster); err != nil || hosts.MoveOf(&cluster) != "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	_, hasUsedGateway := r.servers(ctx, cluster.Namespace)
	if !hasUsedGateway && !onBalancer(cluster) {
		return ctrl.Result{}, nil
	}
	var secret corev1.Secret
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Name + "-kubeconfig"}, &secret); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if hasUsedGateway {
		if proxied, err := r.setProxy(ctx, cluster, &secret); proxied || err != nil || !onBalancer(cluster) {
			return outcome(err)
		}
	}
	return r.chooseControlPlane(ctx, cluster, &secret)
}

// setProxy goes by how the control planes are connected now, so that the kubeconfig follows them in a change of connection.
func (r kubeconfigReconciler) setProxy(ctx context.Context, cluster clusterv1.Cluster, secret *corev1.Secret) (bool, error) {
	all, err := r.hostsOf(ctx, r, cluster.Namespace, cluster.Name)
	if err != nil {
		return false, err
	}
	planes := slices.DeleteFunc(slices.Clone(all), func(h host) bool { return !enrolment.IsControlPlane(*h.SlipwayHost) })
	if len(planes) > 0 {
		all = planes
	}
	var gateway corev1.Secret
	proxied := slices.ContainsFunc(all, func(h host) bool { return h.Status.Agent.Gateway })
	if proxied {
		if err := r.live.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: enrolment.GatewaySecret}, &gateway); err != nil {
			return false, err
		}
	}
	file, err := clientcmd.Load(secret.Data["value"])
	if err != nil {
		return false, err
	}
	changed, proxy := false, string(gateway.Data[enrolment.ProxyURLKey])
	for _, c := range file.Clusters {
		if c.ProxyURL != proxy {
			// A tunnel leads to any of the API servers, and this name is in the certificates of all.
			c.ProxyURL, c.TLSServerName, changed = proxy, "kubernetes", true
		}
	}
	if !changed {
		return proxied, nil
	}
	ctrl.LoggerFrom(ctx).Info("changing the kubeconfig's connection", "gateway", proxied)
	if secret.Data["value"], err = clientcmd.Write(*file); err != nil {
		return false, err
	}
	return proxied, r.Update(ctx, secret)
}

// chooseControlPlane relies on each API server's certificate to name its own address.
func (r kubeconfigReconciler) chooseControlPlane(
	ctx context.Context, cluster clusterv1.Cluster, secret *corev1.Secret,
) (ctrl.Result, error) {
	servers, err := r.stayingServers(ctx, cluster)
	if err != nil || len(servers) == 0 {
		return ctrl.Result{}, err
	}
	inUse := enrolment.ServerOf(secret.Data["value"])
	if chosen := readyz.Choose(ctx, inUse, servers); inUse != "" && chosen != inUse {
		ctrl.LoggerFrom(ctx).Info("pointing the kubeconfig at another control plane", "server", chosen)
		secret.Data["value"] = enrolment.WithServer(secret.Data["value"], chosen)
		return outcome(r.Update(ctx, secret))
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
