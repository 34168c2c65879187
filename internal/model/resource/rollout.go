package resource

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// A RolloutSpec asks that one change be made to many clusters, in waves.
type RolloutSpec struct {
	Name         string            `json:"name" doc:"Unique in the organization, also among those that have ended."`
	Organization string            `json:"organization,omitempty"`
	Selector     map[string]string `json:"selector,omitempty" doc:"The labels that a member must have."`
	All          bool              `json:"all,omitempty" doc:"In place of selector: every cluster of the organization."`

	Version          string          `json:"version,omitempty" doc:"A version of Kubernetes. A minor version means its newest patch when the rollout starts."`
	Addon            AddonVersion    `json:"addon,omitzero" doc:"A version of a Helm add-on that the members' files have."`
	TemplateRevision string          `json:"templateRevision,omitempty"`
	Patch            json.RawMessage `json:"patch,omitempty" doc:"A merge patch (RFC 7396) of each member's file."`

	Waves       []WaveSpec `json:"waves,omitempty" doc:"Default: one cluster, then 10%, then the rest."`
	Parallel    int        `json:"parallel,omitempty" doc:"For the waves that name none. Default: 4."`
	Soak        string     `json:"soak,omitempty" doc:"For the waves that name none. Default: 0s."`
	MaxFailures int        `json:"maxFailures,omitempty" doc:"How many members may fail without halting the rollout. Default: 0."`
}

// An AddonVersion is a version of an add-on's chart.
type AddonVersion struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// A WaveSpec has one of Count, Percent and Selector.
type WaveSpec struct {
	Count     int               `json:"count,omitempty"`
	Percent   int               `json:"percent,omitempty" doc:"Of all the members that will change, rounded up."`
	Selector  map[string]string `json:"selector,omitempty" doc:"The members with these labels that no earlier wave has."`
	Parallel  int               `json:"parallel,omitempty" doc:"How many of them change at once."`
	Soak      string            `json:"soak,omitempty" doc:"How long they must then stay healthy, such as 10m or 48h."`
	Approvers []string          `json:"approvers,omitempty" doc:"One of them must approve before the wave begins."`
}

// RolloutState is where a rollout is.
type RolloutState string

// The states of a rollout.
const (
	// Planned is that of a dry run.
	Planned        RolloutState = "planned"
	RolloutRunning RolloutState = "running"
	Paused         RolloutState = "paused"
	Halted         RolloutState = "halted"
	// Cancelling lasts until the updates that are under way have ended.
	Cancelling       RolloutState = "cancelling"
	RolloutCancelled RolloutState = "cancelled"
	RolloutSucceeded RolloutState = "succeeded"
)

// A Rollout is how far one has come.
type Rollout struct {
	Name         string       `json:"name"`
	Organization string       `json:"organization"`
	Spec         RolloutSpec  `json:"spec"`
	State        RolloutState `json:"state" enum:"planned,running,paused,halted,cancelling,cancelled,succeeded"`
	Message      string       `json:"message,omitempty" doc:"What it waits for, or why it has stopped."`
	Wave         int          `json:"wave" doc:"The number of the present wave, from 1."`
	Waves        []Wave       `json:"waves"`
	Counts       MemberCounts `json:"counts" doc:"Of all members, those in no wave too."`
	Members      []Member     `json:"members,omitempty" doc:"Up to 100 that have failed, run, wait, or were left out. A dry run has all. Left out of lists."`
	Warnings     []string     `json:"warnings,omitempty"`
	Requester    string       `json:"requester"`
	WorkflowID   string       `json:"workflowID,omitempty"`
	URL          string       `json:"url,omitempty" doc:"The rollout in the Temporal UI."`
	CreatedAt    time.Time    `json:"createdAt"`
	EndedAt      *time.Time   `json:"endedAt,omitempty"`
}

// WaveState is where a wave is.
type WaveState string

// The states of a wave.
const (
	WavePending      WaveState = "pending"
	AwaitingApproval WaveState = "awaiting approval"
	WaveRunning      WaveState = "running"
	WaveSoaking      WaveState = "soaking"
	WavePassed       WaveState = "passed"
)

// A Wave is some of a rollout's members.
type Wave struct {
	Number     int          `json:"number"`
	State      WaveState    `json:"state" enum:"pending,awaiting approval,running,soaking,passed"`
	Parallel   int          `json:"parallel"`
	Soak       string       `json:"soak"`
	SoakEnds   time.Time    `json:"soakEnds,omitzero"`
	Approvers  []string     `json:"approvers,omitempty"`
	ApprovedBy string       `json:"approvedBy,omitempty"`
	Counts     MemberCounts `json:"counts,omitempty"`
}

// MemberState is where one cluster is in a rollout.
type MemberState string

// The states of a member.
const (
	MemberPending MemberState = "pending"
	// MemberWaiting is one whose turn has come, and that cannot be changed now.
	MemberWaiting MemberState = "waiting"
	MemberRunning MemberState = "running"
	// MemberSoaking has been changed, and must stay healthy until its wave passes.
	MemberSoaking   MemberState = "soaking"
	MemberSucceeded MemberState = "succeeded"
	MemberFailed    MemberState = "failed"
	MemberSkipped   MemberState = "skipped"
	// MemberRefused could not take the change when the rollout started.
	MemberRefused MemberState = "refused"
)

// MemberStates lists them all.
var MemberStates = []MemberState{
	MemberSucceeded, MemberSoaking, MemberRunning, MemberWaiting, MemberPending, MemberFailed, MemberSkipped, MemberRefused,
}

// MemberCounts counts members by state.
type MemberCounts map[MemberState]int

func (c MemberCounts) String() string {
	var parts []string
	for _, state := range MemberStates {
		if c[state] > 0 {
			parts = append(parts, fmt.Sprint(c[state], " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

// A Member is one cluster of a rollout.
type Member struct {
	Cluster   string      `json:"cluster"`
	Wave      int         `json:"wave,omitempty" doc:"Left out for one that was skipped or refused from the start."`
	State     MemberState `json:"state" enum:"pending,waiting,running,soaking,succeeded,failed,skipped,refused"`
	Reason    string      `json:"reason,omitempty" doc:"What it waits for, or why it failed or was left out."`
	Steps     []string    `json:"steps,omitempty" doc:"In a dry run: what its update would do."`
	Operation string      `json:"operation,omitempty"`
}

// The commands that steer a rollout. Each is also the name of a signal.
const (
	ApproveRollout = "approve"
	PauseRollout   = "pause"
	ResumeRollout  = "resume"
	CancelRollout  = "cancel"
	SkipMember     = "skip"
	RetryMembers   = "retry"
)

// RolloutCommands lists them all, in the order in which signals that arrive together are carried out. What stops a rollout is last.
var RolloutCommands = []string{SkipMember, RetryMembers, ApproveRollout, ResumeRollout, PauseRollout, CancelRollout}

// A RolloutCommand is the details of one.
type RolloutCommand struct {
	Cluster string `json:"cluster,omitempty" doc:"For skip: the member. For retry: only this one."`
	Wave    int    `json:"wave,omitempty" doc:"For approve: refuses unless this is the wave that waits."`
}
