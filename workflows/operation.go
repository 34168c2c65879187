// Package workflows holds the operations. They read no setting and decide nothing: their first step,
// Accept, puts what they are to do into their history.
package workflows

import (
	"cmp"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

// These only lend the names of their methods, by which Temporal finds the activities.
var (
	addons          *activities.Addons
	adoptions       *activities.Adoptions
	agents          *activities.Agents
	backups         *activities.Backups
	backupScheduler *activities.BackupScheduler
	connections     *activities.Connections
	credentials     *activities.Credentials
	deletion        *activities.Deletion
	enrolment       *activities.Enrolment
	git             *activities.Git
	health          *activities.Health
	hostPool        *activities.HostPool
	hosts           *activities.Hosts
	inPlace         *activities.InPlace
	installQueue    *activities.InstallQueue
	lifecycle       *activities.Lifecycle
	machines        *activities.Machines
	maintenance     *activities.Maintenance
	manifests       *activities.Manifests
	moves           *activities.Moves
	drains          *activities.Drains
	pause           *activities.Pause
	restores        *activities.Restores
	sweeper         *activities.Sweeper
	mirrors         *activities.Mirrors
	takeover        *activities.Takeover
	rolloutSteps    *activities.Rollouts
	windows         *activities.Windows
)

// An execution is an operation that has been accepted. Its methods are the steps.
type execution struct {
	contract.Acceptance

	progress contract.Progress
	result   contract.Result
	// change is the one that is being converged to.
	change contract.Change
	commit string
	// deadline is that of the present step, if it waits.
	deadline time.Time
	// endsIn is the cluster's status after a success, where that is not the one of the operation's kind.
	endsIn cluster.Status
	// windowStep is the number of the last step that has found the maintenance window open.
	windowStep int
}

// A step is one line of a runbook.
type step func(workflow.Context) error

// steps runs steps in order, until one fails.
func steps(ctx workflow.Context, all ...step) error {
	for _, s := range all {
		if err := s(ctx); err != nil {
			return err
		}
	}
	return nil
}

// when returns the steps as one, which does nothing unless the condition holds.
func when(condition bool, all ...step) step {
	return func(ctx workflow.Context) error {
		if !condition {
			return nil
		}
		return steps(ctx, all...)
	}
}

// run accepts a request, runs body, and records how that ended. Neither the first nor the last can
// be cancelled, so an operation that takes a cluster always lets go of it. If it has begun no step
// with an effect by then, the cluster gets back the status and the file that it had.
func run(ctx workflow.Context, input json.RawMessage, body func(*execution, workflow.Context) error) (contract.Result, error) {
	o := &execution{progress: contract.Progress{Status: cluster.Pending, Step: "Accept the request"}}
	status := func() (contract.Progress, error) { return o.progress, nil }
	if err := workflow.SetQueryHandler(ctx, operation.StatusQuery, status); err != nil {
		return o.result, err
	}
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	if err := o.accept(lasting, input); err != nil {
		if temporalclient.FailureOf(err).Reason == failure.Cancelled && ctx.Err() != nil {
			return o.result, ctx.Err()
		}
		return o.result, temporalclient.ApplicationError(temporalclient.FailureOf(err))
	}
	err := body(o, ctx)
	if ends := operation.KindOf(workflow.GetInfo(ctx).WorkflowType.Name).EndsIn; err == nil && ends != "" { //workflowcheck:ignore
		o.result.Status = cmp.Or(o.endsIn, ends)
	}
	failed, finishErr := o.finish(lasting, err)
	switch {
	case finishErr != nil:
		return o.result, temporalclient.ApplicationError(temporalclient.FailureOf(finishErr))
	case failed == nil:
		return o.result, nil
	case failed.Reason == failure.Cancelled && ctx.Err() != nil:
		return o.result, ctx.Err()
	case o.DeleteOnFailure && failed.Reason != failure.Superseded && !o.result.Unchanged:
		o.deleteWhatFailed(lasting)
	}
	return o.result, temporalclient.ApplicationError(failed)
}

func acceptInput(ctx workflow.Context, input json.RawMessage) activities.AcceptInput {
	info := workflow.GetInfo(ctx)
	in := activities.AcceptInput{Input: input, FirstRunID: info.FirstRunID, Requested: info.WorkflowStartTime}
	if memo := info.Memo.GetFields()[contract.MemoKey]; memo != nil {
		_ = converter.GetDefaultDataConverter().FromPayload(memo, &in.Origin) //workflowcheck:ignore
	}
	return in
}

func (o *execution) accept(ctx workflow.Context, input json.RawMessage) error {
	in := acceptInput(ctx, input)
	if err := workflow.ExecuteActivity(bookkeeping(ctx, o.progress.Step), lifecycle.Accept, in).Get(ctx, &o.Acceptance); err != nil {
		return err
	}
	o.progress.Operation, o.progress.Status = o.Operation, o.Status
	o.result = contract.Result{Operation: o.Operation, ClusterID: o.ClusterID, Status: o.Status, Warnings: o.Warnings}
	return workflow.UpsertTypedSearchAttributes(ctx,
		temporalclient.ClusterName.ValueSet(o.Name), temporalclient.Organization.ValueSet(o.Organization),
		temporalclient.Phase.ValueSet(string(o.Status)))
}

func (o *execution) finish(ctx workflow.Context, err error) (*failure.Error, error) {
	in := activities.FinishInput{Result: o.result}
	summary := "Record the result"
	if err != nil {
		in.Failure, summary = temporalclient.FailureOf(err), "Record where it stopped"
		if temporal.IsCanceledError(err) || in.Failure.Reason == failure.Unavailable {
			in.Failure.Message = "stopped at \"" + o.progress.Step + "\": " + in.Failure.Message
		}
	}
	if err := workflow.ExecuteActivity(bookkeeping(ctx, summary), lifecycle.Finish, in).Get(ctx, &o.result); err != nil {
		return nil, err
	}
	if o.result.Status != "" {
		o.enter(ctx, o.result.Status)
	}
	if in.Failure == nil {
		o.progress.Done, o.progress.Step = append(o.progress.Done, o.progress.Step), "Done"
	}
	o.showWait(ctx, "")
	return in.Failure, nil
}

// warn adds a warning to the result, unless it is empty.
func (o *execution) warn(warning string) {
	if warning != "" {
		o.result.Warnings = append(o.result.Warnings, warning)
	}
}

// enter gives the cluster a status, which the next step records.
func (o *execution) enter(ctx workflow.Context, status cluster.Status) {
	if o.progress.Status != status {
		o.progress.Status = status
		// This fails only for attributes that are not Slipway's.
		_ = workflow.UpsertTypedSearchAttributes(ctx, temporalclient.Phase.ValueSet(string(status)))
	}
}

// enterStep returns a step that only calls enter.
func (o *execution) enterStep(status cluster.Status) step {
	return func(ctx workflow.Context) error {
		o.enter(ctx, status)
		return nil
	}
}
