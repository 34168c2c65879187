package resource

import (
	"strings"
	"time"
)

// An EventType is a kind of entry in the audit log. Webhooks choose by it.
type EventType string

// The types of events.
const (
	// SettingChanged is a change through the API that is no operation, such as that of a secret.
	SettingChanged   EventType = "setting.changed"
	CredentialIssued EventType = "credential.issued"
	AccessDenied     EventType = "access.denied"
	OperationStarted EventType = "operation.started"
	// OperationSteered is a request to cancel one, or to go on with an install.
	OperationSteered EventType = "operation.steered"
	OperationEnded   EventType = "operation.ended"
	HealthChanged    EventType = "health.changed"
	BackupIsOverdue  EventType = "backup.overdue"
	RolloutStarted   EventType = "rollout.started"
	// RolloutChanged is a command, a wave that begins or passes, or a member that fails or is skipped.
	RolloutChanged EventType = "rollout.changed"
	ApprovalWanted EventType = "rollout.approval_wanted"
	RolloutHalted  EventType = "rollout.halted"
	RolloutEnded   EventType = "rollout.ended"
	// WebhookTest is sent by slipway webhook test, and is never in the log.
	WebhookTest EventType = "webhook.test"
)

// EventTypes lists those that the log has.
var EventTypes = []EventType{
	SettingChanged, CredentialIssued, AccessDenied, OperationStarted, OperationSteered, OperationEnded, HealthChanged, BackupIsOverdue,
	RolloutStarted, RolloutChanged, ApprovalWanted, RolloutHalted, RolloutEnded,
}

// An AuditEvent is one entry of the audit log.
type AuditEvent struct {
	ID           int64     `json:"id"`
	Time         time.Time `json:"time"`
	Type         EventType `json:"type"`
	Organization string    `json:"organization,omitempty" doc:"Empty for what concerns the whole installation."`
	Actor        string    `json:"actor" doc:"The caller, a rollout, a schedule, slipway itself, or anonymous."`
	Source       string    `json:"source,omitempty" doc:"The address that the request came from, or temporal."`
	Action       string    `json:"action" doc:"The operation's kind, the route's operationId, or what happened to a rollout or a cluster."`
	Cluster      string    `json:"cluster,omitempty"`
	Operation    string    `json:"operation,omitempty"`
	Rollout      string    `json:"rollout,omitempty"`
	Outcome      string    `json:"outcome" doc:"Such as succeeded, failed or denied, or the new state. unknown means that the server stopped during the request."`
	Message      string    `json:"message,omitempty"`
}

// SlipwayActor is the actor of what Slipway notices or decides by itself.
const SlipwayActor = "slipway"

// ShortName returns a caller's name without its kind and its token's ID: ci for token:ci/t123.
func ShortName(caller string) string {
	kind, name, found := strings.Cut(caller, ":")
	if kind == "token" {
		name, _, _ = strings.Cut(name, "/")
	}
	if !found {
		return caller
	}
	return name
}

// Names reports whether a name, in full or in short, means a caller.
func Names(name, caller string) bool {
	return name == caller || name == ShortName(caller) || strings.HasPrefix(name, "token:") && strings.HasPrefix(caller, name+"/")
}
