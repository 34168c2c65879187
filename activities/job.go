package activities

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A job is a step with its operation and its cluster, as the record had them when the step began.
type job struct {
	StepRef

	db       *postgres.DB
	registry *registry.Registry
	op       postgres.Operation
	cluster  postgres.Cluster
	ref      ownership.Ref
	// mgmt is the cluster's management cluster.
	mgmt *registry.Connection
	// closesSite is set for a step that ends the cluster's tunnels itself.
	closesSite bool
}

type jobKey struct{}

// jobOf returns the job of an activity whose input has a StepRef.
func jobOf(ctx context.Context) job { return ctx.Value(jobKey{}).(job) }

// reload returns the job as the record has it now.
func (j job) reload(ctx context.Context) (job, error) {
	op, err := postgres.Optional(j.db.Operations.Get(ctx, j.Operation))
	if err != nil {
		return j, err
	} else if op == nil {
		return j, failure.New(failure.Superseded,
			"the database has no record of the operation %s; was it restored from a backup?", j.Operation)
	}
	j.op = *op
	// A create that stopped before its first effect has left no record.
	if j.cluster, err = j.db.Clusters.Get(ctx, op.ClusterID); errors.Is(err, postgres.ErrNotFound) {
		j.cluster, err = postgres.Cluster{ID: op.ClusterID, Name: op.ClusterName, Organization: op.Organization}, nil
		j.cluster.Management = op.Acceptance.Management
	}
	j.ref, j.mgmt = j.cluster.Ref(), j.registry.Of(j.cluster)
	return j, err
}

// check is reload, but fails if the operation may no longer act on its cluster. Long steps repeat it.
func (j job) check(ctx context.Context) (job, error) {
	j, err := j.reload(ctx)
	switch exclusive := operation.KindOf(j.op.Kind).Exclusive; {
	case err != nil:
		return j, err
	case j.op.EndedAt != nil:
		return j, failure.New(failure.Superseded,
			"the operation %s has ended, and cannot go on; start another with slipway retry %s", j.op.ID, j.cluster.Name)
	case j.op.Acceptance.Joined != "":
	case exclusive && j.cluster.Holder != j.op.ID, !exclusive && cluster.DeleteBegun(j.cluster.Status):
		// The delete gives the cluster back if it is cancelled before its first step.
		if taker, err := j.db.Operations.Get(ctx, j.cluster.Holder); err == nil && len(taker.Steps) == 0 {
			return j, failure.RetryLater{After: time.Second, Message: "the delete " + taker.ID + " is about to take over " + j.cluster.Name}
		}
		return j, failure.New(failure.Superseded, "it was cancelled, because the delete %s has taken over %s",
			j.cluster.LastOperation, j.cluster.Name)
	}
	return j, nil
}

// isPast reports whether the operation has gone on from the step, and fails as check does. A step that takes
// something away asks first, since an attempt that is late would take it from the cluster as later steps have left that.
func (j job) isPast(ctx context.Context) (bool, error) {
	j, err := j.check(ctx)
	return len(j.op.Steps) > j.Number, err
}

// whileHeld returns a context that ends soon after the operation does, or loses its cluster. Temporal
// would say so only at the next heartbeat.
func (j job) whileHeld(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		_ = wait.PollUntilContextCancel(ctx, time.Second, false, func(ctx context.Context) (bool, error) {
			if _, err := j.check(ctx); failure.ReasonOf(err) != "" {
				cancel(err)
			}
			return false, nil
		})
	}()
	return ctx, func() { cancel(nil) }
}

// stepBegan returns when the first attempt of the present step did.
func (j job) stepBegan() time.Time { return j.op.Steps[min(j.Number, len(j.op.Steps))-1].StartedAt }

// setWaiting records what the step waits for.
func (j job) setWaiting(ctx context.Context, message string) error {
	return j.db.Operations.SetWaiting(ctx, j.op.ID, j.Number, message)
}

// addLeftovers records what the operation could not remove.
func (j job) addLeftovers(ctx context.Context, leftovers ...string) error {
	return j.db.Operations.AddLeftovers(ctx, j.op.ID, leftovers...)
}

// recordEvent puts an event on the Cluster. An event that cannot be written is not worth a retry.
func (j job) recordEvent(ctx context.Context, eventType, reason, message string) {
	if j.cluster.Installed && !j.cluster.Resolved.Imported {
		_ = j.mgmt.Clusters.RecordEvent(ctx, j.ref, eventType, reason, message+" (operation "+j.op.ID+", for "+j.op.Requester+")")
	}
}
