package workflows

import (
	"context"
	"errors"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
)

const (
	maxWaits = 20_000
	// stopGrace is how long short activities get to finish when the worker stops.
	stopGrace = 20 * time.Second
)

// Register adds every workflow to a worker, a replayer or a test environment.
func Register(registry interface{ RegisterWorkflow(workflow any) }) {
	for _, workflow := range []any{
		CreateCluster, UpdateCluster, ImportCluster, DeleteCluster, IssueBootstrapToken,
		RemoveHost, ReplaceHost, ReinstateHost, MaintainHost, PauseCluster, ResumeCluster, BackupCluster, RestoreCluster,
		AssignHost, ChangeHostPool, Sweep, CheckHealth, ReadVersions, UpdateAgents, StartBackups, MaintainClusters, Rollout,
		MoveCluster, DrainManagementCluster, AdoptCluster, ReleaseCluster,
	} {
		registry.RegisterWorkflow(workflow)
	}
}

// Serve runs the workflows and activities until ctx ends, and calls started once it does.
// interceptors see each activity before its step begins.
func Serve(ctx context.Context, b *backend.Backend, started func(), interceptors ...interceptor.WorkerInterceptor) error {
	host, err := b.GitHost()
	if err != nil {
		return err
	}
	all, queue := activities.New(b, host), b.Config.Temporal.TaskQueue
	all.Start(ctx)

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	options := worker.Options{
		Interceptors:                       all.Interceptors(interceptors...),
		MaxConcurrentActivityExecutionSize: b.Config.Worker.Concurrency,
		MaxHeartbeatThrottleInterval:       activities.FirstHeartbeat / 2,
		StickyScheduleToStartTimeout:       2 * time.Second,
		// A worker that is starved of CPU is slow, and not deadlocked.
		DeadlockDetectionTimeout: 5 * time.Second,
		WorkerStopTimeout:        stopGrace,
		OnFatalError:             fail,
	}
	// serve returns when ctx has ended, and the worker has stopped.
	serve := func(ctx context.Context, w worker.Worker) {
		for _, subject := range all.Structs {
			w.RegisterActivity(subject)
		}
		if err := w.Start(); err != nil {
			fail(err)
			return
		}
		<-ctx.Done()
		w.Stop()
	}
	base := worker.New(b.Temporal.Client, queue, options)
	Register(base)
	options.DisableWorkflowWorker = true
	waits := options
	waits.MaxConcurrentActivityExecutionSize = maxWaits

	var workers sync.WaitGroup
	workers.Go(func() { serve(ctx, base) })
	workers.Go(func() { serve(ctx, worker.New(b.Temporal.Client, waitQueue(queue), waits)) })
	workers.Go(func() {
		b.Management.Run(ctx, func(ctx context.Context, m *registry.Connection) {
			serve(ctx, worker.New(b.Temporal.Client, operation.TaskQueueOf(queue, m.Name), options))
		})
	})
	if backend.RetryUntilReady(ctx, "Temporal", func(ctx context.Context) error { return schedule(ctx, b) }) == nil {
		started()
	}
	workers.Wait()
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

// schedule makes the Schedules, or gives them the configured intervals. One that an operator has
// paused stays paused.
func schedule(ctx context.Context, b *backend.Backend) error {
	intervals := map[string]time.Duration{
		operation.Sweep: b.Config.Worker.SweepInterval, operation.CheckHealth: b.Config.Worker.HealthInterval,
		operation.ReadVersions: b.Config.Worker.VersionsInterval, operation.UpdateAgents: b.Config.Worker.AgentsInterval,
		operation.StartBackups: b.Config.Worker.BackupsInterval, operation.MaintainClusters: b.Config.Worker.MaintenanceInterval,
	}
	for workflow, every := range intervals {
		id := operation.ScheduleID(b.Temporal.TaskQueue, workflow)
		spec := client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: every}}}
		_, err := b.Temporal.ScheduleClient().Create(ctx, client.ScheduleOptions{
			ID: id, Spec: spec, Overlap: enumspb.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: max(every, 10*time.Second),
			Action: &client.ScheduleWorkflowAction{ID: id, Workflow: workflow, TaskQueue: b.Config.Temporal.TaskQueue},
		})
		if errors.Is(err, temporal.ErrScheduleAlreadyRunning) {
			err = b.Temporal.ScheduleClient().GetHandle(ctx, id).Update(ctx, client.ScheduleUpdateOptions{
				DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
					in.Description.Schedule.Spec = &spec
					return &client.ScheduleUpdate{Schedule: &in.Description.Schedule}, nil
				},
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
