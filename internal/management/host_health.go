package management

import (
	"fmt"
	"slices"
	"strings"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

// HostTrouble returns the checks that hosts in use fail, and apart from those, their warnings.
func (v Snapshot) HostTrouble() (failed, warnings []string) {
	for _, h := range v.Hosts {
		report := h.Status.Agent
		switch failures := enrolment.Failures(report.Preflight); {
		case !isNode(h):
		case h.Spec.Maintenance:
			warnings = append(warnings, "the host "+h.Name+" is in maintenance, and is not repaired until slipway hosts uncordon")
		case h.Status.Silent:
			warnings = append(warnings, "the agent of "+h.Name+" is silent, so that host is not being checked")
		case len(failures) > 0:
			failed = append(failed, oneLine("the host "+h.Name+" failed "+strings.Join(failures, "; ")))
		case report.Problem != "":
			warnings = append(warnings, oneLine("the agent of "+h.Name+" says: "+report.Problem))
		case selfUpdateFailed(h):
			warnings = append(warnings, "the host "+h.Name+" "+selfUpdateFailure(h))
		}
		for _, c := range report.Preflight {
			// Those two are how the host is meant to be, and would stand on the cluster for good.
			if isNode(h) && c.Outcome == hosts.Warn && c.Name != "firewall" && c.Name != "cgroups" {
				warnings = append(warnings, oneLine("the host "+h.Name+" warns of "+enrolment.Describe(c)))
			}
		}
	}
	return failed[:min(len(failed), maxNamed)], warnings[:min(len(warnings), maxNamed)]
}

func isNode(h hosts.SlipwayHost) bool {
	return h.Status.Agent.State == hosts.AgentJoined && h.Spec.Claim != nil && !h.Spec.Claim.Released
}

// UnfitFor says which of the hosts in use could not run a version of Kubernetes. skip names the checks to leave out.
func (v Snapshot) UnfitFor(version string, skip []string) []string {
	minor, _ := kubeversion.Of(version)
	var reasons []string
	for _, h := range filter(v.Hosts, isNode) {
		if machine, _ := v.MachineOn(h); machine.Status.NodeInfo != nil && !slices.Contains(skip, "runtime") {
			have := strings.TrimPrefix(machine.Status.NodeInfo.ContainerRuntimeVersion, "containerd://")
			if needed := kubeversion.CheckContainerd(version, have); needed != "" {
				reasons = append(reasons, fmt.Sprintf("the host %s has containerd %s, but needs %s; %s",
					h.Name, oneLine(have), needed, kubeversion.NewerContainerd))
			}
		}
		if minor.NeedsCgroupV2 && !slices.Contains(skip, "cgroups") &&
			slices.ContainsFunc(h.Status.Agent.Preflight, func(c hosts.CheckResult) bool {
				return c.Found == enrolment.CgroupV1
			}) {
			reasons = append(reasons,
				fmt.Sprintf("the host %s has cgroup v1, which Kubernetes %s refuses; %s", h.Name, minor.Name, enrolment.CgroupV2Fix))
		}
	}
	return reasons[:min(len(reasons), maxNamed)]
}
