package move

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/failure"
)

// copiedFromKey is the annotation that names the home from which a secret has been copied.
const copiedFromKey = "slipway.dev/copied-from"

// CopySecrets gives the next home all of Slipway's own secrets, and removes what an earlier try has copied and the home no longer
// has. It leaves out the home's own credential, which is renewed elsewhere. fence is as a Move's.
func CopySecrets(ctx context.Context, from, to *Side, fence func(context.Context) error) error {
	all, fromErr := from.HomeSecrets(ctx)
	earlier, toErr := to.HomeSecrets(ctx)
	if err := cmp.Or(fromErr, toErr, fence(ctx)); err != nil {
		return err
	}
	err := each(earlier, func(s corev1.Secret) error {
		if s.Annotations[copiedFromKey] != from.Name || s.Name == management.CredentialName(from.Name) || hasSecret(all, s.Name) {
			return nil
		}
		return client.IgnoreNotFound(to.Kube.Delete(ctx, &s, client.Preconditions{ResourceVersion: &s.ResourceVersion}))
	})
	return cmp.Or(err, each(all, func(s corev1.Secret) error {
		if s.Name == management.CredentialName(from.Name) {
			return nil
		}
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, copiedFromKey, from.Name)
		there := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name}}
		_, err := controllerutil.CreateOrUpdate(ctx, to.Kube, there, func() error {
			there.Labels, there.Annotations, there.Data, there.Immutable = s.Labels, s.Annotations, s.Data, s.Immutable
			return nil
		})
		if apierrors.IsInvalid(err) {
			return failure.New(failure.NotOurs,
				"the management cluster %s has another Secret %s/%s; remove that", to.Name, s.Namespace, s.Name)
		}
		return err
	}))
}

func hasSecret(all []corev1.Secret, name string) bool {
	return slices.ContainsFunc(all, func(s corev1.Secret) bool { return s.Name == name })
}

// RemoveSecrets removes from a former home each of those that the home has.
func RemoveSecrets(ctx context.Context, former, home *Side, keep ...string) error {
	all, err := former.HomeSecrets(ctx)
	kept, homeErr := home.HomeSecrets(ctx)
	if err := cmp.Or(err, homeErr); err != nil {
		return err
	}
	return each(all, func(s corev1.Secret) error {
		if slices.Contains(keep, s.Name) || !hasSecret(kept, s.Name) {
			return nil
		}
		return client.IgnoreNotFound(former.Kube.Delete(ctx, &s))
	})
}
