package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"
	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/operation/locations"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/backups"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload"
)

// Backups takes clusters' backups, and prunes them.
type Backups struct {
	db        *postgres.DB
	secrets   management.Secrets
	locations locations.Locations
	inspector inspect.Inspector
	// slots bound the memory of each reason's backups, so that a fleet's schedules hold up no upgrade and no restore.
	slots map[resource.BackupReason]*semaphore.Weighted
}

func backupSlots(each int) map[resource.BackupReason]*semaphore.Weighted {
	slots := map[resource.BackupReason]*semaphore.Weighted{}
	for _, reason := range []resource.BackupReason{resource.OnDemand, resource.Scheduled, resource.BeforeUpgrade, resource.BeforeRestore} {
		slots[reason] = semaphore.NewWeighted(int64(each))
	}
	return slots
}

// A BackupResult is a backup's ID, or for one that is optional and has failed, a warning.
type BackupResult struct {
	ID      string `json:"id,omitempty"`
	Warning string `json:"warning,omitempty"`
}

// TakeBackup writes the operation's backup, and verifies it. Each attempt writes under an ID of its own, so one that is
// late cannot spoil another's.
func (a *Backups) TakeBackup(ctx context.Context, _ StepRef) (BackupResult, error) {
	j := jobOf(ctx)
	held, stop := j.whileHeld(ctx)
	defer stop()
	m, err := a.take(held, j)
	switch wanted := j.op.Acceptance.Backup; {
	case held.Err() != nil && err != nil:
		return BackupResult{}, context.Cause(held)
	case err == nil:
		next := cluster.NextBackup(j.cluster.Spec.Backup, j.cluster.ID, m.CreatedAt)
		record := postgres.BackupRecord{Latest: m.ID, LatestAt: m.CreatedAt, Schedule: j.cluster.Spec.Backup.Schedule, DueAt: next}
		return BackupResult{ID: m.ID}, a.db.Clusters.NoteBackup(ctx, j.cluster.ID, record, "error", "schedule", "dueAt")
	case failure.ReasonOf(err) == "":
		return BackupResult{}, err
	case wanted.Optional:
		return BackupResult{Warning: "The cluster could not be backed up first: " + redact.Text(err.Error())}, nil
	}
	message := fmt.Sprintf("%.600s", redact.Text(err.Error()))
	if err := a.db.Clusters.NoteBackup(ctx, j.cluster.ID, postgres.BackupRecord{Error: message}); err != nil {
		return BackupResult{}, err
	}
	if j.op.Acceptance.Backup.Reason == resource.BeforeUpgrade {
		message += ". To upgrade without a backup, take backup out of the file"
	}
	return BackupResult{}, failure.New(failure.BackupFailed, "the backup of %s failed: %s", j.cluster.Name, message)
}

func (a *Backups) take(ctx context.Context, j job) (m backup.Manifest, err error) {
	wanted := j.op.Acceptance.Backup
	slots := a.slots[wanted.Reason]
	if !slots.TryAcquire(1) {
		j.showWait(ctx, "other clusters' backups to end, since the setting worker.backups limits how many run at once")
		if err := slots.Acquire(ctx, 1); err != nil {
			return m, err
		}
		j.showWait(ctx, "")
	}
	defer slots.Release(1)
	store, err := a.locations.Open(ctx, wanted.Location, j.op.Acceptance.Target)
	if err != nil {
		return m, err
	}
	if activity.GetInfo(ctx).Attempt > 1 {
		// If the listing fails, a second backup does no harm.
		all, _ := store.List(ctx)
		if i := slices.IndexFunc(all,
			func(b backup.Listed) bool { return backup.TakenBy(b.ID, j.op.FirstRunID) && b.Damage == "" }); i >= 0 {
			return all[i].Manifest, nil
		}
	}
	contents, err := a.contents(ctx, j)
	if err != nil {
		return m, err
	}
	patience := j.op.Acceptance.Deadlines.Release
	if wanted.Optional {
		patience = 0
	}
	err = j.persist(ctx, patience, func(ctx context.Context) error {
		w, err := a.inspector.Reach(ctx, j.cluster)
		if err != nil {
			return err
		}
		defer w.Close()
		m, err = write(ctx, j, w, store, contents)
		return err
	})
	return m, err
}

// contents returns all of the backup that does not come from the cluster itself.
func (a *Backups) contents(ctx context.Context, j job) (backup.Contents, error) {
	revision, err := a.db.Revisions.Get(ctx, j.cluster.ID, j.cluster.Revision)
	if err != nil {
		return backup.Contents{}, err
	}
	c := backup.Contents{File: revision.Asked, Resolved: revision.State, Secrets: map[string][]byte{}}
	output, err := admission.Render(ctx, a.db.Templates, revision)
	if err != nil {
		return c, err
	}
	for _, name := range output.Secrets() {
		// Shared secrets are the installation's, and not the organization's to keep.
		if strings.HasPrefix(name, cluster.SharedPrefix) {
			continue
		}
		if value, err := a.secrets.Value(ctx, j.cluster.Organization, name); err == nil {
			c.Secrets[name] = []byte(value)
		} else if failure.ReasonOf(err) != failure.NotFound {
			return c, err
		}
	}
	c.Authorities, err = j.mgmt.ClusterSecrets.Authorities(ctx, j.ref)
	c.Manifest = backup.Manifest{
		Format: backup.Format, Organization: j.cluster.Organization, Cluster: j.cluster.Name, ClusterID: j.cluster.ID,
		Reason: j.op.Acceptance.Backup.Reason, Revision: revision.Number, Authority: c.Authorities.Digest(),
	}
	return c, err
}

func write(ctx context.Context, j job, w *workload.Cluster, store backups.Store, c backup.Contents) (_ backup.Manifest, err error) {
	m := &c.Manifest
	m.CreatedAt = time.Now().UTC()
	m.ID = backup.NewID(m.CreatedAt, j.op.FirstRunID)
	snapshot, err := w.Snapshot(ctx, c.Authorities)
	if err == nil {
		defer snapshot.Close()
		m.Version, err = w.Version(ctx)
	}
	if err != nil {
		return *m, fmt.Errorf("the cluster gives no snapshot of its etcd: %w", err)
	}
	m.EtcdRevision = snapshot.Revision
	if err := store.Write(ctx, snapshot, c); err != nil {
		// What this cannot remove, the next backup does.
		lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = store.Remove(lasting, m.ID)
		return *m, fmt.Errorf("it could not be written to the location %s: %w", store.Location, err)
	}
	return *m, nil
}

// PruneBackups removes the backups that the cluster no longer keeps, and what attempts have left unfinished.
// The new backup is good whatever happens here, so it returns a warning in place of a location's error.
func (a *Backups) PruneBackups(ctx context.Context, _ StepRef) (string, error) {
	j := jobOf(ctx)
	wanted := j.op.Acceptance.Backup
	store, err := a.locations.Open(ctx, wanted.Location, j.op.Acceptance.Target)
	if err != nil && failure.ReasonOf(err) == "" {
		return "", err
	} else if err == nil {
		bounded, cancel := context.WithTimeout(ctx, 4*time.Minute)
		defer cancel()
		err = a.prune(bounded, j, store)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Sprintf("Old backups could not be removed from %s: %.600s", wanted.Location, redact.Text(err.Error())), nil
	}
	return "", ctx.Err()
}

func (a *Backups) prune(ctx context.Context, j job, store backups.Store) error {
	all, listErr := store.List(ctx)
	unfinished, uploadsErr := store.Unfinished(ctx)
	// Read after the listing, this has every operation that may still be writing something in that.
	running, err := a.db.Operations.Running(ctx, j.cluster.ID)
	if err := errors.Join(listErr, err); err != nil {
		return err
	}
	var restoring []string
	for _, op := range running {
		if restoring = append(restoring, op.Acceptance.Restore.Backup); op.ID != j.op.ID {
			unfinished = slices.DeleteFunc(unfinished, func(id string) bool { return backup.TakenBy(id, op.FirstRunID) })
		}
	}
	for _, id := range backup.Surplus(all, j.cluster.ID, j.op.Acceptance.Backup.Keep, restoring...) {
		if err := store.Remove(ctx, id); err != nil {
			return err
		}
	}
	for _, id := range unfinished {
		if err := store.RemoveIfUnfinished(ctx, id); err != nil {
			return err
		}
	}
	return uploadsErr
}
