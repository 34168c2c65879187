package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// notAudited is for a route that changes nothing, or whose change is recorded in the transaction that makes it.
const notAudited resource.EventType = "none"

// auditType returns the type of a route's events. Unless it says, a GET has none, and any other method changes a setting.
func (r route) auditType() resource.EventType {
	if r.method == http.MethodGet {
		return cmp.Or(r.audit, notAudited)
	}
	return cmp.Or(r.audit, resource.SettingChanged)
}

// recorded returns the route with the type of its events.
func (r route) recorded(as resource.EventType) route {
	r.audit = as
	return r
}

type (
	eventKey  struct{}
	sourceKey struct{}
)

// sourceOf returns a request's address. What a proxy says of its own client comes first, and anyone can claim to be a proxy.
func sourceOf(r *http.Request) string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	forwarded := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	if client, err := netip.ParseAddr(strings.TrimSpace(forwarded[strings.LastIndex(forwarded, ",")+1:])); err == nil {
		return client.WithZone("").String() + " via " + address
	}
	return address
}

// newEvent returns what the audit log would say of a request. It has the path, and neither the query nor the body.
func newEvent(c huma.Context, caller resource.Caller) *resource.AuditEvent {
	source, _ := c.Context().Value(sourceKey{}).(string)
	event := &resource.AuditEvent{
		Organization: c.Param("org"), Actor: caller.Name, Source: source, Action: c.Operation().OperationID,
		Operation: c.Param("id"), Message: c.Method() + " " + c.URL().Path,
	}
	if path := c.Operation().Path; strings.HasPrefix(path, clusterPath) {
		event.Cluster = c.Param("name")
	} else if strings.HasPrefix(path, rolloutPath) {
		event.Rollout = c.Param("name")
	}
	return event
}

// eventOf returns the event of the request that is being handled.
func eventOf(ctx context.Context) *resource.AuditEvent {
	event, _ := ctx.Value(eventKey{}).(*resource.AuditEvent)
	return cmp.Or(event, new(resource.AuditEvent))
}

// note adds to what the audit log will say of the request.
func note(ctx context.Context, detail string) { eventOf(ctx).Message += ", " + detail }

// audited runs a handler, and records what it has done. A change or a credential that cannot be recorded is not made or given.
func (s *Server) audited(ctx context.Context, r route, handle func() error) error {
	event := eventOf(ctx)
	if event.Type = r.auditType(); event.Type != notAudited && r.method != http.MethodGet {
		return s.DB.Audit.Around(ctx, event, func() error {
			err := handle()
			if isDenial(err) {
				event.Type, event.Message = resource.AccessDenied, event.Message+": "+denialOf(err)
			}
			return err
		})
	}
	if err := handle(); err != nil || event.Type == notAudited {
		s.recordDenial(ctx, *event, err)
		return err
	}
	event.Outcome = "succeeded"
	return s.DB.Audit.Add(ctx, *event)
}

// An outsider is the error of a caller who has no role in an organization, and who is told that its things do not exist.
type outsider struct{ error }

func (o outsider) Unwrap() error { return o.error }

func isOutsider(err error) bool {
	_, outside := errors.AsType[outsider](err)
	return outside
}

func isDenial(err error) bool {
	return isOutsider(err) || failure.ReasonOf(err) == failure.Forbidden || failure.ReasonOf(err) == failure.Unauthenticated
}

func denialOf(err error) string {
	if isOutsider(err) {
		return "the caller has no role in the organization"
	}
	return err.Error()
}

// recordDenial records an error if it refuses access. The rate limits, which come first, bound how many there can be.
func (s *Server) recordDenial(ctx context.Context, event resource.AuditEvent, err error) {
	if !isDenial(err) {
		return
	}
	event.Type, event.Outcome, event.Actor = resource.AccessDenied, postgres.Denied, cmp.Or(event.Actor, "anonymous")
	event.Message += ": " + denialOf(err)
	// A caller who hangs up is recorded all the same.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := s.DB.Audit.Add(ctx, event); err != nil {
		slog.ErrorContext(ctx, "could not record a refusal of access", "actor", event.Actor, "source", event.Source, "reason", err)
	}
}
