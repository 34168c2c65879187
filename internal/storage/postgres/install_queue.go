package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// InstallQueue limits how many creates install at once. Its columns call a slot a turn.
type InstallQueue struct{ conn }

// Join puts an operation in the queue of its management cluster. One that joins again keeps its place, or its slot.
func (s InstallQueue) Join(ctx context.Context, id string) error {
	return s.run(ctx, `UPDATE operations SET turn_asked_at = coalesce(turn_asked_at, now()), turn_awaited = true,
		turn_at = coalesce(acceptance->>'management', turn_at) WHERE id = $1`, id)
}

// Grant gives out those of each management cluster's limit slots that are free. Each goes to the organization that has the
// fewest, and there to the operation that asked first. A slot is never handed back: it ends with its
// operation or at length after its use, so no crash can lose one, and no outage lets the whole queue through.
func (s InstallQueue) Grant(ctx context.Context, limit int, length time.Duration) error {
	// A batch is one transaction and one round trip, so a worker that freezes cannot keep the lock.
	var batch pgx.Batch
	batch.Queue(`SELECT pg_advisory_xact_lock(hashtextextended('/turns', 0))`)
	batch.Queue(`
		WITH line AS (
			SELECT id, turn_asked_at, turn_given_at, turn_at,
				row_number() OVER (PARTITION BY turn_at, organization ORDER BY turn_given_at NULLS LAST, turn_asked_at) AS place
			FROM operations
			WHERE turn_asked_at IS NOT NULL AND ended_at IS NULL AND (turn_used_at IS NULL OR turn_used_at > now() - $1::interval))
		UPDATE operations SET turn_given_at = now() WHERE id IN (
			SELECT id FROM (
				SELECT id, turn_given_at,
					row_number() OVER (PARTITION BY turn_at ORDER BY turn_given_at NULLS LAST, place, turn_asked_at) AS slot
				FROM line) slots
			WHERE turn_given_at IS NULL AND slot <= $2)`, length, limit)
	return s.pool.SendBatch(ctx, &batch).Close()
}

// Use starts the clock of an operation's slot. One that has skipped the queue takes an extra slot.
func (s InstallQueue) Use(ctx context.Context, id string) error {
	return s.run(ctx, `UPDATE operations SET turn_given_at = coalesce(turn_given_at, now()), turn_used_at = now()
		WHERE id = $1 AND turn_asked_at IS NOT NULL AND turn_used_at IS NULL`, id)
}

// Granted reports whether an operation has been given its slot, however long ago.
func (s InstallQueue) Granted(ctx context.Context, id string) (bool, error) {
	return first(column[bool](ctx, s.conn, `SELECT turn_given_at IS NOT NULL FROM operations WHERE id = $1`, id))
}

// Length counts the operations that wait for a slot.
func (s InstallQueue) Length(ctx context.Context) (int, error) {
	return first(column[int](ctx, s.conn,
		`SELECT count(*) FROM operations WHERE turn_asked_at IS NOT NULL AND ended_at IS NULL AND turn_given_at IS NULL`))
}

// LengthFor is Length for the one management cluster in whose queue an operation is.
func (s InstallQueue) LengthFor(ctx context.Context, id string) (int, error) {
	return first(column[int](ctx, s.conn, `SELECT count(*) FROM operations WHERE turn_asked_at IS NOT NULL AND ended_at IS NULL
		AND turn_given_at IS NULL AND turn_at = (SELECT turn_at FROM operations WHERE id = $1)`, id))
}

// Unsignalled returns the operations that have been given a slot, and may not know it.
func (s InstallQueue) Unsignalled(ctx context.Context) ([]Run, error) {
	return all[Run](ctx, s.conn, selectRuns+`AND turn_asked_at IS NOT NULL AND turn_given_at IS NOT NULL AND turn_awaited`)
}

// MarkSignalled notes that a run has been signalled, unless it has been reset since.
func (s InstallQueue) MarkSignalled(ctx context.Context, run Run) error {
	return s.run(ctx, `UPDATE operations SET turn_awaited = false WHERE id = $1 AND run_id = $2`, run.ID, run.RunID)
}
