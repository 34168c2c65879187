package postgres

import (
	"cmp"
	"context"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
)

// A ClusterState is the part of a cluster's record that an acceptance changes. Its Status is empty for
// a cluster that did not exist.
type ClusterState struct {
	Status     cluster.Status   `json:"status"`
	Spec       cluster.Spec     `json:"spec"`
	Resolved   cluster.Resolved `json:"resolved"`
	Generation int              `json:"generation"`
	Holder     string           `json:"holder,omitempty"`
}

// StateOf returns a cluster's, or for nil, that of a name that is free.
func StateOf(c *Cluster) ClusterState {
	if c == nil {
		return ClusterState{}
	}
	return ClusterState{Status: c.Status, Spec: c.Spec, Resolved: c.Resolved, Generation: c.Generation, Holder: c.Holder}
}

// SetClusterBefore notes what the cluster goes back to if the operation stops before its first effect.
func (s Operations) SetClusterBefore(ctx context.Context, id string, before ClusterState) error {
	return s.run(ctx, `UPDATE operations SET cluster_before = $2 WHERE id = $1`, id, before)
}

// SetState gives a locked cluster a state. With the state of a free name, it removes the record.
func (s Clusters) SetState(ctx context.Context, c Cluster, record ClusterState) error {
	if record.Status == "" {
		return s.run(ctx, `WITH planned AS (DELETE FROM revisions WHERE cluster_id = $1) DELETE FROM clusters WHERE id = $1`, c.ID)
	}
	c.Status, c.Spec, c.Resolved, c.Generation, c.Holder = record.Status, record.Spec, record.Resolved, record.Generation, record.Holder
	c.LastOperation = cmp.Or(record.Holder, c.LastOperation)
	if err := s.Save(ctx, c); err != nil || c.Status != cluster.Deleted {
		return err
	}
	// A cluster that is gone is no longer a management cluster either.
	return s.run(ctx, `WITH unregistered AS (DELETE FROM management_clusters WHERE cluster_id = $1)
		UPDATE clusters SET deleted_at = now() WHERE id = $1`, c.ID)
}

// LockOf locks the cluster of an operation until the transaction ends.
func (s Clusters) LockOf(ctx context.Context, operationID string) (Cluster, error) {
	return first(all[Cluster](ctx, s.conn,
		selectClusters+`WHERE id = (SELECT cluster_id FROM operations WHERE id = $1) FOR UPDATE`, operationID))
}

// An OpenOperation is as much of one as ending it takes.
type OpenOperation struct {
	ID, Kind      string
	Steps         []resource.Step
	ClusterBefore *ClusterState
}

// LockOpen locks and returns an operation if it has not ended, and after it the others that could give the
// cluster an earlier state back. A locked operation can begin no step.
func (s Operations) LockOpen(ctx context.Context, id, clusterID string) ([]OpenOperation, error) {
	return all[OpenOperation](ctx, s.conn, `SELECT id, kind, steps, cluster_before FROM operations
		WHERE (id = $1 OR cluster_id = $2 AND cluster_before IS NOT NULL) AND ended_at IS NULL ORDER BY id <> $1 FOR UPDATE`, id, clusterID)
}

// End records an operation's State, Result, Failure and Diagnosis.
func (s Operations) End(ctx context.Context, op Operation) error {
	return s.run(ctx, `UPDATE operations SET state = $2, result = $3, failure = $4, diagnosis = $5, ended_at = now(),
		waiting_for = '', hosts_wanted = NULL, cluster_before = NULL WHERE id = $1`, op.ID, op.State, op.Result, op.Failure, op.Diagnosis)
}
