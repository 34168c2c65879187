package simulated

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/workflows"
)

// nameList collects the names of what a worker registers.
type nameList []string

func (r *nameList) RegisterWorkflow(workflow any) {
	name := runtime.FuncForPC(reflect.ValueOf(workflow).Pointer()).Name()
	*r = append(*r, name[strings.LastIndex(name, ".")+1:])
}

// registered returns the names of all workflows and activities: those that need several management clusters, and the rest.
func registered() (several, rest []string) {
	var workflowNames nameList
	workflows.Register(&workflowNames)
	several = []string{operation.MoveCluster, operation.DrainManagementCluster}
	rest = slices.DeleteFunc(workflowNames, func(name string) bool { return slices.Contains(several, name) })
	for _, subject := range activities.New(&backend.Backend{DB: &postgres.DB{}, Management: &registry.Registry{}}, nil).Structs {
		for method := range reflect.TypeOf(subject).Methods() {
			switch subject.(type) {
			case *activities.Moves, *activities.Drains:
				several = append(several, method.Name)
			default:
				rest = append(rest, method.Name)
			}
		}
	}
	return several, rest
}

// TestFaults takes clusters through every workflow, with one kind of fault at every activity.
func TestFaults(t *testing.T) {
	t.Parallel()
	t.Run("untouched", testStopsBeforeTheFirstEffect)
	for _, f := range []fault{failBefore, failAfter, cancelAt} {
		t.Run(string(f), func(t *testing.T) {
			t.Parallel()
			// Most of the time goes into waits for retries, so these have organizations of their own, beside the rest.
			var beside sync.WaitGroup
			defer beside.Wait()
			backups, gateway := new(faultInjector), new(faultInjector)
			beside.Go(func() {
				t.Run("backups", func(t *testing.T) {
					backups = newUser(t).startFaultInjector(f)
					backups.lifeFromBackups()
				})
			})
			beside.Go(func() {
				t.Run("gateway", func(t *testing.T) {
					gateway = newUser(t).startFaultInjector(f)
					gateway.lifeInARollout()
					gateway.lifeOfAnAdoption()
					gateway.lifeOnTheGateway()
				})
			})
			u := newUser(t)
			s := u.startFaultInjector(f)
			u.Run(`echo "$1" | slipway secret set word`, password)

			s.lifeOnHosts()
			s.rolloutAndDeletes()
			s.lifeOfAnImport()
			s.lifeInPlace()
			aloneWithSchedulers(func() {
				s.do(operation.StartBackups, "")
				s.do(operation.MaintainClusters, "")
			})
			s.do(operation.Sweep, "")
			s.do(operation.CheckHealth, "")
			s.do(operation.ReadVersions, "")
			s.do(operation.UpdateAgents, "")
			u.checkPromise(s.excused...)
			beside.Wait()
			_, names := registered()
			for _, name := range names {
				assert.True(t, s.names[name] || backups.names[name] || gateway.names[name], "no operation of this test came to %s", name)
			}
			t.Logf("%d faults in %d workflows", len(s.struck), len(s.operations))
		})
	}
}

const (
	podNetwork = `{name: cni, beforeNodes: true, manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: cni}}"}`
	withSecret = `{name: more, manifest: "{apiVersion: v1, kind: Secret, metadata: {name: more}, stringData: {word: {secretRef: word}}}"}`
)

func (s *faultInjector) lifeOnHosts() {
	u := s.worker.user
	const file = "name: own, template: simulated-hosts, install: manual, kubeletArgs: {v: '2'}, controlPlane: {endpoint: '127.0.0.1:1'}, "
	created := s.begin(operation.CreateCluster, file+"addons: ["+podNetwork+", "+withSecret+"]")
	u.Await(patience, `slipway get own`, "workers: 0 of 1 hosts")
	s.do(operation.IssueBootstrapToken, "name: own, role: workers")
	u.enrol("own", "control-plane", "first")
	u.enrol("own", "workers", "a")
	// Each try at the create waits to be told, until one has come as far as its apply. From then on, install is refused.
	u.Await(patience, `slipway install own --no-wait >&2 || true; kubectl -n `+u.Cluster("own").Namespace+` get cluster own`)
	created()
	u.checkPromise()

	grown := s.begin(operation.UpdateCluster, file+"pools: [{name: workers, count: 2}], addons: ["+podNetwork+"]")
	u.Await(patience, `slipway get own`, "workers: 1 of 2 hosts")
	u.enrol("own", "workers", "b")
	grown()
	u.enrol("own", "workers", "spare")
	u.Await(patience, `slipway hosts own | grep sim-spare`, "Available")
	s.do(operation.ReplaceHost, "name: own, host: sim-a")
	s.do(operation.ReinstateHost, "name: own, host: sim-a")
	s.do(operation.RemoveHost, "name: own, host: sim-b")
	s.do(operation.PauseCluster, "name: own")
	s.do(operation.ResumeCluster, "name: own")
	u.checkPromise()
	s.do(operation.DeleteCluster, "name: own")
}

// lifeInPlace has an update that a host undoes, the old file, an upgrade, and maintenance.
func (s *faultInjector) lifeInPlace() {
	u := s.worker.user
	u.ownCluster("kept", "version: 1.33\n")
	u.enrol("kept", "control-plane", "second")
	const file = "name: kept, template: simulated-hosts, controlPlane: {endpoint: '127.0.0.1:1'}, "
	assert.ErrorContains(u.T, s.finish(operation.UpdateCluster, file+"version: '1.33', kubeletArgs: {fatal-flag: sim-a}"), "undone")
	s.excused = append(s.excused, u.Cluster("kept").Operation.ID)
	machine := u.machineOn("kept", "sim-a")
	s.do(operation.UpdateCluster, file+"version: '1.33'")
	s.do(operation.UpdateCluster, file+"version: '1.34'")
	for _, action := range []string{operation.Drain, operation.Uncordon, operation.Reboot} {
		s.do(operation.MaintainHost, "name: kept, host: sim-a, action: "+action)
	}
	assert.Equal(u.T, machine, u.machineOn("kept", "sim-a"))
}

// lifeFromBackups restores a cluster in place, on another host, which moves its endpoint, and after its delete.
func (s *faultInjector) lifeFromBackups() {
	u := s.worker.user
	u.Run(`echo "$1" | slipway secret set word`, password)
	u.setLocation()
	u.kubeadmCluster("safe", "controlPlane: {nodeLocalBalancer: false}\naddons: ["+withSecret+"]\n")
	u.enrol("safe", "control-plane", "spare")
	u.inside("safe", `create configmap before`)
	s.do(operation.BackupCluster, "name: safe")
	for _, host := range []string{"sim-first", "sim-spare"} {
		u.inside("safe", `create configmap after`)
		s.do(operation.RestoreCluster, "name: safe, from: latest, retry: true, host: "+host)
		u.checkRestored("safe", host, "sim-a")
	}
	u.Run(`slipway delete safe --yes`)
	restored := s.begin(operation.RestoreCluster, "name: safe, from: latest, retry: true")
	u.enrol("safe", "control-plane", "new")
	u.enrol("safe", "workers", "b")
	restored()
	u.checkRestored("safe", "sim-new", "sim-b")
	u.checkPromise()
}

// lifeOnTheGateway has a pool, a change of connection, and an import through a tunnel.
func (s *faultInjector) lifeOnTheGateway() {
	u := s.worker.user
	s.do(operation.ChangeHostPool, "action: token")
	u.rack("spare", "unused")
	s.do(operation.ChangeHostPool, "action: label, host: sim-spare, labels: {set: {a: b}}")
	s.do(operation.ChangeHostPool, "action: remove, host: sim-unused")
	u.kubeadmCluster("site", "backup: {}\n")
	s.do(operation.AssignHost, "name: site, host: sim-spare, role: workers")
	s.do(operation.UpdateCluster, "name: site, template: simulated-kubeadm, connection: gateway")
	u.awaitInPool("spare", "Assigned +site/workers .* a=b")

	u.standIn("far")
	imported := s.begin(operation.ImportCluster, "name: far, gateway: true")
	u.Await(patience, `slipway get far`, "the cluster to connect")
	u.Await(patience, `curl -fsS -H "Authorization: Bearer $SLIPWAY_TOKEN" "$SLIPWAY_SERVER`+u.clusters()+`/far/import-manifest" >manifest`)
	u.runTunnel("manifest", "far")
	imported()
	u.checkPromise()
}

// lifeInARollout has an update that looks for its window, and a rollout with an approval.
func (s *faultInjector) lifeInARollout() {
	u := s.worker.user
	u.apply("member", "pools: []\nlabels: {env: prod}\n")
	s.worker.origin.InWindow = true
	s.do(operation.UpdateCluster, "name: member, template: simulated, pools: [], labels: {env: prod}")
	s.worker.origin.InWindow = false
	const rollout = "name: r, selector: {env: prod}, patch: {description: new}, waves: [{count: 1, approvers: [ada]}]"
	if s.fault == cancelAt {
		assert.True(u.T, temporal.IsCanceledError(s.try("rollout", operation.Rollout, rollout)))
		assert.Equal(u.T, "member:1:skipped", u.members("r"))
		return
	}
	finished := s.begin(operation.Rollout, rollout)
	u.Await(patience, `slipway rollout get r`, "ada to approve")
	u.Run(`temporal workflow signal --name approve --input '{"by": "ada"}' --workflow-id "$1"`,
		stacktest.JSON[client.Rollout](u.User, `slipway rollout get r -o json`).WorkflowID)
	finished()
	assert.Equal(u.T, "member:1:succeeded", u.members("r"))
	assert.Len(u.T, u.events(`--rollout r --type operation.started`), 1)
	assert.Len(u.T, u.events(`--actor ada`), 1)
	u.checkPromise()
}

// rolloutAndDeletes has what only happens when operations meet: a cancel that halts a rollout, a
// delete that takes the cluster from an update, and another that joins it.
func (s *faultInjector) rolloutAndDeletes() {
	u := s.worker.user
	const file = "name: cloud, template: simulated"
	s.do(operation.CreateCluster, file)
	u.kubectl("cloud", `scale machinedeployment cloud-workers --replicas 0`)
	s.do(operation.UpdateCluster, file)
	u.checkPromise()

	// Tries are cancelled on the way, so the one that comes to its wait is the last.
	var rollout sync.WaitGroup
	rollout.Go(func() {
		for again := true; again; {
			err := s.try("rollout", operation.UpdateCluster, file+", variables: {FAULT: no capacity}")
			again = s.fault == cancelAt && !s.reached("rollout", "AwaitMachines") && temporal.IsCanceledError(err)
		}
	})
	if s.fault != cancelAt {
		u.Await(patience, `slipway get cloud`, "Wait for the machines of workers", ": no capacity")
		u.Run(`slipway cancel cloud`)
	}
	rollout.Wait()

	u.kubectl("cloud",
		`create configmap slow && kubectl -n "$1" patch configmap slow -p '{"metadata": {"finalizers": ["example.com/slow"]}}'`)
	u.Run(`slipway retry cloud --no-wait`)
	if s.fault == cancelAt {
		// Only the first try at a delete finds another operation on the cluster.
		assert.True(u.T, temporal.IsCanceledError(s.try(only+"StopHolder", operation.DeleteCluster, "name: cloud")))
	}
	first := s.begin(operation.DeleteCluster, "name: cloud")
	u.Await(patience, `slipway get cloud`, "DELETING", "Remove the namespace", "example.com/slow")
	second := s.begin(operation.DeleteCluster, "name: cloud")
	u.Await(patience, `slipway history cloud -o json | grep -c 'Wait for the delete that is under way'`)
	u.kubectl("cloud", `patch configmap slow -p '{"metadata": {"finalizers": null}}'`)
	first()
	second()
}

func (s *faultInjector) lifeOfAnAdoption() {
	u := s.worker.user
	u.plainCluster("plain")
	before := u.plainMachines("plain")
	s.do(operation.AdoptCluster, "name: plain, namespace: "+u.organization)
	u.checkPromise()
	s.do(operation.ReleaseCluster, "name: plain")
	assert.Equal(u.T, before, u.plainMachines("plain"))
}

func (s *faultInjector) lifeOfAnImport() {
	u := s.worker.user
	u.standIn("theirs")
	u.Run(`kubectl create secret generic "$SLIPWAY_ORG" --from-file=value=theirs`)
	s.do(operation.ImportCluster, "name: theirs, kubeconfigSecret: {namespace: default, name: "+u.organization+"}")
	s.do(operation.UpdateCluster, "name: theirs, addons: ["+withSecret+"]")
	u.checkPromise()
	s.do(operation.DeleteCluster, "name: theirs")
}

// TestDeleteAfterACancelAtEachStep has a cluster for each activity of a create, which is cancelled there.
func TestDeleteAfterACancelAtEachStep(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	s := u.startFaultInjector(cancelAt)
	const file = "template: simulated, pools: [], addons: [" + podNetwork + "], name: "
	require.NoError(t, s.try(only+"nothing", operation.CreateCluster, file+"whole"))
	var lives sync.WaitGroup
	_, names := registered()
	for _, activity := range slices.DeleteFunc(names, func(name string) bool {
		return !s.names[name] || name == operation.CreateCluster
	}) {
		lives.Go(func() {
			name := strings.ToLower(activity)
			if err := s.try(only+activity, operation.CreateCluster, file+name); err != nil {
				assert.True(t, temporal.IsCanceledError(err), "%s: %v", activity, err)
			}
			// A create that is cancelled before its first effect leaves nothing to delete.
			if _, log, err := u.Try(`slipway delete "$1" --yes`, name); activity == "Accept" {
				assert.Contains(t, log, "has no cluster")
			} else {
				assert.NoError(t, err, log)
			}
		})
	}
	lives.Wait()
	assert.Greater(t, len(stacktest.JSON[[]client.Cluster](u.User, `slipway list --status deleted -o json`)), 7)
	u.checkPromise()
}

// A cancelled create keeps what it built, and a cancelled update halts its rollout, whatever their last
// activity makes of the cancel.
func TestAStepThatFailsOnceCancelled(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	s := u.startFaultInjector(failCancelled)
	err := s.try(only+"Commit", operation.CreateCluster, "name: a, template: simulated, onFailure: delete")
	assert.True(t, temporal.IsCanceledError(err), "%v", err)
	assert.Contains(t, u.Run(`slipway history a`), "cancelled")
	u.Run(`slipway retry a`)

	err = s.try(only+"Apply", operation.UpdateCluster, "name: a, template: simulated, onFailure: delete, variables: {FAULT: no capacity}")
	assert.True(t, temporal.IsCanceledError(err), "%v", err)
	assert.Equal(t, "true", u.kubectl("a", `get machinedeployment a-workers -o jsonpath='{.spec.paused}'`))
	u.Run(`slipway delete a --yes`)
	u.checkPromise()
}
