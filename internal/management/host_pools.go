package management

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management/enrol"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
)

// HostPools has the organizations' hosts that have enrolled for no cluster. A pool has a namespace, a policy, a token and
// hosts as a cluster does, so the other subjects serve it too.
type HostPools struct{ conn }

// Open lets hosts enrol in a pool. They connect through the gateway, since nobody knows yet what their cluster will do.
func (m HostPools) Open(ctx context.Context, pool ownership.Ref, preflight hosts.Preflight) error {
	if err := Namespaces(m).Ensure(ctx, pool, pool.Organization); err != nil {
		return err
	}
	policy := &hosts.SlipwayHostPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: pool.Namespace(), Name: pool.Name}}
	_, err := controllerutil.CreateOrPatch(ctx, m.kube, policy, func() error {
		policy.Labels = labels.Merge(pool.OwnerLabels(), labels.Set{ownership.OrganizationLabel: pool.Organization})
		policy.Spec = hosts.HostSettings{Gateway: true, Preflight: preflight}
		return nil
	})
	return err
}

// All returns every pool that has a namespace.
func (m HostPools) All(ctx context.Context) ([]ownership.Ref, error) {
	namespaces, err := m.listKind(ctx, schema.GroupKind{Kind: "Namespace"}, client.HasLabels{ownership.ClusterIDLabel})
	var pools []ownership.Ref
	for _, item := range namespaces {
		if id := item.Labels[ownership.ClusterIDLabel]; ownership.IsPool(id) {
			pools = append(pools, ownership.Ref{Organization: item.Labels[ownership.OrganizationLabel], Name: enrolment.PoolName, ID: id})
		}
	}
	return pools, err
}

// List returns a pool's hosts, by name.
func (m HostPools) List(ctx context.Context, pool ownership.Ref) ([]hosts.SlipwayHost, error) {
	return listHosts(ctx, m.kube, pool, nil)
}

// Get returns one of them.
func (m HostPools) Get(ctx context.Context, pool ownership.Ref, name string) (hosts.SlipwayHost, error) {
	all, err := m.List(ctx, pool)
	h, found := Snapshot{Hosts: all}.Host(name)
	if err == nil && !found {
		err = failure.New(failure.NotFound, "the pool of %s has no host %.70q; see slipway hosts pool", pool.Organization, name)
	}
	return h, err
}

// Label changes a host's labels.
func (m HostPools) Label(ctx context.Context, h hosts.SlipwayHost, change resource.LabelChange) error {
	return m.change(ctx, h, func(spec *hosts.HostSpec) error {
		spec.Labels = labels.Merge(spec.Labels, change.Set)
		maps.DeleteFunc(spec.Labels, func(key, _ string) bool { return slices.Contains(change.Remove, key) })
		if len(spec.Labels) > enrolment.MaxLabels {
			return failure.New(failure.Invalid, "%s would have %d labels; the most is %d", h.Name, len(spec.Labels), enrolment.MaxLabels)
		}
		return nil
	})
}

// change fails with a conflict unless the host is still as it was read. So of two clusters that want it, only one gets it.
func (m HostPools) change(ctx context.Context, h hosts.SlipwayHost, edit func(*hosts.HostSpec) error) error {
	changed := h.DeepCopy()
	if err := edit(&changed.Spec); err != nil {
		return err
	}
	return m.kube.Patch(ctx, changed, client.MergeFromWithOptions(&h, client.MergeFromWithOptimisticLock{}))
}

// Remove has a host that is not assigned remove its agent. One that is silent does so when it comes back.
func (m HostPools) Remove(ctx context.Context, h hosts.SlipwayHost) error {
	if to := h.Spec.Assignment; to != nil {
		return failure.New(failure.InUse, "%s is assigned to %s; first run slipway hosts remove %[2]s %[1]s", h.Name, to.ClusterName)
	}
	return ignoreAbsent(m.kube.Delete(ctx, &h, client.Preconditions{ResourceVersion: &h.ResourceVersion}))
}

// CheckAssignable says why a host of a pool cannot join a cluster that has these hosts, if it cannot.
func CheckAssignable(h hosts.SlipwayHost, inCluster []hosts.SlipwayHost) error {
	clash := slices.IndexFunc(inCluster, func(other hosts.SlipwayHost) bool {
		return other.Name == h.Name || other.Spec.MachineID == h.Spec.MachineID
	})
	switch described := describeHost(h); {
	case h.Spec.Assignment != nil:
		return failure.New(failure.InUse, "%s is assigned to %s as %s; slipway hosts remove %[2]s %[1]s takes it back",
			h.Name, h.Spec.Assignment.ClusterName, h.Spec.Assignment.Role)
	case h.Status.Phase != hosts.HostAvailable && !Rechecking(h) || !h.DeletionTimestamp.IsZero():
		return failure.New(failure.WrongStatus, "%s is %s, and only a host that is Available can be assigned; see slipway hosts pool",
			h.Name, described.Phase)
	case clash >= 0:
		return failure.New(failure.NameTaken, "the cluster's host %s has the same name or machine ID as %s", inCluster[clash].Name, h.Name)
	}
	return nil
}

// AssignmentID returns the ID of the assignment that a request makes, however often that is tried.
func AssignmentID(request string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(request))) }

// Assign gives a host to a cluster, or with nil, takes it back.
func (m HostPools) Assign(ctx context.Context, h hosts.SlipwayHost, to *hosts.Assignment) error {
	return m.change(ctx, h, func(spec *hosts.HostSpec) error {
		spec.Assignment = to
		return nil
	})
}

// AddFromPool enrols a pool's host in the cluster that it is assigned to, unless that has been done.
func (m Hosts) AddFromPool(ctx context.Context, h hosts.SlipwayHost) error {
	to := h.Spec.Assignment
	return enrol.AddHost(ctx, m.kube, m.kube, enrolment.Scope{Namespace: to.Namespace, Cluster: to.ClusterName, Role: to.Role}, h.Name,
		hosts.HostSpec{
			EnrolmentID: to.ID, MachineID: h.Spec.MachineID, KeyID: enrolment.KeyID(h), MarkNamespace: h.Spec.MarkNamespace,
			Pool: &hosts.PoolOrigin{Namespace: h.Namespace, KeptAsSpare: !to.BySelector},
		})
}

// HasHost reports whether a host is there. Only if the informer lacks it is the API server asked.
func (w *Watcher) HasHost(ctx context.Context, id enrolment.Identity) (bool, error) {
	h, err := w.host(ctx, id, func(hosts.SlipwayHost) bool { return true })
	return h != nil, err
}

// A Pick is a host that a selector has chosen for a role.
type Pick struct {
	Host hosts.SlipwayHost
	Role string
}

// PickHosts chooses the hosts of a pool that a cluster's roles lack. A host that the cluster has counts whatever its state,
// so that a fault of the cluster's, or of its site's link, does not empty the pool.
func PickHosts(
	pool, inCluster []hosts.SlipwayHost, namespace string, wanted map[string]int, selectors map[string]map[string]string,
) []Pick {
	var picks []Pick
	for _, role := range slices.Sorted(maps.Keys(selectors)) {
		// Those from the pool are counted there, where they show before they have been enrolled.
		have := count(inCluster, func(h hosts.SlipwayHost) bool {
			return h.Spec.Role == role && h.Spec.Pool == nil && h.DeletionTimestamp.IsZero()
		}) + count(pool, func(h hosts.SlipwayHost) bool {
			to := h.Spec.Assignment
			return to != nil && to.Namespace == namespace && to.Role == role
		})
		for _, h := range pool {
			picked := slices.ContainsFunc(picks, func(p Pick) bool { return p.Host.Name == h.Name })
			if have < wanted[role] && !picked && h.Status.Phase == hosts.HostAvailable && CheckAssignable(h, inCluster) == nil &&
				labels.SelectorFromSet(selectors[role]).Matches(labels.Set(h.Spec.Labels)) {
				picks, have = append(picks, Pick{h, role}), have+1
			}
		}
	}
	return picks
}

// Surplus returns the hosts from a pool that no machine has, and that the roles can do without.
func Surplus(all []hosts.SlipwayHost, sizes map[string]int) []hosts.SlipwayHost {
	var surplus []hosts.SlipwayHost
	staying := map[string]int{}
	all = filter(all, func(h hosts.SlipwayHost) bool { return h.DeletionTimestamp.IsZero() && h.Spec.SetAside == nil })
	for _, h := range all {
		staying[h.Spec.Role]++
	}
	for _, h := range all {
		free := h.Spec.Claim == nil || h.Spec.Claim.Released
		if free && h.Spec.Pool != nil && !h.Spec.Pool.KeptAsSpare && staying[h.Spec.Role] > sizes[h.Spec.Role] {
			surplus, staying[h.Spec.Role] = append(surplus, h), staying[h.Spec.Role]-1
		}
	}
	return surplus
}

// Close removes the pool of an organization that is gone. One that still has hosts stays: after a restore of the
// database, the organization may only be missing from that.
func (m HostPools) Close(ctx context.Context, pool ownership.Ref) error {
	all, err := m.List(ctx, pool)
	if err := errors.Join(err, Enrolment(m).RevokeTokens(ctx, pool)); err != nil || len(all) > 0 {
		return err
	}
	_, err = Namespaces(m).Delete(ctx, pool)
	return err
}

// DescribePoolHost returns what the API says of one.
func DescribePoolHost(h hosts.SlipwayHost) resource.PoolHost {
	host, report := describeHost(h), h.Status.Agent
	described := resource.PoolHost{
		Name: h.Name, Phase: host.Phase, Message: host.Message, Address: host.Address, AgentVersion: host.AgentVersion,
		Labels: h.Spec.Labels, Preflight: host.Preflight,
		Hardware: resource.Hardware{
			Model: oneLine(report.Hardware.Model), Architecture: oneLine(report.Architecture), CPUs: report.Hardware.CPUs,
			MemoryMiB: report.Hardware.MemoryMiB, DiskGiB: report.Hardware.DiskGiB, GPUs: report.Hardware.GPUs,
		},
	}
	if to := h.Spec.Assignment; to != nil {
		described.Phase, described.Cluster, described.Role = string(hosts.HostAssigned), to.ClusterName, to.Role
	}
	return described
}
