package admission

import (
	"slices"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/planner"
)

// checkInPlace refuses an update in place that an agent is too old for. After an update that did not finish, it refuses one of
// machines that are half replaced, and one that would take a control plane back to an earlier minor version.
func checkInPlace(v planner.Plan, snapshot management.Snapshot, problems *document.Problems) {
	var old []string
	for _, step := range v.Steps {
		for _, role := range step.InPlace {
			if v.Steps[0].Resumes && !step.Resumes && snapshot.BeingReplaced(role) {
				problems.Add("updateStrategy", "the last update was replacing the machines of %s, so they cannot change in place yet; "+
					"first run slipway retry %s, or apply the old file", role, v.Resolved.Name)
			}
			if step.Restarts {
				old = append(old, management.TooOldForTasks(snapshot.NodesOf(role))...)
			}
		}
	}
	for _, reason := range slices.Compact(slices.Sorted(slices.Values(old))) {
		problems.Add("updateStrategy", "this change is made in place, and %s", reason)
	}
	for _, n := range snapshot.NodesOf(cluster.ControlPlaneRole) {
		if runs := n.Host.Status.Agent.Node.Version; kubeversion.OlderMinor(v.Resolved.Version, runs) {
			problems.Add("version",
				"the control plane on %s already runs %s, and cannot be downgraded to %s; keep the new version in the file",
				n.Host.Name, runs, v.Resolved.Version)
		}
	}
}
