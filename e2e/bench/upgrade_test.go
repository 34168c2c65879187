package bench

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/readyz"
	"github.com/slipway/slipway/internal/workload"
)

//go:embed upgrade.sh
var upgradeScript string

// BenchmarkUpgrade takes a control plane and a worker from 1.33.4 to 1.34.3 in each of two ways, by turns.
func BenchmarkUpgrade(b *testing.B) {
	stacktest.Need(b, process.CanBeRoot(b.Context()), "root or sudo, for test hosts")
	var took, away [2][]float64
	onStack(b, true, func(u *stacktest.User) {
		site := site{u, backendtest.Open(u).Management.Configured}
		for range *runs {
			for i, way := range []func() (float64, float64){site.upgradeBySlipway, site.upgradeByKubeadm} {
				took[i] = append(took[i], site.onBlankHosts(func() float64 {
					whole, down := way()
					away[i] = append(away[i], down)
					return whole
				}))
			}
		}
	})
	const from = "Slipway %.1f s, kubeadm %.1f s"
	report(b, "upgrade_vs_kubeadm", median(took[0])/median(took[1]), 1.0, from, took[0], took[1])
	report(b, "upgrade_downtime_vs_kubeadm", median(away[0])/median(away[1]), 0.5, from, away[0], away[1])
}

func (s site) upgradeBySlipway() (took, away float64) {
	s.buildOld()
	took, away = s.measureUpgrade("Slipway", `echo '{name: a, version: 1.34.3}' | slipway apply -f - --no-wait`)
	fmt.Println(s.Run(`slipway watch a 2>&1`))
	return took, away
}

// upgradeByKubeadm has the same cluster, with Cluster API and the agents out of the way.
func (s site) upgradeByKubeadm() (took, away float64) {
	s.buildOld()
	const agents = `for host in plane worker; do slipway-dev host exec $host -- systemctl "$1" slipway-agent; done`
	s.Run(`slipway pause a; `+agents, "stop")
	defer s.Run(agents, "start")
	return s.measureUpgrade("kubeadm", upgradeScript)
}

func (s site) buildOld() {
	s.Run(`echo '{name: a, version: 1.33.4}' | slipway create -f - --no-wait
		slipway join-command a --role control-plane | slipway-dev host exec plane -- sh
		slipway join-command a --role workers | slipway-dev host exec worker -- sh
		slipway watch a && slipway kubeconfig a >kubeconfig
		kubectl --kubeconfig kubeconfig wait --for=condition=Ready pods --all -A --timeout=5m`)
}

// measureUpgrade returns the seconds until both nodes are Ready at the new version, and those for which /readyz failed.
func (s site) measureUpgrade(what, script string) (took, away float64) {
	config, err := kubeconfig.Parse([]byte(s.Run(`cat kubeconfig`)), "")
	require.NoError(s.T, err)
	cluster, err := workload.Connect(config, dialguard.Anywhere)
	require.NoError(s.T, err)
	defer cluster.Close()

	ctx, stop := context.WithCancel(s.T.Context())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ticks, last := time.Tick(200*time.Millisecond), time.Now(); ctx.Err() == nil; last = time.Now() {
			<-ticks
			if readyz.Check(s.T.Context(), strings.TrimPrefix(config.Cluster.Server, "https://")) != nil {
				away += time.Since(last).Seconds()
			}
		}
	})
	took = profiled(s.Stack, what, func() {
		s.Run(script, s.Stack.Outside("mirror"))
		until(s.User, "two upgraded nodes", func() bool {
			nodes, _ := cluster.Nodes(s.T.Context())
			return len(nodes) == 2 && !slices.ContainsFunc(slices.Collect(maps.Values(nodes)), func(node *corev1.Node) bool {
				return !workload.Ready(node) || node.Status.NodeInfo.KubeletVersion != "v1.34.3"
			})
		})
	})
	stop()
	polling.Wait()
	return took, away
}
