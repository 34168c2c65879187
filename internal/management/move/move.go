// Package move takes a cluster's objects from one management cluster to another, in steps that can each run again. The source is
// paused before anything is copied, and the copy stays paused until the record has changed hands, so no two ever act on it.
package move

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

// concurrency is how many objects are written at once.
const concurrency = 16

// A Side is one management cluster, for one attempt of a step.
type Side struct {
	*management.Client

	Name  string
	kinds []kind
}

// At returns the side of a management cluster.
func At(name string, m *management.Client) *Side { return &Side{Client: m, Name: name} }

// A Marker says that a move has begun to change something of a cluster's in a management cluster. It is the first thing that is
// made there and the last that is removed. Without one, nothing is ever removed, whatever a restored database says.
type Marker struct {
	ownership.Ref

	// Move is the move's ID.
	Move string
}

// markerLabel is on the ConfigMap of each Marker.
const markerLabel = "slipway.dev/move-marker"

func (s *Side) markerOf(ref ownership.Ref) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.Namespace, Name: "move." + ref.ID, Labels: map[string]string{markerLabel: "true"},
	}}
}

func markerIn(c corev1.ConfigMap) Marker {
	d := c.Data
	return Marker{ownership.Ref{Organization: d["organization"], Name: d["name"], ID: d["id"], AdoptedIn: d["adoptedIn"]}, d["move"]}
}

// Mark leaves a marker, unless the cluster has one here.
func (s *Side) Mark(ctx context.Context, m Marker) error {
	c := s.markerOf(m.Ref)
	c.Data = map[string]string{"organization": m.Organization, "name": m.Name, "id": m.ID, "adoptedIn": m.AdoptedIn, "move": m.Move}
	return client.IgnoreAlreadyExists(s.Kube.Create(ctx, c))
}

// Marker returns a cluster's. Its Move is empty if there is none.
func (s *Side) Marker(ctx context.Context, ref ownership.Ref) (Marker, error) {
	c := s.markerOf(ref)
	err := s.Kube.Get(ctx, client.ObjectKeyFromObject(c), c)
	return markerIn(*c), client.IgnoreNotFound(err)
}

// Markers returns all that are here.
func (s *Side) Markers(ctx context.Context) ([]Marker, error) {
	var list corev1.ConfigMapList
	err := s.Kube.List(ctx, &list, client.InNamespace(s.Namespace), client.HasLabels{markerLabel})
	var all []Marker
	for _, c := range list.Items {
		all = append(all, markerIn(c))
	}
	return all, err
}

func (s *Side) unmark(ctx context.Context, m Marker) error {
	c := s.markerOf(m.Ref)
	if err := s.Kube.Get(ctx, client.ObjectKeyFromObject(c), c); err != nil || markerIn(*c).Move != m.Move {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(s.Kube.Delete(ctx, c, client.Preconditions{UID: &c.UID}))
}

// A Move is that of one cluster, or of one pool of hosts.
type Move struct {
	Marker

	From, To *Side
	// Kinds are those that the cluster's manifests have, besides Cluster API's and its providers'.
	Kinds []schema.GroupKind
	// Fence fails once the step may no longer write. It is called between reading and writing, and the writes name the
	// versions that were read, so an attempt that is late undoes nothing.
	Fence func(context.Context) error
}

var done = contract.WaitStatus{Done: true}

func waiting(format string, args ...any) contract.WaitStatus {
	return contract.WaitStatus{Message: fmt.Sprintf(format, args...)}
}

// each calls do for some of the items at once, and returns the first error.
func each[T any](items []T, do func(T) error) error {
	var calls errgroup.Group
	calls.SetLimit(concurrency)
	for _, item := range items {
		calls.Go(func() error { return do(item) })
	}
	return calls.Wait()
}

// change patches an object, unless it has changed since it was read.
func (s *Side) change(ctx context.Context, o *manifest.Object, edit func(*manifest.Object)) error {
	changed := o.DeepCopy()
	edit(changed)
	return client.IgnoreNotFound(s.Kube.Patch(ctx, changed, client.MergeFromWithOptions(o, client.MergeFromWithOptimisticLock{}), manager))
}

// manager has the fields that a move writes, until it has put the source's managers back.
const manager = client.FieldOwner("slipway-move")
