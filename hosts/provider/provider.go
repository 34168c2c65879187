package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// provider is what the controllers share. Its Client reads from the cache.
type provider struct {
	client.Client
	// live reads from the API server, for decisions that a stale answer would get wrong.
	live      client.Reader
	namespace string
}

// A host is a SlipwayHost as the provider sees it. The host can write its own status, so the
// provider works the phase out afresh and never reads it back.
type host struct {
	*hosts.SlipwayHost
	heard time.Time
}

func (p provider) withLease(ctx context.Context, object *hosts.SlipwayHost) host {
	h := host{SlipwayHost: object, heard: object.CreationTimestamp.Time}
	var lease coordinationv1.Lease
	if p.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: h.identity().ObjectName()}, &lease) == nil && lease.Spec.RenewTime != nil {
		h.heard = lease.Spec.RenewTime.Time
	}
	return h
}

// hostsOf returns a cluster's hosts, by name.
func (p provider) hostsOf(ctx context.Context, reader client.Reader, namespace, cluster string) ([]host, error) {
	var list hosts.SlipwayHostList
	err := reader.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster})
	if err != nil {
		return nil, err
	}
	var found []host
	for i := range list.Items {
		found = append(found, p.withLease(ctx, &list.Items[i]))
	}
	slices.SortFunc(found, func(a, b host) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

func (h host) identity() enrolment.Identity { return enrolment.IdentityOf(*h.SlipwayHost) }

func (h host) silent() bool { return time.Since(h.heard) > enrolment.LeaseDuration }

// reached reports whether the agent says that it has come to state for the present claim.
func (h host) reached(state hosts.AgentState) bool {
	return h.Spec.Claim != nil && h.Status.Agent.ClaimID == h.Spec.Claim.ID && h.Status.Agent.State == state
}

// wiped reports whether the agent has seen the present spec, and has nothing of the claim left.
func (h host) wiped() bool {
	return h.Status.Agent.ObservedGeneration == h.Generation && h.Status.Agent.ClaimID != h.Spec.Claim.ID
}

func (h host) available() bool {
	phase, _ := h.assess()
	return phase == hosts.HostAvailable
}

// setAside keeps a host that could not join from being claimed again.
func (h host) setAside(reason string) {
	h.Spec.SetAside = &hosts.SetAside{Reason: reason, Log: h.Status.Agent.Log, Began: new(cmp.Or(h.Status.Agent.Began, metav1.Now()))}
}

// assess sums the host up.
func (h host) assess() (hosts.HostPhase, string) {
	claim, report := h.Spec.Claim, h.Status.Agent
	failures := strings.Join(enrolment.Failures(report.Preflight), "; ")
	trouble := report.Problem
	if failures != "" && (report.ClaimID == "" || trouble == "" && report.State == hosts.AgentJoined) {
		trouble = "failed " + failures
	}
	if h.silent() {
		trouble = "not heard from since " + h.heard.UTC().Format(time.RFC3339)
	}
	switch {
	case !h.DeletionTimestamp.IsZero():
		return hosts.HostLeaving, trouble
	case h.Spec.Assignment != nil:
		return hosts.HostAssigned, ""
	case h.Spec.SetAside != nil:
		return hosts.HostSetAside, h.Spec.SetAside.Reason
	case h.silent() && claim != nil && claim.Released:
		return hosts.HostSilent, trouble + ", and needs a wipe"
	case h.silent():
		return hosts.HostSilent, trouble
	case report.ClaimID != "" && (claim == nil || claim.ID != report.ClaimID):
		return hosts.HostUnfit, "runs a node that the management cluster does not know; remove the host to wipe it"
	case claim != nil && claim.Released:
		return hosts.HostWiping, trouble
	case h.reached(hosts.AgentJoined):
		return hosts.HostInUse, trouble
	case claim != nil:
		return hosts.HostJoining, trouble
	case report.ObservedGeneration != h.Generation:
		return hosts.HostRegistering, ""
	case failures != "" || len(report.Preflight) == 0:
		return hosts.HostUnfit, trouble
	case h.Spec.Settings.NodeLocalBalancer && !slices.Contains(report.Features, hosts.BalancerFeature):
		return hosts.HostUnfit, "has an agent that is too old for the node-local balancer; " + enrolment.UpdateAgentHint(*h.SlipwayHost)
	case h.Spec.Settings.Gateway && !slices.Contains(report.Features, hosts.GatewayFeature):
		return hosts.HostUnfit, "has an agent that is too old for the gateway; " + enrolment.UpdateAgentHint(*h.SlipwayHost)
	case h.Spec.Settings.Gateway != report.Gateway:
		return hosts.HostUnfit, "is not connected as its cluster is: " + cmp.Or(trouble, "it has yet to move")
	}
	return hosts.HostAvailable, trouble
}

// ownerName returns the name of the Cluster API object of this kind that owns object, or nothing.
func ownerName(object metav1.Object, kind string) string {
	for _, owner := range object.GetOwnerReferences() {
		if owner.Kind == kind && strings.HasPrefix(owner.APIVersion, clusterv1.GroupVersion.Group+"/") {
			return owner.Name
		}
	}
	return ""
}

// paused reports whether Cluster API has asked that object be left alone. A Cluster that the cache lacks may be a paused one
// that a move has just brought.
func (p provider) paused(ctx context.Context, object metav1.Object, clusterName string) bool {
	var cluster clusterv1.Cluster
	_, annotated := object.GetAnnotations()[clusterv1.PausedAnnotation]
	err := p.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: clusterName}, &cluster)
	return annotated || err != nil && object.GetDeletionTimestamp().IsZero() || cluster.Spec.Paused != nil && *cluster.Spec.Paused
}

// clusterDeleted reports whether the host works for a Cluster that is being deleted, or is gone.
func (p provider) clusterDeleted(ctx context.Context, h host) bool {
	var cluster clusterv1.Cluster
	err := p.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: h.Spec.ClusterName}, &cluster)
	// A Cluster that is missing may only have yet to be restored, unless its hosts are being deleted too.
	return h.Spec.Claim != nil && (!cluster.DeletionTimestamp.IsZero() || apierrors.IsNotFound(err) && !h.DeletionTimestamp.IsZero())
}

func (p provider) addFinalizer(ctx context.Context, object client.Object) error {
	if !controllerutil.AddFinalizer(object, finalizer) {
		return nil
	}
	return p.Update(ctx, object)
}

func (p provider) removeFinalizer(ctx context.Context, object client.Object) error {
	if !controllerutil.RemoveFinalizer(object, finalizer) {
		return nil
	}
	return client.IgnoreNotFound(p.Update(ctx, object))
}

// outcome turns a lost race into a quick retry, which is not worth an error in the log.
func outcome(err error) (ctrl.Result, error) {
	if apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: 50 * time.Millisecond}, nil
	}
	return ctrl.Result{}, err
}

func ready(generation int64, reason, format string, args ...any) metav1.Condition {
	condition := metav1.Condition{
		Type: clusterv1.ReadyCondition, Status: metav1.ConditionFalse, ObservedGeneration: generation,
		Reason: reason, Message: clip(fmt.Sprintf(format, args...)),
	}
	if reason == hosts.ReasonReady {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}

func clip(message string) string { return strings.ToValidUTF8(message[:min(len(message), 4000)], "") }
