package enrolment

import (
	"cmp"
	"encoding/json"
	"strings"

	hosts "github.com/slipway/slipway/hosts/api"
)

const (
	// GatewayPath ends the URL of a server that is the gateway.
	GatewayPath = "/gateway"
	// GatewaySigner signs nothing. The gateway knows a host by its key, so an approval is all that the host needs.
	GatewaySigner = "slipway.dev/gateway"
	// AccountNamespace has the names of the ServiceAccounts that the gateway acts as. RBAC can limit impersonation
	// to a namespace's ServiceAccounts, but not to the users that have a prefix. The accounts need not exist.
	AccountNamespace = "slipway-hosts"
	// TokenAccount is who the gateway acts as for a bootstrap token.
	TokenAccount = accountPrefix + "enrolment"
	// TokenGroupsExtra is the attribute of that user in which the token's groups travel.
	TokenGroupsExtra = "slipway.dev/groups"
	// KeyIDAnnotation is on a tombstone, so that the gateway still knows the host that it is for.
	KeyIDAnnotation = "slipway.dev/key-id"

	// GatewaySecret is in the namespace of each cluster that has used the gateway.
	GatewaySecret = "slipway.gateway"
	// ProxyURLKey is its key with the address and the credential by which the cluster is reached.
	ProxyURLKey = "proxy-url"
	// ServersAnnotation is on that Secret, and has the installation's Servers in JSON.
	ServersAnnotation = "slipway.dev/servers"

	accountPrefix = "system:serviceaccount:" + AccountNamespace + ":"
)

// Servers are the two ways by which a host can reach the management cluster.
type Servers struct {
	Gateway hosts.Server `json:"gateway"`
	Direct  hosts.Server `json:"direct"`
}

// ServersIn reads them from the annotations of a GatewaySecret, and reports whether they are there.
func ServersIn(annotations map[string]string) (Servers, bool) {
	var servers Servers
	err := json.Unmarshal([]byte(annotations[ServersAnnotation]), &servers)
	return servers, err == nil
}

// IsGateway reports whether a server's URL is that of the gateway.
func IsGateway(url string) bool { return strings.HasSuffix(url, GatewayPath) }

// Account returns the user that the gateway acts as for the host. It has the same roles as User.
func (i Identity) Account() string { return accountPrefix + i.ObjectName() }

// IsAccount reports whether a user is one that the gateway acts as.
func IsAccount(user string) bool { return strings.HasPrefix(user, accountPrefix) }

// KeyID returns the digest of the key that a host has now.
func KeyID(h hosts.SlipwayHost) string {
	return cmp.Or(h.Status.Agent.KeyID, h.Spec.KeyID, h.Spec.EnrolmentID)
}
