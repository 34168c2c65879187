package management

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// identityName is the Secret by which a management cluster is known at any address.
	identityName     = "management-cluster"
	credentialPrefix = "management."
)

// Registrations has the kubeconfigs of an installation's management clusters.
type Registrations struct{ conn }

// CredentialName returns that of the Secret with a management cluster's kubeconfig.
func CredentialName(name string) string { return credentialPrefix + name }

func (m Registrations) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: m.namespace, Name: CredentialName(name)}
}

// Set stores one.
func (m Registrations) Set(ctx context.Context, name string, kubeconfig []byte) error {
	return m.putSecret(ctx, m.meta(name), kubeconfig, time.Now())
}

// Get returns one, or nothing.
func (m Registrations) Get(ctx context.Context, name string) ([]byte, error) {
	kubeconfig, err := m.value(ctx, m.namespace, m.meta(name).Name)
	return kubeconfig, client.IgnoreNotFound(err)
}

// Delete removes one, if it is there.
func (m Registrations) Delete(ctx context.Context, name string) error {
	return client.IgnoreNotFound(m.kube.Delete(ctx, &corev1.Secret{ObjectMeta: m.meta(name)}))
}

// Identity returns the ID that the management cluster has been given, or nothing.
func (m *Client) Identity(ctx context.Context) (string, error) {
	id, err := m.conn.value(ctx, m.Namespace, identityName)
	return string(id), client.IgnoreNotFound(err)
}

// EnsureIdentity gives the management cluster an ID unless it has one, and returns the one that it has.
func (m *Client) EnsureIdentity(ctx context.Context, id string) (string, error) {
	err := m.Kube.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: m.Namespace, Name: identityName}, Data: map[string][]byte{valueKey: []byte(id)},
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return "", err
	}
	return m.Identity(ctx)
}

// HomeSecrets returns all that the home has of Slipway's in its namespace.
func (m *Client) HomeSecrets(ctx context.Context) ([]corev1.Secret, error) {
	var list corev1.SecretList
	err := m.Kube.List(ctx, &list, client.InNamespace(m.Namespace))
	return filter(list.Items, func(s corev1.Secret) bool {
		return metav1.HasLabel(s.ObjectMeta, ownerLabel) || metav1.HasLabel(s.ObjectMeta, stagedLabel) ||
			strings.HasPrefix(s.Name, backupKeyPrefix) || strings.HasPrefix(s.Name, credentialPrefix)
	}), err
}
