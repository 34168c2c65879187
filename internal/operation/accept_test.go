package operation_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/storage/postgres"
)

var fixture = stacktest.With("operation", (*stack.Stack).StartPostgres, (*stack.Stack).StartTemporal)

func TestMain(m *testing.M) { fixture.Main(m) }

// An installation has real workflows that no worker runs, so the tests do what their activities would.
type installation struct {
	*backend.Backend

	t *testing.T
}

func newInstallation(t *testing.T) installation {
	t.Helper()
	return installation{backendtest.Isolated(t, fixture.Stack(t)), t}
}

func (i installation) start(kind, input string) operation.Request {
	run, err := i.Temporal.ExecuteWorkflow(i.t.Context(), client.StartWorkflowOptions{TaskQueue: i.Temporal.TaskQueue}, kind)
	require.NoError(i.t, err)
	return operation.Request{
		Kind: kind, Input: json.RawMessage(input), Requested: time.Now(), Attempt: 1,
		WorkflowID: run.GetID(), RunID: run.GetRunID(), FirstRunID: run.GetRunID(),
	}
}

func (i installation) accept(kind, input string) (contract.Acceptance, error) {
	return i.Operations.Accept(i.t.Context(), i.start(kind, input))
}

// imported records a cluster whose operations can be accepted without a management cluster.
func (i installation) imported(name string, status cluster.Status) postgres.Cluster {
	return backendtest.AddCluster(i.t, i.DB, name, func(c *postgres.Cluster) { c.Status, c.Resolved.Imported = status, true })
}

func (i installation) reload(c postgres.Cluster) postgres.Cluster {
	c, err := i.DB.Clusters.Get(i.t.Context(), c.ID)
	require.NoError(i.t, err)
	return c
}

func TestEachKindIsComplete(t *testing.T) {
	verbs := map[string]bool{}
	for _, kind := range operation.Kinds() {
		assert.False(t, kind.Verb == "" || verbs[kind.Verb], "%s needs a verb of its own", kind.Name)
		verbs[kind.Verb] = true
		assert.NotNil(t, kind.Input, kind.Name)
		assert.NotEmpty(t, kind.Role, kind.Name)
		assert.NotEmpty(t, kind.StartsFrom, kind.Name)
		assert.True(t, kind.Exclusive || kind.EndsIn == "", "%s: only a kind that holds its cluster gives it a status", kind.Name)
	}
}

func TestEachKindStartsOnlyFromItsStatuses(t *testing.T) {
	i := newInstallation(t)
	i.imported("leaving", cluster.DeleteError)
	for _, kind := range operation.Kinds() {
		if slices.Contains(kind.StartsFrom, "") {
			continue
		}
		_, err := i.accept(kind.Name, `{"name": "missing"}`)
		assert.Contains(t, []failure.Reason{failure.NotFound, failure.Invalid}, failure.ReasonOf(err), "%s: %v", kind.Name, err)
		more := map[string]string{
			operation.MaintainHost: `, "action": "drain", "host": "a"`, operation.MoveCluster: `, "to": "default"`,
		}[kind.Name]
		if _, err = i.accept(kind.Name, `{"name": "leaving"`+more+`}`); kind.Name == operation.DeleteCluster {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, "a delete cannot be undone", kind.Name)
		}
	}
}

func TestASecondAttemptGetsTheFirstAnswer(t *testing.T) {
	i := newInstallation(t)
	early := i.start(operation.DeleteCluster, `{"name": "a"}`)
	_, refusal := i.Operations.Accept(t.Context(), early)
	require.Equal(t, failure.NotFound, failure.ReasonOf(refusal))
	i.imported("a", cluster.Running)
	_, err := i.Operations.Accept(t.Context(), early)
	assert.Equal(t, refusal, err)

	request := i.start(operation.DeleteCluster, `{"name": "a"}`)
	first, err := i.Operations.Accept(t.Context(), request)
	require.NoError(t, err)
	second, err := i.Operations.Accept(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, first, second)
}

func TestASecondDeleteJoinsTheFirstUnlessOnlyItIsForced(t *testing.T) {
	i := newInstallation(t)
	c := i.imported("a", cluster.Running)
	first, err := i.accept(operation.DeleteCluster, `{"name": "a"}`)
	require.NoError(t, err)
	second, err := i.accept(operation.DeleteCluster, `{"name": "a"}`)
	require.NoError(t, err)
	assert.Equal(t, first.Operation, second.Joined)
	forced, err := i.accept(operation.DeleteCluster, `{"name": "a", "force": true}`)
	require.NoError(t, err)
	assert.Equal(t, first.Operation, forced.Displaced)
	assert.Equal(t, forced.Operation, i.reload(c).Holder)
}

func TestWhatAnOperationThatStopsLeaves(t *testing.T) {
	i := newInstallation(t)
	for name, want := range map[string]struct {
		activity string
		status   cluster.Status
		message  string
	}{
		"no-step":     {"", cluster.Running, "stopped. Nothing was changed"},
		"preliminary": {"StopHolder", cluster.Running, "nothing was deleted, but"},
		"effect":      {"WithdrawAccess", cluster.DeleteError, "cannot be undone"},
	} {
		c := i.imported(name, cluster.Running)
		accepted, err := i.accept(operation.DeleteCluster, `{"name": "`+name+`"}`)
		require.NoError(t, err)
		if want.activity != "" {
			_, err = i.DB.Operations.BeginStep(t.Context(), accepted.Operation, 1, resource.Step{Activity: want.activity}, "")
			require.NoError(t, err)
		}
		stop := operation.Ending{Failure: &failure.Error{Reason: failure.Cancelled, Message: "stopped"}}
		// The second ending comes too late to count.
		for _, ending := range []operation.Ending{stop, {Result: contract.Result{Status: cluster.Deleted}}} {
			op, err := i.Operations.End(t.Context(), accepted.Operation, ending)
			require.NoError(t, err)
			assert.Equal(t, resource.Cancelled, op.State, name)
			assert.Contains(t, op.Failure.Message, want.message)
		}
		c = i.reload(c)
		assert.Equal(t, want.status, c.Status, name)
		assert.Empty(t, c.Holder, name)
	}
}

func TestTheNextRequestEndsAnOperationThatWasTerminated(t *testing.T) {
	i := newInstallation(t)
	i.imported("a", cluster.Running)
	first, err := i.accept(operation.DeleteCluster, `{"name": "a"}`)
	require.NoError(t, err)
	require.NoError(t, i.Temporal.TerminateWorkflow(t.Context(), first.Operation, "", "a test"))
	second, err := i.accept(operation.DeleteCluster, `{"name": "a"}`)
	require.NoError(t, err)
	assert.Empty(t, second.Joined)
	op, err := i.DB.Operations.Get(t.Context(), first.Operation)
	require.NoError(t, err)
	assert.Equal(t, failure.Abandoned, op.Failure.Reason)
}

func TestEachExclusiveKindCanBeRetried(t *testing.T) {
	c := postgres.Cluster{Name: "a", Spec: cluster.Spec{Name: "a"}}
	for _, kind := range operation.Kinds() {
		if kind.Exclusive {
			last := postgres.Operation{Kind: kind.Name, Acceptance: contract.Acceptance{Target: contract.Target{Name: "a"}}}
			input, err := new(operation.Manager).RetryInput(t.Context(), c, last)
			require.NoError(t, err)
			assert.Contains(t, string(input), `"name":"a"`, kind.Name)
		}
	}
}
