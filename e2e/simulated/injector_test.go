package simulated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

// A fault is what is done to an activity.
type fault string

const (
	failBefore fault = "before"
	// failAfter is a worker that dies with the work done and not reported.
	failAfter fault = "after"
	cancelAt  fault = "cancel"
	// failCancelled has its effect, and fails once Temporal has asked it to stop, so it gets no retry.
	failCancelled fault = "both"
	// cancelAfter and terminateAfter stop the workflow once the activity has run, before it hears of that.
	cancelAfter    fault = "cancel after"
	terminateAfter fault = "terminate after"
	// overtaken has the activity run late, after the clean-up that ends a terminated operation.
	overtaken fault = "overtaken"
)

// A faultInjector does its fault once to each activity of each operation.
type faultInjector struct {
	interceptor.WorkerInterceptorBase

	// fault may be changed while no workflow runs.
	fault  fault
	worker *worker

	mu sync.Mutex
	// operations has the operation that each workflow is a try at.
	operations map[string]string
	// struck has each point that has had its fault, and names each activity and workflow among those.
	struck, names map[string]bool
	// excused are the operations that a scenario has made fail.
	excused []string
}

// only begins the name of an operation that is struck at one activity, whose name follows.
const only = "only "

func (u *user) startFaultInjector(f fault) *faultInjector {
	u.T.Helper()
	s := &faultInjector{fault: f, operations: map[string]string{}, struck: map[string]bool{}, names: map[string]bool{}}
	s.worker = u.startWorker([]interceptor.WorkerInterceptor{s})
	return s
}

func (s *faultInjector) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &faultyActivity{interceptor.ActivityInboundInterceptorBase{Next: next}, s}
}

type faultyActivity struct {
	interceptor.ActivityInboundInterceptorBase
	*faultInjector
}

// due reports whether the activity has yet to be struck. A cancel ends its workflow, so there a point
// is known by its activity's name, and later tries at the operation get past it.
func (s *faultInjector) due(info activity.Info) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	goal, point := s.operations[info.WorkflowExecution.ID], info.WorkflowExecution.ID+"/"+info.ActivityID
	if s.fault == cancelAt && !strings.HasPrefix(goal, only) {
		point = goal + "/" + info.ActivityType.Name
	}
	due := !s.struck[point] && (!strings.HasPrefix(goal, only) || goal == only+info.ActivityType.Name)
	s.struck[point], s.names[info.ActivityType.Name], s.names[info.WorkflowType.Name] = true, true, true
	return due
}

func (s *faultyActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	switch {
	case !s.due(info):
	case s.fault == failBefore:
		return nil, errors.New("a fault before the effect")
	case s.fault == failAfter:
		_, err := s.Next.ExecuteActivity(ctx, in)
		return nil, fmt.Errorf("a fault after the effect, which ended with %v", err) //nolint:errorlint // a refusal is lost as well
	case s.fault == overtaken:
		op, err := s.worker.DB.Operations.Get(ctx, info.WorkflowExecution.ID)
		if err := cmp.Or(err, s.worker.Operations.CleanUp(ctx, op)); err != nil {
			return nil, err
		}
	case s.fault == cancelAfter:
		result, err := s.Next.ExecuteActivity(ctx, in)
		return result, cmp.Or(s.worker.Temporal.CancelWorkflow(ctx, info.WorkflowExecution.ID, ""), err)
	case s.fault == terminateAfter:
		result, err := s.Next.ExecuteActivity(ctx, in)
		return result, cmp.Or(s.worker.Temporal.TerminateWorkflow(ctx, info.WorkflowExecution.ID, "", "a test"), err)
	default:
		if err := s.worker.Temporal.CancelWorkflow(ctx, info.WorkflowExecution.ID, ""); err != nil {
			return nil, err
		}
		if s.fault == failCancelled {
			_, err := s.Next.ExecuteActivity(ctx, in)
			//nolint:errorlint // it must not pass for a cancel
			return nil, fmt.Errorf("a fault after the cancel, which came with %v", errors.Join(err, s.awaitCancel(ctx, info)))
		}
	}
	return s.Next.ExecuteActivity(ctx, in)
}

func (s *faultInjector) awaitCancel(ctx context.Context, info activity.Info) error {
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		description, err := s.worker.Temporal.DescribeWorkflow(ctx, info.WorkflowExecution.ID, "")
		return err == nil &&
			slices.ContainsFunc(description.RawResponse.GetPendingActivities(), func(pending *workflowpb.PendingActivityInfo) bool {
				return pending.GetState() == enumspb.PENDING_ACTIVITY_STATE_CANCEL_REQUESTED
			}), err
	})
}

// try runs a workflow as a try at an operation.
func (s *faultInjector) try(goal, workflow, fields string) error {
	s.mu.Lock()
	run := s.worker.start(workflow, fields)
	s.operations[run.GetID()] = goal
	s.mu.Unlock()
	return s.worker.await(run)
}

// finish tries an operation until it is not cancelled. A try that finds that the cancelled one before
// it has done the work is refused, and that is its end too.
func (s *faultInjector) finish(workflow, fields string) error {
	goal := fmt.Sprint(workflow, s.worker.started.Add(1))
	for again := false; ; again = true {
		switch err := s.try(goal, workflow, fields); {
		case err == nil:
			return nil
		case temporalclient.FailureOf(err).Reason == failure.Cancelled:
		case s.fault == cancelAt && workflow == operation.DrainManagementCluster && temporalclient.FailureOf(err).Reason == failure.InUse:
			// One of its moves has been cancelled.
		case again && temporalclient.FailureOf(err).Reason == failure.NotFound:
			return nil
		case again && workflow == operation.ReplaceHost && temporalclient.FailureOf(err).Reason == failure.WrongStatus:
			return nil
		case again && workflow == operation.AssignHost && temporalclient.FailureOf(err).Reason == failure.InUse:
			return nil
		default:
			return fmt.Errorf("%s {%s}: %w", workflow, fields, err)
		}
	}
}

// begin is finish in the background. It returns the wait.
func (s *faultInjector) begin(workflow, fields string) func() {
	result := make(chan error, 1)
	go func() { result <- s.finish(workflow, fields) }()
	return func() { require.NoError(s.worker.user.T, <-result) }
}

func (s *faultInjector) do(workflow, fields string) { s.begin(workflow, fields)() }

func (s *faultInjector) reached(goal, activity string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.struck[goal+"/"+activity]
}
