package postgres

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/webhook"
)

// Webhooks has the organizations' webhooks, and their deliveries.
type Webhooks struct{ conn }

// Get returns one.
func (s Webhooks) Get(ctx context.Context, organization, name string) (resource.Webhook, error) {
	return first(column[resource.Webhook](ctx, s.conn,
		`SELECT webhook FROM webhooks WHERE organization = $1 AND name = $2`, organization, text(name)))
}

// List returns all of an organization's, by name.
func (s Webhooks) List(ctx context.Context, organization string) ([]resource.Webhook, error) {
	return column[resource.Webhook](ctx, s.conn, `SELECT webhook FROM webhooks WHERE organization = $1 ORDER BY name`, organization)
}

// Save makes or changes one. What waits to be delivered to it is tried at once.
func (s Webhooks) Save(ctx context.Context, organization string, w resource.Webhook) error {
	return s.run(ctx, `WITH due AS (UPDATE deliveries SET next_at = now() WHERE organization = $1 AND webhook = $2 AND state = 'pending')
		INSERT INTO webhooks VALUES ($1, $2, $3, $4) ON CONFLICT (organization, name) DO UPDATE SET webhook = $3, types = $4`,
		organization, w.Name, w, webhook.Types(w))
}

// Delete removes one, with its deliveries.
func (s Webhooks) Delete(ctx context.Context, organization, name string) error {
	return s.touch(ctx, `DELETE FROM webhooks WHERE organization = $1 AND name = $2`, organization, text(name))
}

// A WebhookName is one webhook of all organizations'.
type WebhookName struct{ Organization, Name string }

// Due returns the webhooks that have a delivery to try now.
func (s Webhooks) Due(ctx context.Context) ([]WebhookName, error) {
	return all[WebhookName](ctx, s.conn, `SELECT organization, name FROM webhooks w WHERE EXISTS (
		SELECT FROM deliveries WHERE (organization, webhook) = (w.organization, w.name) AND state = 'pending' AND next_at <= now())`)
}

const deliveryColumns = `d.id::text, to_json(e) AS event, d.state, d.attempts, d.result, d.next_at`

// Claim begins an attempt at the delivery that has been due longest. Unless it is settled within lease, it is due again.
func (s Webhooks) Claim(ctx context.Context, w WebhookName, lease time.Duration) (resource.Delivery, error) {
	return first(all[resource.Delivery](ctx, s.conn, `
		WITH due AS MATERIALIZED (SELECT event_id FROM deliveries WHERE organization = $1 AND webhook = $2 AND state = 'pending'
			AND next_at <= now() ORDER BY next_at, event_id LIMIT 1 FOR UPDATE SKIP LOCKED)
		UPDATE deliveries d SET attempts = attempts + 1, next_at = now() + $3::interval FROM due, audit_events e
		WHERE d.organization = $1 AND d.webhook = $2 AND d.event_id = due.event_id AND e.id = d.event_id RETURNING `+deliveryColumns,
		w.Organization, w.Name, lease))
}

// Settle records an attempt's State and Result. A delivery that is still pending is due again after a pause.
func (s Webhooks) Settle(ctx context.Context, w WebhookName, d resource.Delivery, pause time.Duration) error {
	return s.run(ctx, `UPDATE deliveries SET state = $4, result = $5, next_at = now() + $6::interval
		WHERE organization = $1 AND webhook = $2 AND event_id = $3 AND state = 'pending'`,
		w.Organization, w.Name, d.Event.ID, d.State, text(d.Result), pause)
}

// Deliveries returns a webhook's latest, newest first.
func (s Webhooks) Deliveries(ctx context.Context, w WebhookName, limit int) ([]resource.Delivery, error) {
	found, err := all[resource.Delivery](ctx, s.conn, `SELECT `+deliveryColumns+` FROM deliveries d JOIN audit_events e ON e.id = d.event_id
		WHERE d.organization = $1 AND d.webhook = $2 ORDER BY d.event_id DESC LIMIT $3`, w.Organization, w.Name, limit)
	for i, d := range found {
		if d.State != resource.DeliveryPending {
			found[i].NextAt = time.Time{}
		}
	}
	return found, err
}

// CountRetrying counts the deliveries that are pending after more than one attempt.
func (s Webhooks) CountRetrying(ctx context.Context) (int, error) {
	return first(column[int](ctx, s.conn, `SELECT count(*) FROM deliveries WHERE state = 'pending' AND attempts > 1`))
}
