package management

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/platform/redact"
)

const (
	maxMessage = 1000
	// maxNamed is how many machines or hosts of a role a wait names.
	maxNamed = 3
)

func waiting(format string, args ...any) contract.WaitStatus {
	return contract.WaitStatus{Message: strings.TrimSuffix(oneLine(fmt.Sprintf(format, args...)), ";")}
}

func counted(n int, noun string) string { return english.Plural(n, noun, "") }

var done = contract.WaitStatus{Done: true}

// oneLine makes one short line, with no secret in it, of what controllers and hosts have said.
func oneLine(text string) string {
	text = strings.Join(strings.Fields(strings.ReplaceAll(redact.Text(text), "* ", "")), " ")
	if len(text) > maxMessage {
		return strings.ToValidUTF8(text[:maxMessage], "") + "…"
	}
	return text
}

// unmet returns the message of the first of the conditions that is not true.
func unmet(conditions []metav1.Condition, types ...string) string {
	for _, name := range types {
		if c := meta.FindStatusCondition(conditions, name); c != nil && c.Status != metav1.ConditionTrue {
			return cmp.Or(c.Message, name+" is "+c.Reason)
		}
	}
	return ""
}

// behind says why the Cluster does not yet stand for a revision, or nothing if it does.
func (v Snapshot) behind(revision ownership.Revision) string {
	switch c := v.Cluster; {
	case c == nil:
		return "the Cluster does not exist"
	case v.paused():
		return "the cluster is paused; run slipway resume " + v.Name
	case !hasRevision(c, revision) ||
		observed(c.Status.ObservedGeneration, c.Status.Conditions, clusterv1.ClusterAvailableCondition) < c.Generation:
		return "Cluster API to see the change"
	case v.ControlPlane == nil:
		return cmp.Or(unmet(c.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition), "the control plane does not exist")
	}
	return ""
}

func hasRevision(object metav1.Object, revision ownership.Revision) bool {
	return ownership.ParseRevision(object.GetAnnotations()[ownership.RevisionAnnotation]).Stamp >= revision.Stamp
}

// A Rollout is a wait for some roles to be as a revision wants them.
type Rollout struct {
	Revision ownership.Revision
	State    cluster.Resolved
	Roles    []string
	// reached has each role's highest count so far. Cluster API forgets that a node is Ready whenever it
	// loses the cluster's API for a moment, and the count should not go back for that.
	reached map[string]int
}

// ControlPlaneStatus looks for a control plane that add-ons can be installed into.
func (r *Rollout) ControlPlaneStatus(v Snapshot) contract.WaitStatus {
	if why := v.behind(r.Revision); why != "" {
		return waiting("%s", why)
	}
	machines := v.MachinesOf(hosts.ControlPlaneRole)
	// A first host that is not yet a node may still be wiped and begun again. In a cloud, a machine has
	// no node until the cloud's controller has been installed.
	if v.Initialized() && (len(v.Hosts) == 0 || slices.ContainsFunc(machines, hasNode)) {
		return done
	}
	if len(machines) > 0 {
		status := waiting("control-plane: %s", cmp.Or(blockers(machines, false), "starting"))
		status.Hint = v.hint(machines)
		return status
	}
	conditions := v.Cluster.Status.Conditions
	return waiting("control-plane: %s", cmp.Or(unmet(conditions, clusterv1.ClusterInfrastructureReadyCondition,
		clusterv1.ClusterControlPlaneAvailableCondition), "no machine yet"))
}

// Status looks for each machine of the roles to be up to date, with a Ready node. It goes by the
// revision's own generation, never by a Ready that is left from before.
func (r *Rollout) Status(v Snapshot) contract.WaitStatus {
	if why := v.behind(r.Revision); why != "" {
		return waiting("%s", why)
	}
	if r.reached == nil {
		r.reached = map[string]int{}
	}
	var parts []string
	var machines []clusterv1.Machine
	for _, role := range r.Roles {
		g, seen := r.groupOf(v, role)
		status := done
		switch _, wanted := r.State.Sizes()[role]; {
		case !wanted && (g.object != nil || len(v.MachinesOf(role)) > 0):
			status = waiting("%s: %s to be deleted; %s", role,
				counted(len(v.MachinesOf(role)), "machine"), blockers(v.MachinesOf(role), false))
		case !wanted:
		case !seen:
			status = waiting("%s: %s", role, cmp.Or(unmet(v.Cluster.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition),
				"Cluster API has not seen the change yet"))
		default:
			r.reached[role] = max(r.reached[role], g.finished())
			status = v.statusOf(g, r.reached[role])
		}
		if !status.Done {
			parts, machines = append(parts, status.Message), append(machines, v.MachinesOf(role)...)
		}
	}
	if len(parts) == 0 {
		return done
	}
	status := waiting("%s", strings.Join(parts, ". "))
	status.Hint = v.hint(machines)
	return status
}

// groupOf returns a role's group, if it has one, and whether Cluster API has acted on the revision there.
func (r *Rollout) groupOf(v Snapshot, role string) (group, bool) {
	for _, g := range v.groups() {
		if g.role == role {
			return g, v.reflects(g, r.Revision, r.State) && g.observedItsSpec()
		}
	}
	return group{}, false
}

// Adopted reports whether every machine of a role that may yet take a host is one of the revision.
func (r *Rollout) Adopted(v Snapshot, role string) bool {
	if !slices.Contains(r.Roles, role) || v.behind(r.Revision) != "" {
		return false
	}
	g, seen := r.groupOf(v, role)
	return seen && count(g.outdated, hasNode) == len(g.outdated)
}

func (g group) observedItsSpec() bool {
	return g.observed == 0 || g.observed >= g.object.GetGeneration()
}

// finished counts the machines that are up to date and have a Ready node.
func (g group) finished() int {
	if g.kind == "MachinePool" {
		return min(g.ready, g.current)
	}
	ready := func(m clusterv1.Machine) bool { return blocker(m, false) == "" }
	return count(g.machines, ready) - count(g.outdated, ready)
}

// reflects reports whether a group's spec is that of the revision.
func (v Snapshot) reflects(g group, revision ownership.Revision, state cluster.Resolved) bool {
	topology := v.Cluster.Spec.Topology
	if !topology.IsDefined() {
		return hasRevision(g.object, revision)
	}
	shape, version := topology.ControlPlane.Metadata.Annotations[ownership.ShapeAnnotation], state.Version
	for _, d := range topology.Workers.MachineDeployments {
		if d.Name == g.role {
			shape = d.Metadata.Annotations[ownership.ShapeAnnotation]
		}
	}
	for _, p := range topology.Workers.MachinePools {
		if p.Name == g.role {
			shape = p.Metadata.Annotations[ownership.ShapeAnnotation]
		}
	}
	for _, p := range state.Pools {
		if p.Name == g.role {
			version = p.Version
		}
	}
	return g.object.GetAnnotations()[ownership.ShapeAnnotation] == shape && g.version == version
}

// statusOf reports the progress of a group. reached is the count to show for it.
func (v Snapshot) statusOf(g group, reached int) contract.WaitStatus {
	if !g.observedItsSpec() {
		return waiting("%s: Cluster API has not seen the change yet", g.role)
	}
	if g.replicas == nil && g.role == hosts.ControlPlaneRole {
		return v.statusOfManaged()
	}
	// Several control planes are not ready until etcd has taken each one in.
	wanted := int(*cmp.Or(g.replicas, new(int32(0))))
	strict := g.role == hosts.ControlPlaneRole && wanted > 1
	ready, total := count(g.machines, func(m clusterv1.Machine) bool { return blocker(m, strict) == "" }), len(g.machines)
	if g.kind == "MachinePool" {
		ready, total = g.ready, max(g.ready, total)
	}
	switch {
	case g.behind != "":
		return waiting("%s: nodes are still at %s", g.role, g.behind)
	case len(g.outdated) > 0:
		return waiting("%s: %d of %d machines replaced; %s", g.role, min(reached, wanted), wanted, blockers(g.machines, strict))
	case total == wanted && ready == wanted && g.current >= wanted:
		return done
	}
	return waiting("%s: %d of %d nodes are Ready; %s", g.role, min(reached, wanted),
		wanted, cmp.Or(blockers(g.machines, strict), v.scaling(g)))
}

// statusOfManaged looks at a control plane that has no machines, such as EKS.
func (v Snapshot) statusOfManaged() contract.WaitStatus {
	if cp := v.ControlPlane; cp.Status.Version != "" && minor(cp.Status.Version) != minor(cp.Spec.Version) {
		return waiting("control-plane: still at %s", cp.Status.Version)
	}
	if !meta.IsStatusConditionTrue(v.Cluster.Status.Conditions, clusterv1.ClusterControlPlaneAvailableCondition) {
		return waiting("control-plane: %s", unmet(v.Cluster.Status.Conditions, clusterv1.ClusterControlPlaneAvailableCondition))
	}
	return done
}

// minor returns all of a version that a managed service lets one choose.
func minor(version string) string {
	parts := strings.SplitN(strings.TrimPrefix(version, "v")+"..", ".", 3)
	return parts[0] + "." + parts[1]
}

// scaling returns what Cluster API says of a group that has too few machines.
func (v Snapshot) scaling(g group) string {
	c := meta.FindStatusCondition(v.Cluster.Status.Conditions, clusterv1.ClusterScalingUpCondition)
	if c != nil && strings.Contains(c.Message, g.object.GetName()) {
		return c.Message
	}
	return ""
}

// blocker says what keeps a machine from having a Ready node, or nothing.
func blocker(m clusterv1.Machine, strict bool) string {
	conditions := m.Status.Conditions
	if !m.DeletionTimestamp.IsZero() {
		if c := meta.FindStatusCondition(conditions, clusterv1.MachineDeletingCondition); c != nil && c.Message != "" {
			return c.Message
		}
		return "being deleted"
	}
	needed := []string{clusterv1.MachineNodeReadyCondition}
	if strict {
		needed = append(needed, clusterv1.MachineReadyCondition)
	}
	if !slices.ContainsFunc(needed, func(name string) bool { return !meta.IsStatusConditionTrue(conditions, name) }) {
		return ""
	}
	return cmp.Or(unmet(conditions, append([]string{
		clusterv1.MachineInfrastructureReadyCondition, clusterv1.MachineBootstrapConfigReadyCondition,
	}, needed...)...), "starting")
}

func blockers(machines []clusterv1.Machine, strict bool) string {
	var parts []string
	for _, m := range machines {
		if why := blocker(m, strict); why != "" && len(parts) < maxNamed {
			parts = append(parts, m.Name+": "+why)
		}
	}
	return strings.Join(parts, "; ")
}
