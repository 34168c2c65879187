package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A StepRef is part of every step's input. It says whose step this is, and lets the interceptor record
// its beginning, which would otherwise take an activity of its own.
type StepRef struct {
	Operation string `json:"operation"`
	Number    int    `json:"number"`
	Step      string `json:"step"`
	// Status is the cluster's during the step.
	Status cluster.Status `json:"status,omitempty"`
}

func (s StepRef) stepRef() StepRef { return s }

// A WaitInput is the input of a step that waits.
type WaitInput struct {
	StepRef

	// Deadline is fixed by the workflow, so that a new attempt does not begin the wait anew.
	Deadline time.Time `json:"deadline"`
}

// A RevisionInput is the input of a step that works on one revision.
type RevisionInput struct {
	StepRef

	Revision int `json:"revision"`
}

// revision makes a step one that is skipped once the cluster has gone on to a later revision.
func (in RevisionInput) revision() int { return in.Revision }

// stepInterceptor holds the rules that every step obeys. It records the step, refuses it if the operation
// may no longer act on its cluster, and skips it if the cluster has gone on to a later revision.
type stepInterceptor struct {
	interceptor.WorkerInterceptorBase

	db       *postgres.DB
	registry *registry.Registry
}

func (s *stepInterceptor) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &stepExecution{interceptor.ActivityInboundInterceptorBase{Next: next}, s.db, s.registry}
}

type stepExecution struct {
	interceptor.ActivityInboundInterceptorBase

	db       *postgres.DB
	registry *registry.Registry
}

func (s *stepExecution) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if len(in.Args) == 0 {
		return s.Next.ExecuteActivity(ctx, in)
	}
	step, isStep := in.Args[0].(interface{ stepRef() StepRef })
	if !isStep {
		return s.Next.ExecuteActivity(ctx, in)
	}
	j, err := s.begin(ctx, step.stepRef())
	if err != nil {
		return nil, err
	}
	// A workflow that has been reset comes through its earlier revisions again.
	if on, ok := step.(interface{ revision() int }); ok && on.revision() < j.cluster.Revision {
		if _, asksForHosts := step.(HostsInput); asksForHosts {
			return contract.WaitStatus{Done: true}, nil
		}
		return nil, nil
	}
	return s.Next.ExecuteActivity(context.WithValue(ctx, jobKey{}, j), in)
}

func (s *stepExecution) begin(ctx context.Context, ref StepRef) (job, error) {
	step := resource.Step{Name: ref.Step, Activity: activity.GetInfo(ctx).ActivityType.Name}
	first, err := s.db.Operations.BeginStep(ctx, ref.Operation, ref.Number, step, ref.Status)
	if err != nil {
		return job{}, err
	}
	j, err := job{StepRef: ref, db: s.db, registry: s.registry}.check(ctx)
	heartbeatOf(ctx).attach(j)
	if err == nil && first {
		operation.Log(j.op).InfoContext(ctx, ref.Step)
	}
	return j, err
}
