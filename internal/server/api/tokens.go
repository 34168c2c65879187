package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/server/auth"
)

const (
	defaultTokenLife = 90 * 24 * time.Hour
	maxTokenLife     = 366 * 24 * time.Hour
)

type rawBody struct{ RawBody []byte }

type byName struct {
	Name string `path:"name"`
}

type organizationPage struct {
	InOrganization
	Paging
}

type (
	tokenPage   = body[resource.Page[resource.Token]]
	issuedToken = body[resource.IssuedToken]
)

// tokenRoutes has each route twice: for an organization's tokens, and for the operators'.
func (s *Server) tokenRoutes() {
	const own, operators = organizationPath + "/tokens", "/v1/tokens"
	takes := reflect.TypeFor[resource.NewToken]()
	handle(s, route{method: http.MethodGet, path: own, id: "listTokens", summary: "List API tokens", role: resource.Admin},
		func(ctx context.Context, in *organizationPage) (*tokenPage, error) {
			return s.listTokens(ctx, in.Org, in.Paging)
		})
	handle(s, route{
		method: http.MethodPost, path: own, id: "createToken", role: resource.Admin,
		summary: "Make an API token", status: http.StatusCreated, takes: takes, audit: resource.CredentialIssued,
	}, func(ctx context.Context, in *organizationBody) (*issuedToken, error) {
		return s.createToken(ctx, in.Org, in.RawBody)
	})
	handle(s, route{
		method: http.MethodDelete, path: own + "/{name}", id: "revokeToken", role: resource.Admin,
		summary: "Revoke an API token, by its ID",
	}, func(ctx context.Context, in *Named) (*struct{}, error) {
		return nil, orNotFound(s.DB.Tokens.Revoke(ctx, in.Org, in.Name), "token with the ID", in.Name)
	})

	handle(s, route{
		method: http.MethodGet, path: operators, id: "listOperatorTokens", role: resource.Operator,
		summary: "List operators' API tokens",
	}, func(ctx context.Context, in *Paging) (*tokenPage, error) { return s.listTokens(ctx, "", *in) })
	handle(s, route{
		method: http.MethodPost, path: operators, id: "createOperatorToken", role: resource.Operator,
		summary: "Make an operator's API token", status: http.StatusCreated, takes: takes, audit: resource.CredentialIssued,
	}, func(ctx context.Context, in *rawBody) (*issuedToken, error) {
		return s.createToken(ctx, "", in.RawBody)
	})
	handle(s, route{
		method: http.MethodDelete, path: operators + "/{name}", id: "revokeOperatorToken", role: resource.Operator,
		summary: "Revoke an operator's API token, by its ID",
	}, func(ctx context.Context, in *byName) (*struct{}, error) {
		return nil, orNotFound(s.DB.Tokens.Revoke(ctx, "", in.Name), "token with the ID", in.Name)
	})
}

func (s *Server) listTokens(ctx context.Context, organization string, p Paging) (*tokenPage, error) {
	after, err := p.after()
	if err != nil {
		return nil, err
	}
	tokens, err := s.DB.Tokens.List(ctx, organization, after, p.Limit+1)
	return ok(paged(tokens, p, func(t resource.Token) string { return t.ID }), err)
}

func (s *Server) createToken(ctx context.Context, organization string, raw []byte) (*issuedToken, error) {
	request, problems := document.Decode[resource.NewToken](raw)
	problems.Merge(cluster.ValidateName("name", request.Name))
	if organization == "" && request.Role != resource.Operator {
		problems.Add("role", "must be operator here; other tokens belong to an organization")
	} else if organization != "" && (auth.Rank(request.Role) < 0 || request.Role == resource.Operator) {
		problems.Add("role", "must be viewer, editor or admin")
	}
	life, err := resource.ParseSpan(cmp.Or(request.TTL, defaultTokenLife.String()))
	if err != nil || life < time.Second || life > maxTokenLife {
		problems.Add("ttl", "must be a duration from 1s to %.0fh, such as 720h or 30d", maxTokenLife.Hours())
	}
	if len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	now := time.Now().Truncate(time.Millisecond)
	token := resource.Token{
		ID: "t" + strings.ToLower(rand.Text()[:9]), Organization: organization, Name: request.Name, Role: request.Role,
		CreatedBy: callerOf(ctx).Name, CreatedAt: now, ExpiresAt: now.Add(life),
	}
	note(ctx, fmt.Sprintf("the token %s (%s) as %s until %s", token.Name, token.ID, token.Role, token.ExpiresAt.UTC().Format(time.RFC3339)))
	secret, hash := auth.NewSecret()
	return ok(resource.IssuedToken{Token: token, Secret: secret}, s.DB.Tokens.Add(ctx, token, hash))
}
