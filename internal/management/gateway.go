package management

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/platform/config"
)

const (
	passwordKey    = "password"
	tunnelTokenKey = "tunnel-token"
	// providerNamespace is where slipway init puts the provider, and so where its tombstones are.
	providerNamespace = "slipway-system"
)

// Gateway has the credentials by which the gateway knows a cluster's tunnels, and those who may use them.
type Gateway struct {
	conn

	Settings config.Gateway
}

// ErrNoGateway is the failure of whatever needs a tunnel in an installation that takes none.
var ErrNoGateway = failure.New(failure.Invalid,
	"this installation takes no tunnels; an operator must set gateway.url and gateway.proxy-url, as docs/gateway.md shows")

// Access is one cluster's credentials at the gateway.
type Access struct {
	ClusterID string
	// ProxyURL leads to the cluster's API. Its user is the cluster's namespace, and Password is its password.
	ProxyURL, Password string
	// TunnelToken opens the tunnel of an imported cluster.
	TunnelToken string
}

// Server returns the gateway as hosts reach it.
func (m Gateway) Server() (hosts.Server, error) {
	if !m.Settings.HasTunnels() {
		return hosts.Server{}, ErrNoGateway
	}
	ca, err := m.Settings.CA()
	return hosts.Server{URL: m.Settings.URL + enrolment.GatewayPath, CA: string(ca)}, err
}

// JoinConfig returns what a host needs to enrol through the gateway.
func (m Gateway) JoinConfig(_ context.Context, scope enrolment.Scope, token Token) (enrolment.JoinConfig, error) {
	server, err := m.Server()
	return enrolment.JoinConfig{Scope: scope, Server: server.URL, CA: []byte(server.CA), Token: token.Value}, err
}

// Servers returns the value of enrolment.ServersAnnotation.
func (m Gateway) Servers(ctx context.Context) ([]byte, error) {
	gateway, err := m.Server()
	if err != nil {
		return nil, err
	}
	direct, err := m.server(ctx)
	if err != nil {
		return nil, err
	}
	return json.Marshal(enrolment.Servers{Gateway: gateway, Direct: direct})
}

// Open gives a cluster its credentials unless it has them, and brings the addresses beside them up to date with the settings.
func (m Gateway) Open(ctx context.Context, ref ownership.Ref) error {
	servers, err := m.Servers(ctx)
	if err != nil {
		return err
	}
	proxy, err := url.Parse(m.Settings.ProxyURL)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace(), Name: enrolment.GatewaySecret, Labels: map[string]string{
			clusterv1.ClusterNameLabel: ref.Name, ownership.ClusterIDLabel: ref.ID,
		}},
	}
	err = m.kube.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		secret.Data = map[string][]byte{passwordKey: []byte(rand.Text()), tunnelTokenKey: []byte(rand.Text())}
	} else if err != nil {
		return err
	}
	proxy.User = url.UserPassword(ref.Namespace(), string(secret.Data[passwordKey]))
	if string(secret.Data[enrolment.ProxyURLKey]) == proxy.String() && secret.Annotations[enrolment.ServersAnnotation] == string(servers) {
		return nil
	}
	secret.Data[enrolment.ProxyURLKey] = []byte(proxy.String())
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, enrolment.ServersAnnotation, string(servers))
	if secret.ResourceVersion == "" {
		return client.IgnoreAlreadyExists(m.kube.Create(ctx, secret))
	}
	return m.kube.Update(ctx, secret)
}

// Access returns the credentials of the cluster that has a namespace. They are zero if it has none.
func (m Gateway) Access(ctx context.Context, namespace string) (Access, error) {
	var secret corev1.Secret
	err := m.kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: enrolment.GatewaySecret}, &secret)
	return Access{
		ClusterID: secret.Labels[ownership.ClusterIDLabel], ProxyURL: string(secret.Data[enrolment.ProxyURLKey]),
		Password: string(secret.Data[passwordKey]), TunnelToken: string(secret.Data[tunnelTokenKey]),
	}, client.IgnoreNotFound(err)
}

// TombstoneKeyID returns the digest of the key of a host that has a tombstone, or nothing.
func (m Gateway) TombstoneKeyID(ctx context.Context, id enrolment.Identity) (string, error) {
	for _, namespace := range slices.Compact([]string{m.namespace, providerNamespace}) {
		var tombstone corev1.ConfigMap
		if err := m.kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: id.ObjectName()}, &tombstone); !apierrors.IsNotFound(err) {
			return tombstone.Annotations[enrolment.KeyIDAnnotation], err
		}
	}
	return "", nil
}

// Enrolled returns the host that has an identity, or nil. Only if the informer lacks it, or has another key for it, is the
// API server asked.
func (w *Watcher) Enrolled(ctx context.Context, id enrolment.Identity, keyID string) (*hosts.SlipwayHost, error) {
	return w.host(ctx, id, func(h hosts.SlipwayHost) bool { return enrolment.KeyID(h) == keyID })
}

func (w *Watcher) host(ctx context.Context, id enrolment.Identity, fits func(hosts.SlipwayHost) bool) (*hosts.SlipwayHost, error) {
	for _, reader := range []client.Reader{w, w.live.kube} {
		var h hosts.SlipwayHost
		if err := reader.Get(ctx, client.ObjectKey{Namespace: id.Namespace, Name: id.Name}, &h); ignoreAbsent(err) != nil {
			return nil, err
		} else if err == nil && h.Spec.EnrolmentID == id.ID && fits(h) {
			return &h, nil
		}
	}
	return nil, nil
}
