// Package inspect connects to a cluster with Slipway's own credential, and reads its health and drift.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/applier"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/readyz"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload"
	"github.com/slipway/slipway/internal/workload/addons"
)

// ReachTimeout is how long a cluster gets to answer before it counts as unreachable.
const ReachTimeout = 15 * time.Second

const podsTimeout = 4 * time.Second

// An Inspector reaches the clusters of one installation.
type Inspector struct {
	Management *registry.Registry
	Tunnels    postgres.Tunnels
	// Guard limits where imported clusters may be.
	Guard dialguard.Guard
}

// Reach connects to a cluster with Slipway's own credential. Where Cluster API has chosen the
// address, or the cluster has been running there, only the limits that always hold apply. A registry.DownError
// says nothing about the cluster itself.
func (i Inspector) Reach(ctx context.Context, c postgres.Cluster) (*workload.Cluster, error) {
	config, err := i.Management.Of(c).Kubeconfigs.Get(ctx, c.Ref())
	switch {
	case err != nil && failure.ReasonOf(err) == "":
		return nil, i.Management.Of(c).Down(ctx, err)
	case err != nil:
		return nil, err
	case c.Resolved.Imported && c.Resolved.Gateway():
		return i.ReachImport(ctx, c, config)
	case c.Resolved.OwnHosts() && config.Cluster.ProxyURL != "":
		return i.reachSite(ctx, c, config)
	case c.Resolved.Imported || c.Resolved.Endpoint() != "" && !c.HasRun():
		return workload.Connect(config, i.Guard)
	case c.Resolved.OnBalancer():
		if config.Cluster.Server, err = i.readyServer(ctx, c, config.Cluster.Server); err != nil {
			return nil, err
		}
	}
	return workload.Connect(config, dialguard.Anywhere)
}

// readyServer returns a control plane that answers now. The provider takes some seconds to put one into the kubeconfig.
func (i Inspector) readyServer(ctx context.Context, c postgres.Cluster, server string) (string, error) {
	all, err := i.Management.Of(c).Hosts.List(ctx, c.Ref())
	if err != nil {
		return "", i.Management.Of(c).Down(ctx, err)
	}
	if servers := enrolment.APIServers(all); len(servers) > 0 {
		return "https://" + readyz.Choose(ctx, strings.TrimPrefix(server, "https://"), servers), nil
	}
	return server, nil
}

// Inspect returns a cluster's health, with the drift of its nodes and no other, and its UID if it answered.
// Only a cluster that is settled, with no operation changing it, is held to the number and the
// versions of its machines, and to the health of its pods.
func (i Inspector) Inspect(
	ctx context.Context, c postgres.Cluster, settled bool, check func(context.Context) (management.Snapshot, error),
) (resource.Health, string) {
	found, err := i.inspect(ctx, c, settled)
	health := found.Health
	if err == nil && !c.Resolved.Imported {
		var snapshot management.Snapshot
		if snapshot, err = check(ctx); err != nil {
			err = i.Management.Of(c).Down(ctx, err)
		}
		var lacking []string
		if health.WantedNodes, lacking = snapshot.WantedNodes(); settled {
			health.Drift = snapshot.NodeDrift(health.Version, found.Kubelets)
		}
		if settled && health.Nodes < health.WantedNodes {
			short := append([]string{fmt.Sprintf("only %d of %d nodes exist", health.Nodes, health.WantedNodes)}, lacking...)
			health.State, health.Message = resource.Degraded, strings.TrimSuffix(strings.Join(append(short, health.Message), "; "), "; ")
		}
		failed, warnings := snapshot.HostTrouble()
		workload.Degrade(&health, failed...)
		health.Warnings = append(health.Warnings, warnings...)
	}
	if status := i.Management.Of(c).LastStatus(); status.State == resource.ManagementSlow {
		health.Warnings = append(health.Warnings, "its management cluster "+c.Management+" is slow, so its operations and repairs are too")
	}
	site := i.siteOf(ctx, c, err)
	switch {
	case registry.IsDown(err) || c.Resolved.Gateway() && gatewayDown(err):
		health, found.UID = c.Health, ""
		health.State, health.Message, health.Drift = resource.Unknown, err.Error(), nil
	case site.Disconnected():
		health, found.UID = c.Health, ""
		health.State, health.Drift, health.CheckedAt = resource.Unreachable, nil, time.Now()
		health.Message = site.String() + "; the cluster may well be running, and nothing is repaired meanwhile"
	case err != nil:
		health, found.UID = c.Health, ""
		health.State, health.Message, health.Drift, health.CheckedAt = resource.Unreachable, err.Error(), nil, time.Now()
		if c.Holder == "" {
			health.Message = withWayOut(ctx, c, health, check)
		}
	case health.State == resource.Healthy && time.Until(health.CertificatesExpire) < resource.ExpiryNotice:
		health.State = resource.Degraded
		health.Message = "a certificate or Slipway's credential expires at " + health.CertificatesExpire.Format(time.RFC3339)
	}
	health.Message, health.DriftUnknown = fmt.Sprintf("%.1000s", redact.Text(health.Message)), ""
	if health.Since = time.Now(); health.State == c.Health.State {
		health.Since = cmp.Or(c.Health.Since, health.Since)
	}
	if health.Disconnected = health.State == resource.Unreachable && site.Disconnected(); health.Disconnected {
		health.Since = site.SeenAt
	}
	return health, found.UID
}

// withWayOut returns the message of a cluster that is unreachable, which may have used up the time for the check.
func withWayOut(
	ctx context.Context, c postgres.Cluster, health resource.Health, check func(context.Context) (management.Snapshot, error),
) string {
	if c.Health, c.Health.Disconnected = health, false; !c.Resolved.OwnHosts() {
		return health.Message
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if snapshot, err := check(ctx); err == nil && WayOut(c, snapshot) != "" {
		return fmt.Sprintf("%.600s; %s", redact.Text(health.Message), WayOut(c, snapshot))
	}
	return health.Message
}

func (i Inspector) inspect(ctx context.Context, c postgres.Cluster, settled bool) (workload.Inspection, error) {
	w, err := i.Reach(ctx, c)
	if err != nil {
		return workload.Inspection{}, err
	}
	defer w.Close()
	found, err := w.Inspect(ctx)
	if err != nil {
		return found, err
	} else if c.Resolved.Imported && found.UID != c.KubeUID {
		return found, errors.New("another cluster answers at its address")
	}
	if notice := kubeversion.Notice(found.Health.OldestVersion, time.Now()); notice != "" {
		found.Health.Warnings = []string{notice}
	}
	// An operation restarts pods, and waits for them itself.
	if settled && found.Health.Nodes > 0 {
		inspectPods(ctx, w, c.ID, &found.Health)
	}
	return found, nil
}

// inspectPods adds the health of DNS, the pod network and the add-ons. A slow answer does not make the cluster unreachable.
func inspectPods(ctx context.Context, w *workload.Cluster, clusterID string, health *resource.Health) {
	ctx, cancel := context.WithTimeout(ctx, podsTimeout)
	defer cancel()
	system, systemErr := w.CheckSystem(ctx)
	inAddons, err := addons.Unhealthy(ctx, w, clusterID)
	workload.Degrade(health, append(system, inAddons...)...)
	if err := cmp.Or(systemErr, err); err != nil {
		health.Warnings = append(health.Warnings, fmt.Sprintf("DNS and the add-ons could not be checked: %.200s", redact.Text(err.Error())))
	}
}

// AddonDrift says how a cluster's add-ons differ from those that are wanted.
func (i Inspector) AddonDrift(
	ctx context.Context, c postgres.Cluster, wanted []cluster.Addon, secrets applier.Secrets,
) ([]addons.Drift, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	w, err := i.Reach(ctx, c)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	installer, err := addons.New(c.ID, w, ownership.Revision{}, secrets)
	if err != nil {
		return nil, err
	}
	return installer.Drift(ctx, wanted)
}
