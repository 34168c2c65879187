package operation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A request is an operation that is being decided.
type request struct {
	*Manager
	Request

	op postgres.Operation
	// release frees the slot that checking a large file has taken.
	release func()
}

// A decision is the part of an acceptance that runs in its transaction. c is the locked cluster of
// the request's name, or nil if there is none. Unless the kind makes clusters, checkStatus has passed.
type decision func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error

// setTarget notes the cluster that the request is for, as far as its names are well formed.
func (r *request) setTarget(target contract.Target, problems *document.Problems) {
	target.Organization = cmp.Or(target.Organization, cluster.DefaultOrganization)
	problems.Merge(cluster.ValidateName("organization", target.Organization))
	problems.Merge(cluster.ValidateName("name", target.Name))
	if !problems.Concern("organization") && !problems.Concern("name") {
		r.op.Organization, r.op.ClusterName = target.Organization, target.Name
	}
}

// currentCluster returns the cluster that has the request's name, or nil. If the workflow that holds it has
// closed, that operation is ended first.
func (r *request) currentCluster(ctx context.Context) (*postgres.Cluster, error) {
	c, err := postgres.Optional(r.DB.Clusters.Named(ctx, r.op.Organization, r.op.ClusterName))
	if c == nil || c.Holder == "" {
		return c, err
	}
	holder, err := r.DB.Operations.Get(ctx, c.Holder)
	if err != nil {
		return nil, err
	}
	if _, err := r.EndIfClosed(ctx, holder.ID, holder.WorkflowID, holder.FirstRunID); err != nil {
		return nil, err
	}
	return postgres.Optional(r.DB.Clusters.Named(ctx, r.op.Organization, r.op.ClusterName))
}

// checkStatus refuses the request unless its kind starts from the status of the cluster, which may be nil.
func (r *request) checkStatus(c *postgres.Cluster) error {
	switch kind := KindOf(r.Kind); {
	case slices.Contains(kind.StartsFrom, postgres.StateOf(c).Status):
		return nil
	case c == nil:
		return r.notFound()
	case slices.Contains(kind.StartsFrom, noCluster):
		return r.nameTaken(c)
	case cluster.DeleteBegun(c.Status):
		return failure.New(failure.WrongStatus,
			"%s is %s, and a delete cannot be undone; run slipway delete %[1]s to finish it", c.Name, c.Status)
	case c.Holder != "":
		return failure.New(failure.WrongStatus,
			"%s is %s, held by the operation %s; wait for it, or run slipway cancel %[1]s", c.Name, c.Status, c.Holder)
	default:
		return failure.New(failure.WrongStatus, "%s is %s, but %s needs one of %v", c.Name, c.Status, kind.Name, kind.StartsFrom)
	}
}

func (r *request) notFound() error {
	return failure.New(failure.NotFound, "the organization %s has no cluster %s", r.op.Organization, r.op.ClusterName)
}

func (r *request) nameTaken(c *postgres.Cluster) error {
	state := string(c.Status)
	if c.Holder != "" {
		state += ", held by the operation " + c.Holder
	}
	return failure.New(failure.NameTaken,
		"the organization %s already has a cluster %s (%s); choose another name, or change that one with slipway apply",
		r.op.Organization, c.Name, state)
}

// hold is attach for an exclusive operation, which also takes the cluster. The caller saves that.
func (r *request) hold(c *postgres.Cluster) {
	c.Holder, c.LastOperation = r.op.ID, r.op.ID
	r.attach(c)
}

// attach records which cluster the operation is for.
func (r *request) attach(c *postgres.Cluster) {
	r.op.ClusterID = c.ID
	accepted := &r.op.Acceptance
	accepted.ClusterID, accepted.Status, accepted.Imported, accepted.OwnHosts = c.ID, c.Status, c.Resolved.Imported, c.Resolved.OwnHosts()
	accepted.Adopted, accepted.Gateway, accepted.Management = c.Resolved.Adopted(), c.Resolved.Gateway(), c.Management
}

// placeIn gives a new cluster its management cluster, which cannot be removed or drained until the transaction ends.
func placeIn(ctx context.Context, tx *postgres.DB, c *postgres.Cluster, name string) error {
	m, err := tx.ManagementClusters.LockShared(ctx, name)
	if c.Management = name; err != nil {
		return fmt.Errorf("the management cluster %s: %w", name, err)
	}
	return m.CheckOpen()
}

// refuseIfHeld refuses a request for a cluster that another operation has, and says which.
func refuseIfHeld(ctx context.Context, db *postgres.DB, c *postgres.Cluster) error {
	if c.Holder == "" {
		return nil
	}
	holder, err := db.Operations.Get(ctx, c.Holder)
	if err != nil {
		return err
	}
	return failure.New(failure.Busy,
		"%s is held by the operation %s (%s, requested by %s at %s); wait for it, or run slipway cancel %[1]s",
		c.Name, holder.ID, holder.Kind, holder.Requester, holder.RequestedAt.UTC().Format(time.RFC3339))
}

// refuseIfAlone refuses any request for a cluster that an operation has to itself.
func refuseIfAlone(ctx context.Context, db *postgres.DB, c *postgres.Cluster) error {
	if c == nil || c.Holder == "" {
		return nil
	}
	holder, err := postgres.Optional(db.Operations.Get(ctx, c.Holder))
	if holder == nil || !KindOf(holder.Kind).Alone {
		return err
	}
	return refuseIfHeld(ctx, db, c)
}

// refuseIfDeleteCameFirst refuses a new cluster whose delete was asked for before the create was looked at.
func (r *request) refuseIfDeleteCameFirst(ctx context.Context, tx *postgres.DB) error {
	deleted, err := tx.Operations.FoundNoClusterAfter(ctx, DeleteCluster, r.op.Organization, r.op.ClusterName, r.op.RequestedAt)
	if deleted {
		return failure.New(failure.Cancelled, "a delete of %s was asked for before this request was accepted", r.op.ClusterName)
	}
	return err
}
