package resource

import (
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
)

// A Webhook is an address that is sent some of an organization's audit events.
type Webhook struct {
	Name      string            `json:"name"`
	URL       string            `json:"url,omitempty" doc:"An https:// or http:// address."`
	SecretURL cluster.SecretRef `json:"secretURL,omitzero" doc:"In place of url, for an address that is a credential, as Slack's are."`
	Secret    cluster.SecretRef `json:"secret,omitzero" doc:"The key that signs each request: whsec_ and base64. Default: a new one."`
	Events    []EventType       `json:"events,omitempty" doc:"The types of events to send, or * for all. Default: operation.ended, health.changed, backup.overdue, rollout.approval_wanted, rollout.halted and rollout.ended."`
	Format    string            `json:"format,omitempty" enum:"json,slack" doc:"Default: json."`
}

// A SavedWebhook is the answer to setting one.
type SavedWebhook struct {
	Webhook

	SigningSecret string `json:"signingSecret,omitempty" doc:"The key, if Slipway has just made it. It cannot be had again."`
}

// DeliveryState is where a delivery is.
type DeliveryState string

// The states of a delivery.
const (
	DeliveryPending DeliveryState = "pending"
	Delivered       DeliveryState = "delivered"
	DeliveryFailed  DeliveryState = "failed"
)

// A Delivery is one event on its way to one webhook.
type Delivery struct {
	ID       string        `json:"id" doc:"The header webhook-id, which is the same for each attempt."`
	Event    AuditEvent    `json:"event"`
	State    DeliveryState `json:"state" enum:"pending,delivered,failed"`
	Attempts int           `json:"attempts"`
	Result   string        `json:"result,omitempty" doc:"The last attempt's HTTP status, or why it got none."`
	NextAt   time.Time     `json:"nextAt,omitzero" doc:"When a pending one is tried next."`
}
