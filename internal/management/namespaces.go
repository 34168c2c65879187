package management

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Namespaces makes and removes clusters' namespaces, and finds what a delete leaves.
type Namespaces struct{ conn }

// Ensure makes the cluster's namespace. Only one step of an operation calls it, so that a
// late attempt of any other cannot bring a deleted cluster's namespace back.
func (m Namespaces) Ensure(ctx context.Context, ref ownership.Ref, organization string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ref.Namespace(), Labels: ref.OwnerLabels()}}
	namespace.Labels[ownership.OrganizationLabel] = organization
	err := m.kube.Create(ctx, namespace)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	if err := m.kube.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); err != nil {
		return err
	}
	if !ref.Owns(namespace) {
		return failure.New(failure.NotOurs, "the namespace %s exists, and is not this cluster's; remove it, then retry", namespace.Name)
	}
	if !namespace.DeletionTimestamp.IsZero() {
		return fmt.Errorf("the namespace %s is being deleted", namespace.Name)
	}
	return nil
}

// namespaceOf returns the cluster's namespace, or nil if there is none that has its owner label.
func namespaceOf(ctx context.Context, reader client.Reader, ref ownership.Ref) (*corev1.Namespace, error) {
	var namespace corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: ref.Namespace()}, &namespace); err != nil || !ref.Owns(&namespace) {
		return nil, client.IgnoreNotFound(err)
	}
	return &namespace, nil
}

// Delete asks for the deletion of the cluster's namespace, and says how far that is.
func (m Namespaces) Delete(ctx context.Context, ref ownership.Ref) (contract.WaitStatus, error) {
	namespace, err := namespaceOf(ctx, m.reader, ref)
	if namespace == nil {
		return contract.WaitStatus{Done: err == nil}, err
	}
	if namespace.DeletionTimestamp.IsZero() {
		err = ignoreAbsent(m.kube.Delete(ctx, namespace, client.Preconditions{UID: &namespace.UID}))
	}
	message := "the namespace " + ref.Namespace()
	for _, c := range namespace.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			message += "; " + c.Message
		}
	}
	return waiting("%s", message), err
}

// Stuck is an object that is being deleted, and that finalizers hold.
type Stuck struct{ metav1.PartialObjectMetadata }

func (s Stuck) String() string {
	return fmt.Sprintf("%s/%s (finalizer %s)", s.Kind, s.Name, strings.Join(s.Finalizers, ", "))
}

// FindStuck returns what finalizers hold in the cluster's namespace, of the kinds that Slipway may read.
func (m Namespaces) FindStuck(ctx context.Context, ref ownership.Ref) ([]Stuck, error) {
	if namespace, err := namespaceOf(ctx, m.kube, ref); namespace == nil && !ref.Adopted() {
		return nil, err
	}
	lists, err := discovery.ServerPreferredNamespacedResources(m.clientset.Discovery())
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var stuck []Stuck
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "patch"}}, lists) {
		for _, served := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, served.Kind).GroupKind()
			items, err := m.listKind(ctx, kind, client.InNamespace(ref.Namespace()))
			if err != nil && !apierrors.IsForbidden(err) {
				return nil, err
			}
			for _, item := range items {
				if !item.DeletionTimestamp.IsZero() && len(item.Finalizers) > 0 && belongsTo(ref, &item) {
					stuck = append(stuck, Stuck{item})
				}
			}
		}
	}
	// The last to be deleted is what the others wait for.
	slices.SortStableFunc(stuck, func(a, b Stuck) int { return b.DeletionTimestamp.Compare(a.DeletionTimestamp.Time) })
	return stuck, nil
}

// ProviderIDs returns the names by which its provider knows what an object stands for.
func (m Namespaces) ProviderIDs(ctx context.Context, s Stuck) ([]string, error) {
	object := &manifest.Object{}
	object.SetGroupVersionKind(s.GroupVersionKind())
	if err := m.kube.Get(ctx, client.ObjectKeyFromObject(&s.PartialObjectMetadata), object); err != nil {
		return nil, ignoreAbsent(err)
	}
	// These are the fields of Cluster API's contracts for machine pools and for machines.
	ids, _, _ := unstructured.NestedStringSlice(object.Object, "spec", "providerIDList")
	if id, _, _ := unstructured.NestedString(object.Object, "spec", "providerID"); id != "" {
		ids = append(ids, id)
	}
	for i, id := range ids {
		ids[i] = oneLine(id)
	}
	return ids, nil
}

// RemoveFinalizers removes an object's finalizers. What they guarded is then nobody's to clean up.
func (m Namespaces) RemoveFinalizers(ctx context.Context, s Stuck) error {
	return m.mergePatch(ctx, &s.PartialObjectMetadata, `{"metadata": {"finalizers": null}}`)
}

// Leftovers lists what still has the cluster's owner label.
func (m Namespaces) Leftovers(ctx context.Context, ref ownership.Ref) ([]string, error) {
	var found []string
	var bindings rbacv1.ClusterRoleBindingList
	var tombstones corev1.ConfigMapList
	namespace, namespaceErr := namespaceOf(ctx, m.kube, ref)
	tokens, tokensErr := Enrolment(m).tokenSecrets(ctx, ref)
	err := errors.Join(namespaceErr, tokensErr,
		m.kube.List(ctx, &bindings, client.MatchingLabels(ref.OwnerLabels()), client.HasLabels{clusterv1.ClusterNameLabel}),
		m.kube.List(ctx, &tombstones, client.MatchingLabels(ref.OwnerLabels()), client.HasLabels{enrolment.TombstoneLabel}))
	if namespace != nil {
		found = append(found, "the namespace "+namespace.Name)
	}
	for _, item := range tokens {
		found = append(found, "the Secret kube-system/"+item.Name)
	}
	for _, item := range bindings.Items {
		found = append(found, "the ClusterRoleBinding "+item.Name)
	}
	for _, item := range tombstones.Items {
		found = append(found, describeTombstone(item))
	}
	return found, err
}

// ClusterIDs returns the ID of every cluster that has a namespace or a token.
func (m Namespaces) ClusterIDs(ctx context.Context) ([]string, error) {
	namespaces, err := m.listKind(ctx, schema.GroupKind{Kind: "Namespace"}, client.HasLabels{ownership.ClusterIDLabel})
	tokens, tokensErr := m.listKind(ctx, schema.GroupKind{Kind: "Secret"},
		client.InNamespace(metav1.NamespaceSystem), client.HasLabels{ownership.ClusterIDLabel})
	var ids []string
	for _, item := range append(namespaces, tokens...) {
		ids = append(ids, item.Labels[ownership.ClusterIDLabel])
	}
	slices.Sort(ids)
	return slices.Compact(ids), errors.Join(err, tokensErr)
}
