package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// backupRetry is the longest that a scheduled backup which has failed waits to be tried again.
const backupRetry = time.Hour

// A BackupScheduler starts the backups that clusters' schedules want.
type BackupScheduler struct {
	records    postgres.Clusters
	operations postgres.Operations
	audit      postgres.Audit
	temporal   *temporalclient.Client
}

// StartDueBackups starts one for each cluster that is due, however many times it has missed, and returns how many it started.
func (a *BackupScheduler) StartDueBackups(ctx context.Context) (int, error) {
	var errs []error
	for started, after := 0, ""; ; {
		page, err := a.records.WithSchedules(ctx, after, 500)
		if err != nil || len(page) == 0 {
			return started, errors.Join(append(errs, err)...)
		}
		for _, c := range page {
			began, err := a.startIfDue(ctx, c, time.Now())
			if after, errs = c.ID, append(errs, err, a.noteIfOverdue(ctx, c, time.Now())); began {
				started++
			}
		}
	}
}

func (a *BackupScheduler) startIfDue(ctx context.Context, c postgres.Cluster, now time.Time) (bool, error) {
	wanted, record := c.Spec.Backup, c.Backups
	if !slices.Contains(operation.KindOf(operation.BackupCluster).StartsFrom, c.Status) {
		return false, nil
	} else if wanted.Schedule != record.Schedule {
		next := postgres.BackupRecord{Schedule: wanted.Schedule, DueAt: cluster.NextBackup(wanted, c.ID, now)}
		return false, a.records.NoteBackup(ctx, c.ID, next, "schedule", "dueAt")
	}
	due := record.DueAt
	if !record.StartedAt.Before(due) {
		due = slices.MinFunc([]time.Time{cluster.NextBackup(wanted, c.ID, record.StartedAt), record.StartedAt.Add(backupRetry)},
			time.Time.Compare)
	}
	if now.Before(due) {
		return false, nil
	}
	running, err := a.operations.Running(ctx, c.ID)
	if err != nil || slices.ContainsFunc(running, func(op postgres.Operation) bool {
		return op.Kind == operation.BackupCluster || op.Kind == operation.RestoreCluster || operation.KindOf(op.Kind).Alone
	}) {
		return false, err
	}
	// The ID keeps a second attempt from starting a second backup.
	target := contract.Target{Name: c.Name, Organization: c.Organization}
	began, err := temporalclient.StartOnce(ctx, a.temporal, fmt.Sprintf("backup-%s-%s-%d", c.Name, c.ID, due.Unix()), "backup",
		contract.Origin{Target: target, Requester: contract.ScheduleRequester, IfMatch: c.ID},
		operation.BackupCluster, operation.BackupInput{Target: target})
	if err != nil {
		return false, err
	}
	return began, a.records.NoteBackup(ctx, c.ID, postgres.BackupRecord{StartedAt: now})
}

// noteIfOverdue puts a backup that is overdue into the audit log, once.
func (a *BackupScheduler) noteIfOverdue(ctx context.Context, c postgres.Cluster, now time.Time) error {
	status := c.BackupStatus(now)
	if status.DueAt.IsZero() || now.Sub(status.DueAt) <= resource.BackupGrace || cluster.DeleteBegun(c.Status) {
		return nil
	}
	due := status.DueAt.UTC().Format(time.RFC3339)
	return a.audit.AddOnce(ctx, "overdue/"+c.ID+"/"+due, resource.AuditEvent{
		Type: resource.BackupIsOverdue, Organization: c.Organization, Cluster: c.Name, Actor: contract.ScheduleRequester,
		Action: operation.BackupCluster, Outcome: string(resource.BackupOverdue), Message: "none has succeeded since one was due at " + due,
	})
}
