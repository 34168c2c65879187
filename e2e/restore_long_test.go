//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
)

// TestLongRestoreThreeControlPlanes goes back in time, then loses two of the three, which later come back.
func TestLongRestoreThreeControlPlanes(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	u.addHosts("trio-1", "trio-2", "trio-3", "trio-4")
	floating := u.floatingAddress()
	u.create("trio", "backup: {location: local}\npools: []\ncontrolPlane: {count: 3, floatingAddress: "+floating+"}\n")
	u.join("trio", "control-plane", "trio-1", "trio-2", "trio-3")
	u.Run(`slipway watch trio`)

	u.backUpBetween("trio", "first")
	assert.Regexp(t, `Restored on: +trio-1\nControl planes to wipe: +trio-2\s+trio-3`,
		u.Run(`slipway restore trio --from latest --dry-run`))
	t.Log(u.Run(`slipway restore trio --from latest --yes 2>&1`))
	u.checkRestored("trio", "first", "trio-1", "trio-2", "trio-3")

	u.backUpBetween("trio", "second")
	u.join("trio", "control-plane", "trio-4")
	// Together, those two have a quorum of the old etcd. Their agents cannot tell them to stop.
	for _, host := range []string{"trio-2", "trio-3"} {
		u.on(host, `systemctl disable slipway-agent`)
		u.Run(`slipway-dev host stop "$1"`, host)
	}
	u.Await(patience, `slipway describe trio`, "etcd has lost its quorum: 1 of 3")
	u.Run(`slipway restore trio --from latest --host trio-4 --yes --no-wait`)
	u.Await(patience, `slipway get trio`, "control-plane: 2 of 3 nodes are Ready", "no free control-plane host")

	u.Run(`slipway-dev host start trio-2 && slipway-dev host start trio-3`)
	u.Await(patience, `slipway-dev host exec trio-2 -- slipway-agent probe`)
	assert.Contains(t, u.on("trio-2", `kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://127.0.0.1:6443 \
		--tls-server-name kubernetes get configmaps`), "after-second", "the old cluster is alive")
	sinceStart := func(host string) string {
		return `slipway-dev host exec ` + host + ` -- journalctl -r -o cat -u slipway-keepalived | sed '/^Started/q'`
	}
	for _, host := range []string{"trio-2", "trio-3"} {
		u.Await(patience, sinceStart(host), "Changing effective priority from 151 to 152")
	}
	assert.NotContains(t, u.in("trio").Run(`kubectl get configmaps`), "after-second")
	for _, host := range []string{"trio-2", "trio-3"} {
		assert.NotContains(t, u.Run(sinceStart(host)), "Entering MASTER")
	}
	u.on("trio-2", `systemctl enable --now slipway-agent`)
	t.Log(u.Run(`slipway watch trio 2>&1`))
	u.on("trio-3", `systemctl enable --now slipway-agent`)
	u.awaitPhase("trio", "trio-3", "Available")
	u.checkRestored("trio", "second", "trio-1", "trio-2", "trio-4")
	assert.Len(t, strings.Fields(u.on("trio-3", `ls /var/lib/etcd/replaced-*/snap/db`)), 2, "the data that each restore has replaced")
	u.Run(`slipway delete trio --yes`)
	u.checkLeft("trio-3")
}

// TestLongRestoreAcrossChanges has a cluster whose endpoint is its one host's address. It is upgraded and grown after its backup,
// loses that host, which is installed again, and is at last deleted, and made again in what stands for another Slipway.
func TestLongRestoreAcrossChanges(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	u.addHosts("shed-1", "shed-a", "shed-b")
	u.Run(`echo open-sesame | slipway secret set shed-word`)
	u.create("shed", `version: 1.33.4
backup: {location: local}
controlPlane: {nodeLocalBalancer: false}
pools: [{name: workers, count: 1, labels: {old: a}}]
addons: [{name: word, manifest: "{apiVersion: v1, kind: Secret, metadata: {name: word}, stringData: {word: {secretRef: shed-word}}}"}]
`)
	u.join("shed", "control-plane", "shed-1")
	u.join("shed", "workers", "shed-a")
	u.Run(`slipway watch shed`)
	old, worker := u.backUpBetween("shed", "old"), u.nodeUID("shed", "shed-a")
	u.openByHand("shed", old)

	u.join("shed", "workers", "shed-b")
	u.edit("shed", "1.33.4", "1.34.3")
	u.edit("shed", "count: 1, labels: {old: a}", "count: 2, labels: {new: b}")
	u.edit("shed", "controlPlane: {nodeLocalBalancer: false}\n", "")
	assert.NotEmpty(t, stacktest.JSON[client.Operation](u.User, `slipway apply -f shed.yaml -o json`).Backup)
	assert.Regexp(t, `before-upgrade +v1.33.4`, u.Run(`slipway backup list shed`))
	assert.Regexp(t, `whose pods are lost: +shed-b\n.*The cluster stays at v1.34.3`,
		u.Run(`slipway restore shed --dry-run --from "$1"`, old))
	t.Log(u.Run(`slipway restore shed --yes --from "$1" 2>&1`, old))
	u.checkRestored("shed", "old", "shed-1", "shed-a", "shed-b")
	in := u.in("shed")
	assert.Equal(t, "node/shed-a\nnode/shed-b", in.Run(`kubectl get nodes -l 'new=b,!old' -o name`))
	assert.Contains(t, in.Run(`kubectl -n kube-system get daemonset kube-proxy -o wide`), "kube-proxy:v1.34.3")
	assert.Contains(t, in.Run(`kubectl -n kube-system get configmap kubeadm-config -o yaml`), "kubernetesVersion: v1.34.3")
	in.checkDNS("shed-a", "shed-b")

	u.backUpBetween("shed", "lost")
	u.Run(`slipway-dev host rm shed-1`)
	u.on("shed-b", `systemctl stop slipway-agent`)
	u.addHosts("shed-gap", "shed-1")
	u.Await(patience, `slipway hosts remove shed shed-1 --force`)
	u.Run(`slipway restore shed --from latest --yes --no-wait`)
	u.join("shed", "control-plane", "shed-1")
	// This worker has missed the move of the endpoint.
	u.Await(patience, `slipway get shed`, "Wait until every machine has a Ready node")
	u.on("shed-b", `systemctl start slipway-agent`)
	t.Log(u.Run(`slipway watch shed 2>&1`))
	u.checkRestored("shed", "lost", "shed-1", "shed-a", "shed-b")
	assert.Equal(t, worker, u.nodeUID("shed", "shed-a"))
	assert.Contains(t, u.on("shed-b", `grep server: /etc/kubernetes/kubelet.conf`), "localhost:7445")
	const reach = `kubectl exec caller -- timeout 5 wget -qO- http://web.default.svc.cluster.local`
	u.in("shed").Await(patience, reach, "hello")

	last := u.backUpBetween("shed", "deleted")
	u.Run(`slipway delete shed --yes && slipway secret delete shed-word`)
	for _, host := range []string{"shed-1", "shed-a", "shed-b"} {
		u.checkLeft(host)
	}
	u.comeBackElsewhere(last)
}

// comeBackElsewhere has only the bucket's files and the exported key, in an organization that knows nothing of the cluster.
func (u *user) comeBackElsewhere(id string) {
	bucket, err := u.Stack.S3()
	require.NoError(u.T, err)
	for _, name := range []string{"snapshot.db.age", "cluster.tar.age", "manifest.json"} {
		require.NoError(u.T, bucket.FGetObject(u.T.Context(), stack.S3Bucket, "local/default/shed/"+id+"/"+name,
			filepath.Join(u.Home, "copy", "elsewhere", "shed", id, name), minio.GetObjectOptions{}))
	}
	other := &user{u.In("elsewhere")}
	const location = `echo "{name: found, url: 'file://$PWD/copy', $1}" | slipway backup-location set -f -`
	other.Run(location, "")
	assert.Contains(u.T, other.Fail(`slipway restore shed --from latest --yes`), "no key of the location found opens it")
	other.Run(`slipway secret set old-key <key.txt && `+location, "key: {secretRef: old-key}")
	other.Run(`slipway restore shed --from latest --yes --no-wait`)
	other.deleteLater("shed")
	other.join("shed", "control-plane", "shed-1")
	other.join("shed", "workers", "shed-a", "shed-gap")
	u.T.Log(other.Run(`slipway watch shed 2>&1`))
	other.Run(`slipway get shed --spec >shed.yaml`)
	other.checkRestored("shed", "deleted", "shed-1", "shed-a", "shed-gap")
	other.in("shed").Await(patience, `kubectl get secret word -o jsonpath='{.data.word}' | base64 -d`, "open-sesame")
	other.in("shed").Run(`kubectl delete pod web caller --ignore-not-found && kubectl delete service web`)
	other.in("shed").checkDNS("shed-a", "shed-gap")
	other.Run(`slipway delete shed --yes`)
}

// openByHand runs the manual's commands, with no Slipway but for the export of the key.
func (u *user) openByHand(cluster, id string) {
	cache, err := programs.UserCache(os.Stderr)
	require.NoError(u.T, err)
	tools, err := cache.Build(u.T.Context(), stacktest.Source(), programs.EtcdTools)
	require.NoError(u.T, err)
	bucket, err := u.Stack.S3()
	require.NoError(u.T, err)
	for _, name := range []string{"snapshot.db.age", "cluster.tar.age", "manifest.json"} {
		require.NoError(u.T, bucket.FGetObject(u.T.Context(), stack.S3Bucket, "local/default/"+cluster+"/"+id+"/"+name,
			filepath.Join(u.Home, name), minio.GetObjectOptions{}))
	}
	manual, err := os.ReadFile(filepath.Join(stacktest.Source(), "docs", "cluster-backups.md"))
	require.NoError(u.T, err)
	commands := regexp.MustCompile("(?s)## Open a backup without Slipway.*?```sh\n(.*?)```").FindSubmatch(manual)
	require.NotNil(u.T, commands)
	path := tools + ":" + filepath.Dir(stacktest.Program(u.T, programs.Age)) + ":" + u.Getenv("PATH")
	u.With("PATH=" + path).Run("slipway backup-location key local -f key.txt\n" + string(commands[1]))
	u.Run(`grep -q before-old etcd/member/snap/db && grep -q "name: $1" cluster.yaml && test -s pki/etcd/ca.key`, cluster)
}
