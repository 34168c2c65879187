//go:build long

package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
)

// loneCluster builds one control plane, on the host NAME-1, with a floating address and the spare NAME-2.
// It returns a function that writes the cluster's file with more in controlPlane, and more besides.
func (u *user) loneCluster(name, address, version string, meanwhile func()) (file func(controlPlane, rest string)) {
	u.T.Helper()
	text := func(controlPlane, rest string) string {
		if !strings.HasPrefix(rest, "version:") {
			rest += "\nversion: " + version
		}
		return fmt.Sprintf("updateStrategy: replace\npools: []\ncontrolPlane: {floatingAddress: %s, %s}\n%s\n", address, controlPlane, rest)
	}
	u.addHosts(name+"-1", name+"-2")
	u.create(name, text("", ""))
	u.join(name, "control-plane", name+"-1")
	meanwhile()
	u.Run(`slipway watch "$1"`, name)
	u.join(name, "control-plane", name+"-2")
	u.awaitPhase(name, name+"-2", "Available")
	return func(controlPlane, rest string) { u.Write(name+".yaml", "name: "+name+"\n"+text(controlPlane, rest)) }
}

// keepAsking asks a cluster's API whether it is ready, which needs etcd's quorum, until it is told to
// stop. A miss is a question that had no yes within ten seconds.
func (u *user) keepAsking(cluster string) (stop func()) {
	address := u.Cluster(cluster).Health.Endpoint + "/readyz"
	unverified := &http.Client{
		Timeout: 3 * time.Second, Transport: &http.Transport{
			TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
		},
	}
	ctx, cancel := context.WithCancel(u.T.Context())
	var asking sync.WaitGroup
	var answers int
	var longest time.Duration
	asking.Go(func() {
		for ticks, last := time.Tick(200*time.Millisecond), time.Now(); ctx.Err() == nil; <-ticks {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
			response, err := unverified.Do(request)
			longest = max(longest, time.Since(last))
			if err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK {
				answers, last = answers+1, time.Now()
			}
		}
	})
	return func() {
		cancel()
		asking.Wait()
		u.T.Logf("the API of %s answered %d times, at most %s apart", cluster, answers, longest.Round(100*time.Millisecond))
		assert.Less(u.T, longest, 15*time.Second, "the API of %s stopped answering", cluster)
	}
}

func TestLongAWrongFlagForEachComponent(t *testing.T) {
	inParallel(t)
	u := onHosts(t)
	file := u.loneCluster("lone", u.floatingAddress(), "1.34", func() {})
	machine := u.host("lone", "lone-1").Machine
	stopAsking := u.keepAsking("lone")
	for _, c := range []struct{ controlPlane, rest, want string }{
		{"etcdArgs: {no-such-flag: '1'}", "", "etcd exited: flag provided but not defined: -no-such-flag"},
		{"apiServerArgs: {no-such-flag: '1'}", "", "kube-apiserver exited: Error: unknown flag: --no-such-flag"},
		{"controllerManagerArgs: {node-cidr-mask-size: '8'}", "", "kube-controller-manager exited: .*--node-cidr-mask-size"},
		{"schedulerArgs: {no-such-flag: '1'}", "", "kube-scheduler exited: Error: unknown flag: --no-such-flag"},
		{"", "kubeletArgs: {max-pods: many}", `kubelet exited: .*invalid argument .*many.* for .*--max-pods`},
	} {
		file(c.controlPlane, c.rest)
		assert.Regexp(t, "in a trial on lone-2, "+c.want+".*Nothing was changed", u.Fail(`slipway apply -f lone.yaml`))
		require.Equal(t, client.StatusRunning, u.Cluster("lone").Status)
		file("", "")
		assert.Equal(t, "lone: no changes", u.Run(`slipway apply -f lone.yaml`))
		u.awaitPhase("lone", "lone-2", "Available")
	}
	u.checkWiped("lone-2")
	assert.Equal(t, "state.json", u.on("lone-2", `ls /var/lib/slipway; ip netns list`))

	// With no spare, the trial runs beside the control plane that is in use.
	u.Run(`slipway hosts remove lone lone-2`)
	file("apiServerArgs: {enable-admission-plugins: Nothing}", "")
	assert.Regexp(t, `in a trial on lone-1, kube-apiserver exited: .*plugin .*Nothing.* is unknown`, u.Fail(`slipway apply -f lone.yaml`))
	stopAsking()
	assert.Equal(t, machine, u.host("lone", "lone-1").Machine)
	u.Run(`slipway delete lone --yes`)
	u.checkLeft("lone-1")
}
