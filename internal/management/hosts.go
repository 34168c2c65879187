package management

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Hosts reads and releases the hosts that have enrolled.
type Hosts struct{ conn }

// List returns a cluster's hosts, by name. What they say has none of the cluster's secrets.
func (m Hosts) List(ctx context.Context, ref ownership.Ref) ([]hosts.SlipwayHost, error) {
	known, err := ClusterSecrets(m).Known(ctx, ref)
	if err != nil {
		return nil, err
	}
	return listHosts(ctx, m.reader, ref, known)
}

func listHosts(ctx context.Context, reader client.Reader, ref ownership.Ref, known KnownSecrets) ([]hosts.SlipwayHost, error) {
	var list hosts.SlipwayHostList
	err := reader.List(ctx, &list, objectsOf(ref)...)
	slices.SortFunc(list.Items, func(a, b hosts.SlipwayHost) int { return strings.Compare(a.Name, b.Name) })
	for i := 0; i < len(list.Items) && len(known) > 0; i++ {
		h := &list.Items[i]
		report := &h.Status.Agent
		texts := []*string{&h.Status.Message, &report.Problem, &report.Log, &report.Trial.Message, &report.Task.Message,
			&report.Restore.Message}
		if h.Spec.SetAside != nil {
			texts = append(texts, &h.Spec.SetAside.Reason, &h.Spec.SetAside.Log)
		}
		for c := range report.Preflight {
			texts = append(texts, &report.Preflight[c].Found)
		}
		for _, text := range texts {
			*text = known.Redact(*text)
		}
	}
	return list.Items, ignoreAbsent(err)
}

// Release has the provider drain, wipe and forget hosts. With force, it waits for none that
// does not answer.
func (m Hosts) Release(ctx context.Context, all []hosts.SlipwayHost, force bool) error {
	var errs []error
	for _, h := range all {
		if _, forced := h.Annotations[hosts.ForceAnnotation]; force && !forced {
			errs = append(errs, m.mergePatch(ctx, h.DeepCopy(), `{"metadata": {"annotations": {%q: "true"}}}`, hosts.ForceAnnotation))
		}
		if h.DeletionTimestamp.IsZero() {
			errs = append(errs, ignoreAbsent(m.kube.Delete(ctx, &h, client.Preconditions{UID: &h.UID})))
		}
	}
	return errors.Join(errs...)
}

// SetAside keeps a host from being claimed again, and deletes the Machine that it works for, which
// Cluster API then makes anew on a spare.
func (m Hosts) SetAside(ctx context.Context, v Snapshot, h hosts.SlipwayHost, reason string) error {
	if h.Spec.SetAside == nil {
		if err := m.mergePatch(ctx, h.DeepCopy(), `{"spec": {"setAside": {"reason": %q}}}`, reason); err != nil {
			return err
		}
	}
	if machine, found := v.MachineOn(h); found && machine.DeletionTimestamp.IsZero() {
		return ignoreAbsent(m.kube.Delete(ctx, &machine, client.Preconditions{UID: &machine.UID}))
	}
	return nil
}

// Reinstate lets hosts that were set aside be claimed again.
func (m Hosts) Reinstate(ctx context.Context, all []hosts.SlipwayHost) error {
	var errs []error
	for _, h := range all {
		if h.Spec.SetAside != nil {
			errs = append(errs, m.mergePatch(ctx, &h, `{"spec": {"setAside": null}}`))
		}
	}
	return errors.Join(errs...)
}

// TellOfGateway gives a cluster's hosts that connect directly the addresses by which they find it again, if it moves while they are off.
func (m Hosts) TellOfGateway(ctx context.Context, namespace, clusterID string, servers []byte) error {
	var list hosts.SlipwayHostList
	err := m.reader.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels{ownership.ClusterIDLabel: clusterID})
	for _, h := range list.Items {
		if !h.Spec.Settings.Gateway && hosts.MoveOf(&h) == "" && h.Annotations[enrolment.ServersAnnotation] != string(servers) {
			err = errors.Join(err, m.mergePatch(ctx, &h, `{"metadata": {"annotations": {%q: %q}}}`, enrolment.ServersAnnotation, servers))
		}
	}
	return err
}

// All returns the hosts of every cluster, from the API server's cache.
func (m Hosts) All(ctx context.Context) ([]hosts.SlipwayHost, error) {
	var list hosts.SlipwayHostList
	err := m.kube.List(ctx, &list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	return list.Items, ignoreAbsent(err)
}

// Count counts the hosts of all clusters, by phase.
func (m Hosts) Count(ctx context.Context) (map[hosts.HostPhase]int, error) {
	all, err := m.All(ctx)
	counts := map[hosts.HostPhase]int{}
	for _, h := range all {
		counts[h.Status.Phase]++
	}
	return counts, err
}

// Tombstones describes the tombstones that wait for a host of this name.
func (m Hosts) Tombstones(ctx context.Context, ref ownership.Ref, host string) ([]string, error) {
	var tombstones corev1.ConfigMapList
	err := m.kube.List(ctx, &tombstones, client.MatchingLabels{ownership.ClusterIDLabel: ref.ID, enrolment.TombstoneLabel: host})
	var found []string
	for _, item := range tombstones.Items {
		found = append(found, describeTombstone(item))
	}
	return found, err
}

func describeTombstone(item corev1.ConfigMap) string {
	return fmt.Sprintf("the host %s, which did not answer and needs a wipe: it wipes itself if it comes back, and then removes its "+
		"tombstone, the ConfigMap, Role and RoleBinding %s/%s",
		item.Labels[enrolment.TombstoneLabel], item.Namespace, item.Name)
}

// DeleteBindings removes the cluster-wide rights of hosts that the provider did not see out.
func (m Hosts) DeleteBindings(ctx context.Context, ref ownership.Ref) error {
	var bindings rbacv1.ClusterRoleBindingList
	err := m.kube.List(ctx, &bindings, client.MatchingLabels(ref.OwnerLabels()), client.HasLabels{clusterv1.ClusterNameLabel})
	for _, binding := range bindings.Items {
		err = errors.Join(err, ignoreAbsent(m.kube.Delete(ctx, &binding)))
	}
	return err
}
