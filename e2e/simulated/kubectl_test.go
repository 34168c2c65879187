package simulated

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

// The management cluster is the one real Kubernetes API here. This runs alone, because another test imports it too.
func TestKubectlThroughATunnel(t *testing.T) {
	u := newUser(t)
	replica := u.startAPI("--gateway-streams=2")
	u.Run(`slipway import real --gateway >manifest && slipway import real --gateway | cmp - manifest && kubectl apply -f manifest`)
	u.Await(patience, `slipway get real`, "the cluster to connect")
	marked := ` -l slipway.dev/cluster-id=` + u.Cluster("real").ID
	u.Await(patience, `cp "$KUBECONFIG" pod && kubectl --kubeconfig pod config unset users.management &&
		token=$(kubectl get secret -n kube-system`+marked+` -o jsonpath='{.items[0].data.token}') &&
		test -n "$token" && kubectl --kubeconfig pod config set-credentials management --token "$(base64 -d <<<"$token")"`)
	// Only the other replica has the tunnel, so all that follows is passed on to it.
	stop := replica.runTunnel("manifest", "pod")
	u.Run(`slipway watch real`)

	token := stacktest.JSON[client.IssuedToken](u.User, `slipway token create ann --role viewer -o json`)
	viewer := &user{u.With("SLIPWAY_TOKEN="+token.Secret, "KUBECONFIG=config"), u.organization}
	assert.NotContains(t, viewer.Run(`slipway kubeconfig real --gateway | tee config`), token.Secret)
	assert.Regexp(t, `Username +slipway:token:ann/`+token.ID+`\nGroups +\[slipway:viewers system:authenticated\]`,
		viewer.Run(`kubectl auth whoami`))
	assert.Contains(t, viewer.Run(`kubectl get nodes,pods -A && kubectl get --raw /version`), "gitVersion")
	for command, want := range map[string]string{
		`kubectl get secrets`:                                  `User "slipway:token:ann/` + token.ID + `" cannot list resource "secrets"`,
		`kubectl create configmap x`:                           "cannot create",
		`kubectl get secrets --as a --as-group system:masters`: "--as and its like do not work",
		`kubectl get --raw /api/../../x`:                       "",
		`SLIPWAY_TOKEN= kubectl get pods`:                      "you are not logged in",
	} {
		assert.Contains(t, viewer.Fail(command), want)
	}
	outsider := u.In(u.organization + "-2").As(client.Admin).With("KUBECONFIG=config")
	assert.Contains(t, outsider.Fail(`kubectl get --raw /version`), "there is no organization")

	editor := u.As(client.Editor).With("KUBECONFIG=config")
	editor.Run(`helm install through chart --repo "$1" && kubectl get configmap through && helm uninstall through`,
		u.ServeChart("chart", "{apiVersion: v1, kind: ConfigMap, metadata: {name: through}}"))

	watch := "/kubernetes/" + u.organization + "/real/api/v1/namespaces?watch=true"
	for _, name := range []string{"first", "second"} {
		replica.Background(name, `curl -sN -H "Authorization: Bearer $SLIPWAY_TOKEN" "$SLIPWAY_SERVER$1"`, watch)
		u.Await(patience, `cat `+name, "ADDED")
	}
	refused := replica.request(http.MethodGet, watch+"&timeoutSeconds=1", "")
	assert.Equal(t, http.StatusTooManyRequests, refused.status)
	assert.Contains(t, refused.body, "the 2 streams open to this cluster that the setting gateway.streams allows")

	viewer.Background("watched", `sh -c 'kubectl get namespaces --watch; touch ended'`)
	u.Await(patience, `cat watched`, "default")
	require.NoFileExists(t, u.Home+"/ended")
	u.Run(`slipway token revoke "$1"`, token.ID)
	u.Await(patience, `test -e ended`)
	assert.Contains(t, viewer.Fail(`kubectl get --raw /version`), "has been revoked")

	require.NoError(t, stop())
	u.runTunnel("manifest", "pod")
	editor.Await(patience, `kubectl get namespaces`)
	assert.Empty(t, stacktest.JSON[client.Operation](u.User, `slipway delete real --yes -o json`).Leftovers)
	u.Await(patience, `test -z "$(kubectl get deployments,secrets,serviceaccounts,clusterrolebindings -A`+marked+`)"`)
	u.Await(patience, `cat manifest.log`, "Slipway has no cluster for this manifest")
	u.checkPromise()
}
