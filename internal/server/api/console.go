package api

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/server/auth"
	"github.com/slipway/slipway/internal/server/console"
)

type linkRequest struct {
	Authorization string `header:"Authorization" hidden:"true"`
	Scheme        string `header:"X-Forwarded-Proto" hidden:"true"`
}

// addConsole comes after all other routes, since the console calls them.
func (s *Server) addConsole() {
	sessions, known := auth.NewSessions(s.auth), []string{s.Config.API.URL, s.Config.Gateway.URL}
	handle(s, route{
		method: http.MethodPost, path: "/v1/sign-in-links", id: "createSignInLink", role: resource.Viewer, status: http.StatusCreated,
		summary: "Make a link that opens the console as the caller, once", audit: notAudited,
	}, func(ctx context.Context, in *linkRequest) (*body[resource.SignInLink], error) {
		if err := s.recordCredential(ctx, callerOf(ctx), *eventOf(ctx)); err != nil {
			return nil, err
		}
		_, token, _ := strings.Cut(in.Authorization, " ")
		code, expires, err := sessions.NewLink(ctx, strings.TrimSpace(token))
		scheme, host, _ := strings.Cut(cameTo(ctx), "://")
		if console.CameByHTTPS(in.Scheme, host, known) {
			scheme = "https"
		}
		return ok(resource.SignInLink{URL: scheme + "://" + host + console.LinkPath + "?code=" + code, Expires: expires}, err)
	})
	s.console = console.New(console.Options{
		API: http.HandlerFunc(s.serveOwn), Routes: s.routes, Sessions: sessions, URLs: known,
		RecordSignIn: func(r *http.Request, caller resource.Caller, how string) error {
			return s.recordCredential(r.Context(), caller, resource.AuditEvent{
				Actor: caller.Name, Source: sourceOf(r), Action: "signIn", Message: "signed in to the console " + how,
			})
		},
	})
}

// recordCredential adds an event to the log of each organization in which the caller has a role, or else to the installation's.
func (s *Server) recordCredential(ctx context.Context, caller resource.Caller, event resource.AuditEvent) error {
	organizations := slices.Sorted(maps.Keys(caller.Roles))
	if caller.Operator || len(organizations) == 0 {
		organizations = []string{""}
	}
	event.Type, event.Outcome = resource.CredentialIssued, "succeeded"
	for _, event.Organization = range organizations {
		if err := s.DB.Audit.Add(ctx, event); err != nil {
			return err
		}
	}
	return nil
}
