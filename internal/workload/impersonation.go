package workload

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/transport"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
)

// UserOf returns the name by which clusters know one of Slipway's callers.
func UserOf(caller string) string { return "slipway:" + caller }

// GroupOf returns the group that has the rights of a viewer, an editor or an admin.
func GroupOf(role resource.Access) string { return "slipway:" + string(role) + "s" }

// PrepareImpersonation binds the roles' groups, and makes sure that the cluster goes by whom Slipway impersonates.
// Behind a proxy that drops those headers, every caller would have Slipway's own rights.
func (c *Cluster) PrepareImpersonation(ctx context.Context, clusterID string) error {
	bindings, err := c.RbacV1().ClusterRoleBindings().List(ctx,
		metav1.ListOptions{LabelSelector: ownership.ClusterIDLabel + "=" + clusterID})
	if err != nil {
		return refused(err)
	}
	for _, role := range []resource.Access{resource.Viewer, resource.Editor, resource.Admin} {
		name := string(role) + "s"
		last := meta(clusterID, name+"-overview").Name
		if role == resource.Admin {
			last = meta(clusterID, name).Name
		}
		if slices.ContainsFunc(bindings.Items, func(b rbacv1.ClusterRoleBinding) bool { return b.Name == last }) {
			continue
		}
		clusterRoles, err := c.clusterRolesOf(ctx, clusterID, role)
		if err == nil {
			err = c.bind(ctx, clusterID, name, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: GroupOf(role)}, clusterRoles)
		}
		if err != nil {
			return refused(err)
		}
	}
	// The authorizer sees a new binding a moment after it is made, and that of the admins is the last.
	err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return c.mayDoAll(ctx, GroupOf(resource.Admin))
	})
	if err != nil {
		return refused(err)
	}
	if allowed, err := c.mayDoAll(ctx, "slipway:nobody"); err != nil || !allowed {
		return err
	}
	return failure.New(failure.Rejected, "the cluster gives every caller all rights, or a proxy in front of it ignores impersonation")
}

func (c *Cluster) mayDoAll(ctx context.Context, group string) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Group: rbacv1.GroupName, Resource: "clusterrolebindings"},
	}}
	answer, err := c.AuthorizationV1().RESTClient().Post().Resource("selfsubjectaccessreviews").Body(review).
		SetHeader(transport.ImpersonateUserHeader, UserOf("gateway")).SetHeader(transport.ImpersonateGroupHeader, group).
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(answer, review)
	}
	return review.Status.Allowed, err
}
