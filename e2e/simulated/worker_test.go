package simulated

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporal "go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/workflows"
)

// A worker runs in the test's process, on a task queue of its own. It shares all else with the stack's.
type worker struct {
	*backend.Backend

	user    *user
	started atomic.Int64
	// origin goes with the workflows that it starts, as the API's does.
	origin contract.Origin
}

func (u *user) startWorker(interceptors []interceptor.WorkerInterceptor, flags ...string) *worker {
	u.T.Helper()
	flags = append(flags, "--temporal-task-queue="+u.organization, "--worker-sweep-interval=8760h", "--worker-health-interval=8760h",
		"--worker-agents-interval=8760h", "--worker-backups-interval=8760h", "--worker-maintenance-interval=8760h")
	w := &worker{Backend: backendtest.Open(u.User, flags...), user: u}
	ctx, stop := context.WithCancel(context.Background())
	started := make(chan struct{})
	var serving sync.WaitGroup
	serving.Go(func() {
		assert.NoError(u.T, workflows.Serve(ctx, w.Backend, func() { close(started) }, interceptors...))
	})
	u.T.Cleanup(func() {
		stop()
		serving.Wait()
	})
	<-started
	return w
}

// start starts a workflow as any Temporal client can. fields are those of its input, in YAML.
func (w *worker) start(workflow, fields string) temporal.WorkflowRun {
	if workflow != operation.DrainManagementCluster {
		fields = "organization: " + w.user.organization + ", " + fields
	}
	input, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	require.NoError(w.user.T, err)
	options := temporal.StartWorkflowOptions{
		ID: fmt.Sprint(w.user.organization, "-", w.started.Add(1)), TaskQueue: w.Config.Temporal.TaskQueue,
	}
	if w.origin != (contract.Origin{}) {
		options.Memo = map[string]any{contract.MemoKey: w.origin}
	}
	run, err := w.Temporal.ExecuteWorkflow(w.user.T.Context(), options, workflow, json.RawMessage(input))
	require.NoError(w.user.T, err)
	return run
}

// run runs a workflow to its end, and returns its ID.
func (w *worker) run(workflow, fields string) (string, error) {
	run := w.start(workflow, fields)
	return run.GetID(), w.await(run)
}

func (w *worker) await(run temporal.WorkflowRun) error {
	ctx, cancel := context.WithTimeout(w.user.T.Context(), patience)
	defer cancel()
	return run.Get(ctx, nil)
}

var schedulers sync.Mutex

// aloneWithSchedulers is for a test that makes work due and has it started, or that runs a scheduler on a worker of its own.
// A scheduler starts every organization's work on its own task queue, where another test's faults would strike that.
func aloneWithSchedulers(do func()) {
	schedulers.Lock()
	defer schedulers.Unlock()
	do()
}

// workersLog is beside the logs of the stack's components.
type workersLog struct{}

func (workersLog) Write(line []byte) (int, error) {
	path := filepath.Join(cmp.Or(stacktest.Borrowed(), fixture.Dir()), "logs", "test-workers.log")
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.Write(line)
}
