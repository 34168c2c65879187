package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"time"
)

// Fleet counts the organization's clusters, or with OfInstallation, all of them.
func (c *Client) Fleet(ctx context.Context, scope Scope) (Fleet, error) {
	return get[Fleet](ctx, c, c.inScope(scope, "fleet")...)
}

// Freezes lists the organization's.
func (c *Client) Freezes(ctx context.Context) iter.Seq2[Freeze, error] {
	return list[Freeze](ctx, c, nil, c.inOrganization("freezes")...)
}

// SetFreeze declares or replaces one.
func (c *Client) SetFreeze(ctx context.Context, f Freeze) (Freeze, error) {
	return call[Freeze](ctx, c, request{method: http.MethodPut, path: c.inOrganization("freezes", f.Name), body: f})
}

// DeleteFreeze lifts one.
func (c *Client) DeleteFreeze(ctx context.Context, name string) error {
	return c.remove(ctx, c.inOrganization("freezes", name)...)
}

// An AuditFilter selects events. The zero filter selects all of the organization's.
type AuditFilter struct {
	Cluster, Rollout, Actor string
	Type                    EventType
	Since                   time.Time
	// Scope may be OfInstallation for operators, who then get every organization's events and the installation's own.
	Scope Scope
}

// AuditEvents lists the audit log, newest first.
func (c *Client) AuditEvents(ctx context.Context, f AuditFilter) iter.Seq2[AuditEvent, error] {
	query := url.Values{"cluster": {f.Cluster}, "rollout": {f.Rollout}, "actor": {f.Actor}, "type": {string(f.Type)}, "limit": {"1000"}}
	if !f.Since.IsZero() {
		query.Set("since", f.Since.UTC().Format(time.RFC3339Nano))
	}
	return list[AuditEvent](ctx, c, query, c.inScope(f.Scope, "audit")...)
}

// Webhooks lists the organization's.
func (c *Client) Webhooks(ctx context.Context) iter.Seq2[Webhook, error] {
	return list[Webhook](ctx, c, nil, c.inOrganization("webhooks")...)
}

// SetWebhook makes or replaces one. If it names no secret and has had none, the answer has a new one.
func (c *Client) SetWebhook(ctx context.Context, w Webhook) (SavedWebhook, error) {
	return call[SavedWebhook](ctx, c, request{method: http.MethodPut, path: c.inOrganization("webhooks", w.Name), body: w})
}

// DeleteWebhook deletes one, and what has yet to be delivered to it.
func (c *Client) DeleteWebhook(ctx context.Context, name string) error {
	return c.remove(ctx, c.inOrganization("webhooks", name)...)
}

// TestWebhook sends one an event now, and fails unless it takes that.
func (c *Client) TestWebhook(ctx context.Context, name string) (Delivery, error) {
	return call[Delivery](ctx, c, request{method: http.MethodPost, path: c.inOrganization("webhooks", name, "test")})
}

// Deliveries lists a webhook's last 100, newest first.
func (c *Client) Deliveries(ctx context.Context, name string) iter.Seq2[Delivery, error] {
	return list[Delivery](ctx, c, nil, c.inOrganization("webhooks", name, "deliveries")...)
}
