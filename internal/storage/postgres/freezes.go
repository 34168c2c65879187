package postgres

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/model/resource"
)

// Freezes has the times in which organizations' clusters are left alone.
type Freezes struct{ conn }

// List returns all of an organization's, by their start.
func (s Freezes) List(ctx context.Context, organization string) ([]resource.Freeze, error) {
	return column[resource.Freeze](ctx, s.conn,
		`SELECT declared FROM freezes WHERE organization = $1 ORDER BY from_time, name`, organization)
}

// Save makes or changes one.
func (s Freezes) Save(ctx context.Context, organization string, f resource.Freeze, from, until time.Time) error {
	return s.run(ctx, `INSERT INTO freezes VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (organization, name) DO UPDATE SET declared = $3, from_time = $4, until_time = $5`,
		organization, f.Name, f, from, until)
}

// Delete lifts one.
func (s Freezes) Delete(ctx context.Context, organization, name string) error {
	return s.touch(ctx, `DELETE FROM freezes WHERE organization = $1 AND name = $2`, organization, text(name))
}

// InForce returns the one that holds now and ends last, or nil.
func (s Freezes) InForce(ctx context.Context, organization string) (*resource.Freeze, error) {
	return Optional(first(column[resource.Freeze](ctx, s.conn, `SELECT declared FROM freezes
		WHERE organization = $1 AND from_time <= now() AND now() < until_time ORDER BY until_time DESC LIMIT 1`, organization)))
}
