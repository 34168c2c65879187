package management

import (
	"context"
	"encoding/hex"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
)

// ClusterSecrets are those in a cluster's namespace that backups, restores and redaction need.
type ClusterSecrets struct{ conn }

// authoritySecrets has kubeadm's two files for each of Cluster API's Secrets, by the suffix of its name.
var authoritySecrets = map[string]struct{ cert, key string }{
	"-ca": {"ca.crt", "ca.key"}, "-etcd": {"etcd/ca.crt", "etcd/ca.key"},
	"-proxy": {"front-proxy-ca.crt", "front-proxy-ca.key"}, "-sa": {"sa.pub", "sa.key"},
}

// clusterSecret returns a Secret as Cluster API makes them. It has no owner label, so no revision prunes it.
func clusterSecret(ref ownership.Ref, name string, data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{Type: clusterv1.ClusterSecretType, Data: data, ObjectMeta: metav1.ObjectMeta{
		Namespace: ref.Namespace(), Name: name, Labels: map[string]string{clusterv1.ClusterNameLabel: ref.Name},
	}}
}

// Authorities returns those that Cluster API has for a kubeadm cluster.
func (m ClusterSecrets) Authorities(ctx context.Context, ref ownership.Ref) (backup.Authorities, error) {
	all := backup.Authorities{}
	for suffix, files := range authoritySecrets {
		secret := clusterSecret(ref, ref.Name+suffix, nil)
		if err := m.kube.Get(ctx, client.ObjectKeyFromObject(secret), secret); apierrors.IsNotFound(err) {
			return nil, failure.New(failure.WrongStatus,
				"the management cluster lacks the Secret %s/%s, with one of the cluster's authorities", secret.Namespace, secret.Name)
		} else if err != nil {
			return nil, err
		}
		all[files.cert], all[files.key] = secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]
	}
	return all, nil
}

// SetAuthorities gives a new cluster those of a backup, before Cluster API makes its own. They replace those of a restore
// that was given up.
func (m ClusterSecrets) SetAuthorities(ctx context.Context, ref ownership.Ref, all backup.Authorities) error {
	for suffix, files := range authoritySecrets {
		data := map[string][]byte{corev1.TLSCertKey: all[files.cert], corev1.TLSPrivateKeyKey: all[files.key]}
		secret := clusterSecret(ref, ref.Name+suffix, nil)
		if _, err := controllerutil.CreateOrUpdate(ctx, m.kube, secret, func() error { secret.Data = data; return nil }); err != nil {
			return err
		}
	}
	return nil
}

// SetSnapshotKey keeps the key of a restore's snapshot, for the provider to hand to the host.
func (m ClusterSecrets) SetSnapshotKey(ctx context.Context, ref ownership.Ref, restore string, key []byte) error {
	secret := clusterSecret(ref, enrolment.RestoreSecret(ref.Name), map[string][]byte{restore: hex.AppendEncode(nil, key)})
	if err := m.kube.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return m.kube.Update(ctx, secret)
}

// SnapshotToken returns what a host must show to download a restore's snapshot, or nothing if no host is to.
func (m ClusterSecrets) SnapshotToken(ctx context.Context, ref ownership.Ref, restore string) (string, error) {
	secret := clusterSecret(ref, enrolment.RestoreSecret(ref.Name), nil)
	if err := m.kube.Get(ctx, client.ObjectKeyFromObject(secret), secret); len(secret.Data[restore]) == 0 {
		return "", client.IgnoreNotFound(err)
	}
	return enrolment.SnapshotToken(secret.Data[restore]), nil
}

// DeleteSnapshotKey undoes SetSnapshotKey.
func (m ClusterSecrets) DeleteSnapshotKey(ctx context.Context, ref ownership.Ref) error {
	return client.IgnoreNotFound(m.kube.Delete(ctx, clusterSecret(ref, enrolment.RestoreSecret(ref.Name), nil)))
}
