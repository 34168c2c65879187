package postgres

import (
	"context"
	"time"
)

// Sessions has the console's. Each holds a credential that only its browser's key opens.
type Sessions struct{ conn }

// A Session is one to add.
type Session struct {
	ID string
	// Link is for one that works once, and only to begin another.
	Link              bool
	Sealed, TokenHash []byte
	ExpiresAt         time.Time
}

// Add stores one, and removes some that have expired.
func (s Sessions) Add(ctx context.Context, session Session) error {
	return s.run(ctx, `
		WITH old AS (DELETE FROM sessions WHERE id IN (SELECT id FROM sessions WHERE expires_at < now() LIMIT 100 FOR UPDATE SKIP LOCKED))
		INSERT INTO sessions (id, link, sealed, token_id, expires_at) VALUES ($1, $2, $3, (SELECT id FROM tokens WHERE hash = $4), $5)`,
		session.ID, session.Link, session.Sealed, session.TokenHash, session.ExpiresAt)
}

const selectSealed = `SELECT sealed FROM sessions WHERE id = $1 AND NOT link AND expires_at > now()`

// Get returns a session's sealed credential.
func (s Sessions) Get(ctx context.Context, id string) ([]byte, error) {
	return first(column[[]byte](ctx, s.conn, selectSealed, id))
}

// Replace changes a session's sealed credential. Of several callers, each sees what the one before has left.
func (s Sessions) Replace(ctx context.Context, id string, change func(sealed []byte) ([]byte, error)) error {
	return s.transact(ctx, func(tx *DB) error {
		sealed, err := first(column[[]byte](ctx, tx.conn, selectSealed+` FOR UPDATE`, id))
		if err != nil {
			return err
		} else if sealed, err = change(sealed); err != nil {
			return err
		}
		return tx.run(ctx, `UPDATE sessions SET sealed = $2 WHERE id = $1`, id, sealed)
	})
}

// TakeLink returns a link's sealed credential, once.
func (s Sessions) TakeLink(ctx context.Context, id string) ([]byte, error) {
	return first(column[[]byte](ctx, s.conn, `DELETE FROM sessions WHERE id = $1 AND link AND expires_at > now() RETURNING sealed`, id))
}

// Delete ends a session, if there is one.
func (s Sessions) Delete(ctx context.Context, id string) error {
	return s.run(ctx, `DELETE FROM sessions WHERE id = $1`, id)
}

// EndedAmong returns those of the IDs whose session, or whose session's API token, has ended.
func (s Sessions) EndedAmong(ctx context.Context, ids []string) ([]string, error) {
	return column[string](ctx, s.conn, `SELECT wanted FROM unnest($1::text[]) wanted WHERE NOT EXISTS (
		SELECT FROM sessions s LEFT JOIN tokens t ON t.id = s.token_id
		WHERE s.id = wanted AND s.expires_at > now() AND t.revoked_at IS NULL AND coalesce(t.expires_at > now(), true))`, ids)
}
