package simulated

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/operation"
)

// machines describes a cluster's machines, in a way that a move must not change.
func (u *user) machines(cluster string) string {
	u.T.Helper()
	return u.kubectl(cluster, `get machines,machinesets -o custom-columns=:.metadata.name,:.spec.providerID,:.metadata.deletionTimestamp`)
}

// checkIn checks that only one management cluster has a cluster, which it acts on.
func (u *user) checkIn(cluster, management string) {
	u.T.Helper()
	c := u.Cluster(cluster)
	require.Equal(u.T, management, c.ManagementCluster)
	assert.Equal(u.T, client.StatusRunning, c.Status)
	other := u.at(map[string]string{eu: "default", "default": eu}[management])
	other.Await(patience, `! kubectl get namespaces,clusters,secrets,configmaps,clusterrolebindings -A --show-labels | grep `+c.ID)
	assert.NotContains(u.T, u.kubectl(cluster, `get clusters,machines,slipwayhosts,slipwayhostpolicies -o yaml`), "slipway.dev/moving")
}

func (u *user) testMove() {
	t := u.T
	u.Run(`echo "$1" | slipway secret set word`, password)
	const file = "managementCluster: default\naddons: [" + withSecret + "]\n"
	const patch = "patches: [{target: {kind: MachineDeployment}, patch: '{spec: {deletion: {order: Oldest}}}'}]\n"
	u.apply("a", file+patch+"pools: [{name: workers, count: 3}]\n")
	u.kubectl("a", `create secret generic by-hand --from-literal a=b`)
	before := u.machines("a")
	u.Run(`slipway move a --to eu`)
	u.checkIn("a", eu)
	assert.Equal(t, before, u.machines("a"))
	assert.Equal(t, "Yg==", u.kubectl("a", `get secret by-hand -o jsonpath={.data.a}`))
	assert.Regexp(t, `(?s)no changes.*has been moved to the management cluster eu`, u.Run(`slipway plan -f a.yaml`))
	_, log, err := u.Try(`slipway move a --to eu`)
	require.NoError(t, err)
	assert.Contains(t, log, "already in the management cluster eu")

	// Slipway still manages the fields that it applied at the source, so it can remove one.
	u.apply("a", file+"pools: [{name: workers, count: 4}]\n")
	assert.NotContains(t, u.kubectl("a", `get machinedeployments -o yaml`), "Oldest")
	assert.Equal(t, 5, u.Cluster("a").Health.ReadyNodes)

	u.Run(`slipway pause a && slipway move a --to default`)
	assert.Equal(t, "true", u.kubectl("a", `get cluster a -o jsonpath={.spec.paused}`), "a paused cluster stays paused")
	u.Run(`slipway resume a`)

	u.plainCluster("plain")
	u.plainCluster("neighbour")
	neighbour := u.plainMachines("neighbour")
	u.Run(adopt+` && slipway move plain --to eu`, "plain")
	u.checkIn("plain", eu)
	u.editFile("plain", "count: 2", "count: 3")
	assert.Equal(t, neighbour, u.plainMachines("neighbour"))

	u.standIn("theirs")
	u.Run(`slipway import theirs --kubeconfig theirs && slipway move theirs --to eu && slipway kubeconfig theirs`)
	u.checkPromise()
}

// testHostsFollow has hosts that connect directly, and hosts on the gateway, one of them from the pool.
func (u *user) testHostsFollow() {
	t := u.T
	u.ownCluster("direct")
	line := u.Run(`slipway join-command direct --role workers`)
	before := u.machines("direct")
	u.Run(`slipway move direct --to eu`)
	u.checkIn("direct", eu)
	assert.Equal(t, before, u.machines("direct"))
	assert.NotEqual(t, line, u.Run(`slipway join-command direct --role workers`), "a new host must go to the new address")
	u.enrol("direct", "workers", "b")
	u.apply("direct", onHosts+"pools: [{name: workers, count: 2}]\n")

	u.kubeadmCluster("site", "backup: {}\nconnection: gateway\n")
	u.rack("spare", "later")
	u.Run(`slipway hosts assign sim-spare site --role workers`)
	before = u.machines("site")
	u.Run(`slipway move site --to eu`)
	u.checkIn("site", eu)
	assert.Equal(t, before, u.machines("site"))
	u.awaitInPool("spare", "Assigned +site/workers")
	u.Run(`slipway hosts assign sim-later site --role workers`)
	u.apply("site", "template: simulated-kubeadm\nconnection: gateway\npools: [{name: workers, count: 3}]\n")
	u.Await(patience, `slipway kubeconfig site --gateway >site && kubectl --kubeconfig site get nodes`, "sim-later")
	u.checkPromise()
	u.Run(`slipway delete site --yes`)
	u.awaitInPool("spare", "Available")
}

func (u *user) testMovesThatAreRefused() {
	t := u.T
	u.ownCluster("a")
	before := u.everything(t)
	var refused []string
	refuse := func(message string) {
		t.Helper()
		assert.Regexp(t, message+`.*Nothing was changed`, u.Fail(`slipway move a --to eu`))
		refused = append(refused, u.Cluster("a").Operation.ID)
		assert.Equal(t, before, u.everything(t))
	}
	assert.Contains(t, u.Fail(`slipway move a --to none`), `there is no management cluster "none"`)
	assert.Contains(t, u.Fail(`slipway move a`), `"to"`)

	namespace := u.Cluster("a").Namespace
	u.at(eu).Run(`kubectl create namespace "$1"`, namespace)
	refuse("already has the namespace")
	u.at(eu).Run(`kubectl get namespace "$1" && kubectl delete namespace "$1"`, namespace)

	u.Write("identity.yaml",
		strings.NewReplacer("Namespaced", "Cluster", "specials", "identities", "Special", "Identity").Replace(onlyInEU)+
			"\n---"+strings.NewReplacer("specials", "users", "Special", "User").Replace(onlyInEU))
	for _, management := range []string{"default", eu} {
		u.at(management).Run(`kubectl apply -f identity.yaml && kubectl wait --for condition=Established -f identity.yaml`)
	}
	u.Write("user.yaml", "apiVersion: infrastructure.cluster.x-k8s.io/v1\nkind: User\nmetadata: {name: ours}\n"+
		"spec: {identityRef: {kind: Identity, name: ours}}")
	u.kubectl("a", `create -f user.yaml`)
	refuse("it lacks the Identity ours")
	u.kubectl("a", `delete users ours`)

	u.apply("a", onHosts+"pools: [{name: workers, count: 2}]\n", "--no-wait")
	assert.Contains(t, u.Fail(`slipway move a --to eu`), "held by the operation update-a")
	u.Run(`slipway cancel a`)
	u.checkPromise(refused...)
}

// testMovesThatAreStopped cancels and terminates a move after each of its steps.
func (u *user) testMovesThatAreStopped() {
	t := u.T
	s := u.startFaultInjector(cancelAfter)
	u.ownCluster("a")
	before, in, other := u.machines("a"), "default", eu
	stop := func(f fault, activity string) error {
		s.fault = f
		err := s.try(only+activity, operation.MoveCluster, "name: a, to: "+other)
		if f == terminateAfter {
			u.Await(patience, `temporal schedule trigger --schedule-id slipway-sweep --overlap-policy BufferOne >&2
				slipway get a | grep ^Operation`, "MoveCluster failed")
			s.excused = append(s.excused, u.Cluster("a").Operation.ID)
		}
		return err
	}
	check := func() {
		stacktest.Eventually(t, patience, func(t require.TestingT) {
			u.sweep()
			require.NotContains(t, u.at(in).Check(t, `kubectl -n slipway-system get configmaps`)+
				u.at(other).Check(t, `kubectl -n slipway-system get configmaps`), u.Cluster("a").ID)
		})
		u.checkIn("a", in)
		assert.Empty(t, u.kubectl("a", `get cluster a -o jsonpath={.spec.paused}`))
		assert.Equal(t, before, u.machines("a"))
	}
	for _, activity := range []string{"Accept", "CheckMove", "PrepareHostsForMove", "PauseForMove", "CopyCluster"} {
		assert.ErrorContains(t, stop(cancelAfter, activity), "cancel", activity)
		assert.True(t, u.Cluster("a").Operation.Unchanged, activity)
		check()
	}
	require.Error(t, stop(terminateAfter, "CopyCluster"))
	check()
	require.ErrorContains(t, stop(overtaken, "SwitchCluster"), "undone before its switch")
	s.excused = append(s.excused, u.Cluster("a").Operation.ID)
	check()

	require.NoError(t, stop(cancelAfter, "SwitchCluster"), "after its switch, a move finishes")
	in, other = other, in
	check()
	require.Error(t, stop(terminateAfter, "SwitchCluster"))
	in, other = other, in
	check()
	u.checkPromise(s.excused...)
}

// testFaultsOfMoves is TestFaults for what needs several management clusters.
func (u *user) testFaultsOfMoves(f fault) {
	t := u.T
	s := u.startFaultInjector(f)
	u.ownCluster("a")
	before := u.machines("a")
	s.do(operation.MoveCluster, "name: a, to: eu")
	u.checkIn("a", eu)
	if f == cancelAt {
		require.Error(t, s.try(only+"BeginDrain", operation.DrainManagementCluster, "name: eu, to: default"))
		assert.Nil(t, u.euRecord().Drain, "a drain that is cancelled before it begins cordons nothing")
	}
	s.do(operation.DrainManagementCluster, "name: eu, to: default")
	u.checkIn("a", "default")
	u.Run(`slipway management uncordon eu`)
	assert.Equal(t, before, u.machines("a"))
	u.checkPromise()
	names, _ := registered()
	for _, name := range names {
		assert.True(t, s.names[name], "no operation of this test came to %s", name)
	}
}
