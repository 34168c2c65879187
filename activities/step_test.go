package activities

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

var fixture = stacktest.With("activities", (*stack.Stack).StartPostgres)

func TestMain(m *testing.M) { fixture.Main(m) }

// A probe runs an activity that only counts its calls, through the worker's interceptors.
type probe struct {
	*testsuite.TestActivityEnvironment

	db    *postgres.DB
	calls int
	// fails is what the activity returns.
	fails error
}

// newProbe also records a cluster at its second revision, which the operation "holder" has.
func newProbe(t *testing.T) (*probe, postgres.Cluster) {
	t.Helper()
	b := backendtest.Isolated(t, fixture.Stack(t))
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	p := &probe{TestActivityEnvironment: suite.NewTestActivityEnvironment(), db: b.DB}
	p.SetWorkerOptions(worker.Options{Interceptors: New(b, nil).Interceptors()})
	p.RegisterActivityWithOptions(func(ctx context.Context, _ HostsInput) (contract.WaitStatus, error) {
		p.calls++
		return contract.WaitStatus{Message: jobOf(ctx).cluster.Name}, p.fails
	}, activity.RegisterOptions{Name: "Probe"})

	c := backendtest.AddCluster(t, b.DB, "a", func(c *postgres.Cluster) { c.Holder, c.LastOperation = "holder", "holder" })
	backendtest.AddOperation(t, b.DB, "holder", operation.UpdateCluster, c)
	revision := postgres.Revision{ClusterID: c.ID}
	for range 2 {
		var err error
		revision.Number, err = b.DB.Revisions.Add(t.Context(), revision)
		require.NoError(t, err)
	}
	require.NoError(t, b.DB.Revisions.Begin(t.Context(), "holder", revision, nil))
	return p, c
}

func (p *probe) run(operationID string, revision int) (status contract.WaitStatus, err error) {
	step := RevisionInput{StepRef: StepRef{Operation: operationID, Number: 1, Step: "A step"}, Revision: revision}
	result, err := p.ExecuteActivity("Probe", HostsInput{RevisionInput: step})
	if err != nil {
		return status, err
	}
	return status, result.Get(&status)
}

func TestAStepOfAnEarlierRevisionIsRecordedAndSkipped(t *testing.T) {
	p, _ := newProbe(t)
	status, err := p.run("holder", 1)
	require.NoError(t, err)
	assert.True(t, status.Done)
	assert.Zero(t, p.calls)
	op, err := p.db.Operations.Get(t.Context(), "holder")
	require.NoError(t, err)
	require.Len(t, op.Steps, 1)
	assert.Equal(t, "Probe", op.Steps[0].Activity)

	status, err = p.run("holder", 2)
	require.NoError(t, err)
	assert.Equal(t, "a", status.Message)
}

func TestOnlyAnOperationThatMayActRunsItsStep(t *testing.T) {
	p, c := newProbe(t)
	backendtest.AddOperation(t, p.db, "displaced", operation.UpdateCluster, c)
	backendtest.AddOperation(t, p.db, "beside", operation.PauseCluster, c)
	for _, id := range []string{"holder", "beside"} {
		_, err := p.run(id, 2)
		require.NoError(t, err, id)
	}
	require.NoError(t, p.db.Operations.End(t.Context(), postgres.Operation{ID: "beside"}))
	for _, id := range []string{"displaced", "beside", "unknown"} {
		_, err := p.run(id, 2)
		assert.Equal(t, failure.Superseded, temporalclient.FailureOf(err).Reason, "%s: %v", id, err)
	}
	assert.Equal(t, 2, p.calls)
}

func TestAnErrorThatIsRetriedShowsAsTheWaitWithoutItsSecret(t *testing.T) {
	p, _ := newProbe(t)
	p.fails = errors.New("dial postgres://me:hunter2@db")
	_, err := p.run("holder", 2)
	application, _ := errors.AsType[*temporal.ApplicationError](err)
	require.NotNil(t, application)
	assert.False(t, application.NonRetryable())
	op, readErr := p.db.Operations.Get(t.Context(), "holder")
	require.NoError(t, readErr)
	assert.Contains(t, op.WaitingFor, "the last attempt failed: dial postgres://")
	assert.NotContains(t, op.WaitingFor+err.Error(), "hunter2")
}

func TestAManagementClusterThatIsDownHidesNoOtherError(t *testing.T) {
	p, _ := newProbe(t)
	down := &url.Error{Op: "Get", URL: "https://eu/api", Err: registry.DownError{Name: "eu", Cause: errors.New("refused")}}
	p.fails = errors.Join(down, errors.New("git is away"))
	_, err := p.run("holder", 2)
	application, _ := errors.AsType[*temporal.ApplicationError](err)
	require.NotNil(t, application)
	assert.Equal(t, "the management cluster eu does not answer: refused\ngit is away", application.Message())
}

func names() (all []string) {
	for _, subject := range New(&backend.Backend{DB: &postgres.DB{}, Management: &registry.Registry{}}, nil).Structs {
		for method := range reflect.TypeOf(subject).Methods() {
			all = append(all, method.Name)
		}
	}
	return all
}

// Running workflows schedule activities by these names, so none may go.
func TestReleasedActivitiesKeepTheirNames(t *testing.T) {
	assert.Subset(t, names(), strings.Fields(`Accept Apply ArchiveRepository AskForTurn AwaitControlPlane AwaitMachines CheckClusters Commit
		DeleteMachines DeleteNamespace EmptyCluster EndAbandoned FindAddonDrift FindDrift FindLeftovers
		Finish Halt InstallAddon IssueToken IssueTokens JoinDelete KeepCredential LookForHosts MakeNamespace
		NoteWait Prune PruneAddons ReinstateHost ReleaseHost ReleaseHosts RemoveStrays ReplaceHost SetPaused
		SetUpRepository StopEnrolment StopHolder TryFlags WithdrawAccess`))
	for _, kind := range operation.Kinds() {
		assert.Subset(t, names(), kind.Preliminary, kind.Name)
	}
}
