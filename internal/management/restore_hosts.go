package management

import (
	"cmp"
	"context"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// JoinedHosts returns the hosts that run a node, whether or not Cluster API has seen that.
func (v Snapshot) JoinedHosts() []hosts.SlipwayHost { return filter(v.Hosts, isNode) }

// LiveControlPlanes returns the control-plane hosts that run a node, and answer.
func (v Snapshot) LiveControlPlanes() []hosts.SlipwayHost {
	return filter(v.JoinedHosts(), func(h hosts.SlipwayHost) bool { return h.Spec.Role == hosts.ControlPlaneRole && !h.Status.Silent })
}

// HostsQuorum counts the control plane's machines that have joined, and those whose hosts answer. Unlike Quorum, it
// needs nothing of the cluster's API.
func (v Snapshot) HostsQuorum() Quorum {
	return Quorum{Members: count(v.MachinesOf(hosts.ControlPlaneRole), hasNode), Alive: len(v.LiveControlPlanes())}
}

// CanRestore reports whether a host's agent can take part in a restore.
func CanRestore(h hosts.SlipwayHost) bool {
	return slices.Contains(h.Status.Agent.Features, hosts.RestoreFeature)
}

// TooOldToRestore says that of a host, and how to update its agent.
func TooOldToRestore(h hosts.SlipwayHost) string {
	return "the agent of " + h.Name + " is too old for a restore; " + enrolment.UpdateAgentHint(h)
}

// RestoreReport returns how far a host is with the snapshot of a restore.
func RestoreReport(h hosts.SlipwayHost, restore string) hosts.RestoreReport {
	if report := h.Status.Agent.Restore; report.ID == restore && HoldsRestore(h, restore) {
		report.Message = oneLine(report.Message)
		return report
	}
	return hosts.RestoreReport{}
}

// HoldsRestore reports whether a host has been told to fetch the snapshot of a restore.
func HoldsRestore(h hosts.SlipwayHost, restore string) bool {
	return h.Spec.Restore != nil && h.Spec.Restore.ID == restore
}

// RestoreHosts returns the hosts that a backup could go to, the best first: one that has its snapshot, one that is fetching
// that, a control plane that is in service, and then the others. If only is set, no other host will do.
func (v Snapshot) RestoreHosts(restore, only string) []hosts.SlipwayHost {
	candidates := filter(v.Hosts, func(h hosts.SlipwayHost) bool {
		// A host that has been told shows as registering until it has seen that.
		told := HoldsRestore(h, restore) && h.Status.Phase == hosts.HostRegistering
		return h.Spec.Role == hosts.ControlPlaneRole && cmp.Or(only, h.Name) == h.Name && CanRestore(h) && (usable(h) || told)
	})
	rank := func(h hosts.SlipwayHost) int {
		return slices.Index([]bool{
			RestoreReport(h, restore).Outcome == hosts.Pass, HoldsRestore(h, restore), isNode(h) && !h.Spec.Maintenance, isNode(h), true,
		}, true)
	}
	slices.SortStableFunc(candidates, func(a, b hosts.SlipwayHost) int { return rank(a) - rank(b) })
	return candidates
}

// StayingMachineOn returns the machine of a host that is a node, unless either is on its way out.
func (v Snapshot) StayingMachineOn(h hosts.SlipwayHost) (clusterv1.Machine, bool) {
	machine, found := v.MachineOn(h)
	return machine, found && isNode(h) && machine.DeletionTimestamp.IsZero()
}

// GiveRestore has a host fetch a snapshot.
func (m Hosts) GiveRestore(ctx context.Context, h hosts.SlipwayHost, restore hosts.Restore) error {
	return setSpec(ctx, m, h, "restore", restore)
}

// WithdrawRestore has a host discard any snapshot.
func (m Hosts) WithdrawRestore(ctx context.Context, h hosts.SlipwayHost) error {
	if h.Spec.Restore == nil {
		return nil
	}
	return m.mergePatch(ctx, h.DeepCopy(), `{"spec": {"restore": null}}`)
}
