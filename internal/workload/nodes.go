package workload

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// cordonKey is the annotation on a node that an operation has cordoned, and must uncordon. Other cordons are people's.
	cordonKey = "slipway.dev/cordoned-by-operation"
	// maintenanceKey is the annotation on the node of a host that is drained, so that a restore knows that cordon from people's.
	maintenanceKey = "slipway.dev/cordoned-for-maintenance"
	// appliedKey is the annotation with the labels and taints that an update has last given a node.
	appliedKey = "slipway.dev/applied"
)

// Nodes returns the cluster's, by name.
func (c *Cluster) Nodes(ctx context.Context) (map[string]*corev1.Node, error) {
	list, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	nodes := map[string]*corev1.Node{}
	for i := range list.Items {
		nodes[list.Items[i].Name] = &list.Items[i]
	}
	return nodes, nil
}

// Ready reports whether a node, which may be nil, is.
func Ready(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// HeardSince reports whether a node's kubelet has renewed its Lease after a moment of its own clock. Until then, its
// Ready may be from before a restart.
func (c *Cluster) HeardSince(ctx context.Context, node string, moment time.Time) (bool, error) {
	lease, err := c.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
	return err == nil && lease.Spec.RenewTime != nil && lease.Spec.RenewTime.After(moment), err
}

// editNode changes a node, and the copy that it is given. It sends nothing if there is nothing to change.
func (c *Cluster) editNode(ctx context.Context, node *corev1.Node, edit func(*corev1.Node)) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		edited := node.DeepCopy()
		if edit(edited); equality.Semantic.DeepEqual(edited, node) {
			return nil
		}
		// An update would drop the fields that this client is too old to know.
		patch, err := client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}).Data(edited)
		if err != nil {
			return err
		}
		latest, err := c.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err == nil {
			*node = *latest
		} else if latest, getErr := c.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{}); getErr == nil {
			*node = *latest
		}
		return err
	})
}

// Cordon keeps new pods off a node until EndCordon. A cordon that the node has already is left as it is.
func (c *Cluster) Cordon(ctx context.Context, node *corev1.Node) error {
	return c.editNode(ctx, node, func(n *corev1.Node) {
		if !n.Spec.Unschedulable {
			n.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, cordonKey, "true")
		}
	})
}

// EndCordon undoes Cordon.
func (c *Cluster) EndCordon(ctx context.Context, node *corev1.Node) error {
	return c.editNode(ctx, node, func(n *corev1.Node) {
		n.Spec.Unschedulable = n.Spec.Unschedulable && n.Annotations[cordonKey] == ""
		delete(n.Annotations, cordonKey)
	})
}

// SetMaintenance cordons a node so that no operation uncordons it, or lifts any cordon.
func (c *Cluster) SetMaintenance(ctx context.Context, node *corev1.Node, on bool) error {
	return c.editNode(ctx, node, func(n *corev1.Node) {
		delete(n.Annotations, cordonKey)
		delete(n.Annotations, maintenanceKey)
		if n.Spec.Unschedulable = on; on {
			metav1.SetMetaDataAnnotation(&n.ObjectMeta, maintenanceKey, "true")
		}
	})
}

// InMaintenance reports whether a node has the cordon of SetMaintenance.
func InMaintenance(node *corev1.Node) bool { return node.Annotations[maintenanceKey] != "" }

// LabelsAndTaints are those that a cluster's file gives a node.
type LabelsAndTaints struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []corev1.Taint    `json:"taints,omitempty"`
}

// Relabel takes a node from one set of labels and taints to another. Those that others have given it stay.
func (c *Cluster) Relabel(ctx context.Context, node *corev1.Node, from, to LabelsAndTaints) error {
	return c.editNode(ctx, node, func(n *corev1.Node) { relabel(n, from, to) })
}

func relabel(node *corev1.Node, from, to LabelsAndTaints) {
	// An update that did not finish may have given it some that neither set has.
	var applied LabelsAndTaints
	_ = json.Unmarshal([]byte(node.Annotations[appliedKey]), &applied)
	for _, old := range []LabelsAndTaints{from, applied} {
		maps.DeleteFunc(node.Labels, func(key, _ string) bool { return labels.Set(old.Labels).Has(key) })
	}
	node.Labels = labels.Merge(node.Labels, to.Labels)
	own, wanted := slices.Concat(from.Taints, applied.Taints, to.Taints), slices.Clone(to.Taints)
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(have corev1.Taint) bool {
		same := func(t corev1.Taint) bool { return t.MatchTaint(&have) && t.Value == have.Value }
		if i := slices.IndexFunc(wanted, same); i >= 0 {
			wanted = slices.Delete(wanted, i, i+1)
			return false
		}
		return slices.ContainsFunc(own, func(t corev1.Taint) bool { return t.MatchTaint(&have) })
	})
	node.Spec.Taints = append(node.Spec.Taints, wanted...)
	encoded, _ := json.Marshal(to)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, appliedKey, string(encoded))
}
