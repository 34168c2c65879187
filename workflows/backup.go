package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/contract"
)

// BackupCluster backs a cluster up, beside whatever else runs on it. Its input is an operation.BackupInput.
func BackupCluster(ctx workflow.Context, input json.RawMessage) (contract.Result, error) {
	return run(ctx, input, (*execution).backUp)
}

// backUp takes the backup that the acceptance has, if it has one.
func (o *execution) backUp(ctx workflow.Context) error {
	if o.Backup.Location == "" {
		return nil
	}
	taken, err := executeWaitWithResult(ctx, o, backups.TakeBackup, o.begin(ctx, "Back up to "+o.Backup.Location+", and verify that"))
	o.result.Backup = taken.ID
	if o.warn(taken.Warning); taken.ID == "" || o.Backup.Keep == 0 {
		return err
	}
	warning, err := executeWithResult(ctx, o, backups.PruneBackups, o.begin(ctx, "Remove old and unfinished backups"))
	o.warn(warning)
	return err
}
