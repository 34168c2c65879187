package simulated

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/workflows"
)

const onHosts = "template: simulated-hosts\ncontrolPlane: {endpoint: '127.0.0.1:1'}\n"

// ownCluster builds one with a worker on the host sim-a.
func (u *user) ownCluster(name string, more ...string) {
	u.T.Helper()
	u.apply(name, onHosts+strings.Join(more, ""), "--no-wait")
	u.enrol(name, "control-plane", "first")
	u.enrol(name, "workers", "a")
	u.Run(`slipway watch "$1"`, name)
}

// everything describes the organization's clusters, their files, their machines and their hosts.
func (u *user) everything(t require.TestingT) []string {
	var all []string
	for _, c := range stacktest.JSON[[]client.Cluster](u.User, `slipway list -o json`) {
		all = append(all, fmt.Sprint(c.Name, c.Status, c.ETag, c.Paused, c.Revision, c.Version),
			u.Check(t, `slipway get "$1" --spec; kubectl -n "$2" get cluster,machinedeployments,machines,slipwayhosts --no-headers \
				-o custom-columns=$(echo :.metadata.{uid,deletionTimestamp} :.spec.{paused,replicas,setAside.reason,restore} | tr " " ,)`,
				c.Name, c.Namespace))
	}
	return append(all, u.Check(t, `slipway list --status deleted | cut -d " " -f 1`))
}

// testStopsBeforeTheFirstEffect cancels and terminates an operation of every kind, at each step that it
// takes before its first effect.
func testStopsBeforeTheFirstEffect(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	s := u.startFaultInjector(cancelAt)
	u.ownCluster("own")
	u.enrol("own", "workers", "spare", "aside")
	u.Await(patience, `slipway hosts own | grep -c 'workers .*Available'`, "2")
	u.kubectl("own", `patch slipwayhost sim-aside --type merge -p '{"spec": {"setAside": {"reason": "a test"}}}'`)
	u.rack("racked")
	u.apply("paused", "pools: []\n")
	u.Run(`slipway pause paused`)
	u.standIn("theirs")
	u.Run(`kubectl create secret generic "$SLIPWAY_ORG" --from-file=value=theirs`)
	u.plainCluster("plain")
	u.setLocation()
	u.kubeadmCluster("safe", "version: 1.33\n")
	u.backUp("safe")

	const own = "name: own, template: simulated-hosts, controlPlane: {endpoint: '127.0.0.1:1'}"
	operations := []struct {
		workflow, fields string
		// steps are those that come between Accept and the first effect.
		steps []string
	}{
		{operation.CreateCluster, "name: new, template: simulated", nil},
		{operation.ImportCluster, "name: theirs, kubeconfigSecret: {namespace: default, name: " + u.organization + "}", nil},
		{operation.UpdateCluster, own + ", updateStrategy: replace, kubeletArgs: {v: '2'}", []string{"TryFlags"}},
		{operation.UpdateCluster, own + ", pools: [{name: workers, count: 2}]", []string{"IssueTokens", "LookForHosts"}},
		{operation.UpdateCluster, own + ", kubeletArgs: {v: '2'}", []string{"PrepareHosts"}},
		{operation.MaintainHost, "name: own, host: sim-a, action: drain", nil},
		{operation.UpdateCluster, own, []string{"FindDrift"}},
		{operation.DeleteCluster, "name: own", nil},
		{operation.IssueBootstrapToken, "name: own, role: workers", nil},
		{operation.RemoveHost, "name: own, host: sim-a", nil},
		{operation.ReplaceHost, "name: own, host: sim-a", nil},
		{operation.ReinstateHost, "name: own, host: sim-aside", nil},
		{operation.AssignHost, "name: own, host: sim-racked, role: workers", nil},
		{operation.AdoptCluster, "name: plain, namespace: " + u.organization, nil},
		{operation.ReleaseCluster, "name: own", nil},
		{operation.PauseCluster, "name: own", nil},
		{operation.ResumeCluster, "name: paused", nil},
		{operation.BackupCluster, "name: safe", nil},
		{operation.RestoreCluster, "name: safe, from: latest", []string{"CheckBackup", "FetchBackup", "TakeBackup"}},
		{operation.UpdateCluster, "name: safe, template: simulated-kubeadm, backup: {location: local}, version: '1.34'",
			[]string{"TakeBackup"}},
	}
	before := u.everything(t)
	var kinds nameList
	workflows.Register(&kinds)
	for _, op := range operations {
		kinds = slices.DeleteFunc(kinds, func(kind string) bool { return kind == op.workflow })
		stop := func(f fault, activity string) {
			s.fault = f
			what := fmt.Sprint(op.workflow, ", ", f, " ", activity)
			require.Error(t, s.try(only+activity, op.workflow, op.fields), what)
			id := fmt.Sprint(u.organization, "-", s.worker.started.Load())
			stacktest.Eventually(t, patience, func(t require.TestingT) {
				// A look at an operation whose workflow was terminated has the sweep end it.
				stopped, err := u.Client().Operation(u.T.Context(), id)
				require.NoError(t, err)
				require.True(t, stopped.Unchanged, what)
				require.Contains(t, stopped.Error.Detail, "Nothing was changed")
			})
			require.Equal(t, before, u.everything(t), what)
		}
		stop(cancelAt, "Accept")
		for _, activity := range append([]string{"Accept"}, op.steps...) {
			stop(cancelAfter, activity)
			stop(terminateAfter, activity)
		}
	}
	assert.ElementsMatch(t, []string{
		operation.Sweep, operation.CheckHealth, operation.ReadVersions, operation.UpdateAgents, operation.StartBackups,
		operation.ChangeHostPool, operation.MaintainClusters, operation.Rollout,
		// TestSeveralManagementClusters stops these.
		operation.MoveCluster, operation.DrainManagementCluster,
	}, kinds, "every kind of operation needs a row here")

	assert.ErrorContains(t, s.try(only+"nothing", operation.UpdateCluster, own+", version: '1.2'"), "version")
	assert.Equal(t, before, u.everything(t), "after a refusal")
	u.checkPromise()
}

func TestADeleteThatIsCancelledGivesTheClusterBack(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	s := u.startFaultInjector(cancelAfter)
	u.apply("a", "")
	update := u.apply("a", "variables: {FAULT: no capacity}\n", "--no-wait")
	u.Await(patience, `slipway get a`, "no capacity")
	require.Error(t, s.try(only+"Accept", operation.DeleteCluster, "name: a"))
	c := u.Cluster("a")
	assert.Equal(t, []string{"UPDATING", update.ID, "running"}, []string{string(c.Status), c.Operation.ID, string(c.Operation.State)})

	u.Run(`slipway cancel a`)
	require.Error(t, s.try(only+"Accept", operation.DeleteCluster, "name: a"))
	assert.Equal(t, operation.UpdateCluster,
		stacktest.JSON[client.Operation](u.User, `slipway retry a --no-wait -o json`).Kind, "a retry never deletes")

	assert.ErrorContains(t, s.try(only+"StopHolder", operation.DeleteCluster, "name: a"), "cancel")
	assert.Equal(t, client.StatusUpdateError, u.Cluster("a").Status)
	assert.Contains(t, u.Run(`slipway history a -o json`), "nothing was deleted, but the operation that was running has been cancelled")

	// A retry finishes what failed, and does not bring back a file that was withdrawn.
	require.Error(t, s.try(only+"Accept", operation.UpdateCluster, "name: a, template: simulated, description: withdrawn"))
	u.Run(`slipway retry a --no-wait`)
	u.Await(patience, `slipway get a`, "UPDATING", "no capacity")
	assert.NotContains(t, u.Run(`slipway cancel a && slipway get a --spec`), "withdrawn")
	u.apply("a", "")
	u.checkPromise()
}

func TestACancelWhileNoWorkerRuns(t *testing.T) {
	u := newUser(t)
	u.apply("a", "")
	u.apply("b", "")
	before := u.everything(t)
	u.file("b", "pools: [{name: more}]\n")
	u.Run(`slipway-dev kill worker; slipway delete a --yes --no-wait & slipway apply -f b.yaml --no-wait; wait $!`)
	u.Run(`slipway cancel a && slipway cancel b && slipway-dev start worker`)
	u.Await(patience, `slipway history a; slipway history b`, "DeleteCluster  cancelled", "UpdateCluster  cancelled")
	assert.Equal(t, before, u.everything(t))
	u.checkPromise()
}

func TestAnUpdateThatNeverBeganCanBeRetried(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.ownCluster("a")
	u.file("a", onHosts+"kubeletArgs: {no-such-flag: '1'}\n")
	assert.Regexp(t, `in a trial on sim-a, kubelet exited: unknown flag: --no-such-flag.*Nothing was changed`,
		u.Fail(`slipway apply -f a.yaml`))
	rejected := u.Cluster("a").Operation
	assert.Equal(t, client.ReasonFlagsRejected, rejected.Error.Reason)

	u.apply("a", onHosts+"pools: [{name: workers, count: 2}]\n", "--no-wait")
	u.Await(patience, `slipway get a`, "workers: 1 of 2 hosts. Enrol a host with")
	meanwhile := u.Cluster("a").ETag
	assert.Contains(t, u.Run(`slipway cancel a`), "Nothing was changed")
	assert.Equal(t, client.StatusRunning, u.Cluster("a").Status)

	u.Run(`slipway retry a --no-wait`)
	u.enrol("a", "workers", "b")
	u.Run(`slipway watch a`)
	assert.Equal(t, 3, u.Cluster("a").Health.ReadyNodes)
	assert.NotEqual(t, meanwhile, u.Cluster("a").ETag, "no ETag is given twice")
	u.checkPromise(rejected.ID)
}
