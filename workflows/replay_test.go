package workflows

import (
	"compress/gzip"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
)

var quiet = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

// histories returns the recorded ones whose names, TYPE-END-SCENARIO, match. make histories adds to
// them. One that was recorded by a release stays for good.
func histories(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join("testdata", pattern+".json.gz"))
	require.NoError(t, err)
	require.NotEmpty(t, paths, "there is no history of %s", pattern)
	return paths
}

// newReplayer reads payloads as the worker does.
func newReplayer(t *testing.T) worker.WorkflowReplayer {
	t.Helper()
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{DataConverter: temporalclient.DataConverter})
	require.NoError(t, err)
	return replayer
}

func replay(t *testing.T, replayer worker.WorkflowReplayer, path string) error {
	t.Helper()
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	require.NoError(t, err)
	history, err := client.HistoryFromJSON(text, client.HistoryJSONOptions{})
	require.NoError(t, err)
	return replayer.ReplayWorkflowHistory(quiet, history)
}

type registerFunc func(any)

func (f registerFunc) RegisterWorkflow(workflow any) { f(workflow) }

func TestRecordedHistoriesReplay(t *testing.T) {
	replayer := newReplayer(t)
	Register(replayer)
	for _, path := range histories(t, "*") {
		assert.NoError(t, replay(t, replayer, path), path)
	}

	for _, name := range registered() {
		histories(t, name+"-Completed-*")
	}
	for _, failure := range []string{
		"Create*-Failed", "Create*-Canceled", "Create*-Terminated",
		"Update*-Canceled", "Delete*-Failed", "Delete*-Canceled", "Import*-Failed",
	} {
		histories(t, failure+"-*")
	}
}

func TestReplayCatchesABreak(t *testing.T) {
	replayer := newReplayer(t)
	replayer.RegisterWorkflowWithOptions(func(ctx workflow.Context, file json.RawMessage) (contract.Result, error) {
		return run(ctx, file, func(o *execution, ctx workflow.Context) error { return steps(ctx, o.makeNamespace, o.build) })
	}, workflow.RegisterOptions{Name: operation.CreateCluster})
	assert.ErrorContains(t, replay(t, replayer, histories(t, "CreateCluster-Completed-*")[0]),
		"TMPRL1100", "the code of an error of determinism")
}

func TestEachKindOfOperationHasAWorkflow(t *testing.T) {
	wanted := []string{
		operation.Sweep, operation.CheckHealth, operation.ReadVersions, operation.UpdateAgents, operation.StartBackups,
		operation.ChangeHostPool, operation.MaintainClusters, operation.Rollout,
		operation.DrainManagementCluster,
	}
	for _, kind := range operation.Kinds() {
		wanted = append(wanted, kind.Name)
	}
	assert.ElementsMatch(t, wanted, registered())
}

func registered() (names []string) {
	Register(registerFunc(func(workflow any) {
		name := runtime.FuncForPC(reflect.ValueOf(workflow).Pointer()).Name()
		names = append(names, name[strings.LastIndex(name, ".")+1:])
	}))
	return names
}
