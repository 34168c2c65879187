package main

import (
	"context"
	"net/netip"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

const apiServerPort = 6443

// clusterReconciler gives each cluster its endpoint, and lets its hosts go when it is deleted.
type clusterReconciler struct{ provider }

func (r clusterReconciler) register(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).
		For(&hosts.SlipwayCluster{}).
		Watches(&clusterv1.Cluster{}, enqueueAll(r, &hosts.SlipwayClusterList{}, client.Object.GetName),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&hosts.SlipwayHost{}, enqueueAll(r, &hosts.SlipwayClusterList{}, clusterLabel)).
		Complete(r)
}

func (r clusterReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var object hosts.SlipwayCluster
	if err := r.Get(ctx, request.NamespacedName, &object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	name := ownerName(&object, "Cluster")
	switch {
	case r.paused(ctx, &object, name):
		return ctrl.Result{}, nil
	case !object.DeletionTimestamp.IsZero():
		return outcome(r.dismissHosts(ctx, &object, name))
	case name == "":
		return ctrl.Result{}, nil
	case object.Status.Initialization.Provisioned:
		return outcome(r.followMove(ctx, &object, name))
	}
	if err := r.addFinalizer(ctx, &object); err != nil {
		return outcome(err)
	}
	if object.Spec.ControlPlaneEndpoint.Host == "" {
		if err := r.chooseEndpoint(ctx, &object, name); err != nil {
			return outcome(err)
		}
	}
	condition := ready(object.Generation, hosts.ReasonWaitingForHost, "no control-plane host whose address can be the endpoint")
	if object.Spec.ControlPlaneEndpoint.Host != "" {
		object.Status.Initialization.Provisioned, condition = true, ready(object.Generation, hosts.ReasonReady, "")
	}
	if !meta.SetStatusCondition(&object.Status.Conditions, condition) {
		return ctrl.Result{}, nil
	}
	return outcome(r.Status().Update(ctx, &object))
}

// chooseEndpoint sets the endpoint if one can be had. Cluster API makes no Machine without it.
func (r clusterReconciler) chooseEndpoint(ctx context.Context, object *hosts.SlipwayCluster, name string) error {
	key := client.ObjectKey{Namespace: object.Namespace, Name: name}
	var cluster clusterv1.Cluster
	if err := r.Get(ctx, key, &cluster); err != nil {
		return err
	}
	var policy hosts.SlipwayHostPolicy
	if err := r.Get(ctx, key, &policy); client.IgnoreNotFound(err) != nil {
		return err
	}
	candidates, err := r.hostsOf(ctx, r, object.Namespace, name)
	if err != nil {
		return err
	}
	first, found := find(candidates, func(h host) bool {
		_, err := netip.ParseAddr(h.Status.Agent.Address)
		return err == nil && h.Spec.Role == hosts.ControlPlaneRole && h.available()
	})
	switch given := cluster.Spec.ControlPlaneEndpoint; {
	case given.Host != "":
		object.Spec.ControlPlaneEndpoint = hosts.Endpoint{Host: given.Host, Port: given.Port}
	case policy.Spec.FloatingAddress != "":
		object.Spec.ControlPlaneEndpoint = hosts.Endpoint{Host: policy.Spec.FloatingAddress, Port: apiServerPort}
	case found:
		object.Spec.ControlPlaneEndpoint = hosts.Endpoint{Host: first.Status.Agent.Address, Port: apiServerPort}
		object.Spec.EndpointHost = first.Name
	default:
		return nil
	}
	return r.Update(ctx, object)
}

// followMove lets any host be a control plane, once the cluster has moved from one host's address onto the node-local balancer.
func (r clusterReconciler) followMove(ctx context.Context, object *hosts.SlipwayCluster, name string) error {
	var cluster clusterv1.Cluster
	err := r.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: name}, &cluster)
	if err != nil || object.Spec.EndpointHost == "" || !onBalancer(cluster) {
		return client.IgnoreNotFound(err)
	}
	object.Spec = hosts.ClusterSpec{ControlPlaneEndpoint: hosts.Endpoint{Host: enrolment.BalancerHost, Port: enrolment.BalancerPort}}
	return r.Update(ctx, object)
}

// dismissHosts stops enrolment and deletes the hosts, each of which then wipes itself. It does so
// only as part of the Cluster's own deletion.
func (r clusterReconciler) dismissHosts(ctx context.Context, object *hosts.SlipwayCluster, name string) error {
	var cluster clusterv1.Cluster
	err := r.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: name}, &cluster)
	if err == nil && !cluster.DeletionTimestamp.IsZero() {
		policy := &hosts.SlipwayHostPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: name}}
		if err := r.Delete(ctx, policy); client.IgnoreNotFound(err) != nil {
			return err
		}
		err := r.DeleteAllOf(ctx, &hosts.SlipwayHost{}, client.InNamespace(object.Namespace),
			client.MatchingLabels{clusterv1.ClusterNameLabel: name})
		if err != nil {
			return err
		}
	}
	return r.removeFinalizer(ctx, object)
}
