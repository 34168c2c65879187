package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"
)

// scheduled gives up soon, since the Schedule will start another.
func scheduled(ctx workflow.Context, summary string) workflow.Context {
	brief := options(summary, 3)
	brief.ScheduleToCloseTimeout, brief.StartToCloseTimeout = time.Hour, time.Hour
	return workflow.WithActivityOptions(ctx, brief)
}

// Sweep cleans up after what no operation can: workflows that were terminated, and attempts that
// ran on after a delete.
func Sweep(ctx workflow.Context) error {
	abandoned := workflow.ExecuteActivity(scheduled(ctx, "End the operations whose workflows have closed"), sweeper.EndAbandoned)
	strays := workflow.ExecuteActivity(scheduled(ctx, "Remove what deleted clusters have left"), sweeper.RemoveStrays)
	return errors.Join(abandoned.Get(ctx, nil), strays.Get(ctx, nil))
}

// CheckHealth records the health and the drift of every cluster, and returns how many it looked at.
func CheckHealth(ctx workflow.Context) (int, error) {
	var checked int
	err := workflow.ExecuteActivity(scheduled(ctx, "Check the health of every cluster"), health.CheckClusters).Get(ctx, &checked)
	return checked, err
}

// ReadVersions asks the mirrors for their newest versions of Kubernetes.
func ReadVersions(ctx workflow.Context) error {
	return workflow.ExecuteActivity(scheduled(ctx, "Ask the mirrors for their newest versions"), mirrors.ReadMirrors).Get(ctx, nil)
}

// UpdateAgents has one more host of each cluster update its agent, and returns how many it told.
func UpdateAgents(ctx workflow.Context) (int, error) {
	var told int
	err := workflow.ExecuteActivity(scheduled(ctx, "Have the next hosts update their agents"), agents.UpdateNextAgents).Get(ctx, &told)
	return told, err
}

// StartBackups starts the scheduled backups that are due, and returns how many.
func StartBackups(ctx workflow.Context) (int, error) {
	var started int
	err := workflow.ExecuteActivity(scheduled(ctx, "Start the backups that are due"), backupScheduler.StartDueBackups).Get(ctx, &started)
	return started, err
}

// MaintainClusters starts the automatic patches and the renewals of certificates whose window is open, and returns how many.
func MaintainClusters(ctx workflow.Context) (int, error) {
	var started int
	err := workflow.ExecuteActivity(scheduled(ctx, "Start the maintenance that is due"), windows.StartMaintenance).Get(ctx, &started)
	return started, err
}
