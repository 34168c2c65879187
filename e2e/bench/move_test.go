package bench

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	clusterctl "sigs.k8s.io/cluster-api/cmd/clusterctl/client"

	"github.com/slipway/slipway/dev/stacktest"
)

// BenchmarkMove takes one cluster of 50 machines to another management cluster. Each side has its own stack, since clusterctl
// leaves Slipway's record behind.
func BenchmarkMove(b *testing.B) {
	var slipway, plain []float64
	measure := func(what string, move func(u *stacktest.User, namespace string)) (took float64) {
		onStack(b, false, func(u *stacktest.User) {
			u.Run(`echo '{name: a, template: simulated, pools: [{name: workers, count: 49}]}' | slipway create -f -
				slipway-dev management add second`)
			// clusterctl moves only the kinds that it has installed.
			u.Run(`kubectl label crds -l '!clusterctl.cluster.x-k8s.io' clusterctl.cluster.x-k8s.io=`)
			namespace := u.Cluster("a").Namespace
			const machines = `kubectl --kubeconfig "$1" -n "$2" get machines -o name`
			before := u.Run(machines, u.Stack.Kubeconfig("admin"), namespace)
			require.Len(b, strings.Fields(before), 50)
			took = profiled(u.Stack, what, func() { move(u, namespace) })
			require.Equal(b, before, u.Run(machines, u.Stack.Extras()["second"].Kubeconfig("admin"), namespace))
			require.Empty(b, u.Run(machines, u.Stack.Kubeconfig("admin"), namespace))
		})
		return took
	}
	for range *runs {
		slipway = append(slipway, measure("by Slipway", func(u *stacktest.User, _ string) { u.Run(`slipway move a --to second`) }))
		plain = append(plain, measure("by clusterctl", moveByClusterctl))
	}
	report(b, "move_vs_clusterctl", median(slipway)/median(plain), 1.5, "Slipway %.1f s, clusterctl move %.1f s", slipway, plain)
}

// moveByClusterctl makes the call that the command clusterctl move does.
func moveByClusterctl(u *stacktest.User, namespace string) {
	tool, err := clusterctl.New(u.T.Context(), "")
	require.NoError(u.T, err)
	require.NoError(u.T, tool.Move(u.T.Context(), clusterctl.MoveOptions{
		Namespace:      namespace,
		FromKubeconfig: clusterctl.Kubeconfig{Path: u.Stack.Kubeconfig("admin")},
		ToKubeconfig:   clusterctl.Kubeconfig{Path: u.Stack.Extras()["second"].Kubeconfig("admin")},
	}))
}
