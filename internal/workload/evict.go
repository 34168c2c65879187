package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/contract"
)

// A Drain evicts a cordoned node's pods, within their disruption budgets. It leaves a DaemonSet's and static pods, as
// kubectl does, and those without a controller, which nothing would make again.
type Drain struct {
	Node string
	// Others, if it is not nil, limits the drain to the pods that one of these nodes can take.
	Others map[string]*corev1.Node
}

// Evict asks for the evictions that are still to be done, and says which pods are left.
func (c *Cluster) Evict(ctx context.Context, d Drain) (contract.WaitStatus, error) {
	pods, err := c.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + d.Node})
	if err != nil {
		return contract.WaitStatus{}, err
	}
	var refused, stopping []string
	for _, pod := range pods.Items {
		name := pod.Namespace + "/" + pod.Name
		if !evictable(pod) {
			continue
		} else if pod.DeletionTimestamp != nil {
			stopping = append(stopping, name)
			continue
		}
		if movable, err := c.movable(ctx, pod, d); err != nil {
			return contract.WaitStatus{}, err
		} else if !movable {
			continue
		}
		// The client would otherwise sleep through the Retry-After of a budget.
		err := c.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}}).MaxRetries(0).Do(ctx).Error()
		if cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); found {
			refused = append(refused, fmt.Sprintf("%s (%.200s)", name, cause.Message))
		} else if client.IgnoreNotFound(err) != nil {
			refused = append(refused, fmt.Sprintf("%s (%.200v)", name, err))
		} else {
			stopping = append(stopping, name)
		}
	}
	switch {
	case len(refused) > 0:
		return contract.WaitStatus{
			Message: "cannot evict " + some(refused), Hint: "To let the drain finish, delete those pods or relax their disruption budget",
		}, nil
	case len(stopping) > 0:
		return contract.WaitStatus{Message: "draining; still stopping are " + some(stopping)}, nil
	}
	return contract.WaitStatus{Done: true}, nil
}

// evictable is also true of a pod that has ended only because it is being deleted, until that is gone.
func evictable(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	return owner != nil && owner.Kind != "DaemonSet" && owner.Kind != "Node" && (!ended || pod.DeletionTimestamp != nil)
}

func (c *Cluster) movable(ctx context.Context, pod corev1.Pod, d Drain) (bool, error) {
	if d.Others == nil {
		return true, nil
	}
	var volumes []*corev1.PersistentVolume
	for _, name := range claimsOf(pod) {
		claim, err := c.CoreV1().PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil || claim.Spec.VolumeName == "" {
			return false, client.IgnoreNotFound(err)
		}
		bound, err := c.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
		if err != nil {
			return false, client.IgnoreNotFound(err)
		}
		volumes = append(volumes, bound)
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(d.Others)), func(node *corev1.Node) bool {
		return node.Name != d.Node && fits(pod, volumes, node)
	}), nil
}

// fits goes by a node's state, labels and taints, and not by how much room it has.
func fits(pod corev1.Pod, volumes []*corev1.PersistentVolume, node *corev1.Node) bool {
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(&pod).Match(node)
	_, repelled := scheduling.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	return Ready(node) && !node.Spec.Unschedulable && selected && !repelled &&
		!slices.ContainsFunc(volumes, func(v *corev1.PersistentVolume) bool { return volume.CheckNodeAffinity(v, node.Labels) != nil })
}
