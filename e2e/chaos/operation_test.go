package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	temporal "go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

// A caller starts operations as a careful program would: again and again with one key, until it has an answer.
type caller struct {
	*stacktest.User
	api      *client.Client
	temporal temporal.Client
	outcomes *outcomes
}

// outcomes are what became of the requests, those that the API refused by itself included.
type outcomes struct {
	mu     sync.Mutex
	counts map[string]int
	// excused are the operations that failed for their own mistakes.
	excused []string
}

// note fails if a wrong file was not stopped, or a request that was cancelled first had an effect.
func (o *outcomes) note(op action, ended client.Operation, cancelledFirst bool) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	outcome := string(ended.State)
	switch {
	case op.mistake != "" && ended.State == client.Succeeded:
		return fmt.Errorf("%s succeeded with a wrong file", ended.ID)
	case cancelledFirst && !ended.Unchanged:
		return fmt.Errorf("%s was cancelled before it began, and is %s with an effect", ended.ID, ended.State)
	case ended.State == client.Failed && ended.Error.Reason == op.mistake:
		outcome, o.excused = "failed for its mistake: "+op.mistake, append(o.excused, ended.ID)
	case ended.State == client.Failed:
		outcome += ": " + ended.Error.Reason
	case ended.State == client.Cancelled && ended.Unchanged:
		outcome += " with no effect"
	}
	o.counts[outcome]++
	o.counts["all"]++
	return nil
}

// startDelay holds back an operation that is to be cancelled before any worker sees it.
const startDelay = 5 * time.Second

// run fails if the operation does not end. How it ended is mostly for the audit to check.
func (c caller) run(op action) error {
	ctx, cancel := context.WithTimeout(c.T.Context(), patience)
	defer cancel()
	var id string
	began := time.Now()
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (answered bool, _ error) {
		id, answered = c.start(ctx, op)
		return answered, nil
	})
	ended, cancelledFirst := client.Operation{State: client.Refused}, false
	if err == nil && id != "" {
		cancelledFirst = c.meddle(ctx, op, id) && op.meddling == "cancel first" && time.Since(began) < startDelay
		err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			var err error
			ended, err = c.api.Operation(ctx, id)
			return err == nil && ended.Ended() && ended.EndedAt != nil, nil
		})
	}
	if err != nil {
		return fmt.Errorf("%s, a %s of %s, did not end: %w", id, op.workflow, op.spec.Name, err)
	}
	if err := c.outcomes.note(op, ended, cancelledFirst); err != nil {
		return err
	}
	if op.workflow == operation.PauseCluster {
		return c.run(action{id: op.id + "-resume", workflow: operation.ResumeCluster, spec: op.spec, direct: !op.direct})
	}
	return nil
}

// start returns the operation's ID, or nothing if the API has refused it.
func (c caller) start(ctx context.Context, op action) (id string, answered bool) {
	if op.direct {
		target := contract.Target{Name: op.spec.Name, Organization: op.spec.Organization}
		var input any = target
		switch op.workflow {
		case operation.CreateCluster, operation.UpdateCluster:
			input = op.spec
		case operation.MaintainHost:
			input = operation.MaintainInput{Target: target, Action: operation.Reboot, Role: "workers"}
		case operation.MoveCluster:
			input = operation.MoveInput{Target: target, MoveRequest: resource.MoveRequest{To: op.to}}
		case operation.RestoreCluster:
			input = operation.RestoreInput{Target: target, RestoreRequest: client.RestoreRequest{From: client.LatestBackup}}
		case operation.ImportCluster:
			input = json.RawMessage(fmt.Sprintf(
				`{"name": %q, "organization": "chaos", "kubeconfigSecret": {"namespace": "default", "name": %[1]q}}`, op.spec.Name))
		}
		options := temporal.StartWorkflowOptions{
			ID: op.id, TaskQueue: "slipway", WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		}
		if op.meddling == "cancel first" {
			options.StartDelay = startDelay
		}
		_, err := c.temporal.ExecuteWorkflow(ctx, options, op.workflow, input)
		_, repeated := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
		return op.id, err == nil || repeated
	}

	var started client.Operation
	var err error
	switch name, key := op.spec.Name, client.IdempotencyKey(op.id); op.workflow {
	case operation.CreateCluster:
		started, err = c.api.CreateCluster(ctx, op.spec, key)
	case operation.UpdateCluster:
		started, err = c.api.UpdateCluster(ctx, op.spec, key)
	case operation.DeleteCluster:
		started, err = c.api.DeleteCluster(ctx, name, client.Deletion{}, key)
	case operation.ImportCluster:
		started, err = c.api.ImportCluster(ctx, client.Import{Name: name, Kubeconfig: c.Stack.StandIn(name)}, key)
	case operation.MaintainHost:
		started, err = c.api.RebootRole(ctx, name, "workers", key)
	case operation.BackupCluster:
		started, err = c.api.BackupCluster(ctx, name, client.BackupRequest{}, key)
	case operation.RestoreCluster:
		started, err = c.api.RestoreCluster(ctx, name, client.RestoreRequest{From: client.LatestBackup}, key)
	case operation.MoveCluster:
		started, err = c.api.MoveCluster(ctx, name, op.to, key)
	case retry:
		started, err = c.api.Retry(ctx, name, key)
	case operation.PauseCluster:
		started, err = c.api.Pause(ctx, name, key)
	case operation.ResumeCluster:
		started, err = c.api.Resume(ctx, name, key)
	}
	refusal, refused := errors.AsType[*client.Error](err)
	return started.ID, err == nil || refused && refusal.Status < http.StatusInternalServerError
}

// meddle tries once, and reports whether it could. The workflow may have ended by then, or Temporal may be down.
func (c caller) meddle(ctx context.Context, op action, id string) bool {
	if op.meddling == "" {
		return false
	}
	<-time.After(op.delay)
	var err error
	switch op.meddling {
	case "cancel", "cancel first":
		err = c.temporal.CancelWorkflow(ctx, id, "")
	case "terminate":
		err = c.temporal.TerminateWorkflow(ctx, id, "", "chaos")
	case "reset":
		history, _ := temporalclient.History(ctx, c.temporal, id, "")
		var points []int64
		for _, event := range history.GetEvents() {
			if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				points = append(points, event.GetEventId())
			}
		}
		if len(points) == 0 {
			return false
		}
		_, err = c.temporal.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
			Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id},
			Reason: "chaos", WorkflowTaskFinishEventId: points[op.resetTo%len(points)],
		})
	}
	if err == nil {
		c.T.Logf("%s of %s, a %s", op.meddling, id, op.workflow)
	}
	return err == nil
}
