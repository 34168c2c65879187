package management

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/platform/applier"
	"github.com/slipway/slipway/internal/platform/redact"
)

// A controller or a host may repeat any value that it was given, long after the secret has changed or
// the file has stopped naming it. So a Secret in the cluster's namespace has every value that the cluster
// has had, and all text that is read from that namespace is redacted with those.
const (
	knownSecretsName = "slipway.redactions"
	// maxKnownSecrets keeps that Secret within Kubernetes' 1 MiB. The oldest values make room.
	maxKnownSecrets = 900 << 10
)

// KnownSecrets are the values that a cluster has been given.
type KnownSecrets []string

// Redact returns text without them, and without whatever else looks like a secret.
func (k KnownSecrets) Redact(text string) string {
	if text == "" {
		return ""
	}
	return redact.Text(text, k...)
}

// Known returns a cluster's. Unless it fails, the result is not nil.
func (m ClusterSecrets) Known(ctx context.Context, ref ownership.Ref) (KnownSecrets, error) {
	var secret corev1.Secret
	err := m.kube.Get(ctx, client.ObjectKey{Namespace: ref.Namespace(), Name: knownSecretsOf(ref)}, &secret)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	known := KnownSecrets{}
	for _, value := range secret.Data {
		known = append(known, string(value))
	}
	return known, nil
}

// Remember adds to a cluster's known secrets. It must come before they are applied.
func (m ClusterSecrets) Remember(ctx context.Context, ref ownership.Ref, values applier.Secrets) error {
	if len(values) == 0 {
		return nil
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace(), Name: knownSecretsOf(ref), Labels: ref.OwnerLabels()},
		Data:       map[string][]byte{},
	}
	if err := m.kube.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return err
	}
	size, changed, have := 0, false, map[string]bool{}
	for _, value := range secret.Data {
		have[string(value)] = true
	}
	for name, value := range values {
		if !have[value] {
			secret.Data[fmt.Sprintf("%d-%.4x", time.Now().UnixMicro(), sha256.Sum256([]byte(name)))], changed = []byte(value), true
		}
	}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(secret.Data))) {
		if size += len(secret.Data[key]); size > maxKnownSecrets {
			delete(secret.Data, key)
		}
	}
	switch {
	case !changed:
		return nil
	case secret.ResourceVersion != "":
		return m.kube.Update(ctx, secret)
	}
	// Without its namespace, the cluster has nothing that could repeat a secret.
	if err := m.kube.Create(ctx, secret); !apierrors.IsNotFound(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return err
	}
	return nil
}
