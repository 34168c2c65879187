package render

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
)

// HostSettings returns a cluster's settings as the provider takes them, and the passwords that
// they name, by key.
func HostSettings(c cluster.Resolved) (hosts.HostSettings, map[string]cluster.SecretRef) {
	h, passwords := c.Hosts, map[string]cluster.SecretRef{}
	keyOf := func(key string, password cluster.SecretRef) string {
		if password.Name == "" {
			return ""
		}
		passwords[key] = password
		return key
	}
	settings := hosts.HostSettings{
		Version: c.Version, Mirror: h.Mirror, Interface: h.Interface,
		PodRanges: c.Network.Pods, ServiceRanges: c.Network.Services, FloatingAddress: c.ControlPlane.FloatingAddress,
		BridgeNetwork: slices.Contains(c.TemplateAddons, cluster.PodNetworkAddon), NodeLocalBalancer: c.OnBalancer(), Gateway: c.Gateway(),
		Proxy: hosts.Proxy{
			URL: h.Proxy.URL, NoProxy: h.Proxy.NoProxy, Username: h.Proxy.Username, PasswordKey: keyOf("proxy", h.Proxy.Password),
		},
		Preflight: hosts.Preflight(h.Preflight), MaintenanceWindow: c.Maintenance.Window, TimeZone: c.Maintenance.TimeZone,
	}
	for i, registry := range h.Registries {
		settings.Registries = append(settings.Registries, hosts.Registry{
			Name: registry.Name, Mirror: registry.Mirror, CA: registry.CA,
			Username: registry.Username, PasswordKey: keyOf(fmt.Sprintf("registry-%d", i), registry.Password),
		})
	}
	for _, user := range h.Users {
		settings.Users = append(settings.Users, hosts.User(user))
	}
	if len(passwords) > 0 {
		settings.CredentialsSecretName = ownership.HostCredentials(c.Name)
	}
	return settings, passwords
}

// withHostPolicy puts the cluster's settings in place of the template's policy. That says only whether
// its pod network wants containerd's bridge, and whether hosts are told kube-proxy's mode.
func (r *renderer) withHostPolicy(set objects) (objects, error) {
	settings, passwords := HostSettings(r.Cluster)
	var given hosts.SlipwayHostPolicy
	if o := set.find("SlipwayHostPolicy", r.Cluster.Name); o != nil {
		given, set = recast[hosts.SlipwayHostPolicy](o.Object), set.without(o)
	}
	settings.BridgeNetwork = settings.BridgeNetwork && given.Spec.BridgeNetwork
	if r.Cluster.Adopted() {
		settings.BridgeNetwork, settings.ProxyMode = given.Spec.BridgeNetwork, given.Spec.ProxyMode
	} else if given.Spec.ProxyMode != "" {
		settings.ProxyMode = r.Cluster.Network.ProxyMode
	}
	meta := metav1.ObjectMeta{Name: r.Cluster.Name, Labels: map[string]string{clusterv1.ClusterNameLabel: r.Cluster.Name}}
	policy, err := newObject(hosts.GroupVersion.WithKind("SlipwayHostPolicy"), &hosts.SlipwayHostPolicy{ObjectMeta: meta, Spec: settings})
	if err != nil || len(passwords) == 0 {
		return append(set, policy), err
	}
	secret := &corev1.Secret{ObjectMeta: meta, StringData: map[string]string{}}
	secret.Name = settings.CredentialsSecretName
	for key, password := range passwords {
		secret.StringData[key] = password.Placeholder()
	}
	credentials, err := newObject(corev1.SchemeGroupVersion.WithKind("Secret"), secret)
	return append(set, policy, credentials), err
}
