package postgres

import (
	"context"
	"time"
)

const (
	// TunnelsInterval is how often a replica must say which tunnels it holds.
	TunnelsInterval = 10 * time.Second
	// tunnelsLife is how long that stands.
	tunnelsLife = 3 * TunnelsInterval
)

// Tunnels says which replicas of the API hold each cluster's tunnels.
type Tunnels struct{ conn }

// Hold records all the clusters that a replica has tunnels of now.
func (s Tunnels) Hold(ctx context.Context, replica string, clusterIDs []string) error {
	return s.run(ctx, `
		WITH closed AS (UPDATE tunnels SET open = false, seen_at = now()
			WHERE replica = $1 AND open AND cluster_id NOT IN (SELECT unnest($2::text[])))
		INSERT INTO tunnels SELECT id, $1, true,
			(SELECT coalesce(min(back_at), now()) FROM tunnels WHERE cluster_id = id AND seen_at > now() - $3::interval), now()
			FROM unnest($2::text[]) AS id
		ON CONFLICT (cluster_id, replica) DO UPDATE SET open = true, back_at = excluded.back_at, seen_at = now()`,
		replica, clusterIDs, tunnelsLife)
}

// Prune keeps, of the rows that are out of date, only the latest of each cluster that is not deleted.
func (s Tunnels) Prune(ctx context.Context) error {
	return s.run(ctx, `DELETE FROM tunnels t WHERE seen_at < now() - $1::interval
		AND (EXISTS (SELECT FROM tunnels WHERE cluster_id = t.cluster_id AND seen_at > t.seen_at)
			OR NOT EXISTS (SELECT FROM clusters WHERE id = t.cluster_id AND deleted_at IS NULL))`, tunnelsLife)
}

// A Site is the state of one cluster's tunnels. Its times are zero if it has never had one.
type Site struct {
	// Replicas are those that hold any.
	Replicas []string
	// BackAt is when the site last connected after an absence, and SeenAt is when it was last known to be connected.
	BackAt, SeenAt time.Time
}

// Disconnected reports whether the site has had a tunnel, and has none now.
func (s Site) Disconnected() bool { return len(s.Replicas) == 0 && !s.SeenAt.IsZero() }

// String says since when a site that is Disconnected has been.
func (s Site) String() string {
	return "the site is disconnected since " + s.SeenAt.UTC().Format(time.RFC3339)
}

// Site returns that of a cluster.
func (s Tunnels) Site(ctx context.Context, clusterID string) (Site, error) {
	site, err := Optional(first(all[Site](ctx, s.conn, `SELECT max(back_at) AS back_at, max(seen_at) AS seen_at,
		array_agg(replica ORDER BY seen_at DESC) FILTER (WHERE open AND seen_at > now() - $2::interval) AS replicas
		FROM tunnels WHERE cluster_id = $1 GROUP BY cluster_id`, clusterID, tunnelsLife)))
	if site == nil {
		return Site{}, err
	}
	return *site, nil
}
