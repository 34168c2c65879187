//go:build long

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/mirror"
	"github.com/slipway/slipway/dev/pki"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/dev/testhost"
)

// TestLongBuiltInAddons runs the real MetalLB and metrics-server, built from their source.
func TestLongBuiltInAddons(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	cache, err := programs.UserCache(os.Stderr)
	require.NoError(t, err)
	for image, tool := range map[string]programs.Tool{
		"quay.io/metallb/controller:v0.16.2": programs.MetalLB, "quay.io/metallb/speaker:v0.16.2": programs.MetalLB,
		"registry.k8s.io/metrics-server/metrics-server:v0.8.1": programs.MetricsServer,
	} {
		built, err := cache.Build(t.Context(), stacktest.Source(), tool)
		require.NoError(t, err)
		program, _, _ := strings.Cut(path.Base(image), ":")
		require.NoError(t, u.Stack.Images().Add(mirror.Image{
			Name: image, Base: testhost.BaseLayer(u.Stack.Testbed.Image), Entrypoint: []string{"/" + program},
			Files: map[string]string{"/" + program: filepath.Join(built, program)},
		}))
	}
	u.addHosts("useful-1", "useful-2", "visitor")
	address := u.Stack.Testbed.Address(248).String()
	u.create("useful", "addons: [{name: metrics-server}, {name: metallb, addresses: ["+address+"/32]}]\n")
	u.join("useful", "control-plane", "useful-1")
	u.join("useful", "workers", "useful-2")
	u.Run(`slipway watch useful`)

	in := u.in("useful")
	in.checkDNS("useful-1", "useful-2")
	in.Run(`kubectl expose pod web --name outside --type LoadBalancer --port 80 --target-port 8080`)
	u.Await(patience, `slipway-dev host exec visitor -- curl -fsS -m 3 http://`+address, "hello")
	in.Await(patience, `kubectl top nodes | grep -cE ' [0-9]+m '`, "2")
	assert.Contains(t, u.Run(`slipway plan -f useful.yaml`), "no changes")
	u.Await(patience, `slipway get useful | grep -E '^Health: +healthy'`)

	assert.Contains(t, u.Fail(`sed 's|/32|/24|' useful.yaml | slipway plan -f -`), "which the host useful-1 has")

	in.Run(`kubectl -n metallb-system set image deployment/controller controller=quay.io/metallb/controller:none`)
	u.Await(patience, `slipway get useful`, "degraded", "the add-on metallb is unhealthy", "cannot pull")
	u.Run(`slipway apply -f useful.yaml && slipway delete useful --yes`)
}

func TestLongExternalEtcd(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	address := u.addHosts("store", "guest")[0]
	ca, err := pki.NewAuthority(pki.Request{Name: "etcd-ca"})
	require.NoError(t, err)
	pair, err := ca.Issue(pki.Request{Name: "etcd", Hosts: []string{address}})
	require.NoError(t, errors.Join(err, ca.Save(u.Home+"/pki/ca"), pair.Save(u.Home+"/pki/etcd")))
	u.Run(`cp "$1" pki/etcd && tar c pki | slipway-dev host exec store -- tar x -C /root`, u.Stack.Program("capi", "etcd"))
	endpoint := "https://" + address + ":2379"
	u.on("store",
		`systemd-run -q --working-directory=/root/pki /root/pki/etcd --listen-client-urls `+endpoint+` --advertise-client-urls `+endpoint+
			` --client-cert-auth --trusted-ca-file ca.crt --cert-file etcd.crt --key-file etcd.key`)

	u.Run(`slipway secret set etcd-key <pki/etcd.key`)
	etcd := fmt.Sprintf("pools: []\ncontrolPlane: {etcd: {endpoints: [%q], ca: %q, cert: %q, key: {secretRef: etcd-key}}}\n",
		endpoint, ca.Cert, pair.Cert)
	u.Write("wrong.yaml", "name: wrong\n"+strings.Replace(etcd, "etcd-key", "other-key", 1))
	assert.Contains(t, u.Fail(`slipway secret set other-key <pki/ca.key; slipway plan -f wrong.yaml`), "is not the PEM key of")
	u.create("guest", etcd)
	u.join("guest", "control-plane", "guest")
	u.Run(`slipway watch guest`)
	assert.NotContains(t, u.on("guest", `ls /etc/kubernetes/manifests`), "etcd")
	u.in("guest").Run(`kubectl create namespace proof`)
	assert.Contains(t, u.Run(`slipway plan -f guest.yaml`), "no changes")
	assert.Contains(t, u.Fail(`echo '{name: guest, pools: []}' | slipway plan -f -`), "controlPlane.etcd: cannot be added or removed")

	assert.Contains(t, u.Run(`slipway delete guest --yes 2>&1`), "The cluster's data stays in your etcd at "+endpoint)
	u.checkLeft("guest")
	assert.Contains(t, u.on("store", `cd /root/pki; curl -fsS --cacert ca.crt --cert etcd.crt --key etcd.key `+endpoint+
		`/v3/kv/range -d '{"key": "'$(printf /registry/namespaces/proof | base64)'"}'`), `"count":"1"`)
}
