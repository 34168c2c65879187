//go:build long

package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/mirror"
	"github.com/slipway/slipway/dev/pki"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
)

const shopChart = `apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: main, image: ` + mirror.ShellImage + `, command: [sh, -c, "echo {{ .Values.greeting }}; sleep inf"]}]
`

const redFile = `template: hosts-class
version: v1.34.0
controlPlane: {endpoint: %q}
pools: [{name: web, labels: {tier: web}, variables: {SITE: hall-3}}]
network: {maxPodsPerNode: 32}
addons: [{name: shop, namespace: shop, helm: {repository: %q, chart: shop, version: 1.0.0, values: {greeting: hello}}}]
oidc: {issuer: %q, clientID: shop, ca: %q, bindings: [{group: staff, clusterRole: view}]}
`

// TestLongTwoOrganizations has each make a cluster called shop: red from a ClusterClass, behind a load
// balancer of its own, and blue from the built-in template.
func TestLongTwoOrganizations(t *testing.T) {
	inParallel(t)
	operator := onHosts(t)
	operator.Run(`slipway template set hosts-class "$1"/examples/templates/hosts-class`, stacktest.Source())
	team := func(name string) *user { return &user{onHosts(t).In(name).As(client.Admin)} }
	red, blue := team("red"), team("blue")
	addresses := operator.addHosts("red-1", "red-2", "red-web", "blue-1")

	balancer, issuer, charts := operator.listenForHosts(), operator.startIssuer(), blue.ServeChart("shop", shopChart)
	go stack.Forward(t.Context(), balancer, addresses[0]+":6443", addresses[1]+":6443")
	red.create("shop", fmt.Sprintf(redFile, balancer.Addr(), charts, issuer.url, issuer.ca))
	blue.create("shop", "pools: []\n")
	red.join("shop", "control-plane", "red-1")
	red.join("shop", "web", "red-web")
	blue.join("shop", "control-plane", "blue-1")
	red.Run(`slipway watch shop`)
	blue.Run(`slipway watch shop`)

	inRed := red.in("shop")
	assert.Equal(t, "red-1=True red-web=True", inRed.Run(nodeStates))
	assert.Equal(t, "blue-1=True", blue.in("shop").Run(nodeStates))
	assert.Equal(t, "hello", inRed.Run(`kubectl -n shop logs deployment/shop`))
	assert.Regexp(t, `^32 \S+/26 web$`,
		inRed.Run(`kubectl get node red-web -o jsonpath='{.status.capacity.pods} {.spec.podCIDR} {.metadata.labels.tier}'`))
	assert.Equal(t, "hall-3", operator.on("red-web", `cat /etc/site`))
	inRed.Await(patience, `kubectl get pods -n shop --token `+issuer.token("staff"), "shop-")
	assert.Contains(t, inRed.Fail(`kubectl get pods -n shop --token "$1"`, issuer.token("guests")), `User "oidc:someone" cannot list`)

	for other, u := range map[string]*user{"blue": red, "red": blue} {
		own := u.Cluster("shop")
		assert.Contains(t, u.gitea(own.Repository+"/raw/branch/main/site-values.yaml"), "id: "+own.ID)
		assert.Equal(t, "404", u.Run(`curl -s -o /dev/null -w '%{http_code}' "$1"`, own.Repository), "it is private")
		assert.Len(t, stacktest.JSON[[]client.Cluster](u.User, `slipway list -o json`), 1)
		assert.Contains(t, u.Fail(`slipway get shop --org "$1"`, other), "there is no organization")
	}
	assert.Contains(t, blue.Fail(`slipway watch "$1"`, red.Cluster("shop").Operation.ID), "has no cluster")

	red.edit("shop", "v1.34.0", "v1.34.3")
	assert.Regexp(t, `(?s)needs hosts for control-plane: 1 more.*only be replaced onto a spare`, red.Run(`slipway plan -f shop.yaml`))
	red.join("shop", "control-plane", "red-2")
	red.Run(`slipway apply -f shop.yaml --no-wait`)
	blue.checkRenewal("shop", "blue-1")
	blue.checkSafeDelete("shop", "blue-1", charts)
	red.Run(`slipway watch shop`)
	assert.Equal(t, "red-2=v1.34.3 red-web=v1.34.3",
		inRed.Run(`kubectl get nodes -o jsonpath='{range .items[*]}{.metadata.name}={.status.nodeInfo.kubeletVersion} {end}'`))
	red.Run(`slipway delete shop --yes`)
}

// contents are held by finalizers, as a cloud's controllers would hold them until its side is gone.
const contents = `
{apiVersion: v1, kind: Service, metadata: {name: front, finalizers: [example.com/cloud]}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {volumeName: disk, storageClassName: cloud, ` +
	`accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk, annotations: {pv.kubernetes.io/provisioned-by: example.com}}
spec:
  {capacity: {storage: 1}, accessModes: [ReadWriteOnce], storageClassName: cloud, persistentVolumeReclaimPolicy: Delete, ` +
	`csi: {driver: example.com, volumeHandle: disk}}
`

func (u *user) checkSafeDelete(cluster, host, charts string) {
	u.T.Helper()
	in := u.in(cluster)
	u.Write("contents.yaml", "# Of a cloud."+contents)
	in.Await(patience, `kubectl apply -f contents.yaml && kubectl get pv disk`, "Bound")
	in.Run(`helm install theirs shop --repo "$1"`, charts)
	plan, refusal, err := u.Try(`slipway delete "$1" --dry-run`, cluster)
	assert.Error(u.T, err)
	assert.Regexp(u.T, `(?s)Load balancers: +default/front\s+Volumes: +disk \(default/data\)\s+Helm releases: +default/theirs`, plan)
	assert.Contains(u.T, refusal, "give --delete-workloads")
	assert.Contains(u.T, u.Fail(`slipway delete "$1" --yes --force`, cluster), "give --delete-workloads")

	u.Run(`slipway delete "$1" --yes --delete-workloads --no-wait`, cluster)
	u.Await(patience, `slipway get `+cluster, "the removal of the LoadBalancer Services default/front")
	in.Run(`kubectl patch service front -p '{"metadata": {"finalizers": null}}'`)
	u.Await(patience, `slipway get `+cluster, "the removal of the volumes disk")
	assert.Equal(u.T, "InUse", u.host(cluster, host).Phase, "the machines wait for the cloud")
	in.Await(patience, `kubectl get pv disk`, "Released")
	operation := u.Cluster(cluster).Operation.ID
	in.Run(`kubectl delete pv disk --wait=false`)
	assert.Empty(u.T, stacktest.JSON[client.Operation](u.User, `slipway watch "$1" -o json`, operation).Leftovers)
	u.checkLeft(host)
}

type issuer struct {
	url, ca string
	key     *rsa.PrivateKey
}

// startIssuer serves OIDC over TLS, where a cluster's API can reach it.
func (u *user) startIssuer() issuer {
	u.T.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(u.T, err)
	ca, err := u.Stack.Authority()
	require.NoError(u.T, err)
	serving, err := pki.Load(u.Stack.Path("pki", "tls"))
	require.NoError(u.T, err)
	certificate, err := serving.TLS()
	require.NoError(u.T, err)
	handler := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	server := &httptest.Server{
		Listener: u.listenForHosts(), Config: &http.Server{Handler: handler},
		TLS: &tls.Config{Certificates: []tls.Certificate{certificate}},
	}
	server.StartTLS()
	u.T.Cleanup(server.Close)
	handler.SetIssuer(server.URL)
	return issuer{server.URL, string(ca.Cert), key}
}

func (i issuer) token(group string) string {
	claims := fmt.Sprintf(`{"iss": %q, "aud": "shop", "sub": "someone", "groups": [%q], "exp": %d}`,
		i.url, group, time.Now().Add(time.Hour).Unix())
	return oidctest.SignIDToken(i.key, "k", oidc.RS256, claims)
}
