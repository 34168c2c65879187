package admission

import (
	"context"
	"slices"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/platform/readyz"
)

// checkTunnels refuses what needs the gateway in an installation that takes no tunnels.
func (r Reviewer) checkTunnels(v planner.Plan, problems *document.Problems) {
	if r.Management.Home.Gateway.Settings.HasTunnels() || !v.Resolved.OwnHosts() {
		return
	}
	if v.Resolved.Gateway() {
		problems.Add("connection", "%v", management.ErrNoGateway)
	}
	if len(v.Resolved.HostSelectors()) > 0 {
		problems.Add("hostSelector", "the hosts of a pool connect through the gateway, and %v", management.ErrNoGateway)
	}
}

// checkReconnection refuses a change of connection that an agent is too old for, or after which Slipway could not reach the cluster.
func checkReconnection(ctx context.Context, v planner.Plan, snapshot management.Snapshot, problems *document.Problems) {
	if v.Steps[0].Before.Values.Cluster.Gateway() == v.Resolved.Gateway() {
		return
	}
	if v.Resolved.Gateway() {
		for _, h := range snapshot.Hosts {
			if report := h.Status.Agent; report.Version != "" && !slices.Contains(report.Features, hosts.GatewayFeature) {
				problems.Add("connection", "the agent of %s is too old for the gateway; %s", h.Name, enrolment.UpdateAgentHint(h))
			}
		}
		return
	}
	servers := enrolment.APIServers(snapshot.Hosts)
	if len(servers) == 0 {
		return
	} else if !v.Resolved.OnBalancer() {
		servers = []string{snapshot.Endpoint()}
	}
	server := readyz.Choose(ctx, "", servers)
	if err := readyz.Check(ctx, server); err != nil {
		problems.Add("connection", "cannot be direct, since Slipway cannot reach the cluster's API at %s: %.200v", server, err)
	}
}
