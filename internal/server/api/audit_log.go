package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/webhook"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const jsonLinesType = "application/jsonl"

// AuditQuery selects events.
type AuditQuery struct {
	Paging

	Cluster string    `query:"cluster" maxLength:"100"`
	Rollout string    `query:"rollout" maxLength:"100"`
	Actor   string    `query:"actor" maxLength:"200" doc:"In full, or without its kind and ID, as ci is for token:ci/t123."`
	Type    string    `query:"type"`
	Since   time.Time `query:"since"`
}

type organizationAuditQuery struct {
	InOrganization
	AuditQuery
}

type jsonLines struct {
	ContentType string `header:"Content-Type"`
	Next        string `header:"Next-Cursor" doc:"Pass as cursor to get the next page. Empty on the last."`
	Body        []byte
}

func (s *Server) auditRoutes() {
	const own, everyones = organizationPath + "/audit", "/v1/audit"
	handle(s, route{method: http.MethodGet, path: own, id: "listAuditEvents", role: resource.Admin, summary: "List audit events"},
		func(ctx context.Context, in *organizationAuditQuery) (*body[resource.Page[resource.AuditEvent]], error) {
			return ok(s.listEvents(ctx, in.Org, in.AuditQuery))
		})
	handle(s, route{
		method: http.MethodGet, path: own + ":export", id: "exportAuditEvents", role: resource.Admin, gives: jsonLinesType,
		summary: "List audit events as JSON lines",
	}, func(ctx context.Context, in *organizationAuditQuery) (*jsonLines, error) {
		return asLines(s.listEvents(ctx, in.Org, in.AuditQuery))
	})
	handle(s, route{
		method: http.MethodGet, path: everyones, id: "listAllAuditEvents", role: resource.Operator,
		summary: "List the audit events of all organizations, and of the installation",
	}, func(ctx context.Context, in *AuditQuery) (*body[resource.Page[resource.AuditEvent]], error) {
		return ok(s.listEvents(ctx, "", *in))
	})
	handle(s, route{
		method: http.MethodGet, path: everyones + ":export", id: "exportAllAuditEvents", role: resource.Operator, gives: jsonLinesType,
		summary: "List all audit events as JSON lines",
	}, func(ctx context.Context, in *AuditQuery) (*jsonLines, error) {
		return asLines(s.listEvents(ctx, "", *in))
	})
}

func (s *Server) listEvents(ctx context.Context, organization string, in AuditQuery) (resource.Page[resource.AuditEvent], error) {
	var none resource.Page[resource.AuditEvent]
	filter := postgres.AuditFilter{
		Organization: organization, Cluster: in.Cluster, Rollout: in.Rollout, Actor: in.Actor, Type: resource.EventType(in.Type),
		Since: in.Since, Limit: in.Limit + 1,
	}
	if problems := webhook.ValidateType("type", filter.Type); in.Type != "" && len(problems) > 0 {
		return none, failure.Refuse(problems)
	}
	if after, err := in.after(); in.Cursor != "" {
		var micros int64
		if _, malformed := fmt.Sscanf(after, "%d/%d", &micros, &filter.BeforeID); err != nil || malformed != nil || micros < 0 {
			return none, invalid("cursor", "must be the value of next in an earlier page")
		}
		filter.Before = time.UnixMicro(micros)
	}
	events, err := s.DB.Audit.List(ctx, filter)
	return paged(events, in.Paging, func(e resource.AuditEvent) string { return fmt.Sprint(e.Time.UnixMicro(), "/", e.ID) }), err
}

func asLines(page resource.Page[resource.AuditEvent], err error) (*jsonLines, error) {
	var lines bytes.Buffer
	for i := 0; err == nil && i < len(page.Items); i++ {
		err = json.NewEncoder(&lines).Encode(page.Items[i])
	}
	return &jsonLines{ContentType: jsonLinesType, Next: page.Next, Body: lines.Bytes()}, err
}
