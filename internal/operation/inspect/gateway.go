package inspect

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload"
)

// ReachImport connects to an imported cluster through its tunnel. The credential comes from the cluster, so it
// has no say in what is dialled.
func (i Inspector) ReachImport(ctx context.Context, c postgres.Cluster, config kubeconfig.Config) (*workload.Cluster, error) {
	access, err := i.Management.Of(c).Gateway.Access(ctx, c.Ref().Namespace())
	if err != nil {
		return nil, i.Management.Of(c).Down(ctx, err)
	} else if access.ProxyURL == "" {
		return nil, failure.New(failure.WrongStatus, "Slipway has no credential for the tunnel of %s; see slipway get %[1]s", c.Name)
	}
	config.Cluster.ProxyURL = access.ProxyURL
	return connectByTunnel(config)
}

// reachSite connects to a cluster whose kubeconfig the provider has pointed at the gateway. The server's address is then never
// dialled, but it is shown, and is in the kubeconfigs of people who work on site.
func (i Inspector) reachSite(ctx context.Context, c postgres.Cluster, config kubeconfig.Config) (*workload.Cluster, error) {
	if c.Resolved.OnBalancer() {
		all, err := i.Management.Of(c).Hosts.List(ctx, c.Ref())
		if err != nil {
			return nil, i.Management.Of(c).Down(ctx, err)
		}
		if servers := enrolment.APIServers(all); len(servers) > 0 {
			config.Cluster.Server = "https://" + servers[0]
		}
	}
	return connectByTunnel(config)
}

func connectByTunnel(config kubeconfig.Config) (*workload.Cluster, error) {
	w, err := workload.Connect(config, dialguard.Anywhere)
	if err == nil {
		w.Tunnelled = true
	}
	return w, err
}

// gatewayDown reports whether an error is from the way to the gateway, and so says nothing about the cluster.
func gatewayDown(err error) bool {
	dial, failed := errors.AsType[*net.OpError](err)
	return failed && dial.Op == "proxyconnect"
}

// siteOf returns the state of the tunnels of a cluster whose check has failed, which may have used up the time for that.
func (i Inspector) siteOf(ctx context.Context, c postgres.Cluster, failed error) postgres.Site {
	if failed == nil || !c.Resolved.Gateway() {
		return postgres.Site{}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	site, _ := i.Tunnels.Site(ctx, c.ID)
	return site
}
