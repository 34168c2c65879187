package management

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/contract"
)

// restoring is the value of the pause annotation on the control plane and the health checks, from a restore's first effect until
// the Nodes agree with the Machines. A restore that stops in between leaves it, since repair would wipe every worker that lacks a Node.
const restoring = "a restore has not finished"

func (m Clusters) pausedForRestore(ctx context.Context, v Snapshot) ([]client.Object, error) {
	var checks clusterv1.MachineHealthCheckList
	if err := m.kube.List(ctx, &checks, objectsOf(v.Ref)...); err != nil || v.ControlPlane == nil {
		return nil, cmp.Or(err, errors.New("the control plane does not exist"))
	}
	objects := []client.Object{v.ControlPlane.DeepCopy()}
	for i := range checks.Items {
		objects = append(objects, &checks.Items[i])
	}
	return objects, nil
}

// PauseForRestore stops the control plane's controller and all repair, and reports whether that controller has shown that it
// has stopped.
func (m Clusters) PauseForRestore(ctx context.Context, v Snapshot) (bool, error) {
	objects, err := m.pausedForRestore(ctx, v)
	if err != nil {
		return false, err
	}
	for _, o := range objects {
		if _, paused := o.GetAnnotations()[clusterv1.PausedAnnotation]; !paused {
			err = errors.Join(err, m.mergePatch(ctx, o, `{"metadata": {"annotations": {%q: %q}}}`, clusterv1.PausedAnnotation, restoring))
		}
	}
	return err == nil && meta.IsStatusConditionTrue(v.ControlPlane.Status.Conditions, clusterv1.PausedCondition), err
}

// CountRestore raises the priority that control planes have for the floating address. It comes after Supersede, so that
// the old ones do not get it.
func (m Clusters) CountRestore(ctx context.Context, v Snapshot, restores int) error {
	// A database that was itself restored may count fewer.
	if counted, _ := strconv.Atoi(v.Cluster.Annotations[hosts.RestoresAnnotation]); counted >= restores {
		return nil
	}
	return m.mergePatch(ctx, v.Cluster.DeepCopy(), `{"metadata": {"annotations": {%q: "%d"}}}`, hosts.RestoresAnnotation, restores)
}

// ResumeAfterRestore undoes PauseForRestore.
func (m Clusters) ResumeAfterRestore(ctx context.Context, v Snapshot) error {
	objects, err := m.pausedForRestore(ctx, v)
	for _, o := range objects {
		if o.GetAnnotations()[clusterv1.PausedAnnotation] == restoring {
			err = errors.Join(err, m.mergePatch(ctx, o, `{"metadata": {"annotations": {%q: null}}}`, clusterv1.PausedAnnotation))
		}
	}
	return err
}

// Supersede takes every control plane but one Machine out of the cluster, with no help from etcd. It looks for each of their
// hosts to have stopped its control plane, or to be silent. A silent one does so as soon as it is back.
func (m Clusters) Supersede(ctx context.Context, v Snapshot, kept string) (contract.WaitStatus, error) {
	status := done
	for _, h := range v.Hosts {
		claim, report := h.Spec.Claim, h.Status.Agent
		if h.Spec.Role != hosts.ControlPlaneRole || claim == nil || claim.Machine == kept {
			continue
		}
		// This comes before the Machine goes, since the provider would release the claim for an ordinary wipe.
		if !claim.Superseded {
			patch := fmt.Appendf(nil, `[{"op": "test", "path": "/spec/claim/id", "value": %q},
				{"op": "add", "path": "/spec/claim/superseded", "value": true},
				{"op": "add", "path": "/spec/claim/released", "value": true}]`, claim.ID)
			if err := ignoreAbsent(m.kube.Patch(ctx, h.DeepCopy(), client.RawPatch(types.JSONPatchType, patch))); err != nil {
				return contract.WaitStatus{}, err
			}
		}
		if !h.Status.Silent && report.ClaimID == claim.ID && report.State != hosts.AgentWiping {
			status = waiting("%s to stop its control plane, or to be known as silent; %s", h.Name, report.Problem)
			status.Hint = "If it cannot, switch it off"
		}
	}
	others := filter(v.MachinesOf(hosts.ControlPlaneRole), func(machine clusterv1.Machine) bool { return machine.Name != kept })
	return status, m.abandon(ctx, others)
}

// abandon deletes control-plane machines without what Cluster API would first do in the cluster.
func (m Clusters) abandon(ctx context.Context, machines []clusterv1.Machine) error {
	for _, machine := range machines {
		_, hooked := machine.Annotations[controlplanev1.PreTerminateHookCleanupAnnotation]
		if _, undrained := machine.Annotations[clusterv1.ExcludeNodeDrainingAnnotation]; hooked || !undrained {
			err := m.mergePatch(ctx, machine.DeepCopy(),
				`{"metadata": {"annotations": {%q: null, %q: "", %q: ""}}, "spec": {"deletion": {"nodeDeletionTimeoutSeconds": 1}}}`,
				controlplanev1.PreTerminateHookCleanupAnnotation, clusterv1.ExcludeNodeDrainingAnnotation,
				clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation)
			if err != nil {
				return err
			}
		}
		if machine.DeletionTimestamp.IsZero() {
			if err := ignoreAbsent(m.kube.Delete(ctx, &machine, client.Preconditions{UID: &machine.UID})); err != nil {
				return err
			}
		}
	}
	return nil
}

// SupersededGone looks for the Machines that Supersede has deleted to be gone.
func (m Clusters) SupersededGone(ctx context.Context, v Snapshot) (contract.WaitStatus, error) {
	going := filter(v.MachinesOf(hosts.ControlPlaneRole), func(m clusterv1.Machine) bool { return !m.DeletionTimestamp.IsZero() })
	if len(going) == 0 {
		return done, nil
	}
	status := waiting("Cluster API to delete the old control planes; %s", blockers(going, false))
	status.Hint = v.hint(going)
	return status, m.abandon(ctx, going)
}

// NodesSeen looks for Cluster API to see a Ready node on each host that runs one and answers.
func (v Snapshot) NodesSeen() contract.WaitStatus {
	unseen := slices.DeleteFunc(slices.Clone(v.Machines), func(m clusterv1.Machine) bool {
		h, _ := v.hostOf(m)
		return !isNode(h) || h.Status.Silent || !m.DeletionTimestamp.IsZero() || blocker(m, false) == ""
	})
	if len(unseen) == 0 {
		return done
	}
	return waiting("Cluster API to see the nodes; %s", blockers(unseen, false))
}

// HasMachine reports whether there is one of a name.
func (v Snapshot) HasMachine(name string) bool {
	return slices.ContainsFunc(v.Machines, func(m clusterv1.Machine) bool { return m.Name == name })
}

// RestoredStatus looks for a Machine from AddRestoredMachine to have run kubeadm on its host.
func (v Snapshot) RestoredStatus(host, machine string) (contract.WaitStatus, error) {
	h, _ := v.Host(host)
	switch on, _ := v.MachineOn(h); {
	case FailedToJoin(h):
		return contract.WaitStatus{}, bootstrapFailure(h, "Repair that host or enrol another, and run slipway retry "+v.Name)
	case on.Name == machine && isNode(h):
		return done, nil
	}
	own := filter(v.Machines, func(m clusterv1.Machine) bool { return m.Name == machine })
	return waiting("%s", cmp.Or(h.Status.Message, blockers(own, false), "Cluster API to see the machine")), nil
}
