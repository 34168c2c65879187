package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
)

// A Cluster is a cluster's record. Only workflows write it.
type Cluster struct {
	ID           string
	Organization string
	Name         string
	Status       cluster.Status
	// Management names the management cluster that has it.
	Management string
	// Spec is the file that was last accepted, and Resolved where that leads.
	Spec       cluster.Spec
	Resolved   cluster.Resolved
	Generation int
	// HighestGeneration is above Generation once a file has been put back.
	HighestGeneration int
	// Revision is the last one that was begun, and Installed whether any has been applied.
	Revision  int
	Installed bool
	// Holder is the operation that has the cluster, if any, and LastOperation the latest that had it.
	Holder        string
	LastOperation string
	Repository    string
	KubeUID       string
	Paused        bool
	Health        resource.Health
	Backups       BackupRecord
	CreatedAt     time.Time
	UpdatedAt     time.Time
	DeletedAt     *time.Time
}

const selectClusters = `SELECT id, organization, name, status, spec, resolved, generation, highest_generation, revision, installed, holder,
	last_operation, repository, kube_uid, paused, health, backups, management, created_at, updated_at, deleted_at FROM clusters `

// Ref names the cluster in the management cluster and in git.
func (c Cluster) Ref() ownership.Ref {
	// The history of a deleted organization has a suffix that its repositories lack.
	organization, _, _ := strings.Cut(c.Organization, "~")
	return ownership.Ref{Organization: organization, Name: c.Name, ID: c.ID, AdoptedIn: c.Resolved.AdoptedIn}
}

// HasRun reports whether the cluster has ever been seen running, and so may hold users' work.
func (c Cluster) HasRun() bool { return c.Health.Endpoint != "" }

// ETag changes with the file, and differs between clusters that have had one name.
func (c Cluster) ETag() string { return fmt.Sprintf(`"%s-%d"`, c.ID, c.Generation) }

// Matches fails unless the cluster has an entity tag, or an ID. With neither, any cluster will do.
func (c Cluster) Matches(wanted string) error {
	if wanted != "" && wanted != c.ID && wanted != c.ETag() {
		return failure.New(failure.PreconditionFailed,
			"%s has changed since it was read: its ETag is %s, not %s; read it again", c.Name, c.ETag(), wanted)
	}
	return nil
}

// Clusters has the record of every cluster, deleted ones too.
type Clusters struct{ conn }

// Get returns a cluster by its ID, deleted or not.
func (s Clusters) Get(ctx context.Context, id string) (Cluster, error) {
	return first(all[Cluster](ctx, s.conn, selectClusters+`WHERE id = $1`, id))
}

// Named returns the cluster that has a name now.
func (s Clusters) Named(ctx context.Context, organization, name string) (Cluster, error) {
	return first(all[Cluster](ctx, s.conn,
		selectClusters+`WHERE organization = $1 AND name = $2 AND deleted_at IS NULL`, organization, name))
}

// WithUID returns the cluster whose kube-system namespace has a UID.
func (s Clusters) WithUID(ctx context.Context, uid string) (Cluster, error) {
	return first(all[Cluster](ctx, s.conn, selectClusters+`WHERE kube_uid = $1 AND kube_uid <> '' AND deleted_at IS NULL`, uid))
}

// CheckNotAdopted fails if another record has adopted the same Cluster. It holds until the transaction ends.
func (s Clusters) CheckNotAdopted(ctx context.Context, c Cluster) error {
	return s.transact(ctx, func(tx *DB) error {
		if err := tx.LockName(ctx, "", "adopt "+c.Ref().Key().String()); err != nil {
			return err
		}
		others, err := column[string](ctx, tx.conn, `SELECT organization FROM clusters
			WHERE management = $1 AND resolved->>'adoptedIn' = $2 AND name = $3 AND id <> $4 AND deleted_at IS NULL`,
			c.Management, c.Resolved.AdoptedIn, c.Name, c.ID)
		if len(others) > 0 {
			return failure.New(failure.NameTaken, "the organization %s has adopted %s already", others[0], c.Name)
		}
		return err
	})
}

// Lock is Named, and keeps the row as it is until the transaction ends.
func (s Clusters) Lock(ctx context.Context, organization, name string) (Cluster, error) {
	return first(all[Cluster](ctx, s.conn,
		selectClusters+`WHERE organization = $1 AND name = $2 AND deleted_at IS NULL FOR UPDATE`, organization, name))
}

// Save writes what an acceptance decides, of a new cluster or of one that is locked.
func (s Clusters) Save(ctx context.Context, c Cluster) error {
	return s.run(ctx, `
		INSERT INTO clusters (id, organization, name, status, spec, resolved, generation, labels, cloud_account, ranges,
			holder, last_operation, kube_uid, paused, health, created_at, management)
		VALUES ($1, $2, $3, $4, $5, $6, $7, coalesce($8, '{}'::jsonb), $9, coalesce($10, '{}'::cidr[]), $11, $12, $13, $14, $15, $16, $17)
		ON CONFLICT (id) DO UPDATE SET status = $4, spec = $5, resolved = $6, generation = $7, labels = excluded.labels,
			highest_generation = greatest(clusters.highest_generation, clusters.generation),
			ranges = excluded.ranges, holder = $11, last_operation = $12, paused = $14, updated_at = now()`,
		c.ID, c.Organization, c.Name, c.Status, c.Spec, c.Resolved, c.Generation, c.Spec.Labels, c.Spec.CloudAccount,
		cluster.Ranges(c.Resolved.Network), c.Holder, c.LastOperation, c.KubeUID, c.Paused, c.Health, c.CreatedAt,
		cmp.Or(c.Management, cluster.DefaultManagement))
}

// TakenRanges returns the ranges of an organization's clusters, but for one.
func (s Clusters) TakenRanges(ctx context.Context, organization, except string) ([]netip.Prefix, error) {
	return column[netip.Prefix](ctx, s.conn,
		`SELECT DISTINCT unnest(ranges) FROM clusters WHERE organization = $1 AND id <> $2 AND deleted_at IS NULL`, organization, except)
}

// SetPaused notes what a pause or a resume wants, unless that has ended, or a later one of these kinds has begun.
func (s Clusters) SetPaused(ctx context.Context, op Operation, paused bool, kinds ...string) error {
	return s.run(ctx, `
		UPDATE clusters SET paused = $3, updated_at = now() FROM operations o
		WHERE clusters.id = $1 AND o.id = $2 AND o.ended_at IS NULL AND NOT EXISTS (
			SELECT FROM operations later WHERE (later.organization, later.cluster_name) = (o.organization, o.cluster_name)
			AND later.requested_at > o.requested_at AND later.kind = ANY($4) AND later.steps <> '[]')`,
		op.ClusterID, op.ID, paused, kinds)
}

// SetRepository notes where a cluster's repository is.
func (s Clusters) SetRepository(ctx context.Context, id, address string) error {
	return s.run(ctx, `UPDATE clusters SET repository = $2 WHERE id = $1`, id, address)
}

// SetHealth records a health check, and the cluster's UID unless another record has that. A check that
// began before the cluster's latest operation is out of date, and is dropped.
func (s Clusters) SetHealth(ctx context.Context, c Cluster, kubeUID string, health resource.Health) error {
	return s.transact(ctx, func(tx *DB) error {
		old, err := first(column[resource.Health](ctx, tx.conn, `
			UPDATE clusters SET health = $3, kube_uid = CASE
				WHEN $2 = '' OR EXISTS (SELECT FROM clusters WHERE kube_uid = $2 AND kube_uid <> '' AND deleted_at IS NULL)
					THEN kube_uid ELSE $2 END
			FROM (SELECT health FROM clusters WHERE id = $1 FOR NO KEY UPDATE) old
			WHERE id = $1 AND deleted_at IS NULL AND last_operation = $4 AND holder = $5 AND management = $6 RETURNING old.health`,
			c.ID, kubeUID, health, c.LastOperation, c.Holder, cmp.Or(c.Management, cluster.DefaultManagement)))
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		// That a new cluster is healthy is no news.
		if err != nil || old.State == health.State || old.CheckedAt.IsZero() && health.State == resource.Healthy {
			return err
		}
		return tx.Audit.Add(ctx, resource.AuditEvent{
			Type: resource.HealthChanged, Organization: c.Organization, Cluster: c.Name, Actor: resource.SlipwayActor,
			Action: "CheckHealth", Outcome: string(health.State), Message: cmp.Or(health.Message, "it was "+string(old.State)),
		})
	})
}

// ClaimUID records a cluster's UID, and reports whether no other record has that.
func (s Clusters) ClaimUID(ctx context.Context, id, kubeUID string) (bool, error) {
	return s.exec(ctx, `UPDATE clusters SET kube_uid = $2 WHERE id = $1
		AND NOT EXISTS (SELECT FROM clusters WHERE kube_uid = $2 AND kube_uid <> '' AND deleted_at IS NULL AND id <> $1)`,
		id, text(kubeUID))
}

// WithHostSelectors returns an organization's clusters that may take hosts from its pool, the oldest first.
func (s Clusters) WithHostSelectors(ctx context.Context, organization string) ([]Cluster, error) {
	return all[Cluster](ctx, s.conn,
		selectClusters+`WHERE organization = $1 AND deleted_at IS NULL AND spec::text LIKE '%"hostSelector"%' ORDER BY created_at`,
		organization)
}

// A ClusterFilter selects a page of clusters, which are in the order of Sort, and then of organization, name and ID.
type ClusterFilter struct {
	// Organization is empty for all of them.
	Organization string
	// Status is empty for every status but DELETED.
	Status       cluster.Status
	Labels       map[string]string
	CloudAccount string
	Management   string
	// Health is a key of HealthFilters, and Version an exact or a minor one.
	Health, Version string
	// Search is part of a name, a display name or a label. Sort is a key of ClusterOrders.
	Search, Sort string
	// After is the last cluster of the page before.
	After Cursor
	Limit int
}

// A Cursor is where a cluster is in a list.
type Cursor struct {
	Organization, Name, ID string
	// Status, Health and Version are as they were listed, since the cluster may have moved in the order meanwhile.
	Status, Health, Version string
}

// List returns a page. In the order of names, it costs the same however many clusters there are.
func (s Clusters) List(ctx context.Context, f ClusterFilter) ([]Cluster, error) {
	var matching conditions
	where := matching.add
	order := strings.TrimPrefix(ClusterOrders[f.Sort]+", organization, name, id", ", ")
	if f.Organization != "" {
		where(`organization = ?`, f.Organization)
	}
	switch {
	case ClusterOrders[f.Sort] == "" && f.Organization == "":
		where(`(organization, name, id) > (?, ?, ?)`, f.After.Organization, f.After.Name, f.After.ID)
	case ClusterOrders[f.Sort] == "":
		where(`(name, id) > (?, ?)`, f.After.Name, f.After.ID)
	case f.After.ID != "":
		where(`(`+order+`) > (SELECT `+order+` FROM (SELECT organization, name, id, created_at, ?::text AS status,
			json_build_object('state', ?::text, 'version', ?::text) AS health, resolved
			FROM clusters WHERE id = ? AND ? IN (organization, '')) listed)`,
			f.After.Status, f.After.Health, f.After.Version, f.After.ID, f.Organization)
	}
	if f.Search != "" {
		where(`strpos(lower(concat_ws(' ', name COLLATE "default", spec->>'displayName',
			(SELECT string_agg(key || '=' || value, ' ') FROM jsonb_each_text(labels)))), lower(?)) > 0`, f.Search)
	}
	if f.Status == "" {
		where(`deleted_at IS NULL`)
	} else {
		where(`status = ?`, f.Status)
	}
	if len(f.Labels) > 0 {
		where(`labels @> ?`, f.Labels)
	}
	if f.CloudAccount != "" {
		where(`cloud_account = ? AND cloud_account <> ''`, f.CloudAccount)
	}
	if f.Management != "" {
		where(`management = ?`, f.Management)
	}
	if f.Health != "" {
		where(HealthFilters[f.Health])
	}
	if f.Version != "" {
		where(runningVersion+` ~ ?`, "^v"+regexp.QuoteMeta(strings.TrimPrefix(f.Version, "v"))+"([.+-]|$)")
	}
	return all[Cluster](ctx, s.conn,
		fmt.Sprintf(`%s WHERE %s ORDER BY %s LIMIT %d`, selectClusters, &matching, order, f.Limit), matching.args...)
}

// DeletedAmong returns those of the IDs that the record says are deleted. One that it does not know
// is not among them: after a restore of the database, that may be a running cluster.
func (s Clusters) DeletedAmong(ctx context.Context, ids []string) ([]Cluster, error) {
	return all[Cluster](ctx, s.conn, selectClusters+`WHERE id = ANY($1) AND deleted_at IS NOT NULL`, ids)
}

// Unswept returns deleted clusters that an attempt may still be working on.
func (s Clusters) Unswept(ctx context.Context) ([]Cluster, error) {
	return all[Cluster](ctx, s.conn, selectClusters+`WHERE deleted_at IS NOT NULL AND NOT swept ORDER BY deleted_at LIMIT 1000`)
}

// MarkSwept ends the sweeping of a cluster.
func (s Clusters) MarkSwept(ctx context.Context, id string) error {
	return s.run(ctx, `UPDATE clusters SET swept = true WHERE id = $1`, id)
}

// A StatusCount counts the clusters that have a status and a health.
type StatusCount struct {
	Status, Health string
	Count          int
}

// CountByStatus counts the clusters that are not deleted.
func (s Clusters) CountByStatus(ctx context.Context) ([]StatusCount, error) {
	return all[StatusCount](ctx, s.conn, `SELECT status, coalesce(health->>'state', 'unknown') AS health, count(*) AS count
		FROM clusters WHERE deleted_at IS NULL GROUP BY 1, 2`)
}

// Concerns counts the running clusters that have each kind of trouble.
type Concerns struct{ Drift, Certificates, Unchecked, BackupFailed, BackupOverdue, Disconnected float64 }

// CountConcerns counts clusters that have drifted, whose certificates expire within expiring, whose
// health is older than stale, whose backup has failed or is overdue, and whose site is disconnected.
func (s Clusters) CountConcerns(ctx context.Context, expiring, stale time.Duration) (Concerns, error) {
	return first(all[Concerns](ctx, s.conn, `SELECT
			count(*) FILTER (WHERE status = $1 AND health->'drift' IS NOT NULL)::float AS drift,
			count(*) FILTER (WHERE status = $1 AND (health->>'certificatesExpire')::timestamptz < now() + $2::interval)::float
				AS certificates,
			count(*) FILTER (WHERE status = $1 AND (health->>'checkedAt')::timestamptz < now() - $3::interval)::float AS unchecked,
			count(*) FILTER (WHERE backups ? 'error')::float AS backup_failed,
			count(*) FILTER (WHERE (backups->>'dueAt')::timestamptz < now() - $4::interval)::float AS backup_overdue,
			count(*) FILTER (WHERE health->'disconnected' IS NOT NULL)::float AS disconnected
		FROM clusters WHERE status IN ($1, $5, $6)`,
		cluster.Running, expiring, stale, resource.BackupGrace, cluster.Updating, cluster.UpdateError))
}

// VersionCount is how many clusters run a version, on their API server or a kubelet, and none older.
type VersionCount struct {
	Version string
	Count   float64
}

// CountByVersion counts the clusters that are not deleted, and have been seen to run.
func (s Clusters) CountByVersion(ctx context.Context) ([]VersionCount, error) {
	return all[VersionCount](ctx, s.conn,
		`SELECT coalesce(health->>'oldestVersion', health->>'version') AS version, count(*)::float AS count
		FROM clusters WHERE deleted_at IS NULL AND health->>'version' IS NOT NULL GROUP BY 1`)
}

// MarkInstalled notes that the management cluster is about to get the cluster's manifests, if holder
// still has the cluster.
func (s Clusters) MarkInstalled(ctx context.Context, clusterID, holder string) error {
	return s.touch(ctx, `UPDATE clusters SET installed = true WHERE id = $1 AND holder = $2`, clusterID, holder)
}

func (s Clusters) refuseInUse(ctx context.Context, what string, users ClusterFilter) error {
	users.Limit = 5
	clusters, err := s.List(ctx, users)
	if err != nil || len(clusters) == 0 {
		return err
	}
	var names []string
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	return failure.New(failure.InUse, "%s is in use by clusters, such as %s; delete them first", what, strings.Join(names, ", "))
}
