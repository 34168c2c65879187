package bench

import (
	_ "embed"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/workload"
)

var (
	//go:embed prepare.sh
	prepareScript string
	//go:embed kubeadm.sh
	kubeadmScript string
)

// BenchmarkCreate takes two blank hosts to two Ready nodes in each of three ways, by turns.
func BenchmarkCreate(b *testing.B) {
	stacktest.Need(b, process.CanBeRoot(b.Context()), "root or sudo, for test hosts")
	var slipway, kubectl, kubeadm []float64
	onStack(b, true, func(u *stacktest.User) {
		site := site{u, backendtest.Open(u).Management.Configured}
		for range *runs {
			slipway = append(slipway, site.onBlankHosts(site.bySlipway))
			kubectl = append(kubectl, site.onBlankHosts(site.byKubectl))
			kubeadm = append(kubeadm, site.onBlankHosts(site.byKubeadm))
		}
	})
	report(b, "create_vs_kubectl", median(slipway)/median(kubectl), 1.1, "Slipway %.1f s, kubectl apply %.1f s", slipway, kubectl)
	report(b, "create_vs_kubeadm", median(slipway)/median(kubeadm), noTarget,
		"Slipway %.1f s, kubeadm %.1f s; Cluster API tries a new cluster's API again only after 30 s", slipway, kubeadm)
}

type site struct {
	*stacktest.User
	Management *management.Client
}

func (s site) onBlankHosts(build func() float64) float64 {
	s.Run(`slipway-dev host add plane && slipway-dev host add worker`)
	defer s.Run(`! slipway get a || slipway delete a --yes; slipway-dev host rm plane && slipway-dev host rm worker`)
	return build()
}

// enrol returns how long the create took to ask for its hosts. Hosts enrol in a cluster, so that part
// of the request has to come before they do, and it is added to the rest.
func (s site) enrol() (ownership.Ref, float64) {
	took := seconds(func() {
		s.Run(`echo '{name: a, install: manual}' | slipway create -f - --no-wait`)
		until(s.User, "a wait for hosts", func() bool {
			c, err := s.Client().Cluster(s.T.Context(), "a")
			return err == nil && c.Operation.WaitingFor != ""
		})
	})
	s.Run(`slipway join-command a --role control-plane | slipway-dev host exec plane -- sh
		slipway join-command a --role workers | slipway-dev host exec worker -- sh`)
	s.Await(patience, `slipway get a`, "BOOTSTRAPPED")
	return ownership.Ref{Name: "a", ID: s.Cluster("a").ID}, took
}

func (s site) bySlipway() float64 {
	ref, asking := s.enrol()
	took := profiled(s.Stack, "Slipway", func() {
		s.Run(`slipway install a --no-wait`)
		s.awaitNodes(func() (kubeconfig.Config, error) { return s.Management.Kubeconfigs.Get(s.T.Context(), ref) })
	})
	fmt.Println(s.Run(`slipway watch a 2>&1 | tail -n +4`))
	return asking + took
}

func (s site) byKubectl() float64 {
	ref, _ := s.enrol()
	s.Run(`rm -rf clone && git clone -q "$1" clone`, s.Cluster("a").Repository)
	return profiled(s.Stack, "kubectl", func() {
		s.Run(`cd clone && kubectl apply --server-side $(grep -o 'manifests/.*' .slipway.yaml | sed 's/^/-f /')`)
		s.awaitNodes(func() (kubeconfig.Config, error) { return s.Management.Kubeconfigs.Get(s.T.Context(), ref) })
	})
}

func (s site) byKubeadm() float64 {
	return profiled(s.Stack, "kubeadm", func() {
		admin := s.Run(prepareScript+kubeadmScript, s.Stack.Outside("mirror"))
		s.awaitNodes(func() (kubeconfig.Config, error) { return kubeconfig.Parse([]byte(admin), "") })
	})
}

// awaitNodes is the finish of all three. It reads the kubeconfig again after an error, since Cluster API first writes it with
// the address of the nodes' own balancer.
func (s site) awaitNodes(find func() (kubeconfig.Config, error)) {
	until(s.User, "two Ready nodes", func() bool {
		config, err := find()
		if err != nil {
			return false
		}
		cluster, err := workload.Connect(config, dialguard.Anywhere)
		if err != nil {
			return false
		}
		defer cluster.Close()
		for range time.Tick(100 * time.Millisecond) {
			nodes, err := cluster.CoreV1().Nodes().List(s.T.Context(), metav1.ListOptions{})
			if err != nil {
				break
			}
			if len(nodes.Items) == 2 && !slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return !workload.Ready(&node) }) {
				return true
			}
		}
		return false
	})
}
