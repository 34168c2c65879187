package postgres

import (
	"context"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

// BackupLocations has the organizations' backup locations.
type BackupLocations struct{ conn }

// Get returns one. In a transaction, it cannot be deleted until that ends.
func (s BackupLocations) Get(ctx context.Context, organization, name string) (resource.BackupLocation, error) {
	return first(column[resource.BackupLocation](ctx, s.conn,
		`SELECT location FROM backup_locations WHERE organization = $1 AND name = $2 FOR KEY SHARE`, organization, text(name)))
}

// List returns all of an organization's, by name.
func (s BackupLocations) List(ctx context.Context, organization string) ([]resource.BackupLocation, error) {
	return column[resource.BackupLocation](ctx, s.conn,
		`SELECT location FROM backup_locations WHERE organization = $1 ORDER BY name`, organization)
}

// Save makes or changes one.
func (s BackupLocations) Save(ctx context.Context, organization string, l resource.BackupLocation) error {
	return s.run(ctx, `INSERT INTO backup_locations VALUES ($1, $2, $3) ON CONFLICT (organization, name) DO UPDATE SET location = $3`,
		organization, l.Name, l)
}

// Delete forgets one that no cluster's file names.
func (s BackupLocations) Delete(ctx context.Context, organization, name string) error {
	return s.transact(ctx, func(tx *DB) error {
		if err := tx.touch(ctx, `DELETE FROM backup_locations WHERE organization = $1 AND name = $2`, organization,
			text(name)); err != nil {
			return err
		}
		users, err := column[string](ctx, tx.conn, `SELECT name FROM clusters
			WHERE organization = $1 AND deleted_at IS NULL AND spec->'backup'->>'location' = $2 ORDER BY name LIMIT 5`, organization, name)
		if len(users) > 0 {
			return failure.New(failure.InUse,
				"the backup location %s is in use by clusters, such as %s; take it out of their files first",
				name, strings.Join(users, ", "))
		}
		return err
	})
}

// BackupRecord is how a cluster's backups are doing.
type BackupRecord struct {
	Latest   string    `json:"latest,omitempty"`
	LatestAt time.Time `json:"latestAt,omitzero"`
	// Error is set from a failed attempt until the next backup, or a change of the location.
	Error string `json:"error,omitempty"`
	// Schedule is the one that DueAt was worked out from. DueAt stays in the past until a backup has succeeded.
	Schedule string    `json:"schedule,omitempty"`
	DueAt    time.Time `json:"dueAt,omitzero"`
	// StartedAt is when the schedule last started one.
	StartedAt time.Time `json:"startedAt,omitzero"`
}

// BackupStatus returns what the API says of a cluster's backups.
func (c Cluster) BackupStatus(now time.Time) resource.BackupStatus {
	b := c.Backups
	status := resource.BackupStatus{State: resource.BackupsOK, Latest: b.Latest, LatestAt: b.LatestAt, Error: b.Error}
	if b.Schedule == c.Spec.Backup.Schedule {
		status.DueAt = b.DueAt
	}
	switch {
	case b.Error != "":
		status.State = resource.BackupFailed
	case !status.DueAt.IsZero() && now.Sub(b.DueAt) > resource.BackupGrace:
		status.State = resource.BackupOverdue
	case b.Latest == "" && c.Spec.Backup.Location == "":
		return resource.BackupStatus{}
	case b.Latest == "":
		status.State = resource.NoBackup
	}
	return status
}

// NoteBackup merges the fields that are set into a cluster's record, and removes those that are named by their JSON keys.
func (s Clusters) NoteBackup(ctx context.Context, id string, set BackupRecord, remove ...string) error {
	set.Error = text(set.Error)
	return s.run(ctx, `UPDATE clusters SET backups = (backups - coalesce($3::text[], '{}')) || $2 WHERE id = $1`, id, set, remove)
}

// WithSchedules returns a page, by ID, of the clusters that have a schedule of backups, or had one when they were last looked at.
func (s Clusters) WithSchedules(ctx context.Context, after string, limit int) ([]Cluster, error) {
	return all[Cluster](ctx, s.conn, selectClusters+`WHERE id > $1 AND deleted_at IS NULL
		AND (backups ? 'schedule' OR spec->'backup'->>'schedule' IS NOT NULL) ORDER BY id LIMIT $2`, after, limit)
}
