package operation

import (
	"context"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// AwaitedFreeze says which freeze an organization is in, as the end of "waiting for". It is empty if there is none.
func AwaitedFreeze(ctx context.Context, db *postgres.DB, organization string) (string, error) {
	f, err := db.Freezes.InForce(ctx, organization)
	if f == nil {
		return "", err
	}
	return strings.TrimSuffix("the end of the freeze "+f.Name+", at "+f.Until+": "+f.Reason, ": "), nil
}

// AwaitedWindow is AwaitedFreeze for a cluster's maintenance window. It also returns when that opens.
func AwaitedWindow(spec cluster.Spec, now time.Time) (string, time.Time) {
	opens := cluster.WindowOf(spec).Next(now)
	if opens.Equal(now) {
		return "", now
	}
	return "its maintenance window, which opens on " + opens.Format("Mon 2006-01-02 at 15:04 MST"), opens
}

// AwaitedMaintenance says what keeps a cluster from being disrupted now, or nothing.
func AwaitedMaintenance(ctx context.Context, db *postgres.DB, c postgres.Cluster) (string, error) {
	if freeze, err := AwaitedFreeze(ctx, db, c.Organization); freeze != "" || err != nil {
		return freeze, err
	}
	window, _ := AwaitedWindow(c.Spec, time.Now())
	return window, nil
}
