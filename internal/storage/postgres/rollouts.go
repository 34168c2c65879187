package postgres

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/model/resource"
)

// A Rollout is a rollout's record, without its members.
type Rollout struct {
	ID, Organization, Name string
	Spec                   resource.RolloutSpec
	Requester              string
	// FirstRunID is empty until the workflow has been seen to run.
	WorkflowID, FirstRunID string
	State                  resource.RolloutState
	Message                string
	Wave                   int
	Waves                  []resource.Wave
	Warnings               []string
	CreatedAt              time.Time
	EndedAt                *time.Time
}

// Rollouts has the record of every rollout. Whatever changes one, or its members, first locks it.
type Rollouts struct{ conn }

// Add records a new one.
func (s Rollouts) Add(ctx context.Context, r Rollout) error {
	return s.run(ctx, `INSERT INTO rollouts
		(id, organization, name, spec, requester, workflow_id, first_run_id, state, wave, waves, warnings)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		r.ID, r.Organization, r.Name, r.Spec, text(r.Requester), text(r.WorkflowID), r.FirstRunID, r.State, r.Wave, r.Waves, r.Warnings)
}

// Get returns one by its ID.
func (s Rollouts) Get(ctx context.Context, id string) (Rollout, error) {
	return first(all[Rollout](ctx, s.conn, `SELECT * FROM rollouts WHERE id = $1`, text(id)))
}

// Lock is Get, and keeps the rollout as it is until the transaction ends.
func (s Rollouts) Lock(ctx context.Context, id string) (Rollout, error) {
	return first(all[Rollout](ctx, s.conn, `SELECT * FROM rollouts WHERE id = $1 FOR NO KEY UPDATE`, text(id)))
}

// Named returns one by its name.
func (s Rollouts) Named(ctx context.Context, organization, name string) (Rollout, error) {
	return first(all[Rollout](ctx, s.conn, `SELECT * FROM rollouts WHERE organization = $1 AND name = $2`, text(organization), text(name)))
}

// List returns a page of an organization's, newest first. after is the name of the last of the page before.
func (s Rollouts) List(ctx context.Context, organization, after string, limit int) ([]Rollout, error) {
	return all[Rollout](ctx, s.conn, `SELECT * FROM rollouts WHERE organization = $1
		AND ($2 = '' OR (created_at, name) < (SELECT created_at, name FROM rollouts WHERE organization = $1 AND name = $2))
		ORDER BY created_at DESC, name DESC LIMIT $3`, organization, after, limit)
}

// Open returns all that have not ended.
func (s Rollouts) Open(ctx context.Context) ([]Rollout, error) {
	return all[Rollout](ctx, s.conn, `SELECT * FROM rollouts WHERE ended_at IS NULL`)
}

// Save writes how far a locked one has come.
func (s Rollouts) Save(ctx context.Context, r Rollout) error {
	return s.run(ctx, `UPDATE rollouts SET first_run_id = $2, state = $3, message = $4, wave = $5, waves = $6, ended_at = $7 WHERE id = $1`,
		r.ID, r.FirstRunID, r.State, text(r.Message), r.Wave, r.Waves, r.EndedAt)
}
