// Package enrolment is what the API, the worker, the provider and the agent must agree on for a
// host to join: what a token allows, what a host is called, and where its things are.
package enrolment

import (
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/keyutil"

	hosts "github.com/slipway/slipway/hosts/api"
)

const (
	// TokenGroup is the group of every Slipway bootstrap token. It may ask for a certificate.
	TokenGroup = "system:bootstrappers:slipway"
	// MachineIDAnnotation carries a digest of the host's machine ID on its certificate request.
	MachineIDAnnotation = "slipway.dev/machine-id"
	// TombstoneLabel is on every tombstone. Its value is the host's name.
	TombstoneLabel = "slipway.dev/released-host"
	// BootstrapKey is the key of the bootstrap data in a host's Secret.
	BootstrapKey = "bootstrap"
	// LeaseDuration is how long a host may go unheard before it counts as silent.
	LeaseDuration = 40 * time.Second
	// CertificateLifetime is the longest that a host's certificate may last.
	CertificateLifetime = 365 * 24 * time.Hour

	userPrefix = "slipway:host:"
)

// A Scope is what a token lets a host enrol for. It travels as one of the token's groups, which
// the API server copies into each certificate request and the requester cannot choose.
type Scope struct {
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Role      string `json:"role"`
}

// Group returns the group that stands for the scope.
func (s Scope) Group() string {
	return strings.Join([]string{TokenGroup, s.Namespace, s.Cluster, s.Role}, ":")
}

// ScopeOf finds the scope among a requester's groups.
func ScopeOf(groups []string) (Scope, bool) {
	for _, group := range groups {
		if parts, ok := split(group, TokenGroup+":"); ok {
			return Scope{Namespace: parts[0], Cluster: parts[1], Role: parts[2]}, true
		}
	}
	return Scope{}, false
}

// An Identity is one enrolment of one host.
type Identity struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	ID        string `json:"id"`
}

// IDFor derives an enrolment's ID from its first public key, in PKIX form. Nobody without that key
// can ask for the same identity, even with a token.
func IDFor(publicKey []byte) string {
	sum := sha256.Sum256(publicKey)
	return hex.EncodeToString(sum[:12])
}

// ParseKey returns a host's private key, which is in PEM, and its public key in PKIX form.
func ParseKey(key []byte) (crypto.Signer, []byte, error) {
	parsed, err := keyutil.ParsePrivateKeyPEM(key)
	signer, ok := parsed.(crypto.Signer)
	if !ok {
		return nil, nil, errors.Join(errors.New("the host's key cannot be read"), err)
	}
	public, err := x509.MarshalPKIXPublicKey(signer.Public())
	return signer, public, err
}

// IdentityOf returns that of a host that has enrolled.
func IdentityOf(h hosts.SlipwayHost) Identity {
	return Identity{Namespace: h.Namespace, Name: h.Name, ID: h.Spec.EnrolmentID}
}

// ScopeOfHost returns what a host has enrolled for.
func ScopeOfHost(h hosts.SlipwayHost) Scope {
	return Scope{Namespace: h.Namespace, Cluster: h.Spec.ClusterName, Role: h.Spec.Role}
}

// User returns the common name of the host's certificate.
func (i Identity) User() string { return userPrefix + i.Namespace + ":" + i.Name + ":" + i.ID }

// ParseUser is the inverse of User.
func ParseUser(user string) (Identity, bool) {
	parts, ok := split(user, userPrefix)
	if !ok {
		return Identity{}, false
	}
	return Identity{Namespace: parts[0], Name: parts[1], ID: parts[2]}, true
}

// Valid reports whether each part could be that of a host.
func (i Identity) Valid() bool {
	return len(validation.IsDNS1123Label(i.Namespace))+len(validation.IsDNS1123Subdomain(i.Name))+len(validation.IsDNS1123Label(i.ID)) == 0
}

// ObjectName is the name of the host's Secret, Lease, roles, bindings and tombstone.
func (i Identity) ObjectName() string { return "slipway-host-" + i.ID }

func split(name, prefix string) ([]string, bool) {
	rest, ok := strings.CutPrefix(name, prefix)
	parts := strings.Split(rest, ":")
	return parts, ok && len(parts) == 3
}
