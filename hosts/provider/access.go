package main

import (
	"context"
	"errors"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// enrolRole may ask for a certificate. deploy/provider defines it.
const enrolRole = "slipway-enrol"

// grantAccess gives a host its rights, each of which names one object of its own.
func (p provider) grantAccess(ctx context.Context, h host) error {
	name := h.identity().ObjectName()
	owner := ownerReference(hosts.GroupVersion.String(), "SlipwayHost", h)
	err := p.grant(ctx, h, h.Namespace, owner,
		rule(hosts.GroupVersion.Group, "slipwayhosts", h.Name, "get", "watch"),
		rule(hosts.GroupVersion.Group, "slipwayhosts/status", h.Name, "patch"),
		rule(coordinationv1.GroupName, "leases", name, "get", "update"),
		rule(corev1.GroupName, "secrets", name, "get"))
	if err != nil {
		return err
	}
	rotation := rbacv1ac.ClusterRoleBinding(name).WithLabels(h.Labels).WithSubjects(subjects(h)...).
		WithRoleRef(roleRef("ClusterRole", enrolRole))
	if err := p.Apply(ctx, rotation, fieldOwner, client.ForceOwnership); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(p.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: h.ownedMeta(),
		Spec:       coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(enrolment.LeaseDuration.Seconds()))},
	}))
}

// revokeAccess ends the host's rights now, where garbage collection would take its time.
func (p provider) revokeAccess(ctx context.Context, h host) error {
	meta := metav1.ObjectMeta{Name: h.identity().ObjectName()}
	return errors.Join(
		client.IgnoreNotFound(p.Delete(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: meta})),
		client.IgnoreNotFound(p.Delete(ctx, &rbacv1.RoleBinding{ObjectMeta: h.ownedMeta()})))
}

// writeTombstone tells a host that is not listening that it has been released. The tombstone lives in the
// provider's namespace, so it outlasts the cluster's, and the host deletes it once it is wiped.
func (p provider) writeTombstone(ctx context.Context, h host) error {
	mark := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: h.Spec.MarkNamespace, Name: h.identity().ObjectName(),
			Labels:      labels.Merge(h.Labels, labels.Set{enrolment.TombstoneLabel: h.Name}),
			Annotations: map[string]string{enrolment.KeyIDAnnotation: enrolment.KeyID(*h.SlipwayHost)},
		},
	}
	if err := p.Create(ctx, mark); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(mark), mark); err != nil {
		return err
	}
	return p.grant(ctx, h, mark.Namespace, ownerReference("v1", "ConfigMap", mark),
		rule(corev1.GroupName, "configmaps", mark.Name, "get", "delete"))
}

func (p provider) grant(
	ctx context.Context, h host, namespace string, owner *metav1ac.OwnerReferenceApplyConfiguration,
	rules ...*rbacv1ac.PolicyRuleApplyConfiguration,
) error {
	name := h.identity().ObjectName()
	role := rbacv1ac.Role(name, namespace).WithLabels(h.Labels).WithOwnerReferences(owner).WithRules(rules...)
	if err := p.Apply(ctx, role, fieldOwner, client.ForceOwnership); err != nil {
		return err
	}
	binding := rbacv1ac.RoleBinding(name, namespace).WithLabels(h.Labels).WithOwnerReferences(owner).
		WithSubjects(subjects(h)...).WithRoleRef(roleRef("Role", name))
	return p.Apply(ctx, binding, fieldOwner, client.ForceOwnership)
}

// ownedMeta is the metadata of the host's Lease and Secret.
func (h host) ownedMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: h.Namespace, Name: h.identity().ObjectName(), Labels: h.Labels,
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: hosts.GroupVersion.String(), Kind: "SlipwayHost", Name: h.Name, UID: h.UID, Controller: new(true)},
		},
	}
}

func rule(group, resource, name string, verbs ...string) *rbacv1ac.PolicyRuleApplyConfiguration {
	return rbacv1ac.PolicyRule().WithAPIGroups(group).WithResources(resource).WithResourceNames(name).WithVerbs(verbs...)
}

// subjects are the host as it connects directly, and as the gateway acts for it.
func subjects(h host) []*rbacv1ac.SubjectApplyConfiguration {
	var both []*rbacv1ac.SubjectApplyConfiguration
	for _, user := range []string{h.identity().User(), h.identity().Account()} {
		both = append(both, rbacv1ac.Subject().WithAPIGroup(rbacv1.GroupName).WithKind(rbacv1.UserKind).WithName(user))
	}
	return both
}

func roleRef(kind, name string) *rbacv1ac.RoleRefApplyConfiguration {
	return rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind(kind).WithName(name)
}

func ownerReference(apiVersion, kind string, owner metav1.Object) *metav1ac.OwnerReferenceApplyConfiguration {
	return metav1ac.OwnerReference().WithAPIVersion(apiVersion).WithKind(kind).WithName(owner.GetName()).WithUID(owner.GetUID())
}
