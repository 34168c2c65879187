package bench

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/workload"
)

//go:embed restore.sh
var restoreScript string

// etcdMegabytes is how many ConfigMaps of a megabyte of random bytes the cluster has.
const etcdMegabytes = 500

// A fullCluster is the cluster a, with a control plane and a worker, and much in its etcd.
type fullCluster struct {
	site

	// plane is the host that its control plane was last on, and tools the folder of etcdctl and etcdutl.
	plane, tools string
	admin        kubeconfig.Config
	bucket       *minio.Client
}

// BenchmarkBackup backs one cluster up in each of two ways by turns, and then restores it in each of two.
func BenchmarkBackup(b *testing.B) {
	stacktest.Need(b, process.CanBeRoot(b.Context()), "root or sudo, for test hosts")
	var backups, restores [2][]float64
	var added []float64
	onStack(b, true, func(u *stacktest.User) {
		c := site{u, backendtest.Open(u).Management.Configured}.buildFull()
		_, idle := usage(u.Stack, "worker")
		for range *runs {
			took, peak := c.backUpBySlipway()
			backups[0], added = append(backups[0], took), append(added, peak-idle)
			backups[1] = append(backups[1], c.backUpByEtcdctl())
		}
		fmt.Println(u.Run(`slipway backup list a`))
		for run := range *runs {
			u.Run(`slipway-dev host rm "$1"`, c.plane)
			restores[1] = append(restores[1], c.restoreByScript())
			restores[0] = append(restores[0], c.restoreBySlipway(fmt.Sprint("spare-", run)))
		}
	})
	report(b, "backup_vs_etcdctl", median(backups[0])/median(backups[1]), 1.5, "Slipway %.1f s, etcdctl %.1f s", backups[0], backups[1])
	report(b, "backup_rss_mb", slices.Max(added), 100, "the highest of %.0f MB", added)
	report(b, "restore_vs_script", median(restores[0])/median(restores[1]), 1.5, "Slipway %.1f s, script %.1f s", restores[0], restores[1])
}

func (s site) buildFull() *fullCluster {
	c := &fullCluster{site: s, plane: "plane"}
	cache, err := programs.UserCache(os.Stderr)
	require.NoError(s.T, err)
	c.tools, err = cache.Build(s.T.Context(), stacktest.Source(), programs.EtcdTools)
	require.NoError(s.T, err)
	c.bucket, err = s.Stack.S3()
	require.NoError(s.T, err)
	s.Run(`slipway-dev host add plane && slipway-dev host add worker
		echo '{name: a, version: 1.34.3, backup: {location: local}}' | slipway create -f - --no-wait
		slipway join-command a --role control-plane | slipway-dev host exec plane -- sh
		slipway join-command a --role workers | slipway-dev host exec worker -- sh
		slipway watch a && slipway-dev host exec plane -- tar -cC /etc/kubernetes/pki etcd | tar -x`)
	c.admin, err = kubeconfig.Parse([]byte(s.Run(`slipway-dev host exec plane -- cat /etc/kubernetes/admin.conf`)), "")
	require.NoError(s.T, err)
	cluster := c.connect(c.plane)
	defer cluster.Close()
	var filling errgroup.Group
	filling.SetLimit(4)
	for i := range etcdMegabytes {
		filling.Go(func() error {
			data := make([]byte, 1e6)
			_, _ = rand.Read(data)
			_, err := cluster.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(s.T.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("filler-", i)}, BinaryData: map[string][]byte{"data": data},
			}, metav1.CreateOptions{})
			return err
		})
	}
	require.NoError(s.T, filling.Wait())
	return c
}

func (c *fullCluster) address(host string) string {
	return strings.Fields(c.Run(`slipway-dev host exec "$1" -- hostname -I`, host))[0]
}

func (c *fullCluster) connect(host string) *workload.Cluster {
	c.admin.Cluster.Server = "https://" + c.address(host) + ":6443"
	cluster, err := workload.Connect(c.admin, dialguard.Anywhere)
	require.NoError(c.T, err)
	return cluster
}

// backUpBySlipway also returns the most megabytes that the worker had.
func (c *fullCluster) backUpBySlipway() (took, peak float64) {
	ctx, stop := context.WithCancel(c.T.Context())
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for ticks := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-ticks {
			_, now := usage(c.Stack, "worker")
			peak = max(peak, now)
		}
	})
	took = profiled(c.Stack, "Slipway's backup", func() { fmt.Println(c.Run(`slipway backup create a 2>&1`)) })
	stop()
	sampling.Wait()
	return took, peak
}

func (c *fullCluster) backUpByEtcdctl() float64 {
	address := c.address(c.plane)
	return profiled(c.Stack, "etcdctl", func() {
		c.Run(`"$1"/etcdctl --endpoints "https://$2:2379" --cacert etcd/ca.crt --cert etcd/healthcheck-client.crt \
			--key etcd/healthcheck-client.key snapshot save snapshot.db`, c.tools, address)
		_, err := c.bucket.FPutObject(c.T.Context(), stack.S3Bucket, "snapshot.db", filepath.Join(c.Home, "snapshot.db"),
			minio.PutObjectOptions{})
		require.NoError(c.T, err)
	})
}

// restoreByScript afterwards destroys what it has made, and gives the worker back.
func (c *fullCluster) restoreByScript() float64 {
	snapshot, err := c.bucket.PresignedGetObject(c.T.Context(), stack.S3Bucket, "snapshot.db", time.Hour, nil)
	require.NoError(c.T, err)
	c.Run(`slipway-dev host add byhand`)
	namespace := c.Cluster("a").Namespace
	defer c.Run(`slipway-dev host rm byhand
		slipway-dev host exec worker -- sh -c 'cd /etc/kubernetes && mv kubelet.conf.before kubelet.conf && systemctl restart kubelet'
		kubectl -n "$1" patch cluster a --type merge -p '{"spec": {"paused": false}}'`, namespace)
	return c.timeRestore("The script", "byhand", func() {
		c.Run(prepareScript+restoreScript, c.Stack.Outside("mirror"), snapshot.String(), namespace, filepath.Join(c.tools, "etcdutl"))
	})
}

func (c *fullCluster) restoreBySlipway(spare string) float64 {
	c.Run(`slipway-dev host add "$1" && slipway join-command a --role control-plane | slipway-dev host exec "$1" -- sh`, spare)
	c.Await(patience, `slipway hosts a | grep `+spare, "Available")
	c.Await(patience, `slipway hosts a | grep `+c.plane, "Silent")
	c.plane = spare
	defer func() { fmt.Println(c.Run(`slipway watch a 2>&1`)) }()
	return c.timeRestore("Slipway's restore", spare, func() { c.Run(`slipway restore a --from latest --yes --no-wait`) })
}

// timeRestore ends when the only Nodes are the host's and the worker's, both are Ready, and the worker has renewed its lease.
func (c *fullCluster) timeRestore(what, host string, start func()) float64 {
	cluster, began := c.connect(host), time.Now()
	defer cluster.Close()
	return profiled(c.Stack, what, func() {
		start()
		until(c.User, "two Ready nodes", func() bool {
			nodes, _ := cluster.Nodes(c.T.Context())
			if !slices.Equal(slices.Sorted(maps.Keys(nodes)), []string{host, "worker"}) {
				return false
			}
			heard, _ := cluster.HeardSince(c.T.Context(), "worker", began)
			return heard && workload.Ready(nodes[host]) && workload.Ready(nodes["worker"])
		})
	})
}
