package activities

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// FirstHeartbeat is when an activity first shows that its worker is alive. Most end sooner.
	FirstHeartbeat = 4 * time.Second
	// heartbeatMargin is how long before its timeout each later one is sent.
	heartbeatMargin = 7 * time.Second
)

// A workerInterceptor heartbeats for every activity, and sorts their errors into those that Temporal retries
// and those that end the operation, with no secret in either.
type workerInterceptor struct {
	interceptor.WorkerInterceptorBase

	operations postgres.Operations
}

func (i *workerInterceptor) InterceptActivity(
	_ context.Context, next interceptor.ActivityInboundInterceptor,
) interceptor.ActivityInboundInterceptor {
	return &activityInterceptor{ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}}
}

type activityInterceptor struct {
	interceptor.ActivityInboundInterceptorBase
}

func (i *activityInterceptor) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	h := &heartbeat{}
	running, stop := context.WithCancel(context.WithValue(ctx, heartbeatKey{}, h))
	defer stop()
	go h.run(running)

	result, err := i.Next.ExecuteActivity(running, in)
	if err == nil {
		return result, nil
	} else if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if failed, permanent := errors.AsType[*failure.Error](err); permanent {
		return nil, temporalclient.ApplicationError(&failure.Error{
			Reason: failed.Reason, Message: redact.Text(failed.Message), Problems: failed.Problems,
		})
	}
	later, _ := errors.AsType[failure.RetryLater](err)
	message := redact.Text(registry.Message(err))
	if j := h.job(); j.op.ID != "" && !errors.Is(err, errStopping) {
		operation.Log(j.op).WarnContext(ctx, "a step will be tried again", "step", j.Step, "reason", message)
		noting, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		waiting := "a retry, because the last attempt failed: " + message
		if site := j.site(noting); site.Disconnected() {
			waiting = j.siteWait(site)
		}
		_ = j.setWaiting(noting, waiting)
		if j.outOfAttempts(noting, activity.GetInfo(ctx).Attempt) {
			return nil, temporalclient.ApplicationError(&failure.Error{Reason: failure.Unavailable, Message: "it kept failing: " + message})
		}
	}
	return nil, temporal.NewApplicationErrorWithOptions(message, "Transient", temporal.ApplicationErrorOptions{NextRetryDelay: later.After})
}

type heartbeatKey struct{}

// A heartbeat is the job of a running activity, and the message that it sends to Temporal.
type heartbeat struct {
	mu      sync.Mutex
	of      job
	message string
}

func heartbeatOf(ctx context.Context) *heartbeat {
	if h, ok := ctx.Value(heartbeatKey{}).(*heartbeat); ok {
		return h
	}
	return &heartbeat{}
}

func (h *heartbeat) attach(j job) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.of = j
}

func (h *heartbeat) job() job {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.of
}

// setMessage sets what the next heartbeats carry, which the Temporal UI shows on the pending activity.
func (h *heartbeat) setMessage(message string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.message = message
}

func (h *heartbeat) run(ctx context.Context) {
	for pause := FirstHeartbeat; ; pause = max(activity.GetInfo(ctx).HeartbeatTimeout-heartbeatMargin, FirstHeartbeat) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		h.mu.Lock()
		message := h.message
		h.mu.Unlock()
		activity.RecordHeartbeat(ctx, message)
	}
}
