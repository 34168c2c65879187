package postgres

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/redact"
)

// Audit is the audit log. Each event is queued for its organization's webhooks in the statement that gives it its outcome.
type Audit struct{ conn }

const (
	auditColumns = `id, time, type, organization, actor, source, action, cluster, operation, rollout, outcome, message`
	// Denied is the outcome of a refusal of access.
	Denied = "denied"
	// unknownOutcome is that of a change that is under way.
	unknownOutcome = "unknown"
	// queueDeliveries follows a query called event. A webhook that is being deleted is waited for, and then left out.
	queueDeliveries = `queued AS (INSERT INTO deliveries (organization, webhook, event_id)
		SELECT w.organization, w.name, event.id FROM event JOIN webhooks w USING (organization)
		WHERE event.type = ANY(w.types) AND NOT event.open FOR KEY SHARE OF w) SELECT id FROM event`
)

// Add records an event. If its organization does not exist, it becomes the installation's.
func (s Audit) Add(ctx context.Context, e resource.AuditEvent) error { return s.AddOnce(ctx, "", e) }

// AddOnce is Add, unless an event has been added with the same key.
func (s Audit) AddOnce(ctx context.Context, key string, e resource.AuditEvent) error {
	_, err := s.add(ctx, key, e, false)
	return err
}

// Has reports whether AddOnce has been given a key.
func (s Audit) Has(ctx context.Context, key string) (bool, error) {
	return s.exec(ctx, `SELECT FROM audit_events WHERE key = $1`, key)
}

// Around records a change that is not made in this database, or not in one transaction. The event is written first, so that
// no crash can hide the change, and gets its outcome afterwards. do may alter its type and its message meanwhile.
func (s Audit) Around(ctx context.Context, e *resource.AuditEvent, do func() error) error {
	e.Outcome = unknownOutcome
	id, err := first(s.add(ctx, "", *e, true))
	if err != nil {
		return err
	}
	if err, e.Outcome = do(), "succeeded"; e.Type == resource.AccessDenied {
		e.Outcome = Denied
	} else if err != nil {
		// The error's message may quote what was sent.
		e.Outcome, e.Message = "failed", e.Message+": "+string(cmp.Or(failure.ReasonOf(err), failure.Unavailable))
	}
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	// If this fails, the outcome stays unknown, and the change stands. Nothing else ever alters an event.
	_ = s.run(lasting, `WITH event AS (UPDATE audit_events SET type = $2, outcome = $3, message = $4 WHERE id = $1
		RETURNING id, organization, type, false AS open), `+queueDeliveries, id, e.Type, e.Outcome, brief(e.Message, 2000))
	return err
}

func (s Audit) add(ctx context.Context, key string, e resource.AuditEvent, open bool) ([]int64, error) {
	actor := brief(e.Actor, 200)
	return column[int64](ctx, s.conn, `WITH event AS (
		INSERT INTO audit_events (type, organization, actor, actor_name, source, action, cluster, operation, rollout, outcome, message, key)
		VALUES ($1, coalesce((SELECT name FROM organizations WHERE name = $2), ''), $3, $4, $5, $6, $7, $8, $9, $10, $11, nullif($12, ''))
		ON CONFLICT (key) WHERE key IS NOT NULL DO NOTHING RETURNING id, organization, type, $13::boolean AS open), `+queueDeliveries,
		e.Type, text(e.Organization), actor, resource.ShortName(actor), brief(e.Source, 200), e.Action, brief(e.Cluster, 100),
		brief(e.Operation, 200), brief(e.Rollout, 100), e.Outcome, brief(e.Message, 2000), key, open)
}

// brief makes any text fit for the log.
func brief(s string, limit int) string { return fmt.Sprintf("%.*s", limit, text(redact.Text(s))) }

// An AuditFilter selects a page of events, newest first.
type AuditFilter struct {
	// Organization is empty for all of them, and the installation's.
	Organization            string
	Cluster, Actor, Rollout string
	Type                    resource.EventType
	Since                   time.Time
	// Before and BeforeID are of the last event of the page before.
	Before   time.Time
	BeforeID int64
	Limit    int
}

// List returns a page. Within an organization, it costs the same however long the log is.
func (s Audit) List(ctx context.Context, f AuditFilter) ([]resource.AuditEvent, error) {
	var matching conditions
	for _, c := range []struct{ condition, value string }{
		{`organization = ?`, f.Organization}, {`cluster = ? AND cluster <> ''`, f.Cluster}, {`rollout = ? AND rollout <> ''`, f.Rollout},
		{`type = ?`, string(f.Type)}, {`actor_name = ?`, resource.ShortName(f.Actor)},
	} {
		if c.value != "" {
			matching.add(c.condition, c.value)
		}
	}
	if f.Actor != resource.ShortName(f.Actor) {
		matching.add(`starts_with(actor || '/', ?)`, f.Actor+"/")
	}
	if matching.add(`time >= ?`, f.Since); f.BeforeID != 0 {
		matching.add(`(time, id) < (?, ?)`, f.Before, f.BeforeID)
	}
	return all[resource.AuditEvent](ctx, s.conn,
		fmt.Sprintf(`SELECT %s FROM audit_events WHERE %s ORDER BY time DESC, id DESC LIMIT %d`, auditColumns, &matching, f.Limit),
		matching.args...)
}

// keepDeliveries is for how long those that have ended can be looked at.
const keepDeliveries = 7 * 24 * time.Hour

// Prune removes a batch of the events that are older than retention and wait for no delivery, and old deliveries.
func (s Audit) Prune(ctx context.Context, retention time.Duration) error {
	return s.run(ctx, `WITH old AS (DELETE FROM deliveries WHERE state <> 'pending' AND next_at < now() - $2::interval)
		DELETE FROM audit_events WHERE id IN (SELECT id FROM audit_events e WHERE time < now() - $1::interval
			AND NOT EXISTS (SELECT FROM deliveries WHERE event_id = e.id AND state = 'pending') ORDER BY time LIMIT 50000)`,
		retention, keepDeliveries)
}
