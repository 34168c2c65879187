package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	temporal "go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/contract"
)

// There are few names, so that operations often race on one.
var (
	created  = []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	imported = []string{"x", "y"}
)

// An operation is one request, and what an outsider does to it.
type operation struct {
	id, workflow string
	spec         client.Spec
	// direct starts it in Temporal, and not through the API.
	direct bool
	// meddling is cancel, terminate, reset or nothing. It comes after delay.
	meddling string
	delay    time.Duration
	resetTo  int
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// choose keeps in exists which clusters there would be if every operation worked, and mostly goes by that.
func choose(random *rand.Rand, number int, exists map[string]bool) operation {
	op := operation{
		id: fmt.Sprint("chaos-", number), direct: random.IntN(2) == 0, delay: time.Duration(random.IntN(5000)) * time.Millisecond,
		meddling: pick(random, "cancel", "terminate", "reset", "", "", "", "", "", "", ""), resetTo: random.IntN(100),
		spec: client.Spec{Name: pick(random, created...), Organization: "chaos", Template: "simulated", Version: "1.34"},
	}
	op.workflow = pick(random, contract.UpdateCluster, contract.UpdateCluster, contract.UpdateCluster, contract.DeleteCluster, contract.PauseCluster)
	if !exists[op.spec.Name] != (random.IntN(10) == 0) {
		op.workflow = contract.CreateCluster
	}
	if random.IntN(8) == 0 {
		op.spec.Name = pick(random, imported...)
		op.workflow = map[bool]string{false: contract.ImportCluster, true: contract.DeleteCluster}[exists[op.spec.Name]]
	}
	if op.workflow == contract.CreateCluster {
		op.spec.Version = pick(random, "1.33", "1.34")
	}
	exists[op.spec.Name] = op.workflow != contract.DeleteCluster
	for _, pool := range []string{"web", "batch"}[:random.IntN(3)] {
		op.spec.Pools = append(op.spec.Pools, client.Pool{Name: pool, Count: new(random.IntN(3)), Variables: map[string]client.Value{"SIZE": client.Text(pick(random, "small", "large"))}})
	}
	if random.IntN(2) == 0 {
		op.spec.Addons = []client.Addon{{Name: "secret", Manifest: "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: {secretRef: word}}}"}}
	}
	return op
}

// A caller starts operations as a careful program would: again and again with one key, until it has an answer.
type caller struct {
	*stacktest.User
	api      *client.Client
	temporal temporal.Client
}

// run fails only if the operation does not end. How it ended is for the audit to judge.
func (c caller) run(op operation) error {
	ctx, cancel := context.WithTimeout(c.T.Context(), patience)
	defer cancel()
	var id string
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (answered bool, _ error) {
		id, answered = c.start(ctx, op)
		return answered, nil
	})
	if err == nil && id != "" {
		c.meddle(ctx, op, id)
		err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			latest, err := c.api.Operation(ctx, id)
			return err == nil && latest.Ended(), nil
		})
	}
	if err != nil {
		return fmt.Errorf("%s, a %s of %s, did not end: %w", id, op.workflow, op.spec.Name, err)
	}
	if op.workflow == contract.PauseCluster {
		return c.run(operation{id: op.id + "-resume", workflow: contract.ResumeCluster, spec: op.spec, direct: !op.direct})
	}
	return nil
}

// start returns the operation's ID, or nothing if the API has refused it.
func (c caller) start(ctx context.Context, op operation) (id string, answered bool) {
	if op.direct {
		var input any = contract.Target{Name: op.spec.Name, Organization: op.spec.Organization}
		switch op.workflow {
		case contract.CreateCluster, contract.UpdateCluster:
			input = op.spec
		case contract.ImportCluster:
			input = json.RawMessage(fmt.Sprintf(`{"name": %q, "organization": "chaos", "kubeconfigSecret": {"namespace": "default", "name": %[1]q}}`, op.spec.Name))
		}
		_, err := c.temporal.ExecuteWorkflow(ctx, temporal.StartWorkflowOptions{
			ID: op.id, TaskQueue: "slipway", WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		}, op.workflow, input)
		_, repeated := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err)
		return op.id, err == nil || repeated
	}

	var started client.Operation
	var err error
	switch name, key := op.spec.Name, client.IdempotencyKey(op.id); op.workflow {
	case contract.CreateCluster:
		started, err = c.api.CreateCluster(ctx, op.spec, key)
	case contract.UpdateCluster:
		started, err = c.api.UpdateCluster(ctx, op.spec, key)
	case contract.DeleteCluster:
		started, err = c.api.DeleteCluster(ctx, name, client.Deletion{}, key)
	case contract.ImportCluster:
		started, err = c.api.ImportCluster(ctx, client.Import{Name: name, Kubeconfig: c.Stack.StandIn(name)}, key)
	case contract.PauseCluster:
		started, err = c.api.Pause(ctx, name, key)
	case contract.ResumeCluster:
		started, err = c.api.Resume(ctx, name, key)
	}
	refusal, refused := errors.AsType[*client.Error](err)
	return started.ID, err == nil || refused && refusal.Status < http.StatusInternalServerError
}

// meddle tries once. The workflow may have ended by then, or Temporal may be down.
func (c caller) meddle(ctx context.Context, op operation, id string) {
	if op.meddling == "" {
		return
	}
	<-time.After(op.delay)
	var err error
	switch op.meddling {
	case "cancel":
		err = c.temporal.CancelWorkflow(ctx, id, "")
	case "terminate":
		err = c.temporal.TerminateWorkflow(ctx, id, "", "chaos")
	case "reset":
		history, _ := backend.History(ctx, c.temporal, id, "")
		var points []int64
		for _, event := range history.GetEvents() {
			if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				points = append(points, event.GetEventId())
			}
		}
		if len(points) == 0 {
			return
		}
		_, err = c.temporal.ResetWorkflowExecution(ctx, &workflowservice.ResetWorkflowExecutionRequest{
			Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id}, Reason: "chaos", WorkflowTaskFinishEventId: points[op.resetTo%len(points)],
		})
	}
	if err == nil {
		c.T.Logf("%s of %s, a %s", op.meddling, id, op.workflow)
	}
}
