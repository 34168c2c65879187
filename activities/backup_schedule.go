package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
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
			if after, errs = c.ID, append(errs, err); began {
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
		return op.Kind == operation.BackupCluster || op.Kind == operation.RestoreCluster
	}) {
		return false, err
	}
	// The ID keeps a second attempt from starting a second backup.
	target := contract.Target{Name: c.Name, Organization: c.Organization}
	_, err = a.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: fmt.Sprintf("backup-%s-%s-%d", c.Name, c.ID, due.Unix()), TaskQueue: a.temporal.TaskQueue,
		WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE, WorkflowExecutionErrorWhenAlreadyStarted: true,
		Memo: map[string]any{contract.MemoKey: contract.Origin{Target: target, Requester: contract.ScheduleRequester,
			IfMatch: c.ID}},
		StaticSummary: "backup " + c.Organization + "/" + c.Name,
	}, operation.BackupCluster, operation.BackupInput{Target: target})
	if _, repeated := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); err != nil && !repeated {
		return false, err
	}
	return err == nil, a.records.NoteBackup(ctx, c.ID, postgres.BackupRecord{StartedAt: now})
}
