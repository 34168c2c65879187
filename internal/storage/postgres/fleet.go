package postgres

import (
	"context"
	"fmt"

	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
)

const (
	// runningVersion is the oldest that a cluster runs, or until it has been seen to run, the one that it is to.
	runningVersion = `coalesce(health->>'oldestVersion', health->>'version', resolved->>'version', '')`
	// checked leaves out the clusters whose delete has begun, since their health is no longer kept up.
	checked     = `status NOT IN ('DELETING', 'DELETE_ERROR', 'DELETED')`
	failed      = `status IN ('BOOTSTRAP_ERROR', 'INSTALL_ERROR', 'UPDATE_ERROR', 'DELETE_ERROR')`
	healthState = `(CASE WHEN ` + checked + ` THEN coalesce(nullif(health->>'state', ''), 'unknown') ELSE 'unknown' END)`
)

// HealthFilters has the condition behind each word that clusters can be listed by.
var HealthFilters = map[string]string{
	"healthy":      healthState + ` = 'healthy'`,
	"degraded":     healthState + ` = 'degraded'`,
	"unreachable":  healthState + ` = 'unreachable'`,
	"unknown":      healthState + ` = 'unknown'`,
	"unhealthy":    healthState + ` IN ('degraded', 'unreachable')`,
	"disconnected": checked + ` AND health->'disconnected' IS NOT NULL`,
	"drifted":      checked + ` AND health->'drift' IS NOT NULL`,
	"attention": fmt.Sprintf(`(%s OR %s AND (status = 'BOOTSTRAPPED' OR health->>'state' IN ('degraded', 'unreachable')
		OR health->'drift' IS NOT NULL OR (health->>'certificatesExpire')::timestamptz < now() + interval '%.0f seconds'
		OR backups->'error' IS NOT NULL OR (backups->>'dueAt')::timestamptz < now() - interval '%.0f seconds'))`,
		failed, checked, resource.ExpiryNotice.Seconds(), resource.BackupGrace.Seconds()),
}

// VersionNumbers matches the part of a version that clusters are sorted by.
const VersionNumbers = `(\d{1,9})\.(\d{1,9})\.(\d{1,9})`

// ClusterOrders has what comes before the name in each order that clusters can be listed in. No index serves these.
var ClusterOrders = map[string]string{
	"name": "",
	"health": `CASE WHEN ` + failed + ` THEN 0 ELSE array_position('{unreachable,degraded,unknown,healthy}'::text[], ` + healthState +
		`) END`,
	"version": `coalesce(regexp_match(` + runningVersion + `, '` + VersionNumbers + `')::int[], '{}')`,
	"age":     `-extract(epoch FROM created_at)`,
}

// A FleetCount counts the clusters of one version.
type FleetCount struct {
	Version                                                         string
	Clusters, Unhealthy, Disconnected, Drifted, WithoutRecentBackup int
}

// CountFleet counts an organization's clusters that are not deleted, or with no organization, all of them.
func (s Clusters) CountFleet(ctx context.Context, organization string) ([]FleetCount, error) {
	return all[FleetCount](ctx, s.conn, `SELECT `+runningVersion+` AS version, count(*) AS clusters,
			count(*) FILTER (WHERE `+HealthFilters["unhealthy"]+`) AS unhealthy,
			count(*) FILTER (WHERE `+HealthFilters["disconnected"]+`) AS disconnected,
			count(*) FILTER (WHERE `+HealthFilters["drifted"]+`) AS drifted,
			count(*) FILTER (WHERE `+checked+` AND health->'endpoint' IS NOT NULL AND resolved->'imported' IS NULL AND (
				coalesce((backups->>'latestAt')::timestamptz < now() - $2::interval, true)
				OR (backups->>'dueAt')::timestamptz < now() - $3::interval)) AS without_recent_backup
		FROM clusters WHERE deleted_at IS NULL AND $1 IN (organization, '') GROUP BY 1`,
		organization, resource.RecentBackup, resource.BackupGrace)
}

// WithMaintenance returns a page, by ID, of the running clusters that no operation has, and that have a window or autoPatch.
func (s Clusters) WithMaintenance(ctx context.Context, after string, limit int) ([]Cluster, error) {
	return all[Cluster](ctx, s.conn, selectClusters+`WHERE id > $1 AND status = 'RUNNING' AND holder = '' AND NOT paused
		AND spec->'maintenance' IS NOT NULL ORDER BY id LIMIT $2`, after, limit)
}

// AddEdits notes what a rollout or an automatic patch changes in a cluster's file.
func (s Clusters) AddEdits(ctx context.Context, id string, r rollout.Record) error {
	return s.run(ctx, `INSERT INTO file_edits (cluster_id, by, edits) VALUES ($1, $2, $3)`, id, text(r.By), r.Edits)
}

// Edits returns the latest 200 that AddEdits has noted, newest first.
func (s Clusters) Edits(ctx context.Context, id string) ([]rollout.Record, error) {
	return all[rollout.Record](ctx, s.conn, `SELECT by, at, edits FROM file_edits WHERE cluster_id = $1 ORDER BY id DESC LIMIT 200`, id)
}
