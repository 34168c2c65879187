package api

import (
	"context"
	"net/http"
	"reflect"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

const maxSecret = 256 << 10

type secretPage = body[resource.Page[resource.Secret]]

type bodyByName struct {
	Name    string `path:"name"`
	RawBody []byte
}

// secretRoutes has each route twice: for an organization's secrets, and for the shared ones that
// templates and the installation's defaults name.
func (s *Server) secretRoutes() {
	const own, shared = organizationPath + "/secrets", "/v1/secrets"
	takes := reflect.TypeFor[resource.SecretValue]()
	handle(s, route{
		method: http.MethodGet, path: own, id: "listSecrets", role: resource.Viewer,
		summary: "List secrets, without their values",
	}, func(ctx context.Context, in *InOrganization) (*secretPage, error) {
		return whole(s.Management.Home.Secrets.List(ctx, in.Org))
	})
	handle(s, route{
		method: http.MethodPut, path: own + "/{name}", id: "setSecret", role: resource.Admin,
		summary: "Store a secret", takes: takes,
	}, func(ctx context.Context, in *namedBody) (*struct{}, error) {
		return nil, s.setSecret(ctx, in.Org, in.Name, in.RawBody)
	})
	handle(s, route{
		method: http.MethodDelete, path: own + "/{name}", id: "deleteSecret", role: resource.Admin,
		summary: "Delete a secret that nothing refers to",
	}, func(ctx context.Context, in *Named) (*struct{}, error) {
		return nil, s.deleteSecret(ctx, in.Org, in.Name)
	})

	handle(s, route{
		method: http.MethodGet, path: shared, id: "listSharedSecrets", role: resource.Operator,
		summary: "List shared secrets, without their values",
	}, func(ctx context.Context, _ *struct{}) (*secretPage, error) {
		return whole(s.Management.Home.Secrets.List(ctx, ""))
	})
	handle(s, route{
		method: http.MethodPut, path: shared + "/{name}", id: "setSharedSecret", role: resource.Operator,
		summary: "Store a shared secret", takes: takes,
	}, func(ctx context.Context, in *bodyByName) (*struct{}, error) {
		return nil, s.setSecret(ctx, "", in.Name, in.RawBody)
	})
	handle(s, route{
		method: http.MethodDelete, path: shared + "/{name}", id: "deleteSharedSecret", role: resource.Operator,
		summary: "Delete a shared secret that nothing refers to",
	}, func(ctx context.Context, in *byName) (*struct{}, error) { return nil, s.deleteSecret(ctx, "", in.Name) })
	handle(s, route{
		method: http.MethodPut, path: shared + "/{name}/in-clusters", id: "allowSharedSecret", role: resource.Operator,
		summary: "Let templates put a shared secret into clusters, whose users can then read it",
	}, s.allowInClusters(true))
	handle(s, route{
		method: http.MethodDelete, path: shared + "/{name}/in-clusters", id: "disallowSharedSecret", role: resource.Operator,
		summary: "Keep a shared secret out of the clusters that do not have it yet",
	}, s.allowInClusters(false))
}

func (s *Server) allowInClusters(allowed bool) func(context.Context, *byName) (*struct{}, error) {
	return func(ctx context.Context, in *byName) (*struct{}, error) {
		if cluster.ValidateName("", in.Name) != nil {
			return nil, failure.New(failure.NotFound, "there is no shared secret %.60q", in.Name)
		}
		return nil, s.Management.Home.Secrets.AllowInClusters(ctx, in.Name, allowed)
	}
}

func (s *Server) setSecret(ctx context.Context, organization, name string, raw []byte) error {
	secret, problems := document.Decode[resource.SecretValue](raw)
	if len(problems) > 0 {
		// The problems would name the keys of what may be the bare secret.
		return invalid("value", `the body must be {"value": "TEXT"}`)
	}
	if problems = cluster.ValidateName("name", name); secret.Value == "" || len(secret.Value) > maxSecret {
		problems.Add("value", "must be text of up to %d KiB, and not empty", maxSecret>>10)
	}
	if len(problems) > 0 {
		return failure.Refuse(problems)
	}
	return s.Management.Home.Secrets.Set(ctx, organization, name, []byte(secret.Value))
}

func (s *Server) deleteSecret(ctx context.Context, organization, name string) error {
	if cluster.ValidateName("", name) != nil {
		return failure.New(failure.NotFound, "there is no secret %.60q", name)
	}
	reference := name
	if organization == "" {
		reference = cluster.SharedPrefix + name
	}
	users, err := s.DB.Organizations.SecretUsers(ctx, organization, reference)
	if err != nil {
		return err
	} else if len(users) > 0 {
		return failure.New(failure.InUse, "the secret %s is named by %s", name, strings.Join(users, ", "))
	}
	return s.Management.Home.Secrets.Delete(ctx, organization, name)
}
