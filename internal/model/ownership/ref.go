package ownership

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/enrolment"
)

// A Ref names one cluster.
type Ref struct {
	Organization, Name, ID string
	// AdoptedIn is the namespace of an adopted cluster. That is not Slipway's, and may have other clusters.
	AdoptedIn string
}

// Namespace returns where the cluster's objects are in the management cluster.
func (r Ref) Namespace() string { return cmp.Or(r.AdoptedIn, Namespace(r.Name, r.ID)) }

// Adopted reports whether the cluster's namespace is not Slipway's own.
func (r Ref) Adopted() bool { return r.AdoptedIn != "" }

// Key returns the key of the objects that are named for the cluster, such as its Cluster.
func (r Ref) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Namespace(), Name: r.Name}
}

// OwnerLabels returns the labels of everything that belongs to the cluster.
func (r Ref) OwnerLabels() map[string]string { return map[string]string{ClusterIDLabel: r.ID} }

// Owns reports whether an object has the cluster's owner label.
func (r Ref) Owns(object metav1.Object) bool { return object.GetLabels()[ClusterIDLabel] == r.ID }

// Scope returns what a token of the role lets a host enrol for.
func (r Ref) Scope(role string) enrolment.Scope {
	return enrolment.Scope{Namespace: r.Namespace(), Cluster: r.Name, Role: role}
}

// PoolOf returns what stands for an organization's pool of hosts. A later organization of the same name has another.
func PoolOf(organization string, created time.Time) Ref {
	digest := sha256.Sum256(fmt.Appendf(nil, "%s %d", organization, created.UnixMicro()))
	return Ref{Organization: organization, Name: enrolment.PoolName, ID: fmt.Sprintf("%s%x", enrolment.PoolIDPrefix, digest[:8])}
}

// IsPool reports whether an ID is a pool's, and not a cluster's.
func IsPool(id string) bool { return strings.HasPrefix(id, enrolment.PoolIDPrefix) }
