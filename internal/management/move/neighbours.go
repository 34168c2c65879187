package move

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

// sortOut picks an adopted cluster's objects from all that its namespace has.
func sortOut(ref ownership.Ref, all []*manifest.Object) (own, shared []*manifest.Object) {
	byUID, byName, children := map[types.UID]*manifest.Object{}, map[string][]*manifest.Object{}, map[types.UID][]*manifest.Object{}
	for _, o := range all {
		byUID[o.GetUID()], byName[o.GetName()] = o, append(byName[o.GetName()], o)
		for _, owner := range o.GetOwnerReferences() {
			children[owner.UID] = append(children[owner.UID], o)
		}
	}
	namedBy := func(o *manifest.Object) (named []*manifest.Object) {
		walk(o.Object["spec"], func(holder map[string]any, field string) {
			if name, isText := holder[field].(string); isText && (field == "name" || strings.HasSuffix(field, "Name")) {
				named = append(named, byName[name]...)
			}
		})
		return named
	}
	// A Secret or a ConfigMap is also needed by each cluster that names it.
	users := map[types.UID][]string{}
	for _, o := range all {
		of := clustersOf(ref, o, byUID, 0)
		users[o.GetUID()] = append(users[o.GetUID()], of...)
		for _, named := range namedBy(o) {
			if slices.Contains([]string{"Secret", "ConfigMap"}, named.GetKind()) && len(clustersOf(ref, named, byUID, 0)) > 0 {
				users[named.GetUID()] = append(users[named.GetUID()], of...)
			}
		}
	}
	needed := map[types.UID]bool{}
	var next []*manifest.Object
	for _, o := range all {
		switch of := users[o.GetUID()]; {
		case !slices.Contains(of, ref.Name):
		case slices.Min(of) == slices.Max(of):
			own, next, needed[o.GetUID()] = append(own, o), append(next, o), true
		default:
			shared, next, needed[o.GetUID()] = append(shared, o), append(next, o), true
		}
	}
	// What these name or own is needed too, unless it is another cluster's.
	for ; len(next) > 0; next = next[1:] {
		for _, o := range slices.Concat(children[next[0].GetUID()], namedBy(next[0])) {
			if !needed[o.GetUID()] && len(users[o.GetUID()]) == 0 {
				shared, next, needed[o.GetUID()] = append(shared, o), append(next, o), true
			}
		}
	}
	return own, shared
}

// maxOwners is far above the depth of Cluster API's owners, and ends the search among objects that own each other.
const maxOwners = 8

// purposes end the names of the Secrets that Cluster API finds by a cluster's name.
var purposes = []string{"ca", "etcd", "proxy", "sa", "kubeconfig", "apiserver-etcd-client"}

// clustersOf names the clusters that an object belongs to, by its own word or by that of its owners.
func clustersOf(ref ownership.Ref, o *manifest.Object, byUID map[types.UID]*manifest.Object, depth int) []string {
	if kindOf(o) == clusterKind || kindOf(o) == policyKind {
		return []string{o.GetName()}
	}
	named, _, _ := unstructured.NestedString(o.Object, "spec", "clusterName")
	names := []string{named, o.GetLabels()[clusterv1.ClusterNameLabel]}
	// A user's own authorities need no label.
	if purpose, has := strings.CutPrefix(o.GetName(), ref.Name+"-"); ref.Owns(o) ||
		has && o.GetKind() == "Secret" && slices.Contains(purposes, purpose) {
		names = append(names, ref.Name)
	}
	for _, owner := range o.GetOwnerReferences() {
		if byUID[owner.UID] != nil && depth < maxOwners {
			names = append(names, clustersOf(ref, byUID[owner.UID], byUID, depth+1)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(names, func(name string) bool { return name == "" }))))
}
