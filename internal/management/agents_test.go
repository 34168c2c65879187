package management

import (
	"testing"

	"github.com/stretchr/testify/assert"

	hosts "github.com/slipway/slipway/hosts/api"
)

func TestAgentsUpdateOneAtATime(t *testing.T) {
	build := hosts.AgentBuild{Version: "new", SHA256: "sum"}
	type edit = func(*hosts.SlipwayHost)
	told := func(version string, outcome hosts.Outcome) edit {
		return func(h *hosts.SlipwayHost) {
			h.Spec.Agent, h.Status.Agent.Version = &build, version
			h.Status.Agent.SelfUpdate = hosts.SelfUpdateReport{SHA256: "sum", Outcome: outcome}
		}
	}
	for name, c := range map[string]struct {
		first edit
		want  string
	}{
		"is old":             {func(*hosts.SlipwayHost) {}, "a"},
		"has been told":      {func(h *hosts.SlipwayHost) { h.Spec.Agent = &build }, ""},
		"has yet to confirm": {told("new", ""), ""},
		"has gone back":      {told("old", hosts.Fail), ""},
		"was mended by hand": {told("new", hosts.Fail), "b"},
		"is updated":         {told("new", hosts.Pass), "b"},
		"is silent":          {func(h *hosts.SlipwayHost) { h.Status.Silent = true }, "b"},
		"is joining":         {func(h *hosts.SlipwayHost) { h.Status.Agent.State = hosts.AgentBootstrapping }, "b"},
		"cannot update":      {func(h *hosts.SlipwayHost) { h.Status.Agent.Features = nil }, "b"},
	} {
		all := make([]hosts.SlipwayHost, 2)
		for i := range all {
			all[i].Name, all[i].Status.Agent = "ab"[i:i+1], hosts.AgentReport{
				Version: "old", Architecture: "amd64", State: hosts.AgentJoined, Features: []string{hosts.SelfUpdateFeature},
			}
		}
		c.first(&all[0])
		var chosen string
		for _, update := range NextAgentUpdates(all, map[string]hosts.AgentBuild{"amd64": build}) {
			chosen += update.Host.Name
		}
		assert.Equal(t, c.want, chosen, "the first host %s", name)
	}
}
