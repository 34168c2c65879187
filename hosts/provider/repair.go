package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

const (
	// noSpare and inService are the values of a skip-remediation annotation that the provider set, and may remove.
	noSpare, inService = "no spare host", "its host is being serviced"
	// taskPatience is how long a task keeps repair away. A host that has died in the middle of one never ends it.
	taskPatience = time.Hour
	// doubtPatience lets a host be heard again after an outage, which silences all of them at once.
	doubtPatience = enrolment.LeaseDuration
)

// watchOver does what a machine's host, by failing, may have made necessary.
func (r machineReconciler) watchOver(ctx context.Context, p placement) (ctrl.Result, error) {
	h, claimed := p.current()
	if !p.machine.DeletionTimestamp.IsZero() {
		// The pods of a dead node are gone, so a disruption budget could only keep their replacements from having one.
		if claimed && h.silent() && nodeReady(p.machine).Reason == clusterv1.MachineNodeReadyUnknownReason {
			return outcome(r.skipDrain(ctx, p.machine))
		}
		return ctrl.Result{}, nil
	}
	if p.outdated() {
		return outcome(client.IgnoreNotFound(r.Delete(ctx, p.machine)))
	}
	if err := r.guardRemediation(ctx, p); err != nil {
		return outcome(err)
	}
	// An agent that has seen the claim and not begun on it has failed preflight since.
	failing := claimed && h.reached(hosts.AgentInstalling) && h.Status.Agent.Problem != ""
	if _, found := p.spare(); !found || !claimed || p.object.Spec.ProviderID != "" || !failing && !h.silent() && !h.wiped() {
		r.doubts.Delete(p.object.UID)
		return ctrl.Result{RequeueAfter: p.taskTimeLeft()}, nil
	}
	first, _ := r.doubts.LoadOrStore(p.object.UID, time.Now())
	if since, _ := first.(time.Time); time.Since(since) < doubtPatience && !h.wiped() {
		return ctrl.Result{RequeueAfter: doubtPatience - time.Since(since)}, nil
	}
	if h.Spec.Claim.Released = true; failing {
		h.setAside(h.Status.Agent.Problem)
	}
	return outcome(r.Update(ctx, h.SlipwayHost))
}

// outdated reports whether the machine's bootstrap data is older than the only control plane's latest
// attempt. Its token was then in an etcd that has been wiped, and Cluster API makes no second one.
func (p placement) outdated() bool {
	made := meta.FindStatusCondition(p.machine.Status.Conditions, clusterv1.MachineBootstrapConfigReadyCondition)
	return p.object.Spec.ProviderID == "" && len(p.planes) == 1 && p.planes[0].Spec.Claim.Machine != p.machine.Name &&
		made != nil && made.Status == metav1.ConditionTrue && made.LastTransitionTime.Before(&p.planes[0].Status.Agent.Began)
}

// startOver follows the release of a host that did not join. Bootstrap data that it was given may
// have made a node, or hold a token that is dead, so Cluster API removes the machine with any node
// and makes another. The first control plane goes on to a spare instead: once its API has answered,
// a new machine would only try to join it.
func (r machineReconciler) startOver(ctx context.Context, p placement, h host) error {
	peers, err := r.peers(ctx, p)
	if err != nil || !p.machine.DeletionTimestamp.IsZero() {
		return err
	}
	if h.Spec.Claim.DataSecretName == "" && p.object.Spec.ProviderID == "" || p.role == hosts.ControlPlaneRole && len(peers) == 1 {
		h.Spec.Claim.Machine = ""
		return r.Update(ctx, h.SlipwayHost)
	}
	p.object.Spec.ProviderID = h.Spec.Claim.ProviderID
	if err := r.Update(ctx, p.object); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.Delete(ctx, p.machine))
}

// peers returns the machines of the same role, by name.
func (r machineReconciler) peers(ctx context.Context, p placement) ([]clusterv1.Machine, error) {
	var list clusterv1.MachineList
	err := r.List(ctx, &list, client.InNamespace(p.machine.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: p.machine.Spec.ClusterName})
	slices.SortFunc(list.Items, func(a, b clusterv1.Machine) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(list.Items, func(m clusterv1.Machine) bool { return roleOf(&m) != p.role }), err
}

func nodeReady(machine *clusterv1.Machine) metav1.Condition {
	if condition := meta.FindStatusCondition(machine.Status.Conditions, clusterv1.MachineNodeReadyCondition); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}

// taskTimeLeft returns how much longer an update or a reboot of the machine's host keeps repair away.
func (p placement) taskTimeLeft() time.Duration {
	h, claimed := p.current()
	if !claimed || h.Spec.Task == nil || h.Spec.Task.Action != hosts.TaskUpdate && h.Spec.Task.Action != hosts.TaskReboot {
		return 0
	}
	return max(time.Until(h.Spec.Task.BeginBy.Add(taskPatience)), 0)
}

// guardRemediation keeps health checks from removing a machine that could not be replaced, or whose host is being serviced.
func (r machineReconciler) guardRemediation(ctx context.Context, p placement) error {
	peers, err := r.peers(ctx, p)
	if err != nil {
		return err
	}
	var checks clusterv1.MachineHealthCheckList
	if err := r.List(ctx, &checks, client.InNamespace(p.machine.Namespace)); err != nil {
		return err
	}
	before := p.machine.DeepCopy()
	value, annotated := p.machine.Annotations[clusterv1.MachineSkipRemediationAnnotation]
	var wanted string
	if h, claimed := p.current(); claimed && h.Spec.Maintenance || p.taskTimeLeft() > 0 {
		wanted = inService
	} else if !p.replaceable(peers, checks.Items) {
		wanted = noSpare
	}
	switch ours := value == noSpare || value == inService; {
	case wanted == "" && ours:
		delete(p.machine.Annotations, clusterv1.MachineSkipRemediationAnnotation)
	case wanted != "" && (!annotated || ours && value != wanted):
		metav1.SetMetaDataAnnotation(&p.machine.ObjectMeta, clusterv1.MachineSkipRemediationAnnotation, wanted)
	default:
		return nil
	}
	return client.IgnoreNotFound(r.Patch(ctx, p.machine, client.MergeFrom(before)))
}

// replaceable reports whether a spare is left for the machine, after those of its peers that need one
// sooner. A health check does not count the machines that it is kept from, so its limit is kept here.
func (p placement) replaceable(peers []clusterv1.Machine, checks []clusterv1.MachineHealthCheck) bool {
	spares, sick := 0, 0
	for _, h := range p.candidates {
		if h.available() {
			spares++
		}
	}
	for _, m := range peers {
		unwell := m.Status.NodeRef.IsDefined() && nodeReady(&m).Status != metav1.ConditionTrue
		if unwell {
			sick++
		}
		if m.Name != p.machine.Name && (!m.DeletionTimestamp.IsZero() || unwell && m.Name < p.machine.Name) {
			spares--
		}
	}
	return spares > 0 && !slices.ContainsFunc(checks, func(check clusterv1.MachineHealthCheck) bool {
		selector, err := metav1.LabelSelectorAsSelector(&check.Spec.Selector)
		limit, unlimited := intstr.GetScaledValueFromIntOrPercent(check.Spec.Remediation.TriggerIf.UnhealthyLessThanOrEqualTo,
			len(peers), false)
		return err == nil && unlimited == nil && selector.Matches(labels.Set(p.machine.Labels)) && sick > limit
	})
}
