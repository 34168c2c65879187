package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

const startWorkflow = `temporal workflow execute --task-queue slipway --workflow-id anything --type "$1" --input "$2"`

// inventory lists what a cluster makes outside its own namespace.
const inventory = `kubectl get namespaces,secrets,configmaps,roles,rolebindings,clusterrolebindings -A ` +
	`-l slipway.dev/cluster-id="$1" -o name`

// TestDemo follows two hosts through the demo's cluster, and then through one that is made from
// Temporal's CLI while its worker is killed.
func TestDemo(t *testing.T) {
	stacktest.NeedOwnStack(t)
	inParallel(t)
	u := onHosts(t)
	const first, second = "demo-control-plane", "demo-worker"
	u.removeLater(first)
	u.removeLater(second)

	assert.Regexp(t, `(?s)demo-control-plane +Ready .*demo-worker +Ready .*Temporal UI +http://127`, demoOutput)
	demo := u.Cluster("demo")
	assert.Equal(t, client.Status("RUNNING"), demo.Status)
	assert.Equal(t, 2, demo.Health.ReadyNodes)
	assert.Regexp(t, `(?s)control-plane +1 +0 +1 +1 +\S+ left.*workers +1 +0 +1 +1 `, u.Run(`slipway hosts demo`))
	repository := strings.Replace(demo.Repository, "/slipway/", "/api/v1/repos/slipway/", 1)
	assert.Regexp(t, `(?s)cluster.yaml.*manifests/cluster-demo.yaml.*site-values.yaml`,
		u.gitea(repository+"/git/trees/main?recursive=true"))
	u.in("demo").checkDNS(first, second)

	// A volume of the user's that is mounted into a pod must outlast the wipe.
	u.on(second,
		`mkdir -p /srv/data /var/lib/kubelet/pods/x/volume && echo kept >/srv/data/file &&
			mount --bind /srv/data /var/lib/kubelet/pods/x/volume`)
	require.NotEmpty(t, u.Run(inventory, demo.ID))
	deleted := stacktest.JSON[client.Operation](u.User, `slipway delete demo --yes -o json`)
	assert.Empty(t, deleted.Leftovers)
	assert.Empty(t, u.Run(inventory, demo.ID))
	assert.Contains(t, u.gitea(repository), `"archived":true`)
	u.checkLeft(first)
	u.checkLeft(second)
	assert.Equal(t, "kept", u.on(second, `cat /srv/data/file`))
	assert.Contains(t, u.Fail(`slipway get demo`), "has no cluster")
	assert.Regexp(t, `(?s)DeleteCluster +succeeded.*CreateCluster +succeeded`, u.Run(`slipway history demo`))

	u.Run(`temporal workflow start --type CreateCluster --task-queue slipway --workflow-id anything --input '{"name":"b"}'`)
	u.deleteLater("b")
	u.Await(patience, `slipway list | grep '^b '`, "BOOTSTRAPPING")
	u.Await(patience, `temporal workflow query --workflow-id anything --type status`, "control-plane: 0 of 1 hosts")
	// The hosts change roles, to show that neither has anything left of its old one.
	u.join("b", "control-plane", second)
	u.join("b", "workers", first)
	u.Await(patience, `slipway get b`, "INSTALLING", "running kubeadm")
	u.restartWorker()
	u.Run(`slipway watch b`)
	assert.Equal(t, client.Status("RUNNING"), u.Cluster("b").Status)
	b := u.in("b")
	assert.Equal(t, "demo-control-plane=True demo-worker=True", b.Run(nodeStates))
	b.checkDNS(second, first)

	u.Run(`kubectl create secret generic offered --from-file=value="$KUBECONFIG"`)
	u.Run(startWorkflow, "ImportCluster", `{"name": "c", "kubeconfigSecret": {"namespace": "default", "name": "offered"}}`)
	assert.Regexp(t, `(?m)^c +RUNNING +healthy +v1.34.3`, u.Run(`slipway list`))
	assert.Contains(t, u.Fail(`slipway import b-again --kubeconfig b.kubeconfig`), "already has this cluster, as b")
	u.Run(startWorkflow, "DeleteCluster", `{"name": "c"}`)
	u.Run(startWorkflow, "DeleteCluster", `{"name": "b"}`)
	assert.NotRegexp(t, `(?m)^[bc] `, u.Run(`slipway list`))
	u.checkLeft(first)
}
