package main

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// hostReconciler keeps each host's rights, settings, Secret and phase, and sees it out.
type hostReconciler struct {
	provider
	// granted holds the UIDs of the hosts whose rights this process has written.
	granted sync.Map
}

func (r *hostReconciler) register(manager ctrl.Manager) error {
	ofCluster := func(cluster func(client.Object) string) handler.EventHandler {
		return enqueueAll(r, &hosts.SlipwayHostList{}, cluster)
	}
	return ctrl.NewControllerManagedBy(manager).
		For(&hosts.SlipwayHost{}).
		Owns(&coordinationv1.Lease{}).
		Watches(&hosts.SlipwayHostPolicy{}, ofCluster(client.Object.GetName)).
		Watches(&clusterv1.Cluster{}, ofCluster(client.Object.GetName), builder.WithPredicates(predicate.AnnotationChangedPredicate{})).
		Watches(&corev1.Secret{}, ofCluster(clusterLabel), builder.OnlyMetadata).
		Watches(&clusterv1.Machine{}, ofCluster(clusterLabel), builder.WithPredicates(onlyDeletes)).
		Watches(&hosts.SlipwayHost{}, ofCluster(clusterLabel), builder.WithPredicates(apiServerChanged)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(r)
}

func (r *hostReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var object hosts.SlipwayHost
	if err := r.Get(ctx, request.NamespacedName, &object); err != nil || hosts.MoveOf(&object) != "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	h := r.withLease(ctx, &object)
	var err error
	if h.DeletionTimestamp.IsZero() {
		err = r.keep(ctx, h)
	} else {
		err = r.remove(ctx, h)
	}
	if err == nil {
		err = r.publish(ctx, h)
	}
	if err != nil || h.silent() {
		return outcome(err)
	}
	return ctrl.Result{RequeueAfter: min(time.Until(h.heard), 0) + enrolment.LeaseDuration + time.Second}, nil
}

func (r *hostReconciler) keep(ctx context.Context, h host) error {
	// The rights have the host's labels, which change when its cluster is adopted or let go.
	if granted, _ := r.granted.Load(h.UID); granted != labels.FormatLabels(h.Labels) {
		if err := r.grantAccess(ctx, h); err != nil {
			return err
		}
		r.granted.Store(h.UID, labels.FormatLabels(h.Labels))
	}
	before := h.Spec.DeepCopy()
	var policy hosts.SlipwayHostPolicy
	if err := r.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: h.Spec.ClusterName}, &policy); err == nil {
		h.Spec.Settings = policy.Spec
	}
	h.Spec.ClusterDeleted = r.clusterDeleted(ctx, h)
	r.countRestores(ctx, h)
	r.chooseServer(ctx, h)
	if err := r.settleClaim(ctx, h); err != nil {
		return err
	}
	if err := r.listControlPlanes(ctx, h); err != nil {
		return err
	}
	if err := r.syncSecret(ctx, h); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(before, &h.Spec) {
		return nil
	}
	return r.Update(ctx, h.SlipwayHost)
}

// chooseServer leaves a host that connects directly, as it should, with the address that it has enrolled at.
func (r *hostReconciler) chooseServer(ctx context.Context, h host) {
	switch servers, known := r.servers(ctx, h.Namespace); {
	case known && h.Spec.Settings.Gateway:
		h.Spec.Server = &servers.Gateway
	case known && h.Status.Agent.Gateway:
		h.Spec.Server = &servers.Direct
	default:
		h.Spec.Server = nil
	}
}

// servers returns those of a cluster that has used the gateway.
func (p provider) servers(ctx context.Context, namespace string) (enrolment.Servers, bool) {
	return enrolment.ServersIn(p.secretMetadata(ctx, namespace, enrolment.GatewaySecret).Annotations)
}

// countRestores leaves out a control plane that a restore has superseded, which must never hold the floating address again.
func (r *hostReconciler) countRestores(ctx context.Context, h host) {
	var cluster clusterv1.Cluster
	err := r.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: h.Spec.ClusterName}, &cluster)
	if err == nil && h.Spec.Role == hosts.ControlPlaneRole && (h.Spec.Claim == nil || !h.Spec.Claim.Released) {
		h.Spec.Restores, _ = strconv.Atoi(cluster.Annotations[hosts.RestoresAnnotation])
	}
}

// listControlPlanes tells the node-local balancer where the API servers are, also on a node that is only just moving onto it.
func (r *hostReconciler) listControlPlanes(ctx context.Context, h host) error {
	moving := h.Spec.Task != nil && h.Spec.Task.Node != nil && h.Spec.Task.Node.NodeLocalBalancer
	if h.Spec.Claim == nil || h.Spec.Claim.Released || !h.Spec.Settings.NodeLocalBalancer && !moving {
		return nil
	}
	all, err := r.hostsOf(ctx, r, h.Namespace, h.Spec.ClusterName)
	h.Spec.ControlPlanes = apiServers(all)
	return err
}

// settleClaim sets a host aside if its bootstrap failed, and frees one that is wiped and whose
// Machine is gone. Until then its old node could still be in the cluster, under the same name.
func (r *hostReconciler) settleClaim(ctx context.Context, h host) error {
	claim := h.Spec.Claim
	switch {
	case claim == nil:
	case !claim.Released && h.reached(hosts.AgentFailed):
		reason := "bootstrap failed: " + h.Status.Agent.Problem
		if !strings.Contains(reason, enrolment.KeepsExiting) {
			reason += lastError(h.Status.Agent.Log)
		}
		h.setAside(reason)
		claim.Released = true
	case claim.Released && h.wiped():
		machine, err := r.machineOf(ctx, h)
		if machine != nil || err != nil {
			return err
		}
		h.Spec.Claim = nil
	}
	return nil
}

// machineOf returns the Machine that the host's claim names, or nil if there is none.
func (p provider) machineOf(ctx context.Context, h host) (*clusterv1.Machine, error) {
	if h.Spec.Claim == nil || h.Spec.Claim.Machine == "" {
		return nil, nil
	}
	var machine clusterv1.Machine
	if err := p.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: h.Spec.Claim.Machine}, &machine); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &machine, nil
}

// syncSecret copies the cluster's passwords, and for as long as they are needed the bootstrap data and the key of a snapshot, to
// the one Secret that the host may read.
func (r *hostReconciler) syncSecret(ctx context.Context, h host) error {
	credentials, data, restore := h.Spec.Settings.CredentialsSecretName, "", ""
	if claim := h.Spec.Claim; claim != nil && !claim.Released {
		data = claim.DataSecretName
	}
	version := r.secretVersion(ctx, h.Namespace, credentials) + "/" + r.secretVersion(ctx, h.Namespace, data)
	if h.Spec.Restore != nil {
		restore = enrolment.RestoreSecret(h.Spec.ClusterName)
		version += "/" + r.secretVersion(ctx, h.Namespace, restore)
	}
	if version == h.Spec.SecretVersion {
		return nil
	}
	content := map[string][]byte{}
	for _, name := range []string{credentials, data, restore} {
		var source corev1.Secret
		if name == "" {
			continue
		}
		if err := r.live.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: name}, &source); client.IgnoreNotFound(err) != nil {
			return err
		}
		if name == data {
			content[enrolment.BootstrapKey] = source.Data["value"]
		} else {
			maps.Copy(content, source.Data)
		}
	}
	secret := &corev1.Secret{ObjectMeta: h.ownedMeta(), Data: content}
	err := r.Update(ctx, secret)
	if apierrors.IsNotFound(err) {
		err = r.Create(ctx, secret)
	}
	h.Spec.SecretVersion = version
	return err
}

// secretMetadata is zero for a Secret that is not there.
func (p provider) secretMetadata(ctx context.Context, namespace, name string) metav1.ObjectMeta {
	secret := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	_ = p.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
	return secret.ObjectMeta
}

func (r *hostReconciler) secretVersion(ctx context.Context, namespace, name string) string {
	return r.secretMetadata(ctx, namespace, name).ResourceVersion
}

// publish writes the phase, for people and for Slipway's waits.
func (r *hostReconciler) publish(ctx context.Context, h host) error {
	before := h.DeepCopy()
	phase, message := h.assess()
	h.Status.Phase, h.Status.Message, h.Status.Silent = phase, clip(message), h.silent()
	if equality.Semantic.DeepEqual(h.Status, before.Status) {
		return nil
	}
	return client.IgnoreNotFound(r.Status().Patch(ctx, h.SlipwayHost,
		client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

// lastError picks the line of a failed bootstrap's output that is most likely to name the cause.
func lastError(log string) string {
	// kubeadm ends each failure with the same hint.
	lines := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return strings.Contains(line, "To see the stack trace") })
	for _, word := range []string{"[ERROR", "error", ""} {
		for _, line := range slices.Backward(lines) {
			if strings.Contains(line, word) && strings.TrimSpace(line) != "" {
				return ": " + strings.TrimSpace(line)
			}
		}
	}
	return ""
}
