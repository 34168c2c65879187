package activities

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/operation"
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

// A hostNotifier wakes the workflows that wait for hosts, and offers pools' hosts to clusters. Every worker runs one.
type hostNotifier struct {
	operations postgres.Operations
	records    postgres.Clusters
	watcher    *management.Watcher
	temporal   *temporalclient.Client
	pool       *HostPool
}

// run works until ctx ends. It keeps no state: at start it hears of every host, and a signal too many does no harm.
func (a *hostNotifier) run(ctx context.Context) {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](100*time.Millisecond, 3*time.Second)
	queue := workqueue.NewTypedRateLimitingQueue(backoff)
	context.AfterFunc(ctx, queue.ShutDown)
	// Without the own-hosts provider this goes on waiting, which is as it should be.
	_ = backend.RetryUntilReady(ctx, "the own-hosts provider", func(ctx context.Context) error {
		return a.watcher.OnHostChange(ctx, func(host client.Object) {
			queue.AddAfter(host.GetLabels()[ownership.ClusterIDLabel], notifyDelay)
		})
	})
	for {
		id, stopped := queue.Get()
		if stopped {
			return
		}
		bounded, cancel := context.WithTimeout(ctx, 10*time.Second)
		var err error
		if !ownership.IsPool(id) {
			err = a.notify(bounded, id)
		} else if free, offerErr := a.pool.offer(bounded, id); offerErr != nil {
			err = offerErr
		} else if free {
			queue.AddAfter(id, offerInterval)
		}
		if err != nil {
			queue.AddRateLimited(id)
		} else {
			queue.Forget(id)
		}
		cancel()
		queue.Done(id)
	}
}

func (a *hostNotifier) notify(ctx context.Context, clusterID string) error {
	op, err := postgres.Optional(a.operations.Parked(ctx, clusterID))
	if op == nil {
		return err
	}
	c, recordErr := a.records.Get(ctx, clusterID)
	all, err := a.watcher.Hosts.List(ctx, ownership.Ref{Name: op.ClusterName, ID: clusterID})
	if err := errors.Join(recordErr, err); err != nil {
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
