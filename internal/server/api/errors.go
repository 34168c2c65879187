package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
)

// A problem is an error as the API sends it.
type problem resource.Error

func (p *problem) Error() string             { return p.Detail }
func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return "application/problem+json" }

// statuses has the reasons that are not a conflict with the cluster's state.
var statuses = map[failure.Reason]int{
	failure.Invalid:            http.StatusUnprocessableEntity,
	failure.Unreachable:        http.StatusUnprocessableEntity,
	failure.NotFound:           http.StatusNotFound,
	failure.PreconditionFailed: http.StatusPreconditionFailed,
	failure.Unauthenticated:    http.StatusUnauthorized,
	failure.Forbidden:          http.StatusForbidden,
	failure.TooLarge:           http.StatusRequestEntityTooLarge,
	failure.RateLimited:        http.StatusTooManyRequests,
	failure.Unavailable:        http.StatusServiceUnavailable,
}

func newProblem(status int, reason failure.Reason, detail string) *problem {
	return &problem{
		Type: "urn:slipway:error:" + string(reason), Title: http.StatusText(status), Status: status, Reason: string(reason), Detail: detail,
	}
}

func tooLarge() *problem {
	return newProblem(http.StatusRequestEntityTooLarge, failure.TooLarge, "the body is larger than 1 MiB")
}

func problemOf(f *failure.Error) *problem {
	p := newProblem(cmp.Or(statuses[f.Reason], http.StatusConflict), f.Reason, f.Message)
	p.Errors = f.Problems
	return p
}

// explain turns any error into a problem. What is not a failure comes from a dependency, and its
// message, which names the installation's internals, goes only to the log.
func explain(ctx context.Context, err error) *problem {
	if failed, ok := errors.AsType[*failure.Error](err); ok {
		return problemOf(failed)
	}
	slog.ErrorContext(ctx, "a request failed", "reason", redact.Text(err.Error()))
	if down, is := errors.AsType[registry.DownError](err); is && down.Name != "" {
		return newProblem(http.StatusServiceUnavailable, failure.Unavailable, down.Summary()+"; try again later")
	} else if errors.Is(err, registry.ErrHomeMoving) {
		return newProblem(http.StatusServiceUnavailable, failure.Unavailable, registry.ErrHomeMoving.Error())
	}
	return newProblem(http.StatusServiceUnavailable, failure.Unavailable,
		"something that Slipway depends on is not answering; try again, and see /readyz and the server's log")
}

// huma makes errors of its own, about parameters and sizes, through this variable.
func init() { // huma has no other hook
	huma.NewError = func(status int, message string, details ...error) huma.StatusError {
		p := newProblem(status, failure.Invalid, message)
		if status == http.StatusRequestEntityTooLarge {
			p = tooLarge()
		}
		var problems document.Problems
		for _, err := range details {
			if detail, ok := errors.AsType[*huma.ErrorDetail](err); ok {
				problems.Add(detail.Location[strings.Index(detail.Location, ".")+1:], "%s", detail.Message)
				p.Detail, p.Errors = problems.Error(), problems
			}
		}
		return p
	}
}
