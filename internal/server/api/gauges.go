package api

import (
	"cmp"
	"context"
	"sync"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/telemetry"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// gauges adds the metrics that describe the whole installation. /metrics needs no token, so none of
// them names an organization, a cluster or a host.
func (s *Server) gauges() {
	s.Telemetry.Gauge("slipway_clusters", "Clusters that are not deleted.", []string{"status", "health"},
		func(ctx context.Context) ([]telemetry.Sample, error) {
			tallies, err := s.DB.Clusters.CountByStatus(ctx)
			var samples []telemetry.Sample
			for _, t := range tallies {
				samples = append(samples, telemetry.Sample{Labels: []string{t.Status, t.Health}, Value: float64(t.Count)})
			}
			return samples, err
		})
	s.Telemetry.Gauge("slipway_installs_waiting", "Creates that wait for an install slot.", nil,
		func(ctx context.Context) ([]telemetry.Sample, error) {
			waiting, err := s.DB.InstallQueue.Length(ctx)
			return []telemetry.Sample{{Value: float64(waiting)}}, err
		})
	s.Telemetry.Gauge("slipway_rollouts", "Rollouts that have not ended.", []string{"state"},
		func(ctx context.Context) ([]telemetry.Sample, error) {
			open, err := s.DB.Rollouts.Open(ctx)
			counts := map[resource.RolloutState]float64{resource.RolloutRunning: 0, resource.Paused: 0, resource.Halted: 0}
			for _, r := range open {
				counts[r.State]++
			}
			var samples []telemetry.Sample
			for state, count := range counts {
				samples = append(samples, telemetry.Sample{Labels: []string{string(state)}, Value: count})
			}
			return samples, err
		})
	s.Telemetry.Gauge("slipway_webhook_deliveries_retrying", "Deliveries to webhooks that have failed, and will be tried again.", nil,
		func(ctx context.Context) ([]telemetry.Sample, error) {
			retrying, err := s.DB.Webhooks.CountRetrying(ctx)
			return []telemetry.Sample{{Value: float64(retrying)}}, err
		})
	s.Telemetry.Gauge("slipway_hosts", "Own hosts that are enrolled.", []string{"phase"},
		func(ctx context.Context) ([]telemetry.Sample, error) {
			counts, err := s.countHosts(ctx)
			var samples []telemetry.Sample
			for _, phase := range hosts.HostPhases {
				samples = append(samples, telemetry.Sample{Labels: []string{string(phase)}, Value: float64(counts[phase])})
			}
			return samples, err
		})
	s.Telemetry.Gauge("slipway_cluster_concerns", "Clusters that need someone to look at them.", []string{"concern"},
		func(ctx context.Context) ([]telemetry.Sample, error) {
			c, err := s.DB.Clusters.CountConcerns(ctx, resource.ExpiryNotice, 3*s.Config.Worker.HealthInterval)
			versions, versionsErr := s.DB.Clusters.CountByVersion(ctx)
			bySupport := map[kubeversion.Support]float64{}
			for _, v := range versions {
				bySupport[kubeversion.SupportOf(v.Version, time.Now())] += v.Count
			}
			return []telemetry.Sample{
				{Labels: []string{"near-end-of-life"}, Value: bySupport[kubeversion.Ending]},
				{Labels: []string{"end-of-life"}, Value: bySupport[kubeversion.Ended]},
				{Labels: []string{"drift"}, Value: c.Drift},
				{Labels: []string{"certificates"}, Value: c.Certificates},
				{Labels: []string{"unchecked"}, Value: c.Unchecked},
				{Labels: []string{"backup-failed"}, Value: c.BackupFailed},
				{Labels: []string{"backup-overdue"}, Value: c.BackupOverdue},
				{Labels: []string{"disconnected"}, Value: c.Disconnected},
			}, cmp.Or(err, versionsErr)
		})
	s.managementGauge("slipway_management_cluster_up", "1 if this replica reaches it.",
		func(ctx context.Context, m postgres.ManagementCluster, _ int) float64 {
			return telemetry.Flag(s.stateOf(ctx, m) != resource.ManagementDown).Value
		})
	s.managementGauge("slipway_management_cluster_slow", "1 if it took over two seconds to answer this replica.",
		func(_ context.Context, m postgres.ManagementCluster, _ int) float64 {
			return telemetry.Flag(s.Management.Named(m.Name).LastStatus().State == resource.ManagementSlow).Value
		})
	s.managementGauge("slipway_management_cluster_clusters", "Clusters that it has.",
		func(_ context.Context, _ postgres.ManagementCluster, clusters int) float64 { return float64(clusters) })
	s.managementGauge("slipway_management_cluster_capacity", "Clusters that it is sized for.",
		func(_ context.Context, m postgres.ManagementCluster, _ int) float64 { return float64(m.Capacity) })
}

func (s *Server) managementGauge(name, help string, value func(context.Context, postgres.ManagementCluster, int) float64) {
	s.Telemetry.Gauge(name, help, []string{"management_cluster"}, func(ctx context.Context) ([]telemetry.Sample, error) {
		all, listErr := s.Management.Records(ctx)
		counts, err := s.DB.ManagementClusters.CountClusters(ctx)
		var samples []telemetry.Sample
		for _, m := range all {
			samples = append(samples, telemetry.Sample{Labels: []string{m.Name}, Value: value(ctx, m, counts[m.Name])})
		}
		return samples, cmp.Or(listErr, err)
	})
}

// stateOf asks only a lone management cluster, which is not probed.
func (s *Server) stateOf(ctx context.Context, m postgres.ManagementCluster) resource.ManagementState {
	if s.Management.Several(ctx) {
		return s.Management.Named(m.Name).LastStatus().State
	}
	return s.Management.Named(m.Name).Status(ctx).State
}

func (s *Server) countHosts(ctx context.Context) (map[hosts.HostPhase]int, error) {
	var mu sync.Mutex
	total := map[hosts.HostPhase]int{}
	return total, s.Management.Each(ctx, func(m *registry.Connection) error {
		if m.LastStatus().State == resource.ManagementSlow {
			return nil
		}
		counts, err := m.Hosts.Count(ctx)
		mu.Lock()
		defer mu.Unlock()
		for phase, count := range counts {
			total[phase] += count
		}
		return err
	})
}
