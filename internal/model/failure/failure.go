// Package failure is the errors that trying again will not cure. Each has a stable reason, which clients match on.
package failure

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/document"
)

// A Reason is the stable type of a failure.
type Reason string

// Reasons for which a request is refused, and nothing is changed.
const (
	Invalid            Reason = "Invalid"
	NotFound           Reason = "NotFound"
	NameTaken          Reason = "NameTaken"
	AlreadyImported    Reason = "AlreadyImported"
	Busy               Reason = "Busy"
	WrongStatus        Reason = "WrongStatus"
	PreconditionFailed Reason = "PreconditionFailed"
	Protected          Reason = "Protected"
	InUse              Reason = "InUse"
	Unreachable        Reason = "Unreachable"
	Overtaken          Reason = "Overtaken" // the file would undo what a rollout or an automatic patch has done
	BadBackup          Reason = "BadBackup" // damaged, another cluster's, under another key, or of a version that cannot run
)

// Reasons that only the API gives.
const (
	Unauthenticated Reason = "Unauthenticated"
	Forbidden       Reason = "Forbidden"
	TooLarge        Reason = "TooLarge"
	RateLimited     Reason = "RateLimited"
)

// Reasons for which an operation stops short.
const (
	Cancelled        Reason = "Cancelled"
	Abandoned        Reason = "Abandoned"  // its workflow was terminated or timed out
	Superseded       Reason = "Superseded" // it no longer holds the cluster
	DeadlineExceeded Reason = "DeadlineExceeded"
	Rejected         Reason = "Rejected" // by Kubernetes or the git host
	NotOurs          Reason = "NotOurs"  // something in the way lacks the cluster's owner label
	BootstrapFailed  Reason = "BootstrapFailed"
	FlagsRejected    Reason = "FlagsRejected" // by the component that they are for, in a trial on a host
	HostFailed       Reason = "HostFailed"    // at an update in place, a reboot or a restore
	AddonFailed      Reason = "AddonFailed"
	BackupFailed     Reason = "BackupFailed"
	Unavailable      Reason = "Unavailable" // a dependency kept failing
)

// An Error ends or refuses an operation, and is never retried. Its message says what to do next.
type Error struct {
	Reason   Reason            `json:"reason"`
	Message  string            `json:"message"`
	Problems document.Problems `json:"problems,omitempty"`
}

func (f *Error) Error() string { return f.Message }

// Concluded returns the failure as an operation's final error. That says that nothing was changed, or else gives advice.
func (f *Error) Concluded(unchanged bool, advice string) *Error {
	concluded := *f
	if unchanged {
		concluded.Message = strings.TrimSuffix(f.Message, ".") + ". Nothing was changed"
	} else if advice != "" {
		concluded.Message += "; " + advice
	}
	return &concluded
}

// New returns an Error.
func New(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Refuse returns the problems of an input as an Error, or nil if there are none.
func Refuse(problems document.Problems) error {
	if len(problems) == 0 {
		return nil
	}
	return &Error{Reason: Invalid, Message: problems.Error(), Problems: problems}
}

// ReasonOf returns the reason of the Error that err is or wraps, or nothing.
func ReasonOf(err error) Reason {
	if f, ok := errors.AsType[*Error](err); ok {
		return f.Reason
	}
	return ""
}

// RetryLater is an error that is worth another try, but not before a while.
type RetryLater struct {
	After   time.Duration
	Message string
}

func (l RetryLater) Error() string { return l.Message }
