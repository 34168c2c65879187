package management

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/slipway/slipway/internal/model/contract"
)

// halted is the value of an annotation that Halt set.
const (
	halted    = "halted by slipway cancel"
	haltedKey = "slipway.dev/halted"
)

// Halt stops the rollouts of some roles where they are. A paused MachineDeployment still keeps its
// size. Anything else stands quite still, so unless now is set, it is first let get back to its own.
func (m Clusters) Halt(ctx context.Context, snapshot Snapshot, roles []string, now bool) (contract.WaitStatus, error) {
	status, errs := done, []error{}
	for _, g := range snapshot.groups() {
		_, paused := g.object.GetAnnotations()[clusterv1.PausedAnnotation]
		staying := count(g.machines, func(m clusterv1.Machine) bool { return m.DeletionTimestamp.IsZero() })
		switch {
		case paused || !slices.Contains(roles, g.role) || snapshot.statusOf(g, 0).Done || g.complete():
		case g.kind == "MachineDeployment":
			errs = append(errs,
				m.mergePatch(ctx, g.handle(), `{"metadata": {"annotations": {%q: %q}}, "spec": {"paused": true}}`, haltedKey, halted))
		case !now && len(g.machines) > 0 && (staying < len(g.machines) || staying < int(*cmp.Or(g.replicas, new(int32(0))))):
			status = waiting("%s: the replacement of the machine that was on its way out; %s", g.role, blockers(g.machines, false))
		default:
			errs = append(errs,
				m.mergePatch(ctx, g.handle(), `{"metadata": {"annotations": {%q: %q}}}`, clusterv1.PausedAnnotation, halted))
		}
	}
	return status, errors.Join(errs...)
}

// complete reports whether a group has no machine to make or to replace, even if some are not Ready.
func (g group) complete() bool {
	size := int(ptr.Deref(g.replicas, 0))
	return g.observedItsSpec() && size > 0 && len(g.outdated) == 0 && g.current == size && len(g.machines) == size &&
		count(g.machines, hasNode) == size
}

// ControlPlaneHalted reports whether Halt has stopped the control plane, which then neither replaces a
// machine nor lets one go.
func (v Snapshot) ControlPlaneHalted() bool {
	return v.ControlPlane != nil && v.ControlPlane.GetAnnotations()[clusterv1.PausedAnnotation] == halted
}

// Stopped reports whether the Cluster is paused, or Halt has stopped any of its groups.
func (v Snapshot) Stopped() bool {
	return v.paused() || slices.ContainsFunc(v.groups(), func(g group) bool {
		return g.object.GetAnnotations()[haltedKey] != "" || g.object.GetAnnotations()[clusterv1.PausedAnnotation] == halted
	})
}

// Unhalt undoes Halt, but for some roles. With all, it also lifts every pause that someone else has set, as a delete must.
func (m Clusters) Unhalt(ctx context.Context, snapshot Snapshot, all bool, except ...string) error {
	var errs []error
	kept := filter(snapshot.groups(), func(g group) bool { return slices.Contains(except, g.role) })
	for _, o := range snapshot.everything() {
		if slices.ContainsFunc(kept, func(g group) bool { return g.object.GetUID() == o.GetUID() }) {
			continue
		}
		if o.GetAnnotations()[haltedKey] != "" {
			errs = append(errs, m.mergePatch(ctx, o, `{"metadata": {"annotations": {%q: null}}, "spec": {"paused": null}}`, haltedKey))
		}
		if value, paused := o.GetAnnotations()[clusterv1.PausedAnnotation]; value == halted || paused && all {
			errs = append(errs, m.mergePatch(ctx, o, `{"metadata": {"annotations": {%q: null}}}`, clusterv1.PausedAnnotation))
		}
	}
	if all && snapshot.paused() {
		errs = append(errs, m.SetPaused(ctx, snapshot.Ref, false))
	}
	return errors.Join(errs...)
}
