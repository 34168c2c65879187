// Package enrol makes SlipwayHosts. The provider does that for a token's request, and a worker for a host of a pool.
package enrol

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// Finalizer is the provider's.
const Finalizer = "slipway.dev/hosts"

// ErrMoving is that of a host that comes while a move has its cluster.
var ErrMoving = errors.New("the cluster is moving to another management cluster; get a new join line once that has ended")

// AddHost makes a SlipwayHost unless it is there. spec says who the host is, and the rest comes from the scope's policy.
func AddHost(ctx context.Context, live client.Reader, writer client.Writer, scope enrolment.Scope, name string, spec hosts.HostSpec) error {
	var policy hosts.SlipwayHostPolicy
	if err := live.Get(ctx, client.ObjectKey{Namespace: scope.Namespace, Name: scope.Cluster}, &policy); apierrors.IsNotFound(err) {
		return enrolment.Refusal("the cluster " + scope.Cluster + " takes no hosts; it may have been deleted")
	} else if err != nil {
		return err
	} else if hosts.MoveOf(&policy) != "" {
		return ErrMoving
	}

	spec.ClusterName, spec.Role, spec.Settings = scope.Cluster, scope.Role, policy.Spec
	wanted := &hosts.SlipwayHost{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: scope.Namespace, Name: name, Finalizers: []string{Finalizer},
			Labels: labels.Merge(policy.Labels, labels.Set{clusterv1.ClusterNameLabel: scope.Cluster, hosts.RoleLabel: scope.Role}),
		},
		Spec: spec,
	}

	var others hosts.SlipwayHostList
	if err := live.List(ctx, &others, client.InNamespace(scope.Namespace)); err != nil {
		return err
	}
	if enrolled, err := compare(wanted, others.Items); enrolled || err != nil {
		return err
	}
	err := writer.Create(ctx, wanted)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return enrolment.Refusal("the cluster " + scope.Cluster + " is being deleted")
	}
	return err
}

// compare reports whether the host has enrolled already, and refuses one that clashes with another.
func compare(wanted *hosts.SlipwayHost, others []hosts.SlipwayHost) (bool, error) {
	for _, other := range others {
		remove := "If it is this host, installed again, run: " + enrolment.ScopeOfHost(other).RemoveHint(other.Name, true)
		switch same := other.Spec.EnrolmentID == wanted.Spec.EnrolmentID; {
		case same && other.Name == wanted.Name && other.Spec.ClusterName == wanted.Spec.ClusterName && other.Spec.Role == wanted.Spec.Role:
			return true, nil
		case same:
			return false,
				enrolment.Refusal(fmt.Sprintf("this key is enrolled already, as %s with the role %s", other.Name, other.Spec.Role))
		case other.Name == wanted.Name:
			return false,
				enrolment.Refusal(fmt.Sprintf("another machine has enrolled as %s. "+
					"Give this one a name of its own with hostnamectl set-hostname, and join again. %s", other.Name, remove))
		case other.Spec.MachineID == wanted.Spec.MachineID:
			return false, enrolment.Refusal(fmt.Sprintf("%s has enrolled with the same machine ID, as clones do. "+
				"Run `rm -f /etc/machine-id /var/lib/dbus/machine-id && systemd-machine-id-setup` here, and join again. %s",
				other.Name, remove))
		}
	}
	return false, nil
}
