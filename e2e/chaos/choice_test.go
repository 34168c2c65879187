package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/simulator"
	"github.com/slipway/slipway/internal/operation"
)

var imported = []string{"x", "y"}

// clusterNames also has two that run on hosts, and are made before the faults begin. own is only ever updated or rebooted,
// and safe, which is on the gateway, backed up or restored.
func clusterNames() []string {
	names := append([]string{own, safe}, imported...)
	for i := range atOnce() * 4 / 3 {
		names = append(names, fmt.Sprint("c", i))
	}
	return names
}

const (
	own, safe = "own", "safe"
	// extra is the second management cluster.
	extra = "extra"
	// retry stands for slipway retry, which is a workflow of the kind that failed.
	retry = "Retry"
	// badAddon names a chart that its repository does not have.
	badAddon = "bad"
	// One in so many operations takes no notice of what others are doing to its cluster.
	raceOdds = 10
	// One in so many operations on a running cluster moves it to the other management cluster.
	moveOdds = 4
)

// An action is one request, and what an outsider does to it.
type action struct {
	id, workflow string
	spec         client.Spec
	// to is where a move goes.
	to string
	// direct starts it in Temporal, and not through the API.
	direct bool
	// meddling is cancel, cancel first, terminate, reset or nothing. It comes after delay.
	meddling string
	delay    time.Duration
	resetTo  int
	// mistake is the reason for which it must fail, if its file is wrong.
	mistake string
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// A chooser picks operations that fit their clusters, as people who look before they act would.
type chooser struct {
	api *client.Client
	// charts is a repository that has none.
	charts string
	names  []string

	mu   sync.Mutex
	busy map[string]int
}

// choose returns an operation, and a function to call once it has ended.
func (c *chooser) choose(ctx context.Context, number int) (action, func()) {
	random := rand.New(rand.NewPCG(*seed, uint64(number)))
	name, release := c.reserve(random)
	op := action{
		id: fmt.Sprint("chaos-", number), direct: random.IntN(2) == 0, delay: time.Duration(random.IntN(5000)) * time.Millisecond,
		meddling: pick(random, "cancel", "cancel first", "terminate", "reset", "", "", "", "", "", "", "", ""), resetTo: random.IntN(100),
		spec: randomFile(random, name),
	}
	if op.meddling == "cancel first" {
		op.direct, op.delay = true, 0
	}
	cluster, exists := c.look(ctx, name)
	op.workflow = fitting(random, name, cluster, exists)
	if cluster.Status == client.StatusRunning && random.IntN(moveOdds) == 0 {
		op.workflow, op.to = operation.MoveCluster, map[bool]string{false: extra, true: "default"}[cluster.ManagementCluster == extra]
	}
	switch changes := op.workflow == operation.CreateCluster || op.workflow == operation.UpdateCluster; {
	case op.workflow == retry:
		op.direct, op.meddling = false, strings.TrimSuffix(op.meddling, " first")
	case changes && name == own && random.IntN(2) == 0:
		op.spec.KubeletArgs[simulator.WrongFlag], op.mistake = "1", client.ReasonFlagsRejected
	case changes && random.IntN(8) == 0:
		op.spec.Addons = append(op.spec.Addons, client.Addon{
			Name: badAddon, Helm: &client.Chart{Repository: c.charts, Chart: "none", Version: "1.0.0"},
		})
		op.mistake = client.ReasonAddonFailed
	}
	if op.workflow == operation.CreateCluster {
		op.spec.Version = pick(random, "1.33", "1.34")
	}
	return op, release
}

// reserve picks a name that no operation is working on, or for a race, one that some operation is.
func (c *chooser) reserve(random *rand.Rand) (string, func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	race := random.IntN(raceOdds) == 0
	choices := slices.DeleteFunc(slices.Clone(c.names), func(name string) bool { return (c.busy[name] > 0) != race })
	if len(choices) == 0 {
		choices = c.names
	}
	name := pick(random, choices...)
	c.busy[name]++
	return name, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.busy[name]--
	}
}

// look waits out the faults, and the moment for which a terminated operation still has its cluster.
func (c *chooser) look(ctx context.Context, name string) (cluster client.Cluster, exists bool) {
	_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		var err error
		cluster, err = c.api.Cluster(ctx, name)
		exists = err == nil
		return exists && (!cluster.Operation.Ended() || cluster.Operation.EndedAt != nil) ||
			client.Reason(err) == client.ReasonNotFound, nil
	})
	return cluster, exists
}

func fitting(random *rand.Rand, name string, cluster client.Cluster, exists bool) string {
	isImport := slices.Contains(imported, name)
	switch {
	case name == own:
		return pick(random, operation.UpdateCluster, operation.UpdateCluster, operation.MaintainHost)
	case name == safe && cluster.Status == client.StatusRunning:
		return pick(random, operation.BackupCluster, operation.RestoreCluster)
	case name == safe:
		return pick(random, retry, operation.RestoreCluster)
	case isImport && (!exists || cluster.Status == client.StatusBootstrapError):
		return operation.ImportCluster
	case !exists:
		return operation.CreateCluster
	case isImport || cluster.Status == client.StatusDeleting || cluster.Status == client.StatusDeleteError:
		return operation.DeleteCluster
	case cluster.Status == client.StatusRunning:
		return pick(random, operation.UpdateCluster, operation.UpdateCluster,
			operation.UpdateCluster, operation.DeleteCluster, operation.PauseCluster)
	case worthRetrying(cluster):
		return pick(random, retry, retry, operation.UpdateCluster, operation.DeleteCluster)
	}
	return pick(random, operation.UpdateCluster, operation.UpdateCluster, operation.DeleteCluster)
}

// worthRetrying reports whether a cluster's last operation has stopped, and not for a file that is wrong.
func worthRetrying(cluster client.Cluster) bool {
	wrong := slices.ContainsFunc(cluster.Spec.Addons, func(a client.Addon) bool { return a.Name == badAddon })
	return cluster.Operation.Ended() && !cluster.Operation.Unchanged && !wrong
}

func ownFile(verbosity string) client.Spec {
	return client.Spec{
		Name: own, Organization: "chaos", Template: "simulated-hosts", Version: "1.34",
		ControlPlane: client.ControlPlane{Endpoint: "127.0.0.1:1"}, KubeletArgs: map[string]string{"v": verbosity},
	}
}

func safeFile() client.Spec {
	return client.Spec{
		Name: safe, Template: "simulated-kubeadm", Connection: "gateway", Backup: client.BackupSettings{Location: "local", Keep: 10},
	}
}

func randomFile(random *rand.Rand, name string) client.Spec {
	if name == own {
		return ownFile(pick(random, "1", "2"))
	}
	spec := client.Spec{Name: name, Organization: "chaos", Template: "simulated", Version: "1.34"}
	for _, pool := range []string{"web", "batch"}[:random.IntN(3)] {
		size := map[string]client.Value{"SIZE": client.Text(pick(random, "small", "large"))}
		spec.Pools = append(spec.Pools, client.Pool{Name: pool, Count: new(random.IntN(3)), Variables: size})
	}
	if random.IntN(2) == 0 {
		spec.Addons = []client.Addon{
			{Name: "secret", Manifest: "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: {secretRef: word}}}"},
		}
	}
	return spec
}
