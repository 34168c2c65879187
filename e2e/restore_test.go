package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

// backUpBetween leaves the ConfigMap before-NAME, takes a backup, leaves after-NAME, and returns the backup's ID.
func (u *user) backUpBetween(cluster, name string) string {
	u.T.Helper()
	in := u.in(cluster)
	in.Await(patience, `kubectl create configmap before-`+name)
	id := stacktest.JSON[client.Operation](u.User, `slipway backup create "$1" -o json`, cluster).Backup
	in.Run(`kubectl create configmap "after-$1"`, name)
	return id
}

// checkRestored checks that the cluster is as backUpBetween backed it up, has just these nodes, and agrees with its file.
func (u *user) checkRestored(cluster, name string, nodes ...string) {
	u.T.Helper()
	in := u.in(cluster)
	maps := in.Run(`kubectl get configmaps -o name`)
	assert.Contains(u.T, maps, "before-"+name)
	assert.NotContains(u.T, maps, "after-"+name)
	assert.Equal(u.T, strings.Join(nodes, "=True ")+"=True", in.Run(nodeStates))
	assert.ElementsMatch(u.T, nodes, strings.Fields(
		u.Run(`kubectl -n "$1" get machines --no-headers -o custom-columns=:.status.nodeRef.name`, u.Cluster(cluster).Namespace)))
	u.Run(`slipway plan --detailed-exitcode -f "$1.yaml"`, cluster)
	u.checkAtRest(cluster)
	assert.NotContains(u.T, u.Run(`kubectl -n "$1" get secrets,machinehealthchecks -o yaml`, u.Cluster(cluster).Namespace),
		"restore has not")
	assert.NotContains(u.T, u.Run(`kubectl -n "$1" get secrets`, u.Cluster(cluster).Namespace), cluster+"-restore")
	u.Await(patience, `slipway get `+cluster, "healthy")
}

func (u *user) nodeUID(cluster, node string) string {
	u.T.Helper()
	return u.in(cluster).Run(`kubectl get node "$1" -o jsonpath='{.metadata.uid}'`, node)
}

// TestADeadControlPlaneComesBack also goes back in time first, while the control plane is alive. Its hosts are behind NAT.
func TestADeadControlPlaneComesBack(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	u.addSite("vault-1", "vault-2", "vault-worker")
	u.create("vault", "connection: gateway\nbackup: {location: local}\n")
	u.join("vault", "control-plane", "vault-1")
	u.join("vault", "workers", "vault-worker")
	u.Run(`slipway watch vault`)
	u.join("vault", "control-plane", "vault-2")
	u.Write("pod.yaml", pod("steady", "vault-worker", "sleep inf"))
	u.in("vault").Await(patience, `kubectl apply -f pod.yaml && kubectl wait --for=condition=Ready pod/steady`)
	before, worker := u.identities("vault"), u.nodeUID("vault", "vault-worker")

	first := u.backUpBetween("vault", "first")
	assert.Regexp(t, `(?s)since then is lost.*Restored on: +vault-1.*nothing was restored`,
		u.Fail(`echo no | slipway restore vault --from latest`))
	u.Run(`echo vault | slipway restore vault --from latest`)
	u.checkRestored("vault", "first", "vault-1", "vault-worker")
	assert.Equal(t, before, u.identities("vault"))
	assert.Regexp(t, `^member\nreplaced-\w+$`,
		u.Await(patience, `slipway-dev host exec vault-1 -- sh -c '! test -e /var/lib/etcd/restoring && ls /var/lib/etcd'`))
	assert.Regexp(t, `(?s)before-restore.*`+first+` .* on-demand`, u.Run(`slipway backup list vault`))

	u.backUpBetween("vault", "second")
	u.Run(`slipway-dev host rm vault-1`)
	const wayOut = "0 of 1 control-plane hosts answer. If the others will not come back, run slipway restore vault --from latest"
	u.Await(patience, `slipway get vault`, wayOut)
	assert.Contains(t, u.Run(`slipway describe vault`), wayOut)
	u.Run(`slipway restore vault --from latest --yes --no-wait`)
	u.Await(patience, `slipway get vault`, "Start the control plane from the backup on vault-2")
	u.restartWorker()
	t.Log(u.Run(`slipway watch vault 2>&1`))
	u.checkRestored("vault", "second", "vault-2", "vault-worker")
	assert.Equal(t, worker, u.nodeUID("vault", "vault-worker"))
	in := u.in("vault")
	assert.Equal(t, "0", in.Run(`kubectl get pod steady -o jsonpath='{.status.containerStatuses[0].restartCount}'`))
	in.checkDNS("vault-worker", "vault-2")

	u.Run(`slipway hosts remove vault vault-1 --force`)
	assert.Contains(t, u.Run(`slipway delete vault --yes 2>&1`), "Its backups are kept")
	u.checkLeft("vault-2")
	assert.Contains(t, u.Run(`slipway backup list vault`), first)
}
