package management

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Imports has the kubeconfigs that wait to be imported.
type Imports struct{ conn }

// Stage keeps a kubeconfig for a workflow to import, so that it need not pass through Temporal.
func (m Imports) Stage(ctx context.Context, name string, data []byte) (contract.SecretName, error) {
	at := m.Staged(name)
	meta := metav1.ObjectMeta{Namespace: at.Namespace, Name: at.Name, Labels: map[string]string{stagedLabel: "true"}}
	return at, m.putSecret(ctx, meta, data, time.Now().Add(stagedLife))
}

// Staged returns where Stage keeps the kubeconfig of a name.
func (m Imports) Staged(name string) contract.SecretName {
	return contract.SecretName{Namespace: m.namespace, Name: "import." + name}
}

// Read returns the kubeconfig in a Secret that an import names.
func (m Imports) Read(ctx context.Context, name contract.SecretName) (kubeconfig.Config, error) {
	var secret corev1.Secret
	err := m.kube.Get(ctx, client.ObjectKey{Namespace: name.Namespace, Name: name.Name}, &secret)
	if expired := secret.Labels[stagedLabel] != "" &&
		time.Now().After(timeOf(secret)); expired || apierrors.IsNotFound(err) || err == nil && len(secret.Data[valueKey]) == 0 {
		return kubeconfig.Config{}, failure.New(failure.NotFound,
			"there is no Secret %s/%s with a kubeconfig under the key %q, or it has expired; import again",
			name.Namespace, name.Name, valueKey)
	} else if err != nil {
		return kubeconfig.Config{}, err
	}
	return kubeconfig.Parse(secret.Data[valueKey], "")
}

// Unstage removes the named staged kubeconfig, and all that have expired. A Secret that a user made
// for an import is the user's, and stays.
func (m Imports) Unstage(ctx context.Context, name contract.SecretName) error {
	var list corev1.SecretList
	err := m.kube.List(ctx, &list, client.InNamespace(m.namespace), client.HasLabels{stagedLabel})
	for _, s := range list.Items {
		if name == (contract.SecretName{Namespace: s.Namespace, Name: s.Name}) || time.Now().After(timeOf(s)) {
			err = errors.Join(err, client.IgnoreNotFound(m.kube.Delete(ctx, &s)))
		}
	}
	return err
}

// Kubeconfigs has Slipway's credentials for clusters.
type Kubeconfigs struct{ conn }

// Save stores an imported cluster's credential where Cluster API keeps that of its own.
func (m Kubeconfigs) Save(ctx context.Context, ref ownership.Ref, config kubeconfig.Config) error {
	data, err := config.YAML(ref.Name)
	if err != nil {
		return err
	}
	return m.putSecret(ctx,
		metav1.ObjectMeta{Namespace: ref.Namespace(), Name: ref.Name + "-kubeconfig", Labels: ref.OwnerLabels()}, data, time.Now())
}

// Get returns Slipway's own credential for a cluster.
func (m Kubeconfigs) Get(ctx context.Context, ref ownership.Ref) (kubeconfig.Config, error) {
	data, err := m.value(ctx, ref.Namespace(), ref.Name+"-kubeconfig")
	if apierrors.IsNotFound(err) {
		return kubeconfig.Config{}, failure.New(failure.WrongStatus,
			"Slipway has no credential for %s yet; see slipway get %[1]s", ref.Name)
	} else if err != nil {
		return kubeconfig.Config{}, err
	}
	return kubeconfig.Parse(data, "")
}
