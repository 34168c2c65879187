package management

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/applier"
)

const (
	valueKey = "value"
	// ownerLabel is on each secret. Its value is the organization, or nothing for a shared one.
	ownerLabel  = "slipway.dev/secret-of"
	stagedLabel = "slipway.dev/staged"
	// timeKey is the annotation with a secret's last change, or a staged kubeconfig's expiry.
	timeKey = "slipway.dev/time"
	// inClustersKey is the annotation on a shared secret that templates may put into clusters.
	inClustersKey = "slipway.dev/allowed-in-clusters"
	// withheldKey is the annotation on a shared secret whose value was changed while that was not allowed.
	withheldKey     = "slipway.dev/withheld"
	backupKeyPrefix = "backup-key."
	// stagedLife is how long a kubeconfig waits for a worker to import it.
	stagedLife = time.Hour
)

// Secrets has the organizations' secrets, and the shared ones.
type Secrets struct{ conn }

func (m Secrets) secretMeta(organization, name string) metav1.ObjectMeta {
	objectName := "secret." + organization + "." + name
	if shared, ok := strings.CutPrefix(name, cluster.SharedPrefix); ok || organization == "" {
		organization, objectName = "", "shared."+shared
	}
	return metav1.ObjectMeta{Namespace: m.namespace, Name: objectName, Labels: map[string]string{ownerLabel: organization}}
}

func (m conn) putSecret(ctx context.Context, meta metav1.ObjectMeta, value []byte, moment time.Time) error {
	meta.Annotations = map[string]string{timeKey: moment.UTC().Format(time.RFC3339)}
	secret := &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{valueKey: value}}
	if err := m.kube.Create(ctx, secret); !apierrors.IsAlreadyExists(err) {
		return err
	}
	var old corev1.Secret
	if err := m.kube.Get(ctx, client.ObjectKeyFromObject(secret), &old); err != nil {
		return err
	}
	secret.Annotations = labels.Merge(old.Annotations, meta.Annotations)
	if strings.HasPrefix(meta.Name, "shared.") && old.Annotations[inClustersKey] != "true" && !bytes.Equal(old.Data[valueKey], value) {
		secret.Annotations[withheldKey] = "true"
	}
	return m.kube.Update(ctx, secret)
}

func (m conn) value(ctx context.Context, namespace, name string) ([]byte, error) {
	var secret corev1.Secret
	err := m.kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)
	return secret.Data[valueKey], err
}

// Set stores an organization's secret, or with no organization, a shared one.
func (m Secrets) Set(ctx context.Context, organization, name string, value []byte) error {
	return m.putSecret(ctx, m.secretMeta(organization, name), value, time.Now())
}

// Value returns the value that a reference of the organization's stands for.
func (m Secrets) Value(ctx context.Context, organization, name string) (string, error) {
	value, err := m.value(ctx, m.namespace, m.secretMeta(organization, name).Name)
	if shared, ok := strings.CutPrefix(name, cluster.SharedPrefix); ok && apierrors.IsNotFound(err) {
		return "", failure.New(failure.NotFound,
			"there is no shared secret %q; an operator stores it with: slipway secret set %[1]s --shared", shared)
	} else if apierrors.IsNotFound(err) {
		return "", failure.New(failure.NotFound, "there is no secret %q; store it with: slipway secret set %[1]s", name)
	}
	return string(value), err
}

// AllowInClusters lets templates put a shared secret into clusters, or takes that back.
func (m Secrets) AllowInClusters(ctx context.Context, name string, allowed bool) error {
	secret := &corev1.Secret{ObjectMeta: m.secretMeta("", name)}
	if err := m.kube.Get(ctx, client.ObjectKeyFromObject(secret), secret); apierrors.IsNotFound(err) {
		return failure.New(failure.NotFound, "there is no shared secret %q", name)
	} else if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&secret.ObjectMeta, inClustersKey, strconv.FormatBool(allowed))
	if allowed {
		delete(secret.Annotations, withheldKey)
	}
	return m.kube.Update(ctx, secret)
}

// MayEnterCluster fails for a shared secret that an operator has not allowed into clusters. A cluster
// that already holds the secret may keep the value that it has.
func (m Secrets) MayEnterCluster(ctx context.Context, name string, held bool) error {
	shared, isShared := strings.CutPrefix(name, cluster.SharedPrefix)
	if !isShared {
		return nil
	}
	secret := &corev1.Secret{ObjectMeta: m.secretMeta("", name)}
	if err := m.kube.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return err
	}
	if secret.Annotations[inClustersKey] == "true" || held && secret.Annotations[withheldKey] == "" {
		return nil
	}
	if held {
		name = "a new value of " + name
	}
	return failure.New(failure.Invalid, "the template or the defaults would put %s into the cluster, where its users can read it; "+
		"an operator can allow that with: slipway secret allow %s", name, shared)
}

// Values returns several secrets.
func (m Secrets) Values(ctx context.Context, organization string, names []string) (applier.Secrets, error) {
	values := applier.Secrets{}
	for _, name := range names {
		value, err := m.Value(ctx, organization, name)
		if err != nil {
			return nil, err
		}
		values[name] = value
	}
	return values, nil
}

// List lists an organization's secrets, or with no organization, the shared ones.
func (m Secrets) List(ctx context.Context, organization string) ([]resource.Secret, error) {
	var list corev1.SecretList
	err := m.kube.List(ctx, &list, client.InNamespace(m.namespace), client.MatchingLabels{ownerLabel: organization})
	secrets := []resource.Secret{}
	for _, s := range list.Items {
		secrets = append(secrets, resource.Secret{
			Name: s.Name[strings.LastIndex(s.Name, ".")+1:], UpdatedAt: timeOf(s),
			AllowedInClusters: s.Annotations[inClustersKey] == "true",
		})
	}
	slices.SortFunc(secrets, func(a, b resource.Secret) int { return strings.Compare(a.Name, b.Name) })
	return secrets, err
}

func timeOf(s corev1.Secret) time.Time {
	moment, _ := time.Parse(time.RFC3339, s.Annotations[timeKey])
	return moment
}

// Delete removes one.
func (m Secrets) Delete(ctx context.Context, organization, name string) error {
	err := m.kube.Delete(ctx, &corev1.Secret{ObjectMeta: m.secretMeta(organization, name)})
	if apierrors.IsNotFound(err) {
		return failure.New(failure.NotFound, "there is no secret %q", name)
	}
	return err
}

// backupKey is apart from the organization's secrets, so no cluster's file can name it.
func (m Secrets) backupKey(organization string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: backupKeyPrefix + organization}}
}

// BackupKey returns the key that Slipway has made for an organization's backups, or nothing.
func (m Secrets) BackupKey(ctx context.Context, organization string) (string, error) {
	key, err := m.value(ctx, m.namespace, m.backupKey(organization).Name)
	return string(key), client.IgnoreNotFound(err)
}

// AddBackupKey stores an organization's, unless it has one.
func (m Secrets) AddBackupKey(ctx context.Context, organization, key string) error {
	secret := m.backupKey(organization)
	secret.Data, secret.Immutable = map[string][]byte{valueKey: []byte(key)}, new(true)
	return client.IgnoreAlreadyExists(m.kube.Create(ctx, secret))
}

// DeleteBackupKey is for an organization that is deleted.
func (m Secrets) DeleteBackupKey(ctx context.Context, organization string) error {
	return client.IgnoreNotFound(m.kube.Delete(ctx, m.backupKey(organization)))
}
