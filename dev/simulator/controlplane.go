package simulator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway/slipway/dev/simulator/api"
	hosts "github.com/slipway/slipway/hosts/api"
)

// finalizer keeps the Cluster until the control plane's Machines are gone, which need it to go.
const finalizer = "slipway.dev/simulator"

// reconcileControlPlane makes the machines that are wanted, and removes the others once those are
// ready. A machine's name follows from its version and number, so a stale cache makes none twice.
func (s simulator) reconcileControlPlane(ctx context.Context, c *api.SimulatedControlPlane) error {
	var list clusterv1.MachineList
	if err := s.List(ctx, &list, machinesOf(c)...); err != nil {
		return err
	}
	if !c.DeletionTimestamp.IsZero() {
		return s.removeControlPlane(ctx, c)
	}
	if controllerutil.AddFinalizer(c, finalizer) {
		return errors.Join(s.publishKubeconfig(ctx, c), s.Update(ctx, c))
	}
	if len(c.OwnerReferences) == 0 {
		return nil
	}
	before, unwanted := c.DeepCopy(), list.Items
	// a few
	c.Status = api.ControlPlaneStatus{ObservedGeneration: c.Generation, Version: c.Status.Version, Replicas: int32(len(list.Items))}
	c.Status.Initialization.ControlPlaneInitialized = true
	for i := range c.Spec.Replicas {
		name := fmt.Sprintf("%s-control-plane-%s-%d", c.Name, strings.ReplaceAll(c.Spec.Version, ".", "-"), i)
		at := slices.IndexFunc(unwanted, func(m clusterv1.Machine) bool { return m.Name == name })
		if at < 0 {
			if err := s.addMachine(ctx, c, name); err != nil {
				return err
			}
			continue
		}
		if c.Status.UpToDateReplicas++; meta.IsStatusConditionTrue(unwanted[at].Status.Conditions, clusterv1.MachineNodeReadyCondition) {
			c.Status.ReadyReplicas++
		}
		unwanted = slices.Delete(unwanted, at, at+1)
	}
	if c.Status.AvailableReplicas = c.Status.ReadyReplicas; c.Status.ReadyReplicas == c.Spec.Replicas {
		c.Status.Version = c.Spec.Version
		if err := s.deleteMachines(ctx, unwanted); err != nil {
			return err
		}
	}
	if c.Status == before.Status {
		return nil
	}
	return s.Status().Update(ctx, c)
}

func machinesOf(c *api.SimulatedControlPlane) []client.ListOption {
	return []client.ListOption{
		client.InNamespace(c.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: clusterOf(c), clusterv1.MachineControlPlaneLabel: ""},
	}
}

func (s simulator) addMachine(ctx context.Context, c *api.SimulatedControlPlane, name string) error {
	metadata := metav1.ObjectMeta{
		Namespace: c.Namespace, Name: name, Labels: map[string]string{
			clusterv1.ClusterNameLabel: clusterOf(c), clusterv1.MachineControlPlaneLabel: "",
		},
	}
	infrastructure := &api.SimulatedMachine{ObjectMeta: *metadata.DeepCopy(), Spec: api.MachineSpec{Size: "small"}}
	machine := &clusterv1.Machine{ObjectMeta: metadata, Spec: clusterv1.MachineSpec{
		ClusterName: clusterOf(c), Version: c.Spec.Version, Bootstrap: clusterv1.Bootstrap{DataSecretName: new("none")},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{
			APIGroup: hosts.GroupVersion.Group, Kind: "SimulatedMachine", Name: name,
		},
	}}
	err := errors.Join(controllerutil.SetControllerReference(c, machine, s.Scheme()),
		client.IgnoreAlreadyExists(s.Create(ctx, infrastructure)))
	if err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(s.Create(ctx, machine))
}

func (s simulator) deleteMachines(ctx context.Context, machines []clusterv1.Machine) error {
	var errs []error
	for _, m := range machines {
		if m.DeletionTimestamp.IsZero() {
			errs = append(errs, client.IgnoreNotFound(s.Delete(ctx, &m)))
		}
	}
	return errors.Join(errs...)
}

func (s simulator) removeControlPlane(ctx context.Context, c *api.SimulatedControlPlane) error {
	var list clusterv1.MachineList
	err := s.live.List(ctx, &list, machinesOf(c)...)
	if err != nil || len(list.Items) > 0 {
		return errors.Join(err, s.deleteMachines(ctx, list.Items))
	}
	s.apis.Forget(Key(c.Namespace, clusterOf(c)))
	if !controllerutil.RemoveFinalizer(c, finalizer) {
		return nil
	}
	return s.Update(ctx, c)
}
