package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	k8s "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/planner"
)

func BenchmarkFleetBesideKubectl(b *testing.B) {
	var slipway, kubectl []float64
	for range *runs {
		onStack(b, false, func(u *stacktest.User) { slipway = append(slipway, fleetBySlipway(u, 200)) })
		onStack(b, false, func(u *stacktest.User) { kubectl = append(kubectl, fleetByKubectl(u, 200)) })
	}
	report(b, "fleet_vs_kubectl", median(slipway)/median(kubectl), 1.1, "Slipway %.0f s, kubectl apply %.0f s", slipway, kubectl)
}

func BenchmarkFleetGrowth(b *testing.B) {
	var small, large []float64
	for range *runs {
		onStack(b, false, func(u *stacktest.User) { small = append(small, fleetBySlipway(u, 50)) })
		onStack(b, false, func(u *stacktest.User) { large = append(large, fleetBySlipway(u, 500)) })
	}
	report(b, "fleet_growth", median(large)/500/(median(small)/50), 1.2, "500 in %.0f s, 50 in %.0f s", large, small)
}

// createAll asks for the clusters that are numbered from first up to count, with up to limit requests under way.
func createAll(u *stacktest.User, first, count, limit int, template string) {
	var asking errgroup.Group
	asking.SetLimit(limit)
	for i := first; i < count; i++ {
		asking.Go(func() error {
			_, err := u.Client().CreateCluster(u.T.Context(), client.Spec{Name: fmt.Sprint("c", i), Template: template})
			return err
		})
	}
	require.NoError(u.T, asking.Wait())
}

// fleetBySlipway ends when the machines are Ready, and then also the last operation has succeeded.
func fleetBySlipway(u *stacktest.User, count int) float64 {
	awaitMachines := watchMachines(u, 2*count)
	return profiled(u.Stack, fmt.Sprint(count, " by Slipway"), func() {
		createAll(u, 0, count, count, "simulated")
		awaitMachines()
		until(u, "every cluster RUNNING", func() bool { return running(u) == count })
	})
}

func running(u *stacktest.User) int {
	all, _ := client.All(u.Client().Clusters(u.T.Context(), client.Filter{Status: "RUNNING"}))
	return len(all)
}

// fleetByKubectl renders the same manifests before its clock starts.
func fleetByKubectl(u *stacktest.User, count int) float64 {
	template, err := backendtest.Open(u).Reviewer.Catalog.Get("simulated")
	require.NoError(u.T, err)
	var all []string
	for i := range count {
		spec, id := client.Spec{Name: fmt.Sprint("c", i), Template: "simulated"}, ownership.NewID()
		plan, problems := planner.Evaluate(spec, nil, planner.Facts{ID: id, Template: template})
		require.Empty(u.T, problems)
		all = append(all,
			fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, ownership.Namespace(spec.Name, id)))
		for _, object := range plan.Final.Objects {
			text, err := object.MarshalJSON()
			require.NoError(u.T, err)
			all = append(all, string(text))
		}
	}
	u.Write("all.json", strings.Join(all, "\n"))
	awaitMachines := watchMachines(u, 2*count)
	return profiled(u.Stack, fmt.Sprint(count, " by kubectl"), func() {
		u.Run(`kubectl apply --server-side -f all.json`)
		awaitMachines()
	})
}

// watchMachines returns the wait until so many have a Ready node.
func watchMachines(u *stacktest.User, count int) func() {
	watcher, err := backendtest.Open(u).Management.Configured.Watch(u.T.Context())
	require.NoError(u.T, err)
	return func() {
		until(u, "Ready machines", func() bool {
			var machines clusterv1.MachineList
			return watcher.List(u.T.Context(), &machines, k8s.UnsafeDisableDeepCopy) == nil && len(machines.Items) == count &&
				!slices.ContainsFunc(machines.Items, func(m clusterv1.Machine) bool {
					return !meta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineNodeReadyCondition)
				})
		})
	}
}
