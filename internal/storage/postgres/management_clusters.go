package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

// A ManagementCluster is the record of one. Its credential is a Secret in the home.
type ManagementCluster struct {
	Name, ID string
	Home     bool
	// Frozen is set while the home's contents are being copied to another.
	Frozen   bool
	Capacity int
	HostsURL string
	// ClusterID is set if it is one of Slipway's own clusters, and Follows if its credential is a copy of that cluster's.
	ClusterID string
	Follows   bool
	Drain     *resource.Drain
	// Deleting is set once the delete of its cluster has begun.
	Deleting  bool
	CreatedAt time.Time
}

const selectManagementClusters = `SELECT name, id, home, frozen_until > now() AS frozen, capacity, hosts_url, cluster_id, follows, drain,
	EXISTS (SELECT FROM clusters c WHERE c.id = cluster_id AND status IN ('DELETING', 'DELETE_ERROR')) AS deleting, created_at
	FROM management_clusters `

// CheckOpen fails if it takes no more clusters.
func (m ManagementCluster) CheckOpen() error {
	switch {
	case m.Deleting:
		return failure.New(failure.WrongStatus, "the management cluster %s is being deleted", m.Name)
	case m.Drain != nil:
		return failure.New(failure.WrongStatus,
			"the management cluster %s takes no clusters since its drain; slipway management uncordon %[1]s changes that", m.Name)
	}
	return nil
}

// ManagementClusters has those that are registered. There is always at least one.
type ManagementClusters struct{ conn }

// List returns all, by name.
func (s ManagementClusters) List(ctx context.Context) ([]ManagementCluster, error) {
	return all[ManagementCluster](ctx, s.conn, selectManagementClusters+`ORDER BY name`)
}

// Get returns one.
func (s ManagementClusters) Get(ctx context.Context, name string) (ManagementCluster, error) {
	return first(all[ManagementCluster](ctx, s.conn, selectManagementClusters+`WHERE name = $1`, text(name)))
}

// LockShared is Get, and keeps the row from being removed or drained until the transaction ends.
func (s ManagementClusters) LockShared(ctx context.Context, name string) (ManagementCluster, error) {
	if err := s.touch(ctx, `SELECT FROM management_clusters WHERE name = $1 FOR SHARE`, text(name)); err != nil {
		return ManagementCluster{}, err
	}
	return s.Get(ctx, name)
}

// Lock is Get, and keeps clusters from coming to it until the transaction ends.
func (s ManagementClusters) Lock(ctx context.Context, name string) (ManagementCluster, error) {
	return first(all[ManagementCluster](ctx, s.conn, selectManagementClusters+`WHERE name = $1 FOR UPDATE`, text(name)))
}

// LockOfCluster is Lock for the one that is a cluster of Slipway's.
func (s ManagementClusters) LockOfCluster(ctx context.Context, clusterID string) (ManagementCluster, error) {
	return first(all[ManagementCluster](ctx, s.conn, selectManagementClusters+`WHERE cluster_id = $1 FOR UPDATE`, clusterID))
}

// Save registers one, or changes its registration.
func (s ManagementClusters) Save(ctx context.Context, m ManagementCluster) error {
	return s.run(ctx, `INSERT INTO management_clusters (name, id, capacity, hosts_url, cluster_id, follows) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (name) DO UPDATE SET id = $2, capacity = $3, hosts_url = $4, cluster_id = $5, follows = $6`,
		m.Name, m.ID, m.Capacity, m.HostsURL, m.ClusterID, m.Follows)
}

// Delete removes the record.
func (s ManagementClusters) Delete(ctx context.Context, name string) error {
	return s.touch(ctx, `DELETE FROM management_clusters WHERE name = $1`, name)
}

// CheckUnused fails if anything of Slipway's is in a management cluster, or is on its way there. It must be locked.
func (s ManagementClusters) CheckUnused(ctx context.Context, m ManagementCluster) error {
	drain := "run slipway management drain " + m.Name + " --to NAME first"
	clusters, err := column[string](ctx, s.conn,
		`SELECT organization || '/' || name FROM clusters WHERE management = $1 AND deleted_at IS NULL ORDER BY 1 LIMIT 5`, m.Name)
	switch {
	case len(clusters) > 0:
		return failure.New(failure.InUse, "the management cluster %s still has clusters, such as %s; delete them, or %s",
			m.Name, strings.Join(clusters, ", "), drain)
	case err != nil:
		return err
	case m.Home:
		return failure.New(failure.InUse, "the management cluster %s has Slipway's secrets; %s", m.Name, drain)
	}
	users, err := column[string](ctx, s.conn, `
		SELECT 'the organization ' || name || ' sends its clusters there; change that with slipway org set'
			FROM organizations WHERE management_cluster = $1
		UNION ALL SELECT 'the operation ' || id || ' is using it; wait until that has ended'
			FROM operations WHERE ended_at IS NULL AND $1 IN (acceptance->>'management', acceptance->>'moveTo')
		UNION ALL SELECT name || ' is being drained to it' FROM management_clusters WHERE drain->>'to' = $1 AND drain->>'state' = $2
		LIMIT 1`, m.Name, resource.Running)
	if len(users) > 0 {
		return failure.New(failure.InUse, "the management cluster %s is in use: %s", m.Name, users[0])
	}
	return err
}

// CountClusters counts those that are not deleted, by their management cluster.
func (s ManagementClusters) CountClusters(ctx context.Context) (map[string]int, error) {
	rows, err := all[struct {
		Management string
		Count      int
	}](ctx, s.conn, `SELECT management, count(*) FROM clusters WHERE deleted_at IS NULL GROUP BY 1`)
	counts := map[string]int{}
	for _, row := range rows {
		counts[row.Management] = row.Count
	}
	return counts, err
}

// OfNamespace names those that have, or last had, the cluster of an ID or a cluster that was adopted in a namespace.
func (s ManagementClusters) OfNamespace(ctx context.Context, namespace, clusterID string) ([]string, error) {
	return column[string](ctx, s.conn, `SELECT name FROM management_clusters WHERE name IN (
		SELECT management FROM clusters WHERE id = $2
		UNION SELECT management FROM clusters WHERE deleted_at IS NULL AND resolved->>'adoptedIn' = $1)`, text(namespace), text(clusterID))
}

// HandOver makes a management cluster that of a cluster, if holder still has the cluster.
func (s ManagementClusters) HandOver(ctx context.Context, clusterID, holder, to string) error {
	return s.touch(ctx, `UPDATE clusters SET management = $3, updated_at = now() WHERE id = $1 AND holder = $2`, clusterID, holder, to)
}

// SetDrain records how far one is. With nil, the management cluster takes clusters again.
func (s ManagementClusters) SetDrain(ctx context.Context, name string, drain *resource.Drain) error {
	return s.touch(ctx, `UPDATE management_clusters SET drain = $2 WHERE name = $1`, name, drain)
}

// ToDrain returns clusters that a drain has yet to try, first those that no operation has.
func (s ManagementClusters) ToDrain(ctx context.Context, name, requester string, since time.Time, limit int) ([]Cluster, error) {
	return all[Cluster](ctx, s.conn, selectClusters+`c WHERE management = $1 AND deleted_at IS NULL AND NOT EXISTS (
			SELECT FROM operations o WHERE (o.organization, o.cluster_name) = (c.organization, c.name)
			AND requester = $2 AND requested_at >= $3)
		ORDER BY holder <> '', organization, name LIMIT $4`, name, requester, since, limit)
}

// LeftByDrain says of some of the clusters that a drain has tried why they are still there.
func (s ManagementClusters) LeftByDrain(ctx context.Context, name, requester string, limit int) ([]string, error) {
	return column[string](ctx, s.conn, `SELECT organization || '/' || name || coalesce(': ' || (
			SELECT failure->>'message' FROM operations o WHERE (o.organization, o.cluster_name) = (c.organization, c.name)
			AND requester = $2 ORDER BY requested_at DESC LIMIT 1), '')
		FROM clusters c WHERE management = $1 AND deleted_at IS NULL ORDER BY 1 LIMIT $3`, name, requester, limit)
}

// Redirect has the organizations that send their clusters to one management cluster send them to another.
func (s ManagementClusters) Redirect(ctx context.Context, from, to string) error {
	return s.run(ctx, `UPDATE organizations SET management_cluster = $2 WHERE management_cluster = $1`, from, to)
}

// Freeze keeps the home's contents as they are for a while. With zero, it lets them change again. It fails with ErrNotFound for
// one that is not the home.
func (s ManagementClusters) Freeze(ctx context.Context, name string, length time.Duration) error {
	return s.touch(ctx, `UPDATE management_clusters SET frozen_until = now() + $2::interval WHERE name = $1 AND home`, name, length)
}

// MoveHome fails with ErrNotFound unless the home is still frozen.
func (s ManagementClusters) MoveHome(ctx context.Context, from, to string) error {
	return s.transact(ctx, func(tx *DB) error {
		err := tx.touch(ctx,
			`UPDATE management_clusters SET home = false, frozen_until = now() WHERE name = $1 AND home AND frozen_until > now()`, from)
		if err != nil {
			return err
		}
		return tx.touch(ctx, `UPDATE management_clusters SET home = true WHERE name = $1`, to)
	})
}
