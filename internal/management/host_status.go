package management

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/redact"
)

// usable reports whether a host is serving its role, or can.
func usable(h hosts.SlipwayHost) bool {
	return slices.Contains([]hosts.HostPhase{hosts.HostAvailable, hosts.HostJoining, hosts.HostInUse, hosts.HostWiping}, h.Status.Phase)
}

// Rechecking reports whether a host has passed preflight, and has yet to report on a new spec.
func Rechecking(h hosts.SlipwayHost) bool {
	checks := h.Status.Agent.Preflight
	return h.Status.Phase == hosts.HostRegistering && len(checks) > 0 && len(enrolment.Failures(checks)) == 0
}

// Reconnected looks for the hosts to be connected as asked. A spare that is silent holds nothing up.
func (v Snapshot) Reconnected(gateway bool) contract.WaitStatus {
	left := filter(v.Hosts, func(h hosts.SlipwayHost) bool {
		return h.Status.Agent.Gateway != gateway && h.DeletionTimestamp.IsZero() && (isNode(h) || !h.Status.Silent)
	})
	if len(left) == 0 {
		return done
	}
	var parts []string
	for _, h := range left[:min(len(left), maxNamed)] {
		parts = append(parts, oneLine(h.Name+": "+cmp.Or(h.Status.Message, "about to move")))
	}
	status := waiting("%s to move; %s", counted(len(left), "host"), strings.Join(parts, "; "))
	status.Hint = "A host keeps its old connection until the new one works. To go back, run slipway cancel " + v.Name +
		", and apply the file with the old connection"
	return status
}

// Shortfall returns how many more usable hosts each role needs.
func Shortfall(all []hosts.SlipwayHost, wanted map[string]int) map[string]int {
	short := map[string]int{}
	for role, needed := range wanted {
		if have := count(all, func(h hosts.SlipwayHost) bool { return h.Spec.Role == role && usable(h) }); have < needed {
			short[role] = needed - have
		}
	}
	return short
}

// EnoughHosts looks for each role to have its number of usable hosts, and names those that are not.
func EnoughHosts(all []hosts.SlipwayHost, wanted map[string]int) contract.WaitStatus {
	short := Shortfall(all, wanted)
	if len(short) == 0 {
		return done
	}
	var roles []string
	for _, role := range slices.Sorted(maps.Keys(short)) {
		// A host that has passed stays in the count while it looks at a new spec, so that the count does not go back.
		rechecked := count(all, func(h hosts.SlipwayHost) bool { return h.Spec.Role == role && Rechecking(h) })
		parts := []string{fmt.Sprintf("%s: %d of %d hosts", role, min(wanted[role]-short[role]+rechecked, wanted[role]), wanted[role])}
		for _, h := range all {
			if h.Spec.Role == role && !usable(h) && h.Status.Message != "" && len(parts) <= maxNamed {
				parts = append(parts, h.Name+" "+h.Status.Message)
			}
		}
		roles = append(roles, strings.Join(parts, "; "))
	}
	return waiting("%s", strings.Join(roles, ". "))
}

// DescribeHosts sums up the hosts of the roles, in the roles' order.
func DescribeHosts(all []hosts.SlipwayHost, roles []string, wanted map[string]int, tokens map[string]Token) resource.Hosts {
	out := resource.Hosts{Roles: []resource.Role{}, Hosts: []resource.Host{}}
	for _, h := range all {
		if !slices.Contains(roles, h.Spec.Role) {
			roles = append(slices.Clone(roles), h.Spec.Role)
		}
	}
	for _, name := range roles {
		role := resource.Role{Name: name, Wanted: wanted[name], TokenExpires: tokens[name].Expires}
		for _, h := range all {
			if h.Spec.Role != name {
				continue
			}
			if usable(h) {
				role.Registered++
			} else if h.DeletionTimestamp.IsZero() {
				role.Registering++
			}
			if h.Spec.Claim != nil && !h.Spec.Claim.Released {
				role.InUse++
			}
			out.Hosts = append(out.Hosts, describeHost(h))
		}
		out.Roles = append(out.Roles, role)
	}
	return out
}

func describeHost(h hosts.SlipwayHost) resource.Host {
	report := h.Status.Agent
	host := resource.Host{
		Name: h.Name, Role: h.Spec.Role, Phase: string(cmp.Or(h.Status.Phase, hosts.HostRegistering)), Message: oneLine(h.Status.Message),
		Address: oneLine(report.Address), AgentVersion: oneLine(report.Version), Maintenance: h.Spec.Maintenance,
	}
	switch {
	case h.Spec.Maintenance && h.Status.Silent:
		host.Message = "in maintenance; " + host.Message
	case host.Message != "":
	case TaskRuns(h):
		host.Message = oneLine(report.Task.Message)
	case h.Spec.Maintenance:
		host.Message = "in maintenance"
	case selfUpdateFailed(h):
		host.Message = selfUpdateFailure(h)
	}
	if h.Spec.Claim != nil {
		host.Machine = h.Spec.Claim.Machine
	}
	if h.Spec.SetAside != nil {
		host.Log = redact.Text(h.Spec.SetAside.Log)
	}
	for _, c := range report.Preflight {
		host.Preflight = append(host.Preflight, resource.Check{
			Name: oneLine(c.Name), Outcome: string(c.Outcome), Found: oneLine(c.Found), Needed: oneLine(c.Needed), Fix: oneLine(c.Fix),
		})
	}
	return host
}

// Host returns one of the snapshot's hosts.
func (v Snapshot) Host(name string) (hosts.SlipwayHost, bool) {
	if i := slices.IndexFunc(v.Hosts, func(h hosts.SlipwayHost) bool { return h.Name == name }); i >= 0 {
		return v.Hosts[i], true
	}
	return hosts.SlipwayHost{}, false
}

// HasSpare reports whether a host of the role can be claimed.
func (v Snapshot) HasSpare(role string) bool {
	return slices.ContainsFunc(v.Hosts, func(h hosts.SlipwayHost) bool {
		return h.Spec.Role == role && h.Status.Phase == hosts.HostAvailable
	})
}

// LastOfItsRole reports whether the role would be left with no node if a host went.
func (v Snapshot) LastOfItsRole(host hosts.SlipwayHost) bool {
	return host.Status.Phase == hosts.HostInUse && count(v.Hosts, func(h hosts.SlipwayHost) bool {
		return h.Spec.Role == host.Spec.Role && usable(h)
	}) == 1
}

// FailedToJoin reports whether a host is set aside because it could not become a node.
func FailedToJoin(h hosts.SlipwayHost) bool {
	return h.Spec.SetAside != nil && (h.Spec.SetAside.Began != nil || h.Spec.SetAside.Log != "")
}

// FailedToJoinSince is FailedToJoin for an attempt that began after a moment.
func FailedToJoinSince(h hosts.SlipwayHost, moment time.Time) bool {
	return FailedToJoin(h) && h.Spec.SetAside.Began != nil && h.Spec.SetAside.Began.After(moment.Add(-time.Second))
}

func (v Snapshot) hostOf(m clusterv1.Machine) (hosts.SlipwayHost, bool) {
	if on := filter(v.Hosts, func(h hosts.SlipwayHost) bool { return h.Spec.Claim != nil && h.Spec.Claim.Machine == m.Name }); len(on) > 0 {
		return on[0], true
	}
	return hosts.SlipwayHost{}, false
}

// MachineOn returns the machine that a host works for.
func (v Snapshot) MachineOn(h hosts.SlipwayHost) (clusterv1.Machine, bool) {
	if i := slices.IndexFunc(v.Machines, func(m clusterv1.Machine) bool {
		return h.Spec.Claim != nil && m.Name == h.Spec.Claim.Machine
	}); i >= 0 {
		return v.Machines[i], true
	}
	return clusterv1.Machine{}, false
}

// HostsGone looks for the end of hosts that have been released. silent is set if all that are left
// have stopped answering.
func (v Snapshot) HostsGone(left []hosts.SlipwayHost) (status contract.WaitStatus, silent bool) {
	if len(left) == 0 {
		return done, false
	}
	var parts []string
	var machines []clusterv1.Machine
	for _, h := range left[:min(len(left), maxNamed)] {
		why := h.Status.Message
		if machine, found := v.MachineOn(h); found && !h.Spec.Claim.Released {
			why, machines = blocker(machine, false), append(machines, machine)
		}
		parts = append(parts, h.Name+": "+cmp.Or(why, "being wiped"))
	}
	status = waiting("%s to be wiped; %s", counted(len(left), "host"), strings.Join(parts, "; "))
	status.Hint = v.hint(machines)
	return status, !slices.ContainsFunc(left, func(h hosts.SlipwayHost) bool { return !h.Status.Silent })
}

// DeletingNode reports whether the machine of a node is on its way out.
func (v Snapshot) DeletingNode(name string) bool {
	return slices.ContainsFunc(v.Machines, func(m clusterv1.Machine) bool {
		return m.Status.NodeRef.Name == name && !m.DeletionTimestamp.IsZero()
	})
}
