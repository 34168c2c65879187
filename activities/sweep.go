package activities

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/rollouts"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/gitrepo"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// lateWindow is how long after a delete its repository is still checked. It is longer than an
// attempt to make one can last.
const lateWindow = 10 * time.Minute

// A Sweeper cleans up after workflows that were terminated, and after attempts that ran on past a delete.
type Sweeper struct {
	records    postgres.Clusters
	operations postgres.Operations
	git        *gitrepo.Repositories
	pool       *HostPool
	tunnels    postgres.Tunnels
	temporal   *temporalclient.Client
	manager    *operation.Manager
	interval   time.Duration
	rollouts   rollouts.Manager
	audit      postgres.Audit
	retention  time.Duration
}

// EndAbandoned ends the operations whose workflows have closed without doing so, which frees their
// clusters, and then such rollouts.
func (a *Sweeper) EndAbandoned(ctx context.Context) error {
	return errors.Join(a.endOperations(ctx), a.rollouts.Sweep(ctx))
}

// endOperations clears nearly all with one listing, so it stays cheap with thousands that wait.
func (a *Sweeper) endOperations(ctx context.Context) error {
	runs, err := a.operations.OpenRuns(ctx)
	if err != nil || len(runs) == 0 {
		return err
	}
	listed, err := temporalclient.ListRuns(ctx, a.temporal, "ExecutionStatus = 'Running' AND ClusterName IS NOT NULL")
	if err != nil {
		return err
	}
	open := map[string]bool{}
	for _, run := range listed {
		open[run.GetExecution().GetRunId()] = true
	}
	var errs []error
	for _, run := range runs {
		if open[run.RunID] {
			continue
		}
		runID, err := a.manager.EndIfClosed(ctx, run.ID, run.WorkflowID, run.FirstRunID)
		if err == nil && runID != "" && runID != run.RunID {
			// A reset may have dropped the signal that the workflow was waiting for.
			if err = a.temporal.Notify(ctx, run.WorkflowID, operation.HostsSignal, contract.WaitStatus{Done: true}); err == nil {
				err = a.operations.SetRun(ctx, run.ID, runID)
			}
		}
		// One whose management cluster is down must not keep the others from ending.
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// RemoveStrays removes what late attempts have made for deleted clusters, deleted organizations' pools, and staged
// kubeconfigs and audit events that have expired. It touches nothing whose ID the record does not know as deleted.
func (a *Sweeper) RemoveStrays(ctx context.Context) error {
	all := a.manager.Management
	errs := []error{
		all.Each(ctx, func(m *registry.Connection) error {
			return errors.Join(a.manager.SettleMoves(ctx, m), a.removeStraysIn(ctx, m))
		}),
		all.Home.Imports.Unstage(ctx, contract.SecretName{}), a.pool.sweep(ctx), all.FollowCredentials(ctx), a.tunnels.Prune(ctx),
		a.audit.Prune(ctx, a.retention),
	}
	recent, err := a.records.Unswept(ctx)
	for _, c := range recent {
		errs = append(errs, a.sweepRepository(ctx, c))
	}
	return errors.Join(append(errs, err)...)
}

func (a *Sweeper) removeStraysIn(ctx context.Context, m *registry.Connection) error {
	ids, err := m.Namespaces.ClusterIDs(ctx)
	if err != nil {
		return err
	}
	strays, err := a.records.DeletedAmong(ctx, ids)
	for _, c := range strays {
		_, namespaceErr := m.Namespaces.Delete(ctx, c.Ref())
		err = errors.Join(err, namespaceErr, m.Enrolment.RevokeTokens(ctx, c.Ref()))
	}
	return err
}

// sweepRepository checks a deleted cluster's repository soon after the delete, and a last time when
// no attempt can still be running. Checking at every sweep would use up a git host's rate limit.
func (a *Sweeper) sweepRepository(ctx context.Context, c postgres.Cluster) error {
	age := time.Since(*c.DeletedAt)
	if age > 2*a.interval && age < lateWindow {
		return nil
	}
	if err := a.git.Archive(ctx, gitrepo.Of(c.Ref())); err != nil || age < lateWindow {
		return err
	}
	return a.records.MarkSwept(ctx, c.ID)
}
