package simulator

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/dev/simulator/api"
)

// reconcileMachine makes the machine's node. Cluster API removes it.
func (s simulator) reconcileMachine(ctx context.Context, m *api.SimulatedMachine) error {
	owner := metav1.GetControllerOf(m)
	if owner == nil || owner.Kind != "Machine" || !m.DeletionTimestamp.IsZero() {
		return nil
	}
	var machine clusterv1.Machine
	err := s.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: owner.Name}, &machine)
	if err != nil || !machine.DeletionTimestamp.IsZero() {
		return err
	}
	ready := metav1.Condition{Type: clusterv1.ReadyCondition, Status: metav1.ConditionFalse, Reason: "Faulty", Message: m.Spec.Fault}
	if m.Spec.Fault == "" {
		ready.Status, ready.Reason = metav1.ConditionTrue, "Ready"
		id := "simulated://" + m.Name
		s.standIn(&machine).Join(machine.Name, id, machine.Spec.Version)
		if before := m.DeepCopy(); m.Spec.ProviderID == "" {
			m.Spec.ProviderID = id
			if err := s.Patch(ctx, m, client.MergeFrom(before)); err != nil {
				return err
			}
		}
	}
	before := m.DeepCopy()
	if m.Status.Initialization.Provisioned = m.Spec.Fault == ""; !meta.SetStatusCondition(&m.Status.Conditions, ready) {
		return nil
	}
	return s.Status().Patch(ctx, m, client.MergeFrom(before))
}
