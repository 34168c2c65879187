package simulated

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/management"
)

func TestAnUpgradeThatIsUnderWay(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply("a", "version: 1.33\n")
	upgrade := u.apply("a", "version: 1.34\nvariables: {FAULT: no capacity}\n", "--no-wait")
	u.Await(patience, `temporal workflow query --type status -w `+upgrade.WorkflowID, "workers: 0 of 1 machines replaced", "no capacity")
	assert.Regexp(t, `UPDATING .* v1.33.4 \(wanted: v1.34.3\)`, u.Run(`slipway list`))
	u.Run(`slipway cancel a`)
	assert.Regexp(t, `UPDATE_ERROR .* v1.33.4 \(wanted: v1.34.3\)`, u.Run(`slipway list`))
	u.file("a", "version: 1.34\n")
	assert.Contains(t, u.Run(`slipway plan -f a.yaml`), "those that are already as this file says are kept")
	u.Run(`slipway apply -f a.yaml`)
	assert.Regexp(t, `RUNNING +healthy +v1.34.3 +2/2`, u.Run(`slipway list`))

	u.Run(`slipway kubeconfig a -f a.kubeconfig && export KUBECONFIG=a.kubeconfig &&
		kubectl patch "$(kubectl get nodes -o name | grep workers)" --type merge ` +
		`-p '{"status": {"nodeInfo": {"kubeletVersion": "v1.35.0"}}}'`)
	const drift = `node: a-workers-\S+ runs the kubelet v1.35.0, where v1.34.3 is wanted`
	assert.Regexp(t, "Drift that stays.*"+drift, u.Run(`slipway plan -f a.yaml`))
	u.Run(`slipway apply -f a.yaml`)
	assert.Regexp(t, drift, u.Run(`slipway get a`), "apply does not claim to have corrected it")
}

func TestHealthWhileTheManagementClusterIsDown(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply("a", "")
	u.Run(`sed -E 's|server: .*|server: https://127.0.0.1:1|' "$1" >down`, u.Stack.Kubeconfig("worker"))
	b := backendtest.Open(u.User, "--kubeconfig="+u.Home+"/down")
	c, err := b.DB.Clusters.Named(t.Context(), u.organization, "a")
	require.NoError(t, err)
	look := func(ctx context.Context) (management.Snapshot, error) {
		return b.Management.Of(c).Clusters.Snapshot(ctx, c.Ref())
	}
	first, _ := b.Inspector.Inspect(t.Context(), c, true, look)
	assert.Regexp(t, "^unknown the management cluster does not answer: .*127.0.0.1:1", string(first.State)+" "+first.Message)
	assert.Equal(t, 2, first.ReadyNodes, "the facts are the last known")

	c.Health = first
	second, _ := b.Inspector.Inspect(t.Context(), c, true, look)
	assert.Equal(t, first.Since, second.Since)
	stacktest.Eventually(t, patience, func(t require.TestingT) {
		// Another test's health check may come in between.
		require.NoError(t, b.DB.Clusters.SetHealth(u.T.Context(), c, "", second))
		require.Regexp(t, `Health: +unknown since \S+Z.*\n +the management cluster does not answer`, u.Check(t, `slipway get a`))
	})
}

func TestRemovingTheOnlyWorker(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.ownCluster("a")
	u.file("a", onHosts+"updateStrategy: replace\npools: [{name: workers, kubeletArgs: {v: '2'}}]\n")
	assert.Contains(t, u.Run(`slipway plan -f a.yaml`), "The pool workers has one node and no spare host")
	assert.Regexp(t, `(?s)sim-a is the only node of workers.*nothing was removed`, u.Fail(`slipway hosts remove a sim-a </dev/null`))
	u.Run(`echo sim-a | slipway hosts remove a sim-a`)
	assert.Regexp(t, `degraded +v1.34.3 +1/2`, u.Run(`slipway list`))
	assert.Contains(t, u.Cluster("a").Health.Message, "only 1 of 2 nodes exist; workers has 0 of 1")
}

func TestADeleteThatIsCancelledTooLate(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply("a", "pools: []\naddons: [{name: db, manifest: '{apiVersion: v1, kind: ConfigMap, metadata: {name: db}}'}]\n")
	u.file("a", "pools: []\n")
	assert.Contains(t, u.Run(`slipway plan -f a.yaml`), "The add-on db will be uninstalled")

	u.kubectl("a", `patch simulatedcluster a --type merge -p '{"metadata": {"finalizers": ["example.com/stuck"]}}'`)
	u.Run(`slipway delete a --yes --no-wait`)
	u.Await(patience, `slipway get a`, "Delete the Cluster API cluster")
	assert.Contains(t, u.Run(`slipway cancel a && slipway get a`), "a delete that has begun cannot be undone")
	assert.Regexp(t, `DELETE_ERROR +unknown`, u.Run(`slipway list`))
	u.kubectl("a", `patch simulatedcluster a --type merge -p '{"metadata": {"finalizers": null}}'`)
	u.Run(`slipway retry a`)
	u.checkPromise()
}

func TestAForcedDeleteNamesWhatItGaveUpOn(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply("a", "")
	machine := strings.TrimPrefix(u.kubectl("a", `get simulatedmachines -l slipway.dev/role=workers -o name`),
		"simulatedmachine.infrastructure.cluster.x-k8s.io/")
	u.kubectl("a", `patch simulatedmachine `+machine+` --type merge -p '{"metadata": {"finalizers": ["example.com/stuck"]}}'`)
	forced := stacktest.JSON[client.Operation](u.User, `slipway delete a --yes --force -o json`)
	require.Len(t, forced.Leftovers, 1)
	assert.Regexp(t, `SimulatedMachine/`+machine+` \(finalizer example.com/stuck\).*knows it as simulated://`+machine, forced.Leftovers[0])
	assert.Contains(t, u.Run(`slipway watch a`), "a was deleted.")
}

func TestTheCLIInScripts(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Write("all/a.yaml", "{name: a, template: simulated, pools: []}")
	u.Write("all/b.yaml", "{name: b, template: simulated, pools: []}")
	u.Write("all/more/c.yaml", "{name: c, template: simulated, pools: []}")
	assert.Regexp(t, `all/more/c.yaml.*--recursive`, u.Run(`slipway plan -f all 2>&1 >/dev/null`))
	plans := stacktest.JSON[[]client.Plan](u.User, `slipway plan -f all --recursive --no-diff -o json`)
	require.Len(t, plans, 3)
	assert.Empty(t, plans[2].Steps[0].Diff)
	assert.Contains(t, u.Fail(`slipway apply -f all --parallel 1 --no-wait`), "--parallel cannot be used with --no-wait")

	// This token has one organization, and nobody names it.
	editor := u.As(client.Editor).With("SLIPWAY_ORG=")
	const exitCode = `slipway plan --detailed-exitcode -f "$1" >&2 && echo 0 || echo $?`
	assert.Equal(t, "2", editor.Run(exitCode, "all/a.yaml"))
	editor.Run(`slipway apply -f all/a.yaml`)
	assert.Equal(t, "0 2 1", editor.Run(exitCode, "all/a.yaml")+" "+editor.Run(exitCode, "all")+" "+editor.Run(exitCode, "none.yaml"))

	for script, want := range map[string]string{
		`slipway get none -o json`:                                            "NotFound",
		`slipway create -f all/a.yaml -o json`:                                "NameTaken",
		`slipway delete a -o json </dev/null`:                                 "Cancelled",
		`slipway list --no-such-flag -o json`:                                 "Invalid",
		`slipway list -o json --server http://127.0.0.1:1`:                    "Unavailable",
		`echo '{name: a, pool: []}' | slipway plan -f - -o json`:              "Invalid UnknownField",
		`echo '{name: a, template: hosts}' | slipway plan -f - --output=json`: "Invalid Fixed",
	} {
		output, log, err := editor.Try(script)
		require.Error(t, err, script)
		var problem client.Error
		require.NoError(t, json.Unmarshal([]byte(output), &problem), "%s\n%s", script, log)
		got := problem.Reason
		for _, field := range problem.Errors {
			got += " " + field.Code
		}
		assert.Equal(t, want, got, script)
	}
}
