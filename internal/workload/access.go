package workload

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
)

// Slipway's ServiceAccounts are in kube-system, and each is named for the cluster's ID and a role.
// This is the role of the one that Slipway itself uses in an imported cluster.
const ownAccount = "manager"

// overview is what Kubernetes' view and edit roles leave out and every user expects to see.
var overview = []rbacv1.PolicyRule{
	{APIGroups: []string{""}, Resources: []string{"nodes", "persistentvolumes"}, Verbs: []string{"get", "list", "watch"}},
	{APIGroups: []string{"storage.k8s.io"}, Resources: []string{"storageclasses"}, Verbs: []string{"get", "list", "watch"}},
}

func meta(clusterID, role string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: "slipway-" + clusterID + "-" + role, Labels: map[string]string{ownership.ClusterIDLabel: clusterID}}
}

// ensureAccount makes a ServiceAccount, bound to cluster roles.
func (c *Cluster) ensureAccount(ctx context.Context, clusterID, role string, clusterRoles ...string) (*corev1.ServiceAccount, error) {
	accounts := c.CoreV1().ServiceAccounts(metav1.NamespaceSystem)
	account, err := accounts.Create(ctx,
		&corev1.ServiceAccount{ObjectMeta: meta(clusterID, role), AutomountServiceAccountToken: new(false)}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		account, err = accounts.Get(ctx, meta(clusterID, role).Name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, err
	}
	subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}
	return account, c.bind(ctx, clusterID, role, subject, clusterRoles)
}

func (c *Cluster) bind(ctx context.Context, clusterID, name string, subject rbacv1.Subject, clusterRoles []string) error {
	for i, clusterRole := range clusterRoles {
		_, err := c.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: meta(clusterID, name+[]string{"", "-overview"}[i]),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterRole},
			Subjects:   []rbacv1.Subject{subject},
		}, metav1.CreateOptions{})
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// clusterRolesOf returns those that one of Slipway's roles has, and makes the one that is not built in.
func (c *Cluster) clusterRolesOf(ctx context.Context, clusterID string, role resource.Access) ([]string, error) {
	builtIn, limited := map[resource.Access]string{resource.Viewer: "view", resource.Editor: "edit"}[role]
	if !limited {
		return []string{"cluster-admin"}, nil
	}
	extra := &rbacv1.ClusterRole{ObjectMeta: meta(clusterID, "overview"), Rules: overview}
	_, err := c.RbacV1().ClusterRoles().Create(ctx, extra, metav1.CreateOptions{})
	return []string{builtIn, extra.Name}, client.IgnoreAlreadyExists(err)
}

// IssueKubeconfig returns a kubeconfig with the rights of a role, and when it expires. It uses TokenRequest,
// because imported and managed clusters give no key to sign certificates with.
func (c *Cluster) IssueKubeconfig(
	ctx context.Context, clusterID string, role resource.Access, ttl time.Duration,
) (kubeconfig.Config, time.Time, error) {
	clusterRoles, err := c.clusterRolesOf(ctx, clusterID, role)
	if err != nil {
		return kubeconfig.Config{}, time.Time{}, refused(err)
	}
	account, err := c.ensureAccount(ctx, clusterID, string(role), clusterRoles...)
	if err != nil {
		return kubeconfig.Config{}, time.Time{}, refused(err)
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(ttl.Seconds()))}}
	request, err = c.CoreV1().ServiceAccounts(account.Namespace).CreateToken(ctx, account.Name, request, metav1.CreateOptions{})
	if err != nil {
		return kubeconfig.Config{}, time.Time{}, refused(err)
	}
	config := c.Config.WithToken(request.Status.Token)
	if c.Tunnelled {
		config.Cluster.ProxyURL = ""
	} else if proxy, err := url.Parse(config.Cluster.ProxyURL); err == nil {
		proxy.User = nil
		config.Cluster.ProxyURL = proxy.String()
	}
	return config, request.Status.ExpirationTimestamp.Time, nil
}

// CreateOwnAccount makes a ServiceAccount for Slipway itself, and returns a kubeconfig for it that does not expire.
func (c *Cluster) CreateOwnAccount(ctx context.Context, clusterID string) (kubeconfig.Config, error) {
	account, err := c.ensureAccount(ctx, clusterID, ownAccount, "cluster-admin")
	if err != nil {
		return kubeconfig.Config{}, refused(err)
	}
	secrets := c.CoreV1().Secrets(account.Namespace)
	secret := &corev1.Secret{ObjectMeta: meta(clusterID, ownAccount), Type: corev1.SecretTypeServiceAccountToken}
	secret.Annotations = map[string]string{corev1.ServiceAccountNameKey: account.Name}
	if _, err := secrets.Create(ctx, secret, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return kubeconfig.Config{}, refused(err)
	}
	var token string
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 20*time.Second, true, func(ctx context.Context) (bool, error) {
		filled, err := secrets.Get(ctx, secret.Name, metav1.GetOptions{})
		token = string(filled.Data[corev1.ServiceAccountTokenKey])
		return token != "", err
	})
	if err != nil {
		return kubeconfig.Config{}, fmt.Errorf("the cluster has not issued a token for the ServiceAccount %s: %w", account.Name, err)
	}
	return c.Config.WithToken(token), nil
}

// RemoveAccounts removes every account and right that Slipway made for a cluster ID, and nothing else.
func (c *Cluster) RemoveAccounts(ctx context.Context, clusterID string) error {
	accounts, bindings := c.CoreV1().ServiceAccounts(metav1.NamespaceSystem), c.RbacV1().ClusterRoleBindings()
	owned := metav1.ListOptions{LabelSelector: ownership.ClusterIDLabel + "=" + clusterID}
	found, err := accounts.List(ctx, owned)
	if apierrors.IsForbidden(err) {
		// A credential that cannot even look made nothing.
		return nil
	} else if err != nil {
		return err
	}
	own := meta(clusterID, ownAccount).Name
	others := metav1.ListOptions{LabelSelector: owned.LabelSelector, FieldSelector: "metadata.name!=" + own}
	err = errors.Join(
		bindings.DeleteCollection(ctx, metav1.DeleteOptions{}, others),
		c.RbacV1().ClusterRoles().DeleteCollection(ctx, metav1.DeleteOptions{}, others),
		accounts.DeleteCollection(ctx, metav1.DeleteOptions{}, others))
	i := slices.IndexFunc(found.Items, func(a corev1.ServiceAccount) bool { return a.Name == own })
	if len(found.Items) == 0 {
		return nil
	} else if err != nil || i < 0 {
		return err
	}
	// The account that does this needs itself and its binding until the last request. So the binding
	// is made its owner, and garbage collection takes the account once the binding is gone.
	binding, err := bindings.Get(ctx, own, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return client.IgnoreNotFound(accounts.Delete(ctx, own, metav1.DeleteOptions{}))
	} else if err != nil {
		return err
	}
	account := &found.Items[i]
	account.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding", Name: own, UID: binding.UID},
	}
	if _, err := accounts.Update(ctx, account, metav1.UpdateOptions{}); err != nil {
		return err
	}
	if err := c.setOwnerOfTunnel(ctx, clusterID, account.OwnerReferences); err != nil {
		return err
	}
	return client.IgnoreNotFound(bindings.Delete(ctx, own, metav1.DeleteOptions{}))
}

func refused(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
		return failure.New(failure.Rejected, "Slipway's credential may not make ServiceAccounts and bind roles in this cluster: %v", err)
	}
	return err
}
