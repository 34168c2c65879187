package workflows

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const day = 24 * time.Hour

// A fakeRun runs a create on own hosts in skipped time. Its activities do nothing.
type fakeRun struct {
	interceptor.WorkerInterceptorBase
	*testsuite.TestWorkflowEnvironment

	accepted contract.Acceptance
	hosts    contract.WaitStatus
	turn     contract.WaitStatus
	// events counts the activities and the timers, which are what a history grows by.
	events int
}

func newFakeRun(deadlines contract.Deadlines) *fakeRun {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(quiet)
	r := &fakeRun{
		TestWorkflowEnvironment: suite.NewTestWorkflowEnvironment(),
		hosts:                   contract.WaitStatus{Message: "workers: 0 of 1 hosts"}, turn: contract.WaitStatus{Done: true},
	}
	r.accepted = contract.Acceptance{
		Target: contract.Target{Name: "a"}, Deadlines: deadlines, OwnHosts: true, Building: true, Changes: []contract.Change{{Revision: 1}},
	}
	for _, subject := range activities.New(&backend.Backend{DB: &postgres.DB{}, Management: &registry.Registry{}}, nil).Structs {
		r.RegisterActivity(subject)
	}
	r.SetWorkerOptions(worker.Options{Interceptors: []interceptor.WorkerInterceptor{r}})
	r.SetOnTimerScheduledListener(func(string, time.Duration) { r.events++ })
	return r
}

func (r *fakeRun) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &standIn{interceptor.ActivityInboundInterceptorBase{Next: next}, r}
}

type standIn struct {
	interceptor.ActivityInboundInterceptorBase
	*fakeRun
}

func (s *standIn) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	s.events++
	if finish, ok := in.Args[0].(activities.FinishInput); ok {
		return finish.Result, nil
	}
	results := map[string]any{"Accept": s.accepted, "Commit": "commit", "LookForHosts": s.hosts, "AskForTurn": s.turn}
	return results[activity.GetInfo(ctx).ActivityType.Name], nil
}

func (r *fakeRun) create() (contract.Result, error) {
	r.ExecuteWorkflow(CreateCluster, json.RawMessage(`{}`))
	var result contract.Result
	return result, r.GetWorkflowResult(&result)
}

func TestAWeekOfWaitingAddsNothing(t *testing.T) {
	events := map[time.Duration]int{}
	for _, wait := range []time.Duration{time.Minute, 7 * day} {
		r := newFakeRun(contract.Deadlines{Hosts: 30 * day})
		r.RegisterDelayedCallback(func() {
			var progress contract.Progress
			answer, err := r.QueryWorkflow(operation.StatusQuery)
			require.NoError(t, err)
			require.NoError(t, answer.Get(&progress))
			assert.Equal(t, []string{"BOOTSTRAPPING", "workers: 0 of 1 hosts"}, []string{string(progress.Status), progress.WaitingFor})
			r.hosts.Done = true
			r.SignalWorkflow(operation.HostsSignal, r.hosts)
		}, wait)
		result, err := r.create()
		require.NoError(t, err)
		assert.Equal(t, cluster.Running, result.Status)
		events[wait] = r.events
	}
	assert.Equal(t, events[time.Minute], events[7*day])
}

func TestASignalIsNotTakenAtItsWord(t *testing.T) {
	r := newFakeRun(contract.Deadlines{Hosts: day})
	r.RegisterDelayedCallback(func() { r.SignalWorkflow(operation.HostsSignal, contract.WaitStatus{Done: true}) }, time.Hour)
	_, err := r.create()
	assert.Equal(t, failure.DeadlineExceeded, temporalclient.FailureOf(err).Reason)
	assert.ErrorContains(t, err, "was not done within 24h0m0s: workers: 0 of 1 hosts. Enrol more")
}

func TestAManualInstall(t *testing.T) {
	for told, want := range map[time.Duration]string{0: "", 29 * day: "", 31 * day: "nobody ran slipway install a"} {
		r := newFakeRun(contract.Deadlines{Install: 30 * day})
		r.accepted.ManualInstall, r.hosts.Done = true, true
		r.RegisterDelayedCallback(func() { r.SignalWorkflow(operation.InstallSignal, nil) }, told)
		if _, err := r.create(); want == "" {
			assert.NoError(t, err, told)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}
}

func TestAWaitForATurn(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*fakeRun)
		want      string
	}{
		"it is told":             {func(r *fakeRun) { r.SignalWorkflow(operation.InstallSlotSignal, nil) }, ""},
		"nobody says that it is": {func(r *fakeRun) { r.turn.Done = true }, ""},
		"it never comes":         {func(*fakeRun) {}, "was not done within 24h0m0s: all are taken"},
	} {
		r := newFakeRun(contract.Deadlines{InstallSlot: day})
		r.hosts.Done, r.turn = true, contract.WaitStatus{Message: "all are taken"}
		r.RegisterDelayedCallback(func() { c.meanwhile(r) }, time.Hour)
		if _, err := r.create(); c.want == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.want, name)
		}
	}
}

func TestWhatHostsSayIsTextInTheUI(t *testing.T) {
	assert.Equal(t, `\!\[a\](http\://b) \<img\> \# \*c\*`, markdown("![a](http://b)\n<img> # *c*"))
}
