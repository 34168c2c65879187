//go:build long

package e2e

import (
	"io/fs"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"

	"github.com/slipway/slipway/deploy"
)

// enrolByHand follows "With clusterctl" in docs/operating.md.
const enrolByHand = `id=$(openssl rand -hex 3) secret=$(openssl rand -hex 8)
	kubectl -n kube-system create secret generic bootstrap-token-$id --type bootstrap.kubernetes.io/token \
		--from-literal token-id=$id --from-literal token-secret=$secret --from-literal usage-bootstrap-authentication=true \
		--from-literal auth-extra-groups=system:bootstrappers:slipway,system:bootstrappers:slipway:plain:stock:$2
	export KUBECONFIG=$2.kubeconfig
	kubectl config set-cluster stock --server "$3" --certificate-authority "$SLIPWAY_DEV_DIR/pki/ca.crt" --embed-certs
	kubectl config set-credentials $2 --token $id.$secret
	kubectl config set-context enrol --cluster stock --user $2 --namespace plain
	slipway-dev host exec $1 -- install /dev/stdin /root/slipway-agent <"$4"
	slipway-dev host exec $1 -- sh -c '/root/slipway-agent join && rm /root/slipway-agent' <$2.kubeconfig`

// applyStockTemplate makes a cluster with kubectl alone.
func (u *user) applyStockTemplate() {
	template, err := fs.ReadFile(deploy.Templates(), "hosts/cluster-template.yaml")
	require.NoError(u.T, err)
	objects, err := yamlprocessor.NewSimpleProcessor().Process(template, func(name string) (string, error) {
		if value, set := map[string]string{
			"CLUSTER_NAME": "stock", "KUBERNETES_VERSION": "v1.33.4", "CONTROL_PLANE_MACHINE_COUNT": "1", "WORKER_MACHINE_COUNT": "1",
		}[name]; set {
			return value, nil
		}
		return "", fs.ErrNotExist
	})
	require.NoError(u.T, err)
	u.Write("objects.yaml", string(objects))
	// Test hosts have no way to the internet, so the policy gets the stack's mirror.
	u.Run(`kubectl create namespace plain && kubectl -n plain apply -f objects.yaml
		kubectl -n plain patch slipwayhostpolicy stock --type merge -p "$(sed s/^hosts:/spec:/ "$SLIPWAY_DEV_DIR/defaults.yaml")"`)
}

func TestLongAStockTemplateIsAdopted(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	u.addHosts("stock-1", "stock-2")
	u.applyStockTemplate()
	agent := filepath.Join(u.Stack.Bin, "slipway-agent-linux-"+runtime.GOARCH)
	for host, role := range map[string]string{"stock-1": "control-plane", "stock-2": "workers"} {
		u.Run(enrolByHand, host, role, "https://"+u.Stack.Outside("apiserver"), agent)
	}
	u.Await(patience, `kubectl -n plain get secret stock-kubeconfig -o go-template='{{.data.value | base64decode}}' >own.kubeconfig`)
	inside := u.With("KUBECONFIG=" + u.Home + "/own.kubeconfig")
	inside.Await(patience, nodeStates, "stock-1=True stock-2=True")
	u.Await(patience, `kubectl -n plain wait --for condition=NodeReady machines --all`)
	identities := func() string {
		return u.Run(`kubectl -n plain get machines,machinesets -o custom-columns=:.metadata.uid,:.metadata.deletionTimestamp`) +
			inside.Run(`kubectl get nodes -o jsonpath='{.items[*].metadata.uid}'`)
	}
	before := identities()

	t.Log(u.Run(`slipway adopt stock --namespace plain --dry-run 2>&1`))
	t.Log(u.Run(`slipway adopt stock --namespace plain 2>&1`))
	u.deleteLater("stock")
	assert.Contains(t, u.Run(`slipway get stock --spec >stock.yaml && slipway plan -f stock.yaml`), "no changes")
	assert.Equal(t, before, identities())

	u.edit("stock", "v1.33.4", "v1.34.3")
	t.Log(u.Run(`timeout 600 slipway apply -f stock.yaml 2>&1`))
	assert.Equal(t, "2", inside.Run(`kubectl get nodes | grep -c ' Ready .* v1.34.3'`))
	assert.Equal(t, before, identities())
	u.Run(`slipway delete stock --yes && kubectl get namespace plain`)
	u.checkLeft("stock-1")
	u.checkLeft("stock-2")
	u.Run(`kubectl delete namespace plain`)
}
