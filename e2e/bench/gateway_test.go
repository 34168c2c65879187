package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/stacktest"
	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/platform/tunnel"
)

const idleTunnels, listMegabytes, smallRequests = 2000, 100, 500

// BenchmarkGatewayRequests reads from the management cluster, which is imported twice in turn: directly, and through a tunnel.
func BenchmarkGatewayRequests(b *testing.B) {
	onStack(b, false, func(u *stacktest.User) {
		u.Stack.Settings = append(u.Stack.Settings, "SLIPWAY_API_RATE=100000")
		require.NoError(b, u.Stack.StartSlipway(b.Context()))
		m := asAdmin(u)
		for i := range listMegabytes {
			require.NoError(b, m.Kube.Create(b.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("filler-", i)},
				Data:       map[string]string{"data": strings.Repeat(rand.Text()[:25], 1e6/25)},
			}))
		}
		u.Background("proxy.log", `kubectl proxy --port "$1"`, fmt.Sprint(u.Stack.Port("kubectl")))
		u.Await(patience, `curl -fsS `+u.Stack.Address("kubectl")+`/version`)

		u.Run(`slipway import a --kubeconfig "$KUBECONFIG"`)
		compareWithProxy(b, u, "gateway_vs_kubectl_proxy", 1.5)
		u.Run(`slipway delete a --yes && slipway import a --gateway | kubectl apply -f -`)
		secret := `kubectl get secret -n kube-system -l slipway.dev/cluster-id=` + u.Cluster("a").ID + ` -o jsonpath={.items[0].data.`
		u.Await(patience, secret+`token} | grep .`)
		u.Run(`token=$(` + secret + `token} | base64 -d) && cp "$KUBECONFIG" pod && export KUBECONFIG=pod
			kubectl config unset users.management && kubectl config set-credentials management --token "$token"`)
		u.With("KUBECONFIG=pod", "SLIPWAY_TUNNEL="+u.Run(secret+`tunnel} | base64 -d`)).Background("tunnel.log", `slipway tunnel`)
		u.Run(`slipway watch a`)
		compareWithProxy(b, u, "gateway_tunnel_vs_kubectl_proxy", noTarget)
	})
}

func asAdmin(u *stacktest.User) *management.Client {
	return backendtest.Open(u, "--kubeconfig", u.Stack.Kubeconfig("admin")).Management.Configured
}

// compareWithProxy has the two take turns, request by request.
func compareWithProxy(b *testing.B, u *stacktest.User, key string, target float64) {
	b.Helper()
	client := &http.Client{Transport: &http.Transport{DisableCompression: true}}
	measure := func(path string, times int, atLeast int64) (gateway, proxy float64) {
		var took [2][]float64
		for range times {
			for i, server := range []string{u.Stack.Server() + "/kubernetes/default/a", "http://" + u.Stack.Address("kubectl")} {
				request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, server+path, nil)
				require.NoError(b, err)
				if i == 0 {
					request.Header.Set("Authorization", "Bearer "+u.Stack.Token)
				}
				took[i] = append(took[i], 1000*seconds(func() {
					answer, err := client.Do(request)
					require.NoError(b, err)
					defer answer.Body.Close()
					size, err := io.Copy(io.Discard, answer.Body)
					require.True(b, err == nil && answer.StatusCode == http.StatusOK && size >= atLeast,
						"%s, %d bytes: %v", answer.Status, size, err)
				}))
			}
		}
		return median(took[0]), median(took[1])
	}
	small, smallByProxy := measure("/api/v1/namespaces/default", smallRequests**runs, 1)
	var list, listByProxy float64
	profiled(u.Stack, key, func() {
		list, listByProxy = measure("/api/v1/namespaces/default/configmaps", 3**runs, listMegabytes*1e6)
	})
	report(b, key, max(small/smallByProxy, list/listByProxy), target,
		"a GET %.2f ms over %.2f ms, the list %.0f ms over %.0f ms", small, smallByProxy, list, listByProxy)
}

// BenchmarkGatewayTunnels has hosts that keep a watch open through their tunnel, as idle agents do. They come through the ingress.
func BenchmarkGatewayTunnels(b *testing.B) {
	var memory, reconnects []float64
	onStack(b, false, func(u *stacktest.User) {
		ctx, stop := context.WithCancel(b.Context())
		defer stop()
		// One role for all stands in for those that the provider would make.
		u.Run(`slipway-dev kill provider && slipway-dev kill simulator && slipway-dev kill worker
			kubectl create clusterrole hosts --verb watch --resource slipwayhosts
			kubectl create clusterrolebinding hosts --clusterrole hosts --group system:authenticated`)
		m := asAdmin(u)
		var watching atomic.Int64
		var enrolling errgroup.Group
		enrolling.SetLimit(8)
		for i := range idleTunnels {
			enrolling.Go(func() error { return startIdleHost(ctx, u, m, i, &watching) })
		}
		require.NoError(b, enrolling.Wait())
		all := func() bool { return watching.Load() == idleTunnels }
		until(u, "all tunnels", all)
		for range *runs {
			require.NoError(b, u.Stack.Kill("api"))
			until(u, "no tunnel", func() bool { return watching.Load() == 0 })
			reconnects = append(reconnects, profiled(u.Stack, "reconnecting", func() {
				require.NoError(b, u.Stack.Start(ctx, "api"))
				until(u, "all tunnels", all)
			}))
			peak := 0.0
			for range 45 {
				_, now := usage(u.Stack, "api")
				peak = max(peak, now)
				time.Sleep(time.Second)
			}
			memory = append(memory, peak)
		}
	})
	report(b, "gateway_rss_mb", median(memory), 500, "the highest in 45 s: %.0f MB", memory)
	report(b, "gateway_reconnect_seconds", median(reconnects), 60, "%.1f s", reconnects)
}

func startIdleHost(ctx context.Context, u *stacktest.User, m *management.Client, i int, watching *atomic.Int64) error {
	key, _ := keyutil.MakeEllipticPrivateKeyPEM()
	_, public, _ := enrolment.ParseKey(key)
	id := enrolment.Identity{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("host-", i), ID: enrolment.IDFor(public)}
	err := m.Kube.Create(ctx, &hosts.SlipwayHost{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: id.Namespace, Name: id.Name, Labels: map[string]string{ownership.ClusterIDLabel: fmt.Sprint("c", i/4)},
		},
		Spec: hosts.HostSpec{ClusterName: "a", Role: "workers", EnrolmentID: id.ID, MachineID: id.ID},
	})
	ca, _ := os.ReadFile(u.Stack.Path("pki", "ca.crt"))
	far := &tunnel.Client{URL: u.Stack.GatewayURL() + enrolment.GatewayPath, CA: ca, Hello: tunnel.Hello{Host: id.User()}, Key: key}
	go far.Run(ctx)
	const watch = "http://gateway/apis/%s/namespaces/default/slipwayhosts?watch=true&fieldSelector=metadata.name=%s"
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf(watch, hosts.GroupVersion, id.Name), nil)
	go wait.UntilWithContext(ctx, func(context.Context) {
		answer, err := (&http.Transport{DialContext: far.Dial}).RoundTrip(request)
		if err != nil {
			return
		}
		defer answer.Body.Close()
		if answer.StatusCode == http.StatusOK {
			watching.Add(1)
			defer watching.Add(-1)
			_, _ = io.Copy(io.Discard, answer.Body)
		}
	}, time.Second)
	return err
}
