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

	"github.com/slipway/slipway/internal/model/failure"
)

// CopySecrets gives the next home all of Slipway's own secrets.
func CopySecrets(ctx context.Context, from, to *Side) error {
	all, err := from.HomeSecrets(ctx)
	return cmp.Or(err, each(all, func(s corev1.Secret) error {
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

// RemoveSecrets removes from a former home each of those that the home has.
func RemoveSecrets(ctx context.Context, former, home *Side, keep ...string) error {
	all, err := former.HomeSecrets(ctx)
	kept, homeErr := home.HomeSecrets(ctx)
	if err := cmp.Or(err, homeErr); err != nil {
		return err
	}
	return each(all, func(s corev1.Secret) error {
		if slices.Contains(keep, s.Name) || !slices.ContainsFunc(kept, func(k corev1.Secret) bool { return k.Name == s.Name }) {
			return nil
		}
		return client.IgnoreNotFound(former.Kube.Delete(ctx, &s))
	})
}
