package management

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
)

const (
	maxEvents = 20
	// maxParts keeps a large cluster's diagnosis readable: past it, only what is not ready is listed.
	maxParts = 200
)

// Diagnostics gathers what explains a cluster's state: its objects, events and logs.
type Diagnostics struct{ conn }

// Diagnose returns the cluster's tree, and its recent events.
func (m Diagnostics) Diagnose(ctx context.Context, ref ownership.Ref) (resource.Diagnosis, error) {
	snapshot, err := Clusters(m).Snapshot(ctx, ref)
	if err != nil {
		return resource.Diagnosis{}, err
	}
	diagnosis := snapshot.Diagnosis()
	events, err := m.Events(ctx, ref)
	diagnosis.Events = events[max(0, len(events)-maxEvents):]
	return diagnosis, err
}

// Events returns those of the cluster's namespace, oldest first.
func (m Diagnostics) Events(ctx context.Context, ref ownership.Ref) ([]resource.Event, error) {
	known, err := ClusterSecrets(m).Known(ctx, ref)
	if err != nil {
		return nil, err
	}
	var list corev1.EventList
	err = m.kube.List(ctx, &list, client.InNamespace(ref.Namespace()))
	if err == nil && ref.Adopted() {
		list.Items, err = m.withoutNeighbours(ctx, ref, list.Items)
	}
	var events []resource.Event
	for _, e := range list.Items {
		events = append(events, resource.Event{
			Time:    cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time),
			Object:  e.InvolvedObject.Kind + "/" + e.InvolvedObject.Name,
			Warning: e.Type == corev1.EventTypeWarning, Reason: e.Reason, Message: oneLine(known.Redact(e.Message)),
		})
	}
	slices.SortStableFunc(events, func(a, b resource.Event) int { return a.Time.Compare(b.Time) })
	return events, err
}

// Diagnosis lays the snapshot out as a tree: the cluster, its groups, their machines and those machines'
// hosts, and then the hosts that work for none.
func (v Snapshot) Diagnosis() resource.Diagnosis {
	var d resource.Diagnosis
	deepest := -1
	add := func(part resource.Part) {
		part.Message = oneLine(part.Message)
		if !part.Ready || len(d.Tree) < maxParts {
			d.Tree = append(d.Tree, part)
		}
		if !part.Ready && part.Message != "" && part.Depth > deepest {
			deepest, d.Blocking = part.Depth, part.Kind+"/"+part.Name+": "+part.Message
		}
	}
	placed, spareDepth := map[string]bool{}, 0
	if v.Cluster != nil {
		spareDepth = 1
		add(v.clusterPart())
		for _, g := range v.groups() {
			status := v.statusOf(g, g.finished())
			add(resource.Part{Depth: 1, Kind: g.kind, Name: g.object.GetName(), Ready: status.Done, Message: status.Message})
			for _, machine := range g.machines {
				why := blocker(machine, g.role == hosts.ControlPlaneRole)
				add(resource.Part{
					Depth: 2, Kind: "Machine", Name: machine.Name, Ready: why == "", Reason: machine.Status.Phase, Message: why,
				})
				if h, onHost := v.hostOf(machine); onHost {
					add(hostPart(h, 3))
					placed[h.Name] = true
				}
			}
		}
	}
	for _, h := range v.Hosts {
		if !placed[h.Name] {
			add(hostPart(h, spareDepth))
		}
	}
	if v.paused() {
		d.Blocking = "Cluster/" + v.Name + ": paused; run slipway resume " + v.Name
	}
	return d
}

func (v Snapshot) clusterPart() resource.Part {
	conditions := v.Cluster.Status.Conditions
	part := resource.Part{Kind: "Cluster", Name: v.Name, Reason: v.Cluster.Status.Phase}
	part.Message = unmet(conditions, clusterv1.ClusterTopologyReconciledCondition,
		clusterv1.ClusterInfrastructureReadyCondition, clusterv1.ClusterAvailableCondition)
	if c := meta.FindStatusCondition(conditions, clusterv1.ClusterDeletingCondition); c != nil && !v.Cluster.DeletionTimestamp.IsZero() {
		part.Message = cmp.Or(c.Message, "being deleted")
	}
	part.Ready = part.Message == "" && len(conditions) > 0
	return part
}

func hostPart(h hosts.SlipwayHost, depth int) resource.Part {
	host := describeHost(h)
	return resource.Part{
		Depth: depth, Kind: "Host", Name: h.Name, Ready: usable(h) && host.Message == "",
		Reason: host.Phase, Message: host.Message, Log: host.Log,
	}
}
