package management

import (
	"cmp"
	"context"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

// An adopted cluster may share its namespace. What is read there is therefore chosen by Cluster API's label for the cluster's name.

func objectsOf(ref ownership.Ref) []client.ListOption {
	options := []client.ListOption{client.InNamespace(ref.Namespace())}
	if ref.Adopted() {
		options = append(options, client.MatchingLabels{clusterv1.ClusterNameLabel: ref.Name})
	}
	return options
}

// belongsTo is for an object in the cluster's namespace.
func belongsTo(ref ownership.Ref, o metav1.Object) bool {
	return !ref.Adopted() || ref.Owns(o) || o.GetLabels()[clusterv1.ClusterNameLabel] == ref.Name
}

// mentionOf returns what a controller's log has in each line about a cluster.
func mentionOf(ref ownership.Ref) string {
	if ref.Adopted() {
		return `"` + ref.Key().String() + `"`
	}
	return ref.Namespace()
}

func knownSecretsOf(ref ownership.Ref) string {
	if ref.Adopted() {
		return knownSecretsName + "." + ref.ID
	}
	return knownSecretsName
}

func (m Diagnostics) withoutNeighbours(ctx context.Context, ref ownership.Ref, events []corev1.Event) ([]corev1.Event, error) {
	v, err := Clusters(m).snapshot(ctx, ref, nil)
	own := v.Conditions()
	return filter(events, func(e corev1.Event) bool {
		_, has := own[e.InvolvedObject.Kind+"/"+e.InvolvedObject.Name]
		return has
	}), err
}

// Exists reports whether there is a Cluster of that name in the namespace.
func (m Clusters) Exists(ctx context.Context, ref ownership.Ref) (bool, error) {
	err := m.kube.Get(ctx, ref.Key(), &clusterv1.Cluster{})
	return err == nil, ignoreAbsent(err)
}

// CheckOwned fails if the Cluster that has an adopted cluster's name is no longer Slipway's.
func (v Snapshot) CheckOwned() error {
	if !v.Adopted() || v.Cluster == nil || v.Owns(v.Cluster) {
		return nil
	}
	return failure.New(failure.NotOurs, "the Cluster %s lacks the label %s=%s, so it may be another's; "+
		"put that label back, or have Slipway forget the cluster with slipway release", v.Key(), ownership.ClusterIDLabel, v.ID)
}

// Passwords returns those that the cluster's SlipwayHostPolicy names, by key.
func (m Hosts) Passwords(ctx context.Context, ref ownership.Ref) (map[string][]byte, error) {
	var policy hosts.SlipwayHostPolicy
	var secret corev1.Secret
	err := m.kube.Get(ctx, ref.Key(), &policy)
	if name := policy.Spec.CredentialsSecretName; name != "" {
		err = m.kube.Get(ctx, client.ObjectKey{Namespace: ref.Namespace(), Name: name}, &secret)
	}
	return secret.Data, ignoreAbsent(err)
}

// Claim gives the owner label to those of a revision's objects that exist, and to the cluster's hosts. It fails for one that
// has another cluster's.
func (m Manifests) Claim(ctx context.Context, set ManifestSet) error {
	enrolled, err := listHosts(ctx, m.kube, set.Ref, nil)
	var objects []client.Object
	for _, o := range slices.Backward(set.Objects) {
		live, getErr := m.applier(set).Get(ctx, o)
		if err = cmp.Or(err, getErr); live != nil {
			objects = append(objects, live)
		}
	}
	for i := range enrolled {
		objects = append(objects, &enrolled[i])
	}
	for i := 0; err == nil && i < len(objects); i++ {
		if o := objects[i]; o.GetLabels()[ownership.ClusterIDLabel] != "" && !set.Owns(o) {
			return failure.New(failure.NotOurs, "%s has the label %s of another cluster", o.GetName(), ownership.ClusterIDLabel)
		}
		err = m.mergePatch(ctx, objects[i], `{"metadata": {"labels": {%q: %q}}}`, ownership.ClusterIDLabel, set.ID)
	}
	return err
}

// TakeFields must follow an adoption's apply. It drops the field managers of the people and tools that wrote the objects before,
// since an apply removes no field that another manager has too. What Slipway does not apply stays, with no manager.
func (m Manifests) TakeFields(ctx context.Context, set ManifestSet) error {
	for _, o := range set.Objects {
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			live, err := m.applier(set).Get(ctx, o)
			if live == nil || !set.Owns(live) {
				return err
			}
			taken := live.DeepCopy()
			taken.SetManagedFields(filter(live.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool {
				return f.Manager == ownership.FieldManager || f.Subresource != "" || manifest.IsController(live, f.Manager)
			}))
			return m.kube.Patch(ctx, taken, client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Disown takes the owner label off those of the objects that have it, and off the cluster's namespace.
// Slipway then changes and deletes none of them.
func (m Manifests) Disown(ctx context.Context, ref ownership.Ref, objects []*manifest.Object) error {
	var all []client.Object
	namespace, err := namespaceOf(ctx, m.kube, ref)
	if namespace != nil {
		all = append(all, namespace)
	}
	for _, o := range objects {
		all = append(all, o)
	}
	for _, o := range all {
		if err == nil && ref.Owns(o) {
			err = m.mergePatch(ctx, o, `{"metadata": {"labels": {%q: null, %q: null}, "annotations": {%q: null}}}`,
				ownership.ClusterIDLabel, ownership.OrganizationLabel, ownership.RevisionAnnotation)
		}
	}
	if err != nil {
		return err
	}
	return ClusterSecrets(m).Forget(ctx, ref)
}

// Forget removes what Remember has kept, where the cluster's namespace stays.
func (m ClusterSecrets) Forget(ctx context.Context, ref ownership.Ref) error {
	return ignoreAbsent(m.kube.Delete(ctx,
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace(), Name: knownSecretsOf(ref)}}))
}

// RemoveAll deletes every object of these kinds that any revision has applied, where the cluster's namespace stays.
func (m Manifests) RemoveAll(ctx context.Context, ref ownership.Ref, kinds []schema.GroupKind) error {
	if err := m.Prune(ctx, ManifestSet{Ref: ref, Revision: ownership.Revision{Stamp: math.MaxInt64}}, kinds); err != nil {
		return err
	}
	return ClusterSecrets(m).Forget(ctx, ref)
}
