package resource

import (
	"time"

	"github.com/slipway/slipway/internal/model/document"
)

// State is where an operation is.
type State string

// The states of an operation.
const (
	// Queued means that no worker has accepted it yet.
	Queued    State = "queued"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Refused   State = "refused"
)

// An Operation is one request to change a cluster, and what came of it.
type Operation struct {
	ID           string     `json:"id"`
	Kind         string     `json:"kind" doc:"The workflow's type, such as CreateCluster."`
	Organization string     `json:"organization"`
	Cluster      string     `json:"cluster"`
	ClusterID    string     `json:"clusterID,omitempty"`
	Requester    string     `json:"requester"`
	State        State      `json:"state" enum:"queued,running,succeeded,failed,cancelled,refused"`
	Steps        []Step     `json:"steps,omitempty" doc:"Each ends when the next begins."`
	WaitingFor   string     `json:"waitingFor,omitempty"`
	Warnings     []string   `json:"warnings,omitempty"`
	Leftovers    []string   `json:"leftovers,omitempty" doc:"What a delete could not remove, or cannot tell is gone."`
	Backup       string     `json:"backup,omitempty" doc:"The ID of the backup that it took."`
	Unchanged    bool       `json:"unchanged,omitempty" doc:"It ended before its first effect, and left the cluster as it was."`
	Error        *Error     `json:"error,omitempty"`
	Diagnosis    *Diagnosis `json:"diagnosis,omitempty" doc:"The cluster as it was when the operation failed."`
	WorkflowID   string     `json:"workflowID"`
	RunID        string     `json:"runID"`
	URL          string     `json:"url,omitempty" doc:"The operation in the Temporal UI."`
	RequestedAt  time.Time  `json:"requestedAt"`
	EndedAt      *time.Time `json:"endedAt,omitempty"`
}

// Ended reports whether the operation's state is final.
func (o Operation) Ended() bool { return o.State != Queued && o.State != Running }

// A Step is one step of an operation.
type Step struct {
	Name      string    `json:"name"`
	Activity  string    `json:"activity" doc:"The Temporal activity that carries the step out."`
	StartedAt time.Time `json:"startedAt"`
}

// An Error is why a request or an operation failed, in the form of RFC 9457.
type Error struct {
	Type   string             `json:"type" doc:"urn:slipway:error: and then reason."`
	Title  string             `json:"title"`
	Status int                `json:"status,omitempty"`
	Detail string             `json:"detail" doc:"What happened, and what to do next."`
	Reason string             `json:"reason" doc:"Stable, such as Invalid, NameTaken or Busy."`
	Errors []document.Problem `json:"errors,omitempty" doc:"Each field that is wrong."`
}

func (e *Error) Error() string { return e.Detail }
