package activities

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// maxNotices bounds the signals that only bring a new message, so that a workflow's history stays
	// small however its hosts come and go. The record always has the latest message.
	maxNotices = 12
	// notifyDelay lets a host pass through its first few states before anyone is told.
	notifyDelay = 200 * time.Millisecond
	// offerInterval is how often a pool's free hosts are offered again, to clusters that have come to lack one meanwhile.
	offerInterval = 30 * time.Second
)

// A hostNotifier wakes the workflows that wait for hosts, and tends the pools. Every worker runs it for each management cluster.
type hostNotifier struct {
	operations postgres.Operations
	records    postgres.Clusters
	temporal   *temporalclient.Client
	pool       *HostPool
}

// A hostGroup is the hosts of a cluster or a pool.
type hostGroup struct{ id, namespace string }

// run works until ctx ends. It keeps no state: at start it hears of every host, and a signal too many does no harm.
func (a *hostNotifier) run(ctx context.Context, m *registry.Connection) {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[hostGroup](100*time.Millisecond, 3*time.Second)
	queue := workqueue.NewTypedRateLimitingQueue(backoff)
	context.AfterFunc(ctx, queue.ShutDown)
	// Without the own-hosts provider this goes on waiting, which is as it should be.
	_ = backend.RetryUntilReady(ctx, "the own-hosts provider", func(ctx context.Context) error {
		return m.Watcher.OnHostChange(ctx, func(object client.Object) {
			// Hosts that lack the label are of no cluster of Slipway's.
			if id := object.GetLabels()[ownership.ClusterIDLabel]; id != "" {
				queue.AddAfter(hostGroup{id, object.GetNamespace()}, notifyDelay)
			}
			if h, ok := object.(*hosts.SlipwayHost); ok && h.Spec.Pool != nil && !h.DeletionTimestamp.IsZero() {
				queue.AddAfter(hostGroup{id: ownership.IDIn(h.Spec.Pool.Namespace)}, notifyDelay)
			}
		})
	})
	for {
		group, stopped := queue.Get()
		if stopped {
			return
		}
		bounded, cancel := context.WithTimeout(ctx, 10*time.Second)
		var err error
		if !ownership.IsPool(group.id) {
			err = errors.Join(a.notify(bounded, m, group.id), tellOfGateway(bounded, m, group))
		} else if free, tendErr := a.pool.tend(bounded, group.id, false); tendErr != nil {
			err = tendErr
		} else if free {
			queue.AddAfter(group, offerInterval)
		}
		if err != nil {
			queue.AddRateLimited(group)
		} else {
			queue.Forget(group)
		}
		cancel()
		queue.Done(group)
	}
}

func tellOfGateway(ctx context.Context, m *registry.Connection, group hostGroup) error {
	if !m.Gateway.Settings.HasTunnels() {
		return nil
	}
	servers, err := m.Gateway.Servers(ctx)
	if err != nil {
		return err
	}
	return m.Watcher.Hosts.TellOfGateway(ctx, group.namespace, group.id, servers)
}

func (a *hostNotifier) notify(ctx context.Context, m *registry.Connection, clusterID string) error {
	op, err := postgres.Optional(a.operations.Parked(ctx, clusterID))
	if op == nil {
		return err
	}
	c, err := a.records.Get(ctx, clusterID)
	if err != nil || c.Management != m.Name {
		return err
	}
	all, err := m.Watcher.Hosts.List(ctx, c.Ref())
	if err != nil {
		return err
	}
	status := job{op: *op, cluster: c}.enoughHosts(all, op.HostsWanted)
	if !status.Done {
		if changed, err := a.operations.SetParkedMessage(ctx, op.ID, status.String()); !changed || op.Notices >= maxNotices {
			return err
		}
		if op.Notices == maxNotices-1 {
			status.Message += " (for later changes, see slipway hosts " + op.ClusterName + ")"
		}
	}
	return a.temporal.Notify(ctx, op.WorkflowID, operation.HostsSignal, status)
}
