// Package contract is what operations store and return: in the database, and in Temporal's histories.
// None of it can change without breaking a client or a running workflow.
package contract

import (
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
)

// A Target names a cluster. It is the input of PauseCluster and ResumeCluster, and part of the others'.
type Target struct {
	Name         string `json:"name"`
	Organization string `json:"organization,omitempty"`
}

// An ImportSource says where an import gets its credential.
type ImportSource struct {
	// Name is always empty. It is part of what releases have stored.
	Name             string     `json:"name"`
	KubeconfigSecret SecretName `json:"kubeconfigSecret,omitzero"`
	ServiceAccount   bool       `json:"serviceAccount,omitempty"`
}

// A SecretName names a Secret in the management cluster.
type SecretName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// ScheduleRequester is the requester of scheduled backups.
const ScheduleRequester = "backup.schedule"

// PatchRequester is the requester of automatic patches. RolloutRequester is followed by a rollout's name.
const (
	PatchRequester   = "maintenance.autoPatch"
	RolloutRequester = "rollout:"
)

// MemoKey is where an Origin is in a workflow's memo.
const MemoKey = "slipway"

// An Origin is what the API knows of a request and the input does not say. It travels in the memo.
type Origin struct {
	Target

	Requester string `json:"requester"`
	// IfMatch is the entity tag that the cluster must have, or only its ID.
	IfMatch string `json:"ifMatch,omitempty"`
	// Digest tells a repeated request from another with the same Idempotency-Key.
	Digest string `json:"digest,omitempty"`
	// FailedAt is set for the delete of onFailure. It is when the create failed, or its deadline passed.
	FailedAt time.Time `json:"failedAt,omitzero"`
	// Server is the address of the API that the request came to.
	Server string `json:"server,omitempty"`
	// Source is the address that it came from.
	Source string `json:"source,omitempty"`
	// InWindow has an update disrupt the cluster only in its maintenance window, and outside freezes.
	InWindow bool `json:"inWindow,omitempty"`
	// Reverts lets an update's file undo what rollouts have done.
	Reverts bool `json:"reverts,omitempty"`
	// Rollout is the ID of the one that an update is part of. Its record then has the edits to make.
	Rollout string `json:"rollout,omitempty"`
	// Patch is the version that an automatic patch goes to.
	Patch string `json:"patch,omitempty"`
}

// A Result is what an operation returns.
type Result struct {
	Operation string         `json:"operation"`
	ClusterID string         `json:"clusterID,omitempty"`
	Status    cluster.Status `json:"status,omitempty"`
	Warnings  []string       `json:"warnings,omitempty"`
	// Leftovers lists what a delete could not remove, or cannot tell is gone.
	Leftovers []string `json:"leftovers,omitempty"`
	// Unchanged is set where an operation stopped before its first effect.
	Unchanged bool `json:"unchanged,omitempty"`
	// Expires is when an issued token does.
	Expires time.Time `json:"expires,omitzero"`
	// Backup is the ID of the backup that the operation took.
	Backup string `json:"backup,omitempty"`
}

// Progress is the answer to StatusQuery.
type Progress struct {
	Operation  string         `json:"operation,omitempty"`
	Status     cluster.Status `json:"status"`
	Step       string         `json:"step"`
	WaitingFor string         `json:"waitingFor,omitempty"`
	// Done lists the steps before this one.
	Done []string `json:"done,omitempty"`
}

// A WaitStatus says whether a wait is over, and if not, why.
type WaitStatus struct {
	Done bool `json:"done,omitempty"`
	// Message says what is still missing.
	Message string `json:"words,omitempty"`
	// Hint says what a person can do about it, in a sentence.
	Hint string `json:"-"`
}

// String returns the message, followed by the hint.
func (s WaitStatus) String() string {
	if s.Hint == "" {
		return s.Message
	}
	return strings.TrimSuffix(s.Message, ".") + ". " + s.Hint
}

// MaxAttempts of one step come to about half an hour of failures. Attempts, unlike time, are not used up while no worker runs.
const MaxAttempts = 200
