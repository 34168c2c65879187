// Package auth tells who a bearer token stands for.
package auth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/config"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// tokenPrefix lets secret scanners, and Slipway's own redaction, tell an API token.
const tokenPrefix = "slw_"

var ranks = []resource.Access{resource.Viewer, resource.Editor, resource.Admin, resource.Operator}

// Rank orders the roles. It is -1 for anything else.
func Rank(role resource.Access) int { return slices.Index(ranks, role) }

// RoleIn returns a caller's role in an organization, or nothing.
func RoleIn(caller resource.Caller, organization string) resource.Access {
	if caller.Operator {
		return resource.Operator
	}
	return caller.Roles[organization]
}

// NewSecret returns the secret of a new API token, and the hash to store. With 130 random bits, a
// slow hash would add nothing.
func NewSecret() (string, []byte) {
	secret := tokenPrefix + rand.Text()
	return secret, hash(secret)
}

func hash(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// An Authenticator knows the operator's token from the settings, stored API tokens, and an issuer.
type Authenticator struct {
	store    *postgres.DB
	operator string
	issuer   *issuer
}

// New checks the settings, and contacts nobody yet.
func New(db *postgres.DB, c config.Config) (*Authenticator, error) {
	a := &Authenticator{store: db, operator: c.API.OperatorToken}
	var err error
	if c.OIDC.Issuer != "" {
		a.issuer, err = newIssuer(c.OIDC)
	}
	return a, err
}

// IsOperatorToken reports whether an Authorization header has the token from the settings.
func (a *Authenticator) IsOperatorToken(header string) bool {
	_, secret, _ := strings.Cut(header, " ")
	return a.operator != "" && subtle.ConstantTimeCompare(hash(strings.TrimSpace(secret)), hash(a.operator)) == 1
}

// Authenticate returns the caller behind an Authorization header. A token that is no longer good has a name, and no role.
func (a *Authenticator) Authenticate(ctx context.Context, header string) (resource.Caller, error) {
	scheme, secret, _ := strings.Cut(header, " ")
	switch secret = strings.TrimSpace(secret); {
	case !strings.EqualFold(scheme, "Bearer") || secret == "":
		return resource.Caller{}, failure.New(failure.Unauthenticated,
			"a bearer token is required; set SLIPWAY_TOKEN, or run slipway login")
	case a.IsOperatorToken(header):
		return resource.Caller{Name: "operator", Operator: true}, nil
	case a.issuer != nil && strings.Count(secret, ".") == 2:
		return a.issuer.authenticate(ctx, secret)
	}
	token, err := a.store.Tokens.WithHash(ctx, hash(secret))
	caller := resource.Caller{Name: "token:" + token.Name + "/" + token.ID}
	switch {
	case errors.Is(err, postgres.ErrNotFound):
		return resource.Caller{}, failure.New(failure.Unauthenticated,
			"the token is not valid; an admin makes one with slipway token create")
	case err != nil:
		return resource.Caller{}, err
	case token.RevokedAt != nil:
		return caller, failure.New(failure.Unauthenticated, "the token has been revoked")
	case time.Now().After(token.ExpiresAt):
		return caller, failure.New(failure.Unauthenticated,
			"the token expired at %s", token.ExpiresAt.UTC().Format(time.RFC3339))
	}
	if caller.Operator = token.Role == resource.Operator; !caller.Operator {
		caller.Roles = map[string]resource.Access{token.Organization: token.Role}
	}
	return caller, nil
}
