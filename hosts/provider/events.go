package main

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

func clusterLabel(object client.Object) string { return object.GetLabels()[clusterv1.ClusterNameLabel] }

var onlyDeletes = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(event.UpdateEvent) bool { return false },
}

var nodeChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, _ := e.ObjectOld.(*clusterv1.Machine)
	after, _ := e.ObjectNew.(*clusterv1.Machine)
	return nodeReady(before).Reason != nodeReady(after).Reason
}}

var apiServerChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, _ := e.ObjectOld.(*hosts.SlipwayHost)
	after, _ := e.ObjectNew.(*hosts.SlipwayHost)
	return enrolment.APIServer(*before) != enrolment.APIServer(*after) ||
		enrolment.IsControlPlane(*before) != enrolment.IsControlPlane(*after) || before.Status.Agent.Gateway != after.Status.Agent.Gateway
}}

// enqueueAll answers an event with every object of the list's kind in the cluster that it concerns.
func enqueueAll(reader client.Reader, empty client.ObjectList, cluster func(client.Object) string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) []ctrl.Request {
		list, _ := empty.DeepCopyObject().(client.ObjectList)
		// A cache that has started does not fail to list.
		_ = reader.List(ctx, list, client.InNamespace(changed.GetNamespace()),
			client.MatchingLabels{clusterv1.ClusterNameLabel: cluster(changed)})
		var requests []ctrl.Request
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			if object, ok := item.(client.Object); ok {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(object)})
			}
			return nil
		})
		return requests
	})
}
