package auth

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/config"
)

// An issuer is discovered at its first token, so the API starts, and API tokens work, while it is down.
type issuer struct {
	config.OIDC

	client   *http.Client
	grants   []grant
	provider atomic.Pointer[oidc.Provider]
}

type grant struct {
	group, organization string
	role                resource.Access
}

func newIssuer(c config.OIDC) (*issuer, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	i := &issuer{OIDC: c, client: &http.Client{Timeout: 10 * time.Second, Transport: transport}}
	if c.CAFile != "" {
		roots, err := cert.NewPool(c.CAFile)
		if err != nil {
			return nil, fmt.Errorf("oidc.ca-file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	for _, text := range c.Roles {
		// A group may be a distinguished name, with signs of its own.
		at := strings.LastIndex(text, "=")
		organization, role, scoped := strings.Cut(text[at+1:], ":")
		g := grant{group: text[:max(at, 0)], organization: organization, role: resource.Access(role)}
		if !scoped {
			g.organization, g.role = "", resource.Access(organization)
		}
		if g.group == "" || Rank(g.role) < 0 || scoped == (g.role == resource.Operator) ||
			scoped && cluster.ValidateName("", organization) != nil {
			return nil, fmt.Errorf("oidc.roles: %q must be GROUP=ORGANIZATION:viewer, :editor or :admin, or GROUP=operator", text)
		}
		i.grants = append(i.grants, g)
	}
	return i, nil
}

func (i *issuer) discover(ctx context.Context) (*oidc.Provider, error) {
	if i.provider.Load() == nil {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, i.client), i.Issuer)
		if err != nil {
			return nil, fmt.Errorf("discover the OIDC issuer: %w", err)
		}
		i.provider.Store(provider)
	}
	return i.provider.Load(), nil
}

func (i *issuer) authenticate(ctx context.Context, raw string) (resource.Caller, error) {
	provider, err := i.discover(ctx)
	if err != nil {
		return resource.Caller{}, err
	}
	token, err := provider.Verifier(&oidc.Config{ClientID: i.Audience}).Verify(oidc.ClientContext(ctx, i.client), raw)
	// Only its text tells an outage from a bad token.
	if err != nil && strings.HasPrefix(err.Error(), "failed to verify signature: fetching keys") {
		return resource.Caller{}, fmt.Errorf("ask the OIDC issuer for its keys: %w", err)
	} else if err != nil {
		return resource.Caller{}, failure.New(failure.Unauthenticated, "the token is not valid: %.200v", err)
	}
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return resource.Caller{}, err
	}
	// An address that the issuer has not verified may be someone else's.
	if verified := string(claims["email_verified"]); verified == "false" || verified == `"false"` {
		delete(claims, "email")
	}
	var name string
	_ = json.Unmarshal(claimAt(claims, i.UsernameClaim), &name)
	groups := []string{""}
	if json.Unmarshal(claimAt(claims, i.GroupsClaim), &groups[0]) != nil {
		_ = json.Unmarshal(claimAt(claims, i.GroupsClaim), &groups)
	}
	if claims[i.GroupsClaim] == nil &&
		(claimAt(claims, "_claim_names."+i.GroupsClaim) != nil || i.GroupsClaim == "groups" && claims["hasgroups"] != nil) {
		return resource.Caller{}, failure.New(failure.Unauthenticated,
			"the issuer has left your groups out of the token, because there are too many; "+
				"have it send only the groups that are assigned to the application, or use app roles and set oidc.groups-claim to roles")
	}
	caller := resource.Caller{Name: "oidc:" + cmp.Or(name, token.Subject), Roles: map[string]resource.Access{}}
	for _, g := range i.grants {
		switch {
		case !slices.Contains(groups, g.group):
		case g.role == resource.Operator:
			caller.Operator = true
		case Rank(g.role) > Rank(caller.Roles[g.organization]):
			caller.Roles[g.organization] = g.role
		}
	}
	return caller, nil
}

// claimAt returns a claim by its name, or else by a path of names with dots between them. A name may have dots of its own.
func claimAt(claims map[string]json.RawMessage, path string) json.RawMessage {
	for end := len(path); claims[path] == nil && end > 0; end = strings.LastIndex(path[:end], ".") {
		var nested map[string]json.RawMessage
		if json.Unmarshal(claims[path[:end]], &nested) == nil {
			return claimAt(nested, path[end+1:])
		}
	}
	return claims[path]
}

// CheckIssuer checks the settings, and that the issuer answers.
func CheckIssuer(ctx context.Context, c config.OIDC) error {
	i, err := newIssuer(c)
	if err == nil {
		_, err = oidc.NewProvider(oidc.ClientContext(ctx, i.client), c.Issuer)
	}
	return err
}

// LoginSettings returns what the CLI needs to sign a person in.
func LoginSettings(c config.OIDC) (resource.LoginSettings, error) {
	settings := resource.LoginSettings{Issuer: c.Issuer, ClientID: c.Audience, ClientSecret: c.PublicSecret, Scopes: c.Scopes}
	if c.Issuer == "" {
		return settings, failure.New(failure.NotFound, "this installation has no OIDC issuer; log in with an API token")
	} else if c.CAFile == "" {
		return settings, nil
	}
	// The file may hold more than certificates.
	certificates, err := cert.CertsFromFile(c.CAFile)
	if err != nil {
		return settings, err
	}
	encoded, err := cert.EncodeCertificates(certificates...)
	settings.CA = string(encoded)
	return settings, err
}
