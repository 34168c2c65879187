//go:build long

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/mirror"
	"github.com/slipway/slipway/dev/pki"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/dev/testhost"
	"github.com/slipway/slipway/internal/setup/installer"
)

const slipwayImage = "docker.io/test/slipway:checkout"

const chartValues = `
image: ` + slipwayImage + `
existingSecret: slipway
config:
  temporal: {address: %q, task-queue: inner}
  git: {host: gitea, url: "http://%s", owner: slipway}
  versions: [v1.34.3]
  gateway: {url: "https://%s", ca-file: /etc/authority/ca.crt}
worker: {replicas: 2, resources: {requests: {cpu: 10m}}}
api: {resources: {requests: {cpu: 10m}}}
service: {type: NodePort}
extraVolumes: [{name: authority, configMap: {name: authority}}]
extraVolumeMounts: [{name: authority, mountPath: /etc/authority}]
`

// TestLongSlipwayOnKubernetes makes a cluster, makes that a management cluster, and runs Slipway in it.
func TestLongSlipwayOnKubernetes(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	require.True(t, u.Stack.Gitea, "this test needs a stack with GITEA=1")
	address := u.addHosts("home")[0]
	u.create("home", "pools: []\n")
	u.join("home", "control-plane", "home")
	u.publishReleases("releases")
	u.Run(`slipway watch home`)

	home := u.in("home")
	const install = `slipway init --from releases --image ` + slipwayImage
	assert.Contains(t, home.Fail(install+` --infrastructure aws`), "has no infrastructure-aws/VERSION/*components.yaml")
	assert.Regexp(t, `(?s)cluster-api +`+installer.ClusterAPIVersion+
		` +capi-system +installed.*infrastructure-slipway +v\S+ +slipway-system +installed`, home.Run(install))
	assert.Equal(t, 4, strings.Count(home.Run(install), "was there"))

	reach := func(port string) string {
		listener := u.listenForHosts()
		go stack.Forward(t.Context(), listener, u.Stack.Address(port))
		return listener.Addr().String()
	}
	u.Run(`psql "$1" -c 'CREATE DATABASE "inner"'`, u.Stack.DatabaseURL("postgres"))
	ingress := u.listenForHosts()
	u.Write("values.yaml", fmt.Sprintf(chartValues, reach("temporal"), reach("gitea"), ingress.Addr()))
	u.Write("secret.env", fmt.Sprintf("SLIPWAY_DATABASE_URL=%s\nSLIPWAY_API_OPERATOR_TOKEN=%s\nSLIPWAY_GIT_TOKEN=%s\n",
		strings.Replace(u.Stack.DatabaseURL("inner"), u.Stack.Address("postgres"),
			reach("postgres"), 1), u.Stack.Token, u.Stack.GiteaToken()))
	home.Run(`kubectl label namespace slipway-system pod-security.kubernetes.io/enforce=restricted
		kubectl -n slipway-system create secret generic slipway --from-env-file secret.env
		kubectl -n slipway-system create configmap authority --from-file "$SLIPWAY_DEV_DIR"/pki/ca.crt
		helm install slipway "$1"/deploy/chart -n slipway-system -f values.yaml --wait --timeout 6m`, stacktest.Source())
	service := &url.URL{Scheme: "http", Host: address + ":" +
		home.Run(`kubectl -n slipway-system get service slipway-api -o jsonpath='{.spec.ports[0].nodePort}'`)}
	go func() {
		_ = http.ServeTLS(ingress, httputil.NewSingleHostReverseProxy(service),
			u.Stack.Path("pki", "tls.crt"), u.Stack.Path("pki", "tls.key"))
	}()
	assert.Regexp(t, `(?s)connection: gateway +pass.*connection: direct +pass`,
		home.Await(patience, `kubectl -n slipway-system exec deployment/slipway-worker -- slipway doctor`))

	inner := u.With("SLIPWAY_SERVER=" + service.String())
	const listed = `^NAME.*\nitself +RUNNING +healthy +v1.34.3 +1/1 [^\n]*$`
	inner.Run(`slipway import itself --kubeconfig home.kubeconfig --service-account`)
	assert.Regexp(t, listed, inner.Run(`slipway list`))

	inner.Run(`slipway delete itself --yes && slipway import itself --gateway | kubectl --kubeconfig home.kubeconfig apply -f -
		timeout 300 slipway watch itself`)
	assert.Regexp(t, listed, inner.Run(`slipway list`))
	assert.Contains(t, inner.Run(`slipway kubeconfig itself --gateway >named && kubectl --kubeconfig named auth whoami`),
		"slipway:operator")
	inner.Run(`slipway delete itself --yes`)
	home.Await(patience, `! kubectl -n kube-system get pods | grep tunnel`)
}

// certManager has only cert-manager's kinds. Its programs are modules that are not published, so they
// cannot be built here, and the test supplies the certificates.
const certManager = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {plural: %[1]s, kind: %[2]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---`

// publishReleases builds the images, and writes the folder that slipway init installs from.
func (u *user) publishReleases(folder string) {
	base := testhost.BaseLayer(u.Stack.Testbed.Image)
	own := mirror.Image{Name: slipwayImage, Base: base, User: "65532", Files: map[string]string{}}
	for _, name := range []string{"slipway", "slipway-worker", "slipway-provider", "slipway-agent-linux-" + runtime.GOARCH} {
		own.Files["/usr/local/bin/"+name] = filepath.Join(u.Stack.Bin, name)
	}
	require.NoError(u.T, u.Stack.Images().Add(own))
	u.Write(folder+"/cert-manager/v1.0.0/cert-manager.yaml",
		fmt.Sprintf(certManager, "issuers", "Issuer")+fmt.Sprintf(certManager, "certificates", "Certificate"))

	ca, err := u.Stack.Authority()
	require.NoError(u.T, err)
	source, err := programs.ModuleFolder(u.T.Context(), "sigs.k8s.io/cluster-api@"+installer.ClusterAPIVersion)
	require.NoError(u.T, err)
	for _, p := range []struct{ manager, label, prefix string }{
		{"capi", "cluster-api", "capi"},
		{"capi-bootstrap", "bootstrap-kubeadm", "capi-kubeadm-bootstrap"},
		{"capi-control-plane", "control-plane-kubeadm", "capi-kubeadm-control-plane"},
	} {
		image := "docker.io/test/" + p.manager + ":checkout"
		require.NoError(u.T, u.Stack.Images().Add(mirror.Image{
			Name: image, Base: base, Files: map[string]string{"/manager": u.Stack.Program("capi", p.manager)},
		}))
		serving, err := ca.Issue(pki.Request{Name: p.prefix, Hosts: []string{fmt.Sprintf("%s-webhook-service.%[1]s-system.svc", p.prefix)}})
		require.NoError(u.T, err)
		secret := fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s-webhook-service-cert, namespace: %[1]s-system}\n"+
			"stringData: {tls.crt: %q, tls.key: %q}", p.prefix, serving.Cert, serving.Key)
		u.Run(`mkdir -p "$1" && cp "$2"/metadata.yaml "$1"
			{ sed -E "s|image: gcr.io/.*|image: $4|; s|^( *)clientConfig:\$|&\n\1  caBundle: $5|" "$3"; echo "$6"; } >"$1"/components.yaml`,
			filepath.Join(folder, p.label, installer.ClusterAPIVersion), source, u.Stack.Program("capi",
				p.manager+".yaml"), image, base64.StdEncoding.EncodeToString(ca.Cert), secret)
	}
}
