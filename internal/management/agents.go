package management

import (
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// An AgentUpdate is a build, and the host that is to get it next.
type AgentUpdate struct {
	Host  hosts.SlipwayHost
	Build hosts.AgentBuild
}

// NextAgentUpdates picks at most one host of each cluster. builds is by architecture. A cluster waits while one of
// its hosts is updating, and stops at one that had to go back.
func NextAgentUpdates(all []hosts.SlipwayHost, builds map[string]hosts.AgentBuild) []AgentUpdate {
	slices.SortFunc(all, func(a, b hosts.SlipwayHost) int { return strings.Compare(a.Name, b.Name) })
	next, waits := map[string]AgentUpdate{}, map[string]bool{}
	for _, h := range all {
		report := h.Status.Agent
		build, built := builds[report.Architecture]
		_, chosen := next[h.Namespace]
		switch tried := report.SelfUpdate.SHA256 == build.SHA256; {
		case !built || !slices.Contains(report.Features, hosts.SelfUpdateFeature) || !h.DeletionTimestamp.IsZero():
		case h.Spec.Assignment != nil || hosts.MoveOf(&h) != "":
		case tried && report.SelfUpdate.Outcome == hosts.Pass:
		case report.Version == build.Version && (!tried || report.SelfUpdate.Outcome != ""):
		case ptr.Deref(h.Spec.Agent, hosts.AgentBuild{}) == build:
			waits[h.Namespace] = true
		case !chosen && !h.Status.Silent && (report.State == hosts.AgentClean || report.State == hosts.AgentJoined):
			next[h.Namespace] = AgentUpdate{h, build}
		}
	}
	maps.DeleteFunc(next, func(namespace string, _ AgentUpdate) bool { return waits[namespace] })
	return slices.Collect(maps.Values(next))
}

// UpdateAgent has a host's agent replace itself.
func (m Hosts) UpdateAgent(ctx context.Context, update AgentUpdate) error {
	return setSpec(ctx, m, update.Host, "agent", update.Build)
}

func selfUpdateFailed(h hosts.SlipwayHost) bool {
	report := h.Status.Agent
	return h.Spec.Agent != nil && report.Version != h.Spec.Agent.Version &&
		report.SelfUpdate == hosts.SelfUpdateReport{SHA256: h.Spec.Agent.SHA256, Outcome: hosts.Fail}
}

func selfUpdateFailure(h hosts.SlipwayHost) string {
	return "went back to its old agent, because " + h.Spec.Agent.Version + " did not report; " + enrolment.UpdateAgentHint(h)
}
