package management

import (
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/manifest"
)

// Providers says what is installed in a management cluster.
type Providers struct{ conn }

// A Provider is an entry of clusterctl's inventory. Its name is as in the label cluster.x-k8s.io/provider.
type Provider struct{ Name, Version string }

// List returns those that slipway init or clusterctl has installed, by name.
func (m Providers) List(ctx context.Context) ([]Provider, error) {
	var list clusterctlv1.ProviderList
	err := m.kube.List(ctx, &list)
	var all []Provider
	for _, p := range list.Items {
		all = append(all, Provider{p.ManifestLabel(), p.Version})
	}
	slices.SortFunc(all, func(a, b Provider) int { return strings.Compare(a.Name, b.Name) })
	return all, ignoreAbsent(err)
}

// Lacks returns the first kind of the objects that is not served, or nothing.
func (m Providers) Lacks(objects []*manifest.Object) (string, error) {
	for _, o := range objects {
		if _, err := m.kube.IsObjectNamespaced(o); meta.IsNoMatchError(err) {
			return o.GetKind() + " of " + o.GetAPIVersion(), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", nil
}

// CheckClusterAPI has a Cluster pass through the webhooks, which only running controllers answer.
func (m Providers) CheckClusterAPI(ctx context.Context) error {
	for group, kind := range map[string]string{"": "Cluster", "bootstrap.": "KubeadmConfig", "controlplane.": "KubeadmControlPlane"} {
		if _, err := m.kube.RESTMapper().RESTMapping(schema.GroupKind{Group: group + clusterv1.GroupVersion.Group, Kind: kind},
			clusterv1.GroupVersion.Version); err != nil {
			return err
		}
	}
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: "doctor"}}
	cluster.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{
		APIGroup: hosts.GroupVersion.Group, Kind: "SlipwayCluster", Name: "doctor",
	}
	return m.kube.Create(ctx, cluster, client.DryRunAll)
}

// IsAdmin reports whether the client may do everything.
func (m *Client) IsAdmin(ctx context.Context) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"}
	err := m.Kube.Create(ctx, review)
	return review.Status.Allowed, err
}
