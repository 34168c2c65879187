package management

import (
	"context"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
)

// renewalLead is how long before Cluster API would replace a control plane for its certificates, at any hour, Slipway has
// it do so in a maintenance window. A window opens at least weekly.
const renewalLead = 30

// RenewalDue reports whether the control plane is soon to be replaced for its certificates, and has not been told to be.
func (v Snapshot) RenewalDue(now time.Time) bool {
	if _, isKubeadm := v.KubeadmConfig(); !isKubeadm || v.ControlPlane.Spec.Rollout.Before.CertificatesExpiryDays == 0 {
		return false
	}
	rollout := v.ControlPlane.Spec.Rollout
	horizon := now.AddDate(0, 0, int(rollout.Before.CertificatesExpiryDays)+renewalLead)
	return slices.ContainsFunc(v.MachinesOf(hosts.ControlPlaneRole), func(m clusterv1.Machine) bool {
		expires, born := m.Status.CertificatesExpiryDate, m.CreationTimestamp.Time
		// One whose certificates were short-lived from the start would be replaced in every window.
		return !expires.IsZero() && expires.Time.Before(horizon) && expires.Sub(now) < now.Sub(born) && rollout.After.Time.Before(born)
	})
}

// Renew has Cluster API replace the control plane's machines that are older than a moment.
func (m Clusters) Renew(ctx context.Context, v Snapshot, now time.Time) error {
	return m.mergePatch(ctx, v.ControlPlane.DeepCopy(),
		`{"spec": {"rollout": {"after": %q}}}`, now.UTC().Format(time.RFC3339))
}
