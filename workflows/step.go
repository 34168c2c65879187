package workflows

import (
	"context"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

const (
	// heartbeatTimeout is how long after a worker's death its activities go to another.
	heartbeatTimeout = 12 * time.Second
	// waitHeartbeatTimeout is longer, because a fleet's waits are most of what Temporal has to do.
	waitHeartbeatTimeout = 18 * time.Second
	// workerOutage is how long a step waits for there to be a worker at all.
	workerOutage = 30 * 24 * time.Hour
)

// waitQueue returns the task queue of waits, which have their own so that they cannot use up the
// slots of short activities.
func waitQueue(taskQueue string) string { return taskQueue + "-waits" }

func options(summary string, attempts int32) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		Summary:                markdown(summary),
		ScheduleToCloseTimeout: workerOutage,
		StartToCloseTimeout:    5 * time.Minute,
		HeartbeatTimeout:       heartbeatTimeout,
		// A change that is under way finishes before the operation lets go of the cluster.
		WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: 500 * time.Millisecond, BackoffCoefficient: 1.5, MaximumInterval: 10 * time.Second, MaximumAttempts: attempts,
		},
	}
}

// stepOptions are those of the present step. A site may be disconnected for longer than any number of attempts lasts,
// so for a cluster on the gateway, the activities' interceptor keeps that limit.
func (o *execution) stepOptions() workflow.ActivityOptions {
	short := options(o.progress.Step, contract.MaxAttempts)
	if short.TaskQueue = o.TaskQueue; o.Gateway {
		short.RetryPolicy.MaximumAttempts = 0
	}
	return short
}

// bookkeeping is for Accept and Finish, which are retried without limit.
func bookkeeping(ctx workflow.Context, summary string) workflow.Context {
	return workflow.WithActivityOptions(ctx, options(summary, 0))
}

// begin starts the next step, and returns its StepRef.
func (o *execution) begin(ctx workflow.Context, name string) activities.StepRef {
	o.progress.Done, o.progress.Step = append(o.progress.Done, o.progress.Step), name
	o.deadline = time.Time{}
	o.showWait(ctx, "")
	return activities.StepRef{Operation: o.Operation, Number: len(o.progress.Done), Step: name, Status: o.progress.Status}
}

// beginWait starts a step that may take as long as limit.
func (o *execution) beginWait(ctx workflow.Context, name string, limit time.Duration) activities.WaitInput {
	in := activities.WaitInput{StepRef: o.begin(ctx, name), Deadline: workflow.Now(ctx).Add(limit)}
	o.deadline = in.Deadline
	o.showWait(ctx, "this step, until "+in.Deadline.UTC().Format(time.RFC3339)+". To see what is missing, open the pending activity")
	return in
}

func (o *execution) beginRevision(ctx workflow.Context, name string) activities.RevisionInput {
	return activities.RevisionInput{StepRef: o.begin(ctx, name), Revision: o.change.Revision}
}

// showWait tells the status query and the Temporal UI where the operation is. It adds nothing to history.
func (o *execution) showWait(ctx workflow.Context, message string) {
	o.progress.WaitingFor = message
	details := "**" + markdown(o.progress.Step) + "**"
	if message != "" {
		details += "\n\nWaiting for " + markdown(message)
	}
	workflow.SetCurrentDetails(ctx, details)
}

// execute runs the present step's activity.
func execute[In any](ctx workflow.Context, o *execution, activity func(context.Context, In) error, in In) error {
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, o.stepOptions()), activity, in).Get(ctx, nil)
	return orCancelled(ctx, err)
}

// executeWithResult is execute for an activity with a result.
func executeWithResult[In, Out any](
	ctx workflow.Context, o *execution, activity func(context.Context, In) (Out, error), in In,
) (Out, error) {
	var out Out
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, o.stepOptions()), activity, in).Get(ctx, &out)
	return out, orCancelled(ctx, err)
}

// orCancelled returns the cancel in place of an error that a retry might have cured: Temporal does
// not retry an activity that it has asked to stop.
func orCancelled(ctx workflow.Context, err error) error {
	if err != nil && ctx.Err() != nil && temporalclient.FailureOf(err).Reason == failure.Unavailable {
		return ctx.Err()
	}
	return err
}

// executeWait runs the present step's activity as a wait. The activity keeps its own deadline, so that it
// can say what it was still waiting for.
func executeWait[In any](ctx workflow.Context, o *execution, activity func(context.Context, In) error, in In) error {
	return workflow.ExecuteActivity(asWait(ctx, o), activity, in).Get(ctx, nil)
}

// executeWaitWithResult is executeWait for an activity with a result.
func executeWaitWithResult[In, Out any](
	ctx workflow.Context, o *execution, activity func(context.Context, In) (Out, error), in In,
) (Out, error) {
	var out Out
	err := workflow.ExecuteActivity(asWait(ctx, o), activity, in).Get(ctx, &out)
	return out, err
}

func asWait(ctx workflow.Context, o *execution) workflow.Context {
	waiting := options(o.progress.Step, 0)
	waiting.TaskQueue = waitQueue(workflow.GetInfo(ctx).TaskQueueName)
	waiting.StartToCloseTimeout, waiting.HeartbeatTimeout, waiting.WaitForCancellation = workerOutage, waitHeartbeatTimeout, false
	return workflow.WithActivityOptions(ctx, waiting)
}

// markdown escapes text for the Temporal UI. Hosts and controllers write some of it.
func markdown(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case r < ' ':
			r = ' '
		case strings.ContainsRune("\\`*_[]<>&~|!#:@", r):
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}

// step returns a step whose activity needs only its StepRef.
func (o *execution) step(name string, activity func(context.Context, activities.StepRef) error) step {
	return func(ctx workflow.Context) error { return execute(ctx, o, activity, o.begin(ctx, name)) }
}

// waitStep returns a step whose activity needs only its StepRef and deadline.
func (o *execution) waitStep(name string, activity func(context.Context, activities.WaitInput) error, limit time.Duration) step {
	return func(ctx workflow.Context) error { return executeWait(ctx, o, activity, o.beginWait(ctx, name, limit)) }
}
