package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// machineReconciler finds each machine a host, and releases it when the machine goes.
type machineReconciler struct {
	provider
	// doubts has, by machine, since when a spare has been there to take over from its host.
	doubts *sync.Map
}

// A placement is a machine and the hosts that it may have.
type placement struct {
	object     *hosts.SlipwayMachine
	machine    *clusterv1.Machine
	role       string
	candidates []host
	// planes are the hosts that work for the control plane.
	planes []host
	// pinned is set where only the endpoint's host will do.
	pinned bool
}

func (r machineReconciler) register(manager ctrl.Manager) error {
	ofCluster := func(cluster func(client.Object) string) handler.EventHandler {
		return enqueueAll(r, &hosts.SlipwayMachineList{}, cluster)
	}
	infrastructure := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []ctrl.Request {
		if machine, ok := object.(*clusterv1.Machine); ok && machine.Spec.InfrastructureRef.Kind == "SlipwayMachine" {
			return []ctrl.Request{
				{NamespacedName: client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.InfrastructureRef.Name}},
			}
		}
		return nil
	})
	changed := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return ctrl.NewControllerManagedBy(manager).
		For(&hosts.SlipwayMachine{}).
		Watches(&clusterv1.Machine{}, infrastructure, changed).
		Watches(&clusterv1.Machine{}, ofCluster(clusterLabel), builder.WithPredicates(nodeChanged)).
		Watches(&clusterv1.Cluster{}, ofCluster(client.Object.GetName), changed).
		Watches(&hosts.SlipwayHost{}, ofCluster(clusterLabel)).
		Watches(&hosts.SlipwayCluster{}, ofCluster(clusterLabel), changed).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(r)
}

func (r machineReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var object hosts.SlipwayMachine
	if err := r.Get(ctx, request.NamespacedName, &object); err != nil || r.paused(ctx, &object, clusterLabel(&object)) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !object.DeletionTimestamp.IsZero() {
		r.doubts.Delete(object.UID)
		return outcome(r.release(ctx, &object))
	}
	var machine clusterv1.Machine
	if err := r.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: ownerName(&object, "Machine")}, &machine); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.addFinalizer(ctx, &object); err != nil {
		return outcome(err)
	}
	p, err := r.survey(ctx, r, &object, &machine)
	if _, spent := p.spent(); err == nil && (spent || p.needsHost()) {
		// The cache may not show a claim that this machine has just made.
		p, err = r.survey(ctx, r.live, &object, &machine)
	}
	if err != nil {
		return outcome(err)
	}
	if h, spent := p.spent(); spent {
		return outcome(r.startOver(ctx, p, h))
	}
	if err := r.place(ctx, p); err != nil {
		return outcome(err)
	}
	return r.watchOver(ctx, p)
}

// place takes a spare if the machine needs one. Each write names the version that was read, so of
// two machines that want one host, the second fails and looks again.
func (r machineReconciler) place(ctx context.Context, p placement) error {
	if h, _ := p.spare(); p.needsHost() {
		id := strings.ToLower(rand.Text()[:12])
		h.Spec.Task, h.Spec.Maintenance = nil, false
		if h.Spec.Pool != nil {
			h.Spec.Pool.KeptAsSpare = false
		}
		h.Spec.Claim = &hosts.Claim{
			ID: id, Machine: p.machine.Name, Version: p.machine.Spec.Version, ProviderID: fmt.Sprintf("slipway://%s/%s", h.Name, id),
		}
		ctrl.LoggerFrom(ctx).Info("claiming", "host", h.Name)
		if err := r.Update(ctx, h.SlipwayHost); err != nil {
			return err
		}
	}
	return r.follow(ctx, p)
}

func (r machineReconciler) survey(
	ctx context.Context, reader client.Reader, object *hosts.SlipwayMachine, machine *clusterv1.Machine,
) (placement, error) {
	p := placement{object: object, machine: machine, role: roleOf(machine)}
	var endpointHost string
	if p.role == hosts.ControlPlaneRole {
		var clusters hosts.SlipwayClusterList
		err := reader.List(ctx, &clusters, client.InNamespace(machine.Namespace),
			client.MatchingLabels{clusterv1.ClusterNameLabel: machine.Spec.ClusterName})
		if err != nil {
			return p, err
		}
		for _, cluster := range clusters.Items {
			endpointHost = cluster.Spec.EndpointHost
		}
		p.pinned = endpointHost != ""
	}
	all, err := r.hostsOf(ctx, reader, machine.Namespace, machine.Spec.ClusterName)
	p.planes = slices.DeleteFunc(slices.Clone(all), func(h host) bool { return !enrolment.IsControlPlane(*h.SlipwayHost) })
	only := endpointHost
	// Once the machine has joined, any spare can take over from it.
	if chosen := machine.Annotations[hosts.HostAnnotation]; chosen != "" && object.Spec.ProviderID == "" {
		only = chosen
	}
	p.candidates = slices.DeleteFunc(all, func(h host) bool { return h.Spec.Role != p.role || only != "" && h.Name != only })
	return p, err
}

func roleOf(machine *clusterv1.Machine) string {
	if _, controlPlane := machine.Labels[clusterv1.MachineControlPlaneLabel]; controlPlane {
		return hosts.ControlPlaneRole
	}
	return cmp.Or(machine.Labels[hosts.RoleLabel], hosts.DefaultRole)
}

func (p placement) current() (host, bool) {
	return find(p.candidates, func(h host) bool {
		return h.Spec.Claim != nil && h.Spec.Claim.Machine == p.machine.Name && !h.Spec.Claim.Released
	})
}

func (p placement) spare() (host, bool) { return find(p.candidates, host.available) }

// spent returns the host that was released before it had joined.
func (p placement) spent() (host, bool) {
	return find(p.candidates, func(h host) bool {
		return h.Spec.Claim != nil && h.Spec.Claim.Machine == p.machine.Name && h.Spec.Claim.Released
	})
}

// needsHost reports whether the machine has never had a host, and there is one for it.
func (p placement) needsHost() bool {
	_, claimed := p.current()
	_, found := p.spare()
	return found && !claimed && p.object.Spec.ProviderID == "" && p.machine.DeletionTimestamp.IsZero()
}

// follow hands the host its bootstrap data, takes it back once it is used, and reports on it.
func (r machineReconciler) follow(ctx context.Context, p placement) error {
	object := p.object
	h, claimed := p.current()
	if claimed && object.Spec.ProviderID == "" && h.reached(hosts.AgentJoined) {
		object.Spec.ProviderID = h.Spec.Claim.ProviderID
		if err := r.Update(ctx, object); err != nil {
			return err
		}
	}
	var data string
	if name := p.machine.Spec.Bootstrap.DataSecretName; name != nil && object.Spec.ProviderID == "" {
		data = *name
	}
	if claimed && h.Spec.Claim.DataSecretName != data {
		h.Spec.Claim.DataSecretName = data
		if err := r.Update(ctx, h.SlipwayHost); err != nil {
			return err
		}
	}

	before := object.Status.DeepCopy()
	object.Status.Initialization.Provisioned = object.Spec.ProviderID != ""
	if claimed {
		object.Status.Host = h.Name
	}
	if claimed && h.Status.Agent.Address != "" {
		object.Status.Addresses = []hosts.Address{
			{Type: "Hostname", Address: h.Name}, {Type: "InternalIP", Address: h.Status.Agent.Address},
		}
	}
	meta.SetStatusCondition(&object.Status.Conditions, p.condition())
	if equality.Semantic.DeepEqual(before, &object.Status) {
		return nil
	}
	return r.Status().Update(ctx, object)
}

func (p placement) condition() metav1.Condition {
	generation := p.object.Generation
	h, claimed := p.current()
	switch {
	case claimed && p.object.Spec.ProviderID != "":
		return ready(generation, hosts.ReasonReady, "")
	case p.object.Spec.ProviderID != "":
		return ready(generation, hosts.ReasonHostGone, "%s has been removed", p.object.Status.Host)
	case claimed:
		_, trouble := h.assess()
		doing := map[hosts.AgentState]string{
			hosts.AgentInstalled: "waiting for its bootstrap data", hosts.AgentBootstrapping: "running kubeadm",
		}
		return ready(generation, hosts.ReasonJoining, "%s: %s", h.Name,
			cmp.Or(trouble, doing[h.Status.Agent.State], "installing Kubernetes"))
	}
	var others []string
	for _, other := range p.candidates {
		phase, trouble := other.assess()
		if phase == hosts.HostSetAside && p.pinned {
			return ready(generation, hosts.ReasonEndpointHostFailed, "%s: %s", other.Name, trouble)
		}
		if trouble != "" {
			others = append(others, "; "+other.Name+": "+trouble)
		}
	}
	return ready(generation, hosts.ReasonWaitingForHost, "no free %s host%s", p.role, strings.Join(others, ""))
}

// release has the machine's host wiped. A silent host does not hold the machine up: it keeps the
// release, and acts on it when it comes back.
func (r machineReconciler) release(ctx context.Context, object *hosts.SlipwayMachine) error {
	all, err := r.hostsOf(ctx, r.live, object.Namespace, clusterLabel(object))
	if err != nil {
		return err
	}
	owner := ownerName(object, "Machine")
	h, claimed := find(all, func(h host) bool { return owner != "" && h.Spec.Claim != nil && h.Spec.Claim.Machine == owner })
	if claimed && (!h.Spec.Claim.Released || !h.Spec.ClusterDeleted && r.clusterDeleted(ctx, h)) {
		h.Spec.Claim.Released, h.Spec.ClusterDeleted = true, r.clusterDeleted(ctx, h)
		if err := r.Update(ctx, h.SlipwayHost); err != nil {
			return err
		}
	}
	if !claimed || h.silent() || h.wiped() {
		return r.removeFinalizer(ctx, object)
	}
	_, trouble := h.assess()
	if !meta.SetStatusCondition(&object.Status.Conditions,
		ready(object.Generation, hosts.ReasonWiping, "%s: %s", h.Name, cmp.Or(trouble, "being wiped"))) {
		return nil
	}
	return r.Status().Update(ctx, object)
}

func find(candidates []host, match func(host) bool) (host, bool) {
	if i := slices.IndexFunc(candidates, match); i >= 0 {
		return candidates[i], true
	}
	return host{}, false
}
