package client

import (
	"github.com/slipway/slipway/internal/model/document"
)

// The reasons of an Error. They never change, where its Detail may. docs/errors.md says what each means.
const (
	ReasonInvalid            = "Invalid"
	ReasonNotFound           = "NotFound"
	ReasonNameTaken          = "NameTaken"
	ReasonAlreadyImported    = "AlreadyImported"
	ReasonBusy               = "Busy"
	ReasonWrongStatus        = "WrongStatus"
	ReasonPreconditionFailed = "PreconditionFailed"
	ReasonProtected          = "Protected"
	ReasonInUse              = "InUse"
	ReasonUnreachable        = "Unreachable"
	ReasonOvertaken          = "Overtaken"
	ReasonBadBackup          = "BadBackup"
	ReasonBackupFailed       = "BackupFailed"
	ReasonUnauthenticated    = "Unauthenticated"
	ReasonForbidden          = "Forbidden"
	ReasonTooLarge           = "TooLarge"
	ReasonRateLimited        = "RateLimited"
	ReasonCancelled          = "Cancelled"
	ReasonAbandoned          = "Abandoned"
	ReasonSuperseded         = "Superseded"
	ReasonDeadlineExceeded   = "DeadlineExceeded"
	ReasonRejected           = "Rejected"
	ReasonNotOurs            = "NotOurs"
	ReasonBootstrapFailed    = "BootstrapFailed"
	ReasonFlagsRejected      = "FlagsRejected"
	ReasonHostFailed         = "HostFailed"
	ReasonAddonFailed        = "AddonFailed"
	ReasonUnavailable        = "Unavailable"
)

// The codes of a Problem with one field.
const (
	CodeInvalid      = document.Invalid
	CodeUnknownField = document.UnknownField
	CodeRequired     = document.Required
	CodeFixed        = document.Fixed
	CodeRangeTaken   = document.RangeTaken
	CodeRangesUsedUp = document.RangesUsedUp
)
