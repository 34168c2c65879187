// Package activities holds the steps that workflows are made of. Any of them may run twice, or
// still be running after its operation has gone on, so each first checks that the operation still
// has the cluster, and then does only what is safe to do again.
package activities

import (
	"context"
	"log/slog"

	"go.temporal.io/sdk/activity"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/capi"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/gitrepo"
	"github.com/slipway/slipway/internal/resource"
	"github.com/slipway/slipway/internal/store"
)

// Activities has one exported method for each activity, and no other.
type Activities struct {
	backend *backend.Backend
	store   *store.Store
	capi    *capi.Management
	watcher *capi.Watcher
	git     *gitrepo.Repositories

	driftSlots chan struct{}
}

// New returns the activities of an installation.
func New(b *backend.Backend, watcher *capi.Watcher, host gitrepo.Host) *Activities {
	return &Activities{backend: b, store: b.Store, capi: b.Management, watcher: watcher, git: gitrepo.On(host), driftSlots: make(chan struct{}, driftConcurrency)}
}

// A Ticket is part of every step's input. It says whose step this is, and lets the step record its
// own beginning, which would otherwise take an activity of its own.
type Ticket struct {
	Operation string `json:"operation"`
	Number    int    `json:"number"`
	Step      string `json:"step"`
	// Status is the cluster's during the step.
	Status cluster.Status `json:"status,omitempty"`
}

// A job is an operation and its cluster, as the record had them when a step began.
type job struct {
	Ticket

	op      store.Operation
	cluster store.Cluster
	ref     capi.Ref
}

// begin records the step, and fails if the operation may no longer act on its cluster.
func (a *Activities) begin(ctx context.Context, t Ticket) (job, error) {
	news, err := a.store.BeginStep(ctx, t.Operation, t.Number, resource.Step{Name: t.Step, Activity: activity.GetInfo(ctx).ActivityType.Name}, t.Status)
	if err != nil {
		return job{}, err
	}
	j, err := a.check(ctx, t)
	pulseOf(ctx).attach(j)
	if err == nil && news {
		j.log().InfoContext(ctx, t.Step)
	}
	return j, err
}

// check is the part of begin that a long step repeats.
func (a *Activities) check(ctx context.Context, t Ticket) (job, error) {
	j, err := a.load(ctx, t)
	switch {
	case err != nil:
		return j, err
	case j.op.EndedAt != nil:
		return j, contract.Fail(contract.Superseded, "the operation %s has ended, and cannot go on; start another with slipway retry %s", j.op.ID, j.cluster.Name)
	case j.op.Acceptance.Joined != "":
	case holds(j.op.Kind) && j.cluster.Holder != j.op.ID, !holds(j.op.Kind) && cluster.Ending(j.cluster.Status):
		return j, contract.Fail(contract.Superseded, "it was cancelled, because the delete %s has taken over %s", j.cluster.LastOperation, j.cluster.Name)
	}
	return j, nil
}

func (a *Activities) load(ctx context.Context, t Ticket) (job, error) {
	j := job{Ticket: t}
	op, err := store.Optional(a.store.Operation(ctx, t.Operation))
	if err != nil {
		return j, err
	} else if op == nil {
		return j, contract.Fail(contract.Superseded, "the database has no record of the operation %s; was it restored from a backup?", t.Operation)
	}
	j.op = *op
	j.cluster, err = a.store.Cluster(ctx, op.ClusterID)
	j.ref = j.cluster.Ref()
	return j, err
}

// holds reports whether operations of a kind need the cluster to themselves.
func holds(kind string) bool {
	return kind == contract.CreateCluster || kind == contract.UpdateCluster || kind == contract.ImportCluster || kind == contract.DeleteCluster
}

// passed reports whether the operation has gone on to a later revision. A workflow that is reset comes
// through the earlier ones again, and their steps then have nothing to do.
func (j job) passed(revision int) bool { return revision < j.cluster.Revision }

func (j job) log() *slog.Logger {
	return slog.With("organization", j.op.Organization, "cluster", j.op.ClusterName, "operation", j.op.ID)
}

// announce puts an event on the Cluster. An event that cannot be written is not worth a retry.
func (a *Activities) announce(ctx context.Context, j job, failed bool, reason, message string) {
	if !j.cluster.Installed || j.cluster.Resolved.Imported {
		return
	}
	eventType := map[bool]string{false: corev1.EventTypeNormal, true: corev1.EventTypeWarning}[failed]
	_ = a.capi.Announce(ctx, j.ref, eventType, reason, message+" (operation "+j.op.ID+", for "+j.op.Requester+")")
}
