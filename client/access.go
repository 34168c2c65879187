package client

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
)

// Caller returns who the token stands for.
func (c *Client) Caller(ctx context.Context) (Caller, error) {
	return get[Caller](ctx, c, "v1", "whoami")
}

// OnlyOrganization returns the caller's organization if it has roles in just one, and else nothing.
func (c *Client) OnlyOrganization(ctx context.Context) (string, error) {
	caller, err := c.Caller(ctx)
	if own := slices.Collect(maps.Keys(caller.Roles)); len(own) == 1 && !caller.Operator {
		return own[0], nil
	}
	return "", err
}

// Organizations lists the caller's.
func (c *Client) Organizations(ctx context.Context) iter.Seq2[Organization, error] {
	return list[Organization](ctx, c, nil, "v1", "orgs")
}

// GetOrganization returns one.
func (c *Client) GetOrganization(ctx context.Context, name string) (Organization, error) {
	return get[Organization](ctx, c, "v1", "orgs", name)
}

// SetOrganization makes or replaces one.
func (c *Client) SetOrganization(ctx context.Context, o Organization) (Organization, error) {
	return call[Organization](ctx, c, request{method: http.MethodPut, path: []string{"v1", "orgs", o.Name}, body: o})
}

// DeleteOrganization deletes one that has no clusters, with its tokens, secrets and cloud accounts.
func (c *Client) DeleteOrganization(ctx context.Context, name string) error {
	return c.remove(ctx, "v1", "orgs", name)
}

// A Scope says whose tokens, secrets, clusters or audit events are meant.
type Scope bool

// The scopes.
const (
	OfOrganization Scope = false
	// OfInstallation means operators' tokens, shared secrets, and all clusters and events.
	OfInstallation Scope = true
)

func (c *Client) inScope(scope Scope, segments ...string) []string {
	if scope == OfInstallation {
		return append([]string{"v1"}, segments...)
	}
	return c.inOrganization(segments...)
}

// Tokens lists API tokens.
func (c *Client) Tokens(ctx context.Context, scope Scope) iter.Seq2[Token, error] {
	return list[Token](ctx, c, nil, c.inScope(scope, "tokens")...)
}

// CreateToken makes an API token. Its secret cannot be had again.
func (c *Client) CreateToken(ctx context.Context, t NewToken) (IssuedToken, error) {
	return call[IssuedToken](ctx, c, request{method: http.MethodPost, path: c.inScope(t.Role == Operator, "tokens"), body: t})
}

// RevokeToken ends an API token.
func (c *Client) RevokeToken(ctx context.Context, scope Scope, id string) error {
	return c.remove(ctx, c.inScope(scope, "tokens", id)...)
}

// Secrets lists secrets, without their values.
func (c *Client) Secrets(ctx context.Context, scope Scope) iter.Seq2[Secret, error] {
	return list[Secret](ctx, c, nil, c.inScope(scope, "secrets")...)
}

// SetSecret stores a secret.
func (c *Client) SetSecret(ctx context.Context, scope Scope, name, value string) error {
	_, err := c.send(ctx, request{
		method: http.MethodPut, path: c.inScope(scope, "secrets", name), body: resource.SecretValue{Value: value},
	})
	return err
}

// DeleteSecret deletes one that nothing refers to.
func (c *Client) DeleteSecret(ctx context.Context, scope Scope, name string) error {
	return c.remove(ctx, c.inScope(scope, "secrets", name)...)
}

// AllowSecretInClusters lets templates put a shared secret into clusters, whose users can then read
// it, or keeps it out of those that do not have it yet.
func (c *Client) AllowSecretInClusters(ctx context.Context, name string, allowed bool) error {
	method := http.MethodDelete
	if allowed {
		method = http.MethodPut
	}
	_, err := c.send(ctx, request{method: method, path: c.inScope(OfInstallation, "secrets", name, "in-clusters")})
	return err
}

// CloudAccounts lists the organization's.
func (c *Client) CloudAccounts(ctx context.Context) iter.Seq2[CloudAccount, error] {
	return list[CloudAccount](ctx, c, nil, c.inOrganization("cloud-accounts")...)
}

// CloudAccount returns one.
func (c *Client) CloudAccount(ctx context.Context, name string) (CloudAccount, error) {
	return get[CloudAccount](ctx, c, c.inOrganization("cloud-accounts", name)...)
}

// SetCloudAccount makes or replaces one.
func (c *Client) SetCloudAccount(ctx context.Context, a CloudAccount) (CloudAccount, error) {
	return call[CloudAccount](ctx, c, request{method: http.MethodPut, path: c.inOrganization("cloud-accounts", a.Name), body: a})
}

// DeleteCloudAccount deletes one that no cluster uses.
func (c *Client) DeleteCloudAccount(ctx context.Context, name string) error {
	return c.remove(ctx, c.inOrganization("cloud-accounts", name)...)
}

// Templates lists the stack templates.
func (c *Client) Templates(ctx context.Context) iter.Seq2[Template, error] {
	return list[Template](ctx, c, nil, "v1", "templates")
}

// Template returns a stack template's versions and variables.
func (c *Client) Template(ctx context.Context, name string) (Template, error) {
	return get[Template](ctx, c, "v1", "templates", name)
}

// Versions returns the versions of Kubernetes that a template offers. With no name, it is the template hosts.
func (c *Client) Versions(ctx context.Context, template string) (Versions, error) {
	query := url.Values{"template": {cmp.Or(template, cluster.HostsProvider)}}
	return call[Versions](ctx, c, request{method: http.MethodGet, path: []string{"v1", "versions"}, query: query})
}

// SetTemplate stores a stack template on the server.
func (c *Client) SetTemplate(ctx context.Context, t TemplateSource) (Template, error) {
	return call[Template](ctx, c, request{method: http.MethodPut, path: []string{"v1", "templates", t.Name}, body: t})
}

// DeleteTemplate deletes one that SetTemplate stored.
func (c *Client) DeleteTemplate(ctx context.Context, name string) error {
	return c.remove(ctx, "v1", "templates", name)
}

// LoginSettings says how a person signs in at the server's OIDC issuer. It needs no token.
func (c *Client) LoginSettings(ctx context.Context) (LoginSettings, error) {
	return get[LoginSettings](ctx, c, "login-settings")
}

// SignInLink returns an address that opens the console as the caller. It works once.
func (c *Client) SignInLink(ctx context.Context) (SignInLink, error) {
	return call[SignInLink](ctx, c, request{method: http.MethodPost, path: []string{"v1", "sign-in-links"}})
}
