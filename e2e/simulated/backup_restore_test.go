package simulated

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/operation"
)

// checkRestored checks that a cluster has the ConfigMap before and not after, and Nodes and Machines on just these hosts.
func (u *user) checkRestored(cluster string, hosts ...string) {
	u.T.Helper()
	assert.Equal(u.T, "configmap/before", u.inside(cluster, `get configmaps -o name`))
	assert.ElementsMatch(u.T, hosts, strings.Fields(u.inside(cluster, `get nodes -o jsonpath='{.items[*].metadata.name}'`)))
	assert.ElementsMatch(u.T, hosts,
		strings.Fields(u.kubectl(cluster, `get machines --no-headers -o custom-columns=:.status.nodeRef.name`)))
	assert.NotContains(u.T, u.kubectl(cluster, `get kubeadmcontrolplanes,machinehealthchecks -o yaml`), "restore has not")
	u.Run(`slipway get "$1" --spec | slipway plan --detailed-exitcode -f -`, cluster)
}

func TestABadBackupIsRefusedWithNothingChanged(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const setFolder = `echo "{name: local, url: 'file://$PWD/kept', $1}" | slipway backup-location set -f -`
	u.Run(setFolder, "")
	u.kubeadmCluster("a", "")
	foreign := u.backUp("a")
	u.Run(`slipway delete a --yes`)
	u.kubeadmCluster("a", "")
	assert.Contains(t, u.Fail(`slipway restore a --from latest --yes`), "are of an earlier cluster")
	u.inside("a", `create configmap before`)
	id := u.backUp("a")
	u.inside("a", `create configmap after`)
	before := u.everything(t)
	refused := func(from, want string) {
		assert.Contains(t, u.Fail(`slipway restore a --yes --from "$1"`, from), want)
		assert.Equal(t, before, u.everything(t), want)
		assert.Contains(t, u.inside("a", `get configmaps`), "after", want)
	}
	refused(foreign, "is of another cluster than this a")
	refused("20200101T000000Z-000000", "has no backup")
	refused("../"+id, "is neither latest nor the ID of a backup")

	folder := "kept/" + u.organization + "/a/" + id
	u.Run(`cp -a "$1" whole`, folder)
	for harm, want := range map[string]string{
		`printf 0123 | dd of=snapshot.db.age bs=1 seek=900 conv=notrunc`: "snapshot.db.age is damaged",
		`truncate -s -1 snapshot.db.age`:                                 "has another size",
		`rm cluster.tar.age`:                                             "a file is missing",
		`sed -i s/v1.34.3/v1.34.0/ manifest.json`:                        "manifest.json has been changed",
		`sed -i 's/"format": 1/"format": 2/' manifest.json`:              "a newer Slipway wrote it",
	} {
		u.Run(`cd "$1" && `+harm, folder)
		refused("latest", want)
		u.Run(`cp -a whole/. "$1"`, folder)
	}

	// The backup is under a key of another organization's, which the location then loses.
	other := u.In(u.organization + "-2")
	other.Run(setFolder, "")
	u.Run(`echo "$1" | slipway secret set mine`, other.Run(`slipway backup-location key local`))
	u.Run(setFolder, "key: {secretRef: mine}")
	locked := u.backUp("a")
	u.Run(setFolder, "")
	refused(locked, "no key of the location local opens it")

	// After a delete, the wrong one is begun and given up.
	u.Run(`slipway delete a --yes && slipway restore a --yes --no-wait --from "$1"`, foreign)
	u.Await(patience, `slipway get a`, "Wait for hosts")
	assert.Contains(t, u.Fail(`slipway cancel a && slipway apply -f a.yaml`), "has stopped halfway")
	u.Run(`slipway restore a --yes --no-wait --from "$1"`, id)
	u.enrol("a", "control-plane", "first")
	u.enrol("a", "workers", "a")
	u.Run(`slipway watch a`)
	u.checkRestored("a", "sim-first", "sim-a")
	u.Run(`slipway restore a --dry-run --from "$1"`, id)
	assert.Equal(t, http.StatusNotFound, u.request(http.MethodGet, "/snapshots/"+u.Cluster("a").Operation.ID, "").status)
	u.checkPromise(u.failedOperations()...)
}

func TestARestoreThatIsTerminatedHalfway(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	s := u.startFaultInjector(terminateAfter)
	u.setLocation()
	u.kubeadmCluster("a", "")
	u.inside("a", `create configmap before`)
	u.Run(`slipway hosts drain a sim-a && slipway backup create a && slipway hosts uncordon a sim-a`)
	u.inside("a", `create configmap after`)
	u.enrol("a", "workers", "b")
	u.apply("a", "template: simulated-kubeadm\nbackup: {location: local}\npools: [{name: workers, count: 2}]\n")
	assert.Regexp(t, `whose pods are lost: +sim-b`, u.Run(`slipway restore a --from latest --dry-run`))

	require.Error(t, s.try(only+"RestoreEtcd", operation.RestoreCluster, "name: a, from: latest"))
	u.sweep()
	u.Await(patience, `slipway get a`, string(client.StatusUpdateError), "run slipway retry")
	assert.Contains(t, u.kubectl("a", `get machinehealthchecks -o yaml`), "a restore has not finished", "repair would wipe sim-b")
	for _, command := range []string{`slipway apply -f a.yaml`, `slipway backup create a`} {
		assert.Contains(t, u.Fail(command), "has stopped halfway; finish it with slipway retry a")
	}
	machine := u.machineOn("a", "sim-b")
	u.Run(`slipway retry a`)
	u.checkRestored("a", "sim-first", "sim-a", "sim-b")
	assert.Equal(t, machine, u.machineOn("a", "sim-b"))
	assert.NotContains(t, u.inside("a", `get node sim-a -o yaml`), "unschedulable", "the backup's cordon")

	// With no control plane left, the file can be changed.
	u.enrol("a", "control-plane", "spare")
	u.Await(patience, `slipway hosts a | grep sim-spare`, "Available")
	require.Error(t, s.try(only+"StopControlPlanes", operation.RestoreCluster, "name: a, from: latest, host: sim-spare"))
	u.Await(patience, `slipway get a`, string(client.StatusUpdateError))
	const withFile = `{ cat a.yaml; echo "$1"; } | slipway restore a --from latest --host sim-spare --yes -f -`
	assert.Contains(t, u.Fail(withFile, "kubeletArgs: {v: '2'}"), "cannot change the version or the pools' nodes")
	u.Run(withFile, "controlPlane: {schedulerArgs: {v: '7'}}")
	assert.Contains(t, u.kubectl("a", `get kubeadmconfigs -o yaml`), `value: "7"`)
	assert.Contains(t, u.Fail(withFile, "description: alive"), "takes no file")
	u.checkRestored("a", "sim-spare", "sim-a", "sim-b")
	u.checkPromise(u.failedOperations()...)
}
