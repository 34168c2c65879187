package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/resource"
)

// A Member is one cluster of a rollout. The migration describes its columns.
type Member struct {
	RolloutID, Name, ClusterID string
	Wave                       int
	State                      resource.MemberState
	Reason                     string
	Edits                      []document.Edit
	Version                    string
	Operation, ETag            string
	Attempts                   int
	Retried                    bool
	UnhealthySince, NotBefore  *time.Time
	UpdatedAt                  time.Time
}

// Members has the members of every rollout.
type Members struct{ conn }

// Add records those of a new rollout.
func (s Members) Add(ctx context.Context, members []Member) error {
	var batch pgx.Batch
	for _, m := range members {
		batch.Queue(`INSERT INTO rollout_members (rollout_id, name, cluster_id, wave, state, reason, edits, version)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`, m.RolloutID, m.Name, m.ClusterID, m.Wave, m.State, text(m.Reason), m.Edits, m.Version)
	}
	return s.db.SendBatch(ctx, &batch).Close()
}

// Save writes where one is.
func (s Members) Save(ctx context.Context, m Member) error {
	return s.run(ctx, `UPDATE rollout_members SET wave = $3, state = $4, reason = $5, operation = $6, etag = $7, attempts = $8,
		retried = $9, unhealthy_since = $10, not_before = $11, updated_at = now() WHERE rollout_id = $1 AND name = $2`,
		m.RolloutID, m.Name, m.Wave, m.State, text(m.Reason), m.Operation, m.ETag, m.Attempts, m.Retried, m.UnhealthySince, m.NotBefore)
}

// Get returns one.
func (s Members) Get(ctx context.Context, rolloutID, name string) (Member, error) {
	return first(all[Member](ctx, s.conn, `SELECT * FROM rollout_members WHERE rollout_id = $1 AND name = $2`, text(rolloutID), text(name)))
}

// In returns the first of those that have a state, by wave and name.
func (s Members) In(ctx context.Context, rolloutID string, state resource.MemberState, limit int) ([]Member, error) {
	return all[Member](ctx, s.conn,
		`SELECT * FROM rollout_members WHERE rollout_id = $1 AND state = $2 ORDER BY wave, name LIMIT $3`, rolloutID, state, limit)
}

// Settled returns those that are running, but whose operation has ended or is not in the record.
func (s Members) Settled(ctx context.Context, rolloutID string) ([]Member, error) {
	return all[Member](ctx, s.conn, `SELECT * FROM rollout_members m WHERE rollout_id = $1 AND state = 'running'
		AND NOT EXISTS (SELECT FROM operations WHERE id = m.operation AND ended_at IS NULL) ORDER BY name`, rolloutID)
}

// Candidates returns those of a wave that have yet to be changed, and that are worth a look now.
func (s Members) Candidates(ctx context.Context, rolloutID string, wave, limit int) ([]Member, error) {
	return all[Member](ctx, s.conn, `
		(SELECT * FROM rollout_members WHERE rollout_id = $1 AND wave = $2 AND state = 'pending' ORDER BY name LIMIT $3)
		UNION ALL (SELECT m.* FROM rollout_members m JOIN clusters c ON c.id = m.cluster_id WHERE rollout_id = $1 AND wave = $2
			AND m.state = 'waiting' AND (not_before <= now() OR c.updated_at > m.updated_at) ORDER BY not_before, m.name LIMIT $3)
		LIMIT $3`, rolloutID, wave, limit)
}

// NextLook returns when the first of those that wait is worth another look, or nil if none waits.
func (s Members) NextLook(ctx context.Context, rolloutID string) (*time.Time, error) {
	return first(column[*time.Time](ctx, s.conn,
		`SELECT min(not_before) FROM rollout_members WHERE rollout_id = $1 AND state = 'waiting'`, rolloutID))
}

// Doubtful returns those that soak, and that have changed or are not known to have been healthy since a moment.
func (s Members) Doubtful(ctx context.Context, rolloutID string, since time.Time) ([]Member, error) {
	return all[Member](ctx, s.conn, `SELECT m.* FROM rollout_members m JOIN clusters c ON c.id = m.cluster_id
		WHERE rollout_id = $1 AND state = 'soaking' AND (m.reason <> '' OR `+healthState+` <> 'healthy'
			OR c.holder <> '' OR c.updated_at > m.updated_at OR (health->>'checkedAt')::timestamptz < $2) ORDER BY m.name`,
		rolloutID, since)
}

// Move gives all that have one state another.
func (s Members) Move(ctx context.Context, rolloutID string, from, to resource.MemberState, reason string) error {
	return s.run(ctx, `UPDATE rollout_members SET state = $3, reason = $4 WHERE rollout_id = $1 AND state = $2`,
		rolloutID, from, to, reason)
}

// A MemberCount counts those of a wave that have a state.
type MemberCount struct {
	Wave  int
	State resource.MemberState
	Count int
}

// Count counts a rollout's.
func (s Members) Count(ctx context.Context, rolloutID string) ([]MemberCount, error) {
	return all[MemberCount](ctx, s.conn,
		`SELECT wave, state, count(*) AS count FROM rollout_members WHERE rollout_id = $1 GROUP BY 1, 2`, rolloutID)
}

// Owner returns the name of the first rollout that began before a moment, has not ended, and is not done with a cluster.
// It is empty if there is none.
func (s Members) Owner(ctx context.Context, clusterID string, before time.Time) (string, error) {
	name, err := first(column[string](ctx, s.conn, `SELECT r.name FROM rollout_members m JOIN rollouts r ON r.id = m.rollout_id
		WHERE cluster_id = $1 AND r.ended_at IS NULL AND r.created_at < $2
			AND m.state IN ('pending', 'waiting', 'running', 'soaking', 'failed') ORDER BY r.created_at LIMIT 1`, clusterID, before))
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return name, err
}

// describeMembers gives one that is running the step of its operation.
const describeMembers = `SELECT m.name AS cluster, wave, m.state, operation, NULL::text[] AS steps, CASE WHEN m.state = 'running'
		THEN concat_ws(': ', o.steps->-1->>'name', 'waiting for ' || nullif(o.waiting_for, '')) ELSE reason END AS reason
	FROM rollout_members m LEFT JOIN operations o ON o.id = m.operation WHERE rollout_id = $1 `

// Describe returns a page by name, of those that have a state if one is given.
func (s Members) Describe(ctx context.Context, rolloutID, state, after string, limit int) ([]resource.Member, error) {
	return all[resource.Member](ctx, s.conn,
		describeMembers+`AND $2 IN (m.state, '') AND m.name > $3 ORDER BY m.name LIMIT $4`, rolloutID, state, after, limit)
}

// Notable returns those that someone who watches wants to know of, the most urgent first.
func (s Members) Notable(ctx context.Context, rolloutID string, limit int) ([]resource.Member, error) {
	return all[resource.Member](ctx, s.conn, describeMembers+`AND (m.state = 'running' OR reason <> '')
		ORDER BY array_position('{failed,soaking,running,waiting,refused}', m.state), m.name LIMIT $2`, rolloutID, limit)
}
