package move

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

// A kind is one that a management cluster serves.
type kind struct {
	schema.GroupVersionKind

	namespaced bool
	// provider is the one that has brought it, and clusterAPI is set if its objects move with their cluster.
	provider   string
	clusterAPI bool
}

// alwaysMoved are the built-in kinds that have a cluster's secrets and its hosts' heartbeats.
var alwaysMoved = []schema.GroupKind{{Kind: "Secret"}, {Kind: "ConfigMap"}, leaseKind}

var (
	clusterKind = clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind).GroupKind()
	classKind   = clusterv1.GroupVersion.WithKind(clusterv1.ClusterClassKind).GroupKind()
	machineKind = clusterv1.GroupVersion.WithKind("Machine").GroupKind()
	hostKind    = hosts.GroupVersion.WithKind("SlipwayHost").GroupKind()
	policyKind  = hosts.GroupVersion.WithKind("SlipwayHostPolicy").GroupKind()
	leaseKind   = schema.GroupKind{Group: "coordination.k8s.io", Kind: "Lease"}
)

func kindOf(o *manifest.Object) schema.GroupKind { return o.GroupVersionKind().GroupKind() }

func (s *Side) served(ctx context.Context) ([]kind, error) {
	if s.kinds != nil {
		return s.kinds, nil
	}
	definitions := metav1.PartialObjectMetadataList{
		TypeMeta: metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinitionList"},
	}
	if err := s.Kube.List(ctx, &definitions); err != nil {
		return nil, err
	}
	labels := map[string]map[string]string{}
	for _, d := range definitions.Items {
		labels[d.Name] = d.Labels
	}
	// Only an aggregated API, such as that of metrics, fails by itself, and none of those has anything to move.
	lists, err := s.Clientset.Discovery().ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	for _, list := range lists {
		for _, r := range list.APIResources {
			k := kind{GroupVersionKind: schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind), namespaced: r.Namespaced}
			has := labels[r.Name+"."+k.Group]
			_, ofProvider := has[clusterctlv1.ClusterctlLabel]
			k.provider = has[clusterv1.ProviderNameLabel]
			k.clusterAPI = (ofProvider || strings.HasSuffix(k.Group, clusterv1.GroupVersion.Group)) &&
				has[clusterctlv1.ClusterctlCoreLabel] == "" && k.Group != clusterctlv1.GroupVersion.Group
			s.kinds = append(s.kinds, k)
		}
	}
	return s.kinds, nil
}

// A key names an object, in whichever management cluster.
type key struct {
	schema.GroupKind
	client.ObjectKey
}

func keyOf(o *manifest.Object) key { return key{kindOf(o), client.ObjectKeyFromObject(o)} }

// Objects are what a management cluster has in a cluster's namespace, and of that cluster's elsewhere.
type Objects struct {
	// Namespace is nil if there is none.
	Namespace *corev1.Namespace
	// Own go with the cluster. Shared are those that it needs, and that other clusters of its namespace may need too.
	Own, Shared []*manifest.Object

	all map[key]*manifest.Object
}

func (found Objects) cluster(ref ownership.Ref) *manifest.Object {
	return found.all[key{clusterKind, ref.Key()}]
}

// Collect reads all the objects of a cluster.
func (s *Side) Collect(ctx context.Context, ref ownership.Ref, more ...schema.GroupKind) (Objects, error) {
	found, err := s.InNamespace(ctx, ref, slices.Concat(alwaysMoved, more)...)
	if err != nil {
		return found, err
	}
	namespace := &corev1.Namespace{}
	if err := s.Kube.Get(ctx, client.ObjectKey{Name: ref.Namespace()}, namespace); err == nil {
		found.Namespace = namespace
	} else if !apierrors.IsNotFound(err) {
		return found, err
	}
	outside, err := s.outside(ctx, ref)
	for _, o := range outside {
		found.Own, found.all[keyOf(o)] = append(found.Own, o), o
	}
	return found, err
}

// InNamespace reads those in the cluster's namespace that are of Cluster API's and its providers' kinds, or of more.
func (s *Side) InNamespace(ctx context.Context, ref ownership.Ref, more ...schema.GroupKind) (Objects, error) {
	kinds, err := s.served(ctx)
	if err != nil {
		return Objects{}, err
	}
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
		return !k.namespaced || !k.clusterAPI && !slices.Contains(more, k.GroupKind())
	})
	found := Objects{all: map[key]*manifest.Object{}}
	var mu sync.Mutex
	var inside []*manifest.Object
	err = each(kinds, func(k kind) error {
		items, err := s.list(ctx, k.GroupVersionKind, client.InNamespace(ref.Namespace()))
		mu.Lock()
		defer mu.Unlock()
		inside = append(inside, slices.DeleteFunc(items, isLocal)...)
		return err
	})
	slices.SortFunc(inside, func(a, b *manifest.Object) int { return strings.Compare(manifest.Name(a), manifest.Name(b)) })
	if found.Own = inside; ref.Adopted() {
		found.Own, found.Shared = sortOut(ref, inside)
	}
	for _, o := range inside {
		found.all[keyOf(o)] = o
	}
	return found, err
}

func (s *Side) list(ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption) ([]*manifest.Object, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	switch err := s.Kube.List(ctx, &list, options...); {
	case apierrors.IsForbidden(err):
		return nil, failure.New(failure.Rejected,
			"Slipway may not list %s in the management cluster %s; upgrade its chart there, with %q among extraAPIGroups",
			kind.Kind, s.Name, kind.Group)
	case err != nil && !meta.IsNoMatchError(err):
		return nil, err
	}
	items := make([]*manifest.Object, len(list.Items))
	for i := range list.Items {
		items[i] = &list.Items[i]
	}
	return items, nil
}

// isLocal reports whether an object is one that Kubernetes makes for each management cluster anew.
func isLocal(o *manifest.Object) bool {
	return o.GetKind() == "ConfigMap" && o.GetName() == "kube-root-ca.crt" ||
		o.GetKind() == "Secret" && o.Object["type"] == string(corev1.SecretTypeServiceAccountToken)
}

// outside returns the cluster's bootstrap tokens, and its hosts' tombstones with the rights to those.
func (s *Side) outside(ctx context.Context, ref ownership.Ref) ([]*manifest.Object, error) {
	owned := client.MatchingLabels(ref.OwnerLabels())
	tokens, tokensErr := s.list(ctx, corev1.SchemeGroupVersion.WithKind("Secret"), client.InNamespace(metav1.NamespaceSystem), owned,
		client.HasLabels{hosts.RoleLabel})
	tombstones, err := s.list(ctx, corev1.SchemeGroupVersion.WithKind("ConfigMap"), owned, client.HasLabels{enrolment.TombstoneLabel})
	found := slices.Concat(tokens, tombstones)
	for _, tombstone := range tombstones {
		for _, kind := range []string{"Role", "RoleBinding"} {
			right := &manifest.Object{}
			right.SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(kind))
			if getErr := s.Kube.Get(ctx, client.ObjectKeyFromObject(tombstone), right); getErr == nil {
				found = append(found, right)
			} else {
				err = cmp.Or(err, client.IgnoreNotFound(getErr))
			}
		}
	}
	return found, cmp.Or(tokensErr, err)
}

// levels returns the objects in groups, each after those that own its own. The Cluster comes before all but its class, so that
// no controller sees an object without seeing that its cluster is paused.
func levels(objects []*manifest.Object) [][]*manifest.Object {
	byUID, depths := map[types.UID]*manifest.Object{}, map[types.UID]int{}
	for _, o := range objects {
		byUID[o.GetUID()] = o
	}
	var depthOf func(*manifest.Object) int
	depthOf = func(o *manifest.Object) int {
		if depth, known := depths[o.GetUID()]; known {
			return depth
		}
		depth := slices.Index([]bool{kindOf(o) == classKind, kindOf(o) == clusterKind, true}, true)
		// Noted first, so that objects that own each other end the search.
		depths[o.GetUID()] = depth
		for _, owner := range o.GetOwnerReferences() {
			if byUID[owner.UID] != nil {
				depth = max(depth, depthOf(byUID[owner.UID])+1)
			}
		}
		if o.GetKind() == "RoleBinding" {
			depth++
		}
		depths[o.GetUID()] = depth
		return depth
	}
	groups := map[int][]*manifest.Object{}
	for _, o := range objects {
		groups[depthOf(o)] = append(groups[depthOf(o)], o)
	}
	var ordered [][]*manifest.Object
	for _, depth := range slices.Sorted(maps.Keys(groups)) {
		ordered = append(ordered, groups[depth])
	}
	return ordered
}

// walk calls visit for each field below a JSON value, with the mapping that has it.
func walk(value any, visit func(holder map[string]any, field string)) {
	switch v := value.(type) {
	case map[string]any:
		for field, inner := range v {
			visit(v, field)
			walk(inner, visit)
		}
	case []any:
		for _, item := range v {
			walk(item, visit)
		}
	}
}
