package api

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/server/auth"
	"github.com/slipway/slipway/internal/storage/postgres"
)

type organizationBody struct {
	InOrganization

	RawBody []byte
}

type namedBody struct {
	Named

	RawBody []byte
}

func (s *Server) organizationRoutes() {
	const accountsPath = organizationPath + "/cloud-accounts"
	handle(s, route{method: http.MethodGet, path: "/v1/whoami", id: "getCaller", summary: "Show who the caller is", role: resource.Viewer},
		func(ctx context.Context, _ *struct{}) (*body[resource.Caller], error) { return ok(callerOf(ctx), nil) })
	handle(s, route{
		method: http.MethodGet, path: "/login-settings", id: "getLoginSettings", public: true,
		summary: "Say how to sign in at the OIDC issuer",
	}, func(context.Context, *struct{}) (*body[resource.LoginSettings], error) {
		return ok(auth.LoginSettings(s.Config.OIDC))
	})

	handle(s, route{
		method: http.MethodGet, path: "/v1/orgs", id: "listOrganizations", role: resource.Viewer,
		summary: "List the caller's organizations",
	}, s.listOrganizations)
	handle(s, route{
		method: http.MethodGet, path: organizationPath, id: "getOrganization", role: resource.Viewer,
		summary: "Get an organization",
	}, func(ctx context.Context, in *InOrganization) (*body[resource.Organization], error) {
		return ok(s.DB.Organizations.Get(ctx, in.Org))
	})
	handle(s, route{
		method: http.MethodPut, path: organizationPath, id: "setOrganization", role: resource.Operator,
		summary: "Make or change an organization", takes: reflect.TypeFor[resource.Organization](),
	}, s.setOrganization)
	handle(s, route{
		method: http.MethodDelete, path: organizationPath, id: "deleteOrganization", role: resource.Operator,
		summary: "Delete an organization that has no clusters",
	}, s.deleteOrganization)

	handle(s, route{
		method: http.MethodGet, path: accountsPath, id: "listCloudAccounts", role: resource.Viewer,
		summary: "List cloud accounts",
	}, func(ctx context.Context, in *InOrganization) (*body[resource.Page[resource.CloudAccount]], error) {
		return whole(s.DB.CloudAccounts.List(ctx, in.Org))
	})
	handle(s, route{
		method: http.MethodGet, path: accountsPath + "/{name}", id: "getCloudAccount", role: resource.Viewer,
		summary: "Get a cloud account",
	}, func(ctx context.Context, in *Named) (*body[resource.CloudAccount], error) {
		account, err := s.DB.CloudAccounts.Get(ctx, in.Org, in.Name)
		return ok(resource.CloudAccount{Name: in.Name, Account: account}, orNotFound(err, "cloud account", in.Name))
	})
	handle(s, route{
		method: http.MethodPut, path: accountsPath + "/{name}", id: "setCloudAccount", role: resource.Admin,
		summary: "Make or change a cloud account", takes: reflect.TypeFor[resource.CloudAccount](),
	}, s.setCloudAccount)
	handle(s, route{
		method: http.MethodDelete, path: accountsPath + "/{name}", id: "deleteCloudAccount", role: resource.Admin,
		summary: "Delete a cloud account that no cluster uses",
	}, func(ctx context.Context, in *Named) (*struct{}, error) {
		return nil, orNotFound(s.DB.CloudAccounts.Delete(ctx, in.Org, in.Name), "cloud account", in.Name)
	})
}

// whole returns a list that is short enough to be one page.
func whole[T any](items []T, err error) (*body[resource.Page[T]], error) {
	return ok(resource.Page[T]{Items: append([]T{}, items...)}, err)
}

func orNotFound(err error, kind, name string) error {
	if errors.Is(err, postgres.ErrNotFound) {
		return failure.New(failure.NotFound, "there is no %s %.60q", kind, name)
	}
	return err
}

// nameFromPath checks the name in a path, which a body may repeat.
func nameFromPath(problems *document.Problems, inPath string, inBody *string) {
	if *inBody != "" && *inBody != inPath {
		problems.Add("name", "is %q, but the request is for %q", *inBody, inPath)
	}
	*inBody = inPath
	problems.Merge(cluster.ValidateName("name", inPath))
}

func (s *Server) listOrganizations(ctx context.Context, in *Paging) (*body[resource.Page[resource.Organization]], error) {
	var own []string
	if caller := callerOf(ctx); !caller.Operator {
		own = slices.AppendSeq([]string{}, maps.Keys(caller.Roles))
	}
	after, err := in.after()
	if err != nil {
		return nil, err
	}
	found, err := s.DB.Organizations.List(ctx, own, after, in.Limit+1)
	return ok(paged(found, *in, func(o resource.Organization) string { return o.Name }), err)
}

func (s *Server) setOrganization(ctx context.Context, in *organizationBody) (*body[resource.Organization], error) {
	organization, problems := document.Decode[resource.Organization](in.RawBody)
	nameFromPath(&problems, in.Org, &organization.Name)
	problems.Merge(cluster.Validate(cluster.Spec{Name: in.Org, Description: organization.Description}))
	if name := organization.ManagementCluster; name != "" {
		if _, err := s.DB.ManagementClusters.Get(ctx, name); errors.Is(err, postgres.ErrNotFound) {
			problems.Add("managementCluster", "%v", registry.NotFound(name))
		}
	}
	if problems.Merge(cluster.ValidateAddressPools(organization.AddressPools)); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	if err := s.DB.Organizations.Save(ctx, organization); err != nil {
		return nil, err
	}
	return ok(s.DB.Organizations.Get(ctx, in.Org))
}

// deleteOrganization removes the secrets while the organization is still locked, so that a request
// that is cut off can be made again, and no later organization of the name inherits them.
func (s *Server) deleteOrganization(ctx context.Context, in *InOrganization) (*struct{}, error) {
	if in.Org == cluster.DefaultOrganization {
		return nil, failure.New(failure.Protected, "the organization default cannot be deleted: files that name none belong to it")
	}
	if err := s.checkPoolIsEmpty(ctx, in.Org); err != nil {
		return nil, orNotFound(err, "organization", in.Org)
	}
	return nil, orNotFound(s.DB.Organizations.Delete(ctx, in.Org, func() error {
		secrets, err := s.Management.Home.Secrets.List(ctx, in.Org)
		for _, secret := range secrets {
			err = errors.Join(err, s.Management.Home.Secrets.Delete(ctx, in.Org, secret.Name))
		}
		return errors.Join(err, s.Management.Home.Secrets.DeleteBackupKey(ctx, in.Org))
	}), "organization", in.Org)
}

// credentialName matches the variables that an account must not hold in the clear.
var credentialName = regexp.MustCompile(`(?i)password|secret|token|credential|private|api_?key|access_?key`)

func (s *Server) setCloudAccount(ctx context.Context, in *namedBody) (*body[resource.CloudAccount], error) {
	account, problems := document.Decode[resource.CloudAccount](in.RawBody)
	nameFromPath(&problems, in.Name, &account.Name)
	problems.Merge(cluster.ValidateName("provider", account.Provider))
	problems.Merge(cluster.ValidateSecrets(account))
	if identity := account.Identity; identity != (cluster.Identity{}) && (identity.Kind == "" || identity.Name == "") {
		problems.Add("identity", "needs a kind and a name")
	}
	for _, name := range slices.Sorted(maps.Keys(account.Variables)) {
		if credentialName.MatchString(name) && !strings.HasSuffix(name, "_NAME") && !cluster.IsSecret(account.Variables[name]) {
			problems.Add("variables."+name, "looks like a credential, so it must be {secretRef: NAME}; store it with slipway secret set")
		}
	}
	for _, name := range cluster.SecretNames(account) {
		if _, err := s.Management.Home.Secrets.Value(ctx, in.Org, name); failure.ReasonOf(err) != "" {
			problems.Merge(document.Problems{{Field: "secretRef", Message: err.Error()}})
		}
	}
	if len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	// Identity objects belong to the whole management cluster, so an admin could name another team's.
	if old, _ := s.DB.CloudAccounts.Get(ctx, in.Org, in.Name); account.Identity != old.Identity && !callerOf(ctx).Operator {
		return nil, failure.New(failure.Forbidden, "only an operator can set or remove a cloud account's identity")
	}
	return ok(account, s.DB.CloudAccounts.Save(ctx, in.Org, account))
}
