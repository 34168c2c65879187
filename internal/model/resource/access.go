package resource

import (
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
)

// An Organization owns clusters, secrets, cloud accounts and tokens.
type Organization struct {
	Name              string                `json:"name"`
	Description       string                `json:"description,omitempty"`
	AddressPools      []cluster.AddressPool `json:"addressPools,omitempty" doc:"Clusters that leave a range out get one from here."`
	ManagementCluster string                `json:"managementCluster,omitempty" doc:"Where its new clusters go, unless their files say. Default: wherever there is most room."`
	CreatedAt         time.Time             `json:"createdAt,omitzero" readOnly:"true"`
}

// Access is a role in an organization, or over all of them.
type Access string

// The roles, each of which can do all that those before it can.
const (
	Viewer   Access = "viewer"
	Editor   Access = "editor"
	Admin    Access = "admin"
	Operator Access = "operator"
)

// A Caller is who a credential stands for.
type Caller struct {
	Name     string            `json:"name"`
	Operator bool              `json:"operator,omitempty"`
	Roles    map[string]Access `json:"roles,omitempty" doc:"By organization."`
}

// LoginSettings say how a person signs in at the installation's OIDC issuer.
type LoginSettings struct {
	Issuer       string   `json:"issuer"`
	ClientID     string   `json:"clientID"`
	ClientSecret string   `json:"clientSecret,omitempty" doc:"Only for an issuer that gives one to public clients."`
	Scopes       []string `json:"scopes"`
	CA           string   `json:"ca,omitempty" doc:"The PEM certificates to trust for the issuer."`
}

// A SignInLink opens the console as the caller who has asked for it.
type SignInLink struct {
	URL     string    `json:"url" doc:"It works once."`
	Expires time.Time `json:"expires"`
}

// A Token is an API token, without its secret.
type Token struct {
	ID           string     `json:"id"`
	Organization string     `json:"organization,omitempty" doc:"Empty for an operator's."`
	Name         string     `json:"name"`
	Role         Access     `json:"role"`
	CreatedBy    string     `json:"createdBy"`
	CreatedAt    time.Time  `json:"createdAt"`
	ExpiresAt    time.Time  `json:"expiresAt"`
	RevokedAt    *time.Time `json:"revokedAt,omitempty"`
}

// A NewToken asks for an API token.
type NewToken struct {
	Name string `json:"name" doc:"Who or what it is for. Operations record it as their requester."`
	Role Access `json:"role" enum:"viewer,editor,admin,operator"`
	TTL  string `json:"ttl,omitempty" doc:"Such as 24h. Default: 90 days. At most a year."`
}

// An IssuedToken is the only answer that holds a token's secret.
type IssuedToken struct {
	Token

	Secret string `json:"secret"`
}

// A CloudAccount lets an organization's clusters use a provider.
type CloudAccount struct {
	Name string `json:"name"`

	cluster.Account
}

// A Secret is a value that cluster files name. No route returns the value.
type Secret struct {
	Name              string    `json:"name"`
	UpdatedAt         time.Time `json:"updatedAt"`
	AllowedInClusters bool      `json:"allowedInClusters,omitempty" doc:"For a shared secret: templates may put it into clusters, whose users can then read it."`
}

// A Template describes a stack template.
type Template struct {
	Name            string `json:"name"`
	Description     string `json:"description,omitempty"`
	Provider        string `json:"provider"`
	RequiresAccount bool   `json:"requiresAccount,omitempty"`
	Revision        string `json:"revision" doc:"What a cluster file's templateRevision pins."`

	cluster.Releases

	Variables []Variable `json:"variables,omitempty"`
	Addons    []string   `json:"addons,omitempty"`
	Pools     []string   `json:"pools,omitempty" doc:"What a pool's from can name. The first is the default."`
}

// A Variable is one that a template takes.
type Variable struct {
	Name     string `json:"name"`
	Required bool   `json:"required,omitempty"`
	Default  string `json:"default,omitempty"`
}

// Version says which build a server is.
type Version struct {
	Version string `json:"version"`
}

// A SecretValue is what a secret is set to.
type SecretValue struct {
	Value string `json:"value" doc:"Text of up to 256 KiB."`
}
