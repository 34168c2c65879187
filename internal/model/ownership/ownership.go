// Package ownership names what Slipway makes in Kubernetes. Clusters' names are reused, so everything
// carries the cluster's ID, and nothing without it is ever changed or deleted.
package ownership

import (
	"crypto/rand"
	"fmt"
	"strings"
)

const (
	// ClusterIDLabel is the label on everything that belongs to a cluster.
	ClusterIDLabel = "slipway.dev/cluster-id"
	// OrganizationLabel is the label on a cluster's namespace, by which a provider's identity can be kept to one team.
	OrganizationLabel = "slipway.dev/organization"
	// AddonLabel is the label on everything that an add-on put into a cluster. Its value is the add-on's name.
	AddonLabel = "slipway.dev/addon"
	// RevisionAnnotation is the annotation that keeps an object from going back to an older revision.
	RevisionAnnotation = "slipway.dev/revision"
	// ShapeAnnotation is the annotation that passes from a topology to the objects that are made from it.
	ShapeAnnotation = "slipway.dev/shape"
	// BuiltAnnotation is the annotation on a Cluster whose create has succeeded, where a failure would have deleted it.
	BuiltAnnotation = "slipway.dev/built"
	// FieldManager owns the fields that Slipway applies.
	FieldManager = "slipway"
)

// NewID returns the ID of a new cluster. It is never all digits, so YAML reads it as text.
func NewID() string { return "c" + strings.ToLower(rand.Text()[:9]) }

// Namespace returns where a cluster's objects are in the management cluster.
func Namespace(name, id string) string { return "slipway-" + name + "-" + id }

// IDIn returns the ID that Namespace has made a name from.
func IDIn(namespace string) string { return namespace[strings.LastIndex(namespace, "-")+1:] }

// HostCredentials returns the name of the Secret that a cluster's hosts read their passwords from.
func HostCredentials(cluster string) string { return cluster + "-host-credentials" }

// A Revision places a change among a cluster's others. They are ordered by Stamp, a time, because
// a database that is restored from a backup hands out the same numbers again.
type Revision struct {
	Number int
	Stamp  int64
}

func (r Revision) String() string { return fmt.Sprintf("%d/%d", r.Number, r.Stamp) }

// ParseRevision is the inverse of String. Anything else is older than every revision.
func ParseRevision(text string) Revision {
	var r Revision
	_, _ = fmt.Sscanf(text, "%d/%d", &r.Number, &r.Stamp)
	return r
}
