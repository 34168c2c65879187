package postgres

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

// An Operation is a workflow that has been taken or refused. It is known by its first run, which
// survives a reset.
type Operation struct {
	ID           string
	WorkflowID   string
	FirstRunID   string
	RunID        string
	Kind         string
	Organization string
	ClusterName  string
	ClusterID    string
	Requester    string
	Source       string
	Digest       string
	State        resource.State
	Acceptance   contract.Acceptance
	Steps        []resource.Step
	WaitingFor   string
	HostsWanted  map[string]int
	Notices      int
	Leftovers    []string
	Result       contract.Result
	Failure      *failure.Error
	Diagnosis    *resource.Diagnosis
	RequestedAt  time.Time
	EndedAt      *time.Time
}

const selectOperations = `SELECT id, workflow_id, first_run_id, run_id, kind, organization, cluster_name, cluster_id, requester, source,
	digest, state, acceptance, steps, waiting_for, hosts_wanted, notices, leftovers, result, failure, diagnosis, requested_at, ended_at
		FROM operations `

// Operations has the record of every operation, refused ones too.
type Operations struct{ conn }

// Add records one that has been accepted, or with a failure, one that has been refused or cancelled.
func (s Operations) Add(ctx context.Context, o Operation) error {
	return s.run(ctx, `
		INSERT INTO operations (id, workflow_id, first_run_id, run_id, kind, organization, cluster_name, cluster_id, requester,
			digest, state, acceptance, failure, requested_at, result, source, ended_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, CASE WHEN $13::json IS NOT NULL THEN now() END)`,
		o.ID, text(o.WorkflowID), o.FirstRunID, o.RunID, o.Kind, o.Organization, o.ClusterName, o.ClusterID, text(o.Requester),
		text(o.Digest), o.State, o.Acceptance, o.Failure, o.RequestedAt, o.Result, text(o.Source))
}

// Get returns an operation by its ID.
func (s Operations) Get(ctx context.Context, id string) (Operation, error) {
	return first(all[Operation](ctx, s.conn, selectOperations+`WHERE id = $1`, text(id)))
}

// OfRun returns the operation that began with a run.
func (s Operations) OfRun(ctx context.Context, firstRunID string) (Operation, error) {
	return first(all[Operation](ctx, s.conn, selectOperations+`WHERE first_run_id = $1`, firstRunID))
}

// List returns a page of the operations on a name, newest first. after is the last of the
// page before.
func (s Operations) List(ctx context.Context, organization, name, after string, limit int) ([]Operation, error) {
	return all[Operation](ctx, s.conn, selectOperations+`
		WHERE organization = $1 AND cluster_name = $2
			AND ($3 = '' OR (requested_at, id) < (SELECT requested_at, id FROM operations WHERE id = $3))
		ORDER BY requested_at DESC, id DESC LIMIT $4`, organization, name, text(after), limit)
}

// Running returns those on a cluster that have not ended.
func (s Operations) Running(ctx context.Context, clusterID string) ([]Operation, error) {
	return all[Operation](ctx, s.conn, selectOperations+`WHERE cluster_id = $1 AND ended_at IS NULL`, clusterID)
}

// Warnings returns those of the operation's acceptance, and after its end, those that it added.
func (o Operation) Warnings() []string {
	if len(o.Result.Warnings) > 0 {
		return o.Result.Warnings
	}
	return o.Acceptance.Warnings
}

// ToRetry returns the latest operation of these kinds on a cluster. It passes over one that had no effect if that
// is of a kind in onlyIfBegun, or if an earlier operation has left the cluster in an error.
func (s Operations) ToRetry(ctx context.Context, c Cluster, kinds []string, onlyIfBegun ...string) (Operation, error) {
	return first(all[Operation](ctx, s.conn, selectOperations+`WHERE organization = $1 AND cluster_name = $2 AND cluster_id = $3
		AND kind = ANY($4) AND acceptance->>'joined' IS NULL AND (result->>'unchanged' IS NULL OR kind <> ALL($5) AND $7)
		ORDER BY id = $6 DESC, requested_at DESC LIMIT 1`,
		c.Organization, c.Name, c.ID, kinds, onlyIfBegun, c.LastOperation, c.Status == cluster.Running))
}

// Count counts the operations of a kind that have been accepted on a name.
func (s Operations) Count(ctx context.Context, organization, name, kind string) (int, error) {
	return first(column[int](ctx, s.conn, `SELECT count(*) FROM operations
		WHERE organization = $1 AND cluster_name = $2 AND kind = $3 AND result->>'unchanged' IS NULL`, organization, name, kind))
}

// A Run is the workflow behind an operation that has not ended.
type Run struct{ ID, WorkflowID, FirstRunID, RunID string }

const selectRuns = `SELECT id, workflow_id, first_run_id, run_id FROM operations WHERE ended_at IS NULL `

// OpenRuns returns every operation that has not ended.
func (s Operations) OpenRuns(ctx context.Context) ([]Run, error) {
	return all[Run](ctx, s.conn, selectRuns)
}

// SetRun notes that an operation has been reset to a new run, which may not have heard of its install slot.
func (s Operations) SetRun(ctx context.Context, id, runID string) error {
	return s.run(ctx, `UPDATE operations SET run_id = $2, turn_awaited = turn_asked_at IS NOT NULL WHERE id = $1`, id, runID)
}

// FoundNoClusterAfter reports whether an operation of a kind was asked for after a moment, and refused because the name was free.
func (s Operations) FoundNoClusterAfter(ctx context.Context, kind, organization, name string, moment time.Time) (bool, error) {
	return first(column[bool](ctx, s.conn, `SELECT EXISTS (SELECT FROM operations WHERE organization = $1 AND cluster_name = $2
		AND requested_at > $3 AND kind = $4 AND failure->>'reason' = $5)`, organization, name, moment, kind, failure.NotFound))
}

// BeginStep records that an operation has come to its numbered step, and gives the cluster the
// status of that step. It reports whether this call did so: a step that is begun again changes nothing.
func (s Operations) BeginStep(ctx context.Context, id string, number int, step resource.Step, status cluster.Status) (bool, error) {
	// The cluster's row is always locked before the operation's.
	return s.exec(ctx, `
		WITH due AS (SELECT cluster_id FROM operations WHERE id = $1 AND ended_at IS NULL AND jsonb_array_length(steps) < $2),
		moved AS (UPDATE clusters SET status = $4, updated_at = now() FROM due WHERE id = due.cluster_id AND holder = $1
			AND status <> $4 AND $4 <> '' RETURNING id)
		UPDATE operations SET steps = steps || jsonb_build_object('name', $3::text, 'activity', $5::text, 'startedAt', now()),
			waiting_for = '', hosts_wanted = NULL, turn_awaited = false
		WHERE id = $1 AND ended_at IS NULL AND jsonb_array_length(steps) < $2 AND (SELECT count(*) FROM moved) >= 0`,
		id, number, text(step.Name), status, step.Activity)
}

// SetWaiting says what the operation's numbered step waits for, unless it has gone on.
func (s Operations) SetWaiting(ctx context.Context, id string, step int, message string) error {
	return s.run(ctx, `UPDATE operations SET waiting_for = $3 WHERE id = $1 AND ended_at IS NULL AND jsonb_array_length(steps) <= $2`,
		id, step, text(message))
}

// Park notes the hosts that an operation waits for, so that any worker can wake it.
func (s Operations) Park(ctx context.Context, id string, wanted map[string]int) error {
	return s.run(ctx, `UPDATE operations SET hosts_wanted = $2 WHERE id = $1 AND ended_at IS NULL`, id, wanted)
}

// Parked returns the operation that waits for a cluster's hosts.
func (s Operations) Parked(ctx context.Context, clusterID string) (Operation, error) {
	return first(all[Operation](ctx, s.conn, selectOperations+`WHERE cluster_id = $1 AND ended_at IS NULL AND hosts_wanted IS NOT NULL
		AND id = (SELECT holder FROM clusters WHERE id = $1)`, clusterID))
}

// SetParkedMessage sets what a parked operation waits for, and reports whether that changed.
func (s Operations) SetParkedMessage(ctx context.Context, id, message string) (bool, error) {
	return s.exec(ctx, `UPDATE operations SET waiting_for = $2, notices = notices + 1
		WHERE id = $1 AND ended_at IS NULL AND hosts_wanted IS NOT NULL AND waiting_for <> $2`, id, text(message))
}

// AddLeftovers adds to what an operation could not remove.
func (s Operations) AddLeftovers(ctx context.Context, id string, leftovers ...string) error {
	return s.run(ctx,
		`UPDATE operations SET leftovers = leftovers || ARRAY(SELECT unnest($2::text[]) EXCEPT SELECT unnest(leftovers)
			ORDER BY 1) WHERE id = $1`, id, leftovers)
}
