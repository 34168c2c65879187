package management

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/platform/redact"
)

func reasonOf(m clusterv1.Machine, condition string) string {
	if c := meta.FindStatusCondition(m.Status.Conditions, condition); c != nil {
		return c.Reason
	}
	return ""
}

// hint says what a person can do about the first of the machines that would otherwise wait for ever.
func (v Snapshot) hint(machines []clusterv1.Machine) string {
	for _, m := range machines {
		skip := "have an operator annotate the Machine " + m.Name + " with "
		host, onHost := v.hostOf(m)
		force := "run slipway hosts remove " + v.Name + " " + host.Name + " --force"
		switch deleting := reasonOf(m, clusterv1.MachineDeletingCondition); {
		case deleting == clusterv1.MachineDeletingDrainingNodeReason && onHost:
			return "To let the drain finish, delete those pods or relax their disruption budget. To skip it and give up the host, " + force
		case deleting == clusterv1.MachineDeletingDrainingNodeReason:
			return "To let the drain finish, delete those pods or relax their disruption budget. To skip it, " + skip +
				clusterv1.ExcludeNodeDrainingAnnotation
		case deleting == clusterv1.MachineDeletingWaitingForVolumeDetachReason:
			return "Detach those volumes, or " + skip + clusterv1.ExcludeWaitForNodeVolumeDetachAnnotation
		case deleting == clusterv1.MachineDeletingWaitingForPreDrainHookReason:
			return "If nothing is left to clear that hook, have an operator remove its annotation from the Machine " + m.Name
		case onHost && host.Status.Phase == hosts.HostSilent && host.Spec.Maintenance:
			return host.Name + " is in maintenance; switch it on again, and this goes on. If it will not come back, " + force
		case onHost && host.Status.Phase == hosts.HostSilent, onHost && host.Status.Phase == hosts.HostWiping && host.Status.Message != "":
			return "If " + host.Name + " cannot be repaired, " + force
		case reasonOf(m, clusterv1.MachineInfrastructureReadyCondition) == hosts.ReasonWaitingForHost:
			return "Enrol a host with slipway join-command, or repair one that is set aside and run slipway hosts reinstate"
		}
	}
	return ""
}

// APIUnreachable reports whether the cluster's API should be up, and Cluster API does not reach it.
func (v Snapshot) APIUnreachable() bool {
	up := func(m clusterv1.Machine) bool {
		return meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineInfrastructureReadyCondition)
	}
	return v.Cluster != nil && !meta.IsStatusConditionTrue(v.Cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition) &&
		(v.Initialized() || slices.ContainsFunc(v.MachinesOf(hosts.ControlPlaneRole), up))
}

// EndpointHostFailure returns a failure if no waiting can help: the host that is the endpoint failed to bootstrap.
func (v Snapshot) EndpointHostFailure() error {
	for _, m := range v.MachinesOf(hosts.ControlPlaneRole) {
		c := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineInfrastructureReadyCondition)
		for _, h := range v.Hosts {
			if c != nil && c.Reason == hosts.ReasonEndpointHostFailed && strings.HasPrefix(c.Message, h.Name+":") &&
				h.Spec.SetAside != nil {
				return bootstrapFailure(h,
					"It is the cluster's endpoint, so no spare can take its place; repair it, then run slipway retry "+v.Name)
			}
		}
	}
	return nil
}

// JoinFailure returns a failure if a host of the roles has failed to join since a moment. The
// next host would likely fail in the same way, and each attempt takes capacity from the cluster.
func (v Snapshot) JoinFailure(roles []string, since time.Time) error {
	for _, h := range v.Hosts {
		if slices.Contains(roles, h.Spec.Role) && FailedToJoinSince(h, since) {
			return bootstrapFailure(h, "If the file is at fault, apply the old one or a corrected one. "+
				"If the host is, repair or remove it, and run slipway retry "+v.Name)
		}
	}
	return nil
}

func bootstrapFailure(h hosts.SlipwayHost, next string) error {
	message := h.Name + ": " + oneLine(h.Spec.SetAside.Reason) + ". " + next
	if strings.Contains(h.Spec.SetAside.Reason, enrolment.KeepsExiting) {
		return failure.New(failure.BootstrapFailed, "%s", message)
	}
	lines := strings.Split(strings.TrimSpace(redact.Text(h.Spec.SetAside.Log)), "\n")
	return failure.New(failure.BootstrapFailed, "%s. The host's output ended with:\n%s",
		message, strings.Join(lines[max(0, len(lines)-15):], "\n"))
}
