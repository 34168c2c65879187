package workload

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// DrainWarnings says what would block the drain of some nodes, and what would be lost with those of them that are wiped.
func (c *Cluster) DrainWarnings(ctx context.Context, nodes, wiped []string) ([]string, error) {
	budgets, err := c.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var warnings []string
	for _, budget := range budgets.Items {
		if budget.Status.DisruptionsAllowed > 0 || budget.Spec.Selector == nil {
			continue
		}
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			selector = labels.Nothing()
		}
		pods, err := c.CoreV1().Pods(budget.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(pods.Items, func(p corev1.Pod) bool { return slices.Contains(nodes, p.Spec.NodeName) }); i >= 0 {
			warnings = append(warnings, fmt.Sprintf("The disruption budget %s/%s allows no disruption, and would block the drain of "+
				"%s. Slipway waits for it, and never bypasses it.",
				budget.Namespace, budget.Name, pods.Items[i].Spec.NodeName))
		}
	}
	volumes, err := c.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, v := range volumes.Items {
		if (v.Spec.Local != nil || v.Spec.HostPath != nil) && onAny(v, wiped) {
			warnings = append(warnings, fmt.Sprintf("The volume %s is local to one machine. "+
				"Its pods cannot move, and it is lost if that machine does not come back under the same name.", describeVolume(v)))
		}
	}
	return warnings, nil
}

// onAny reports whether a volume may be on one of the nodes.
func onAny(v corev1.PersistentVolume, nodes []string) bool {
	if v.Spec.NodeAffinity == nil || v.Spec.NodeAffinity.Required == nil {
		return len(nodes) > 0
	}
	for _, term := range v.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, match := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if slices.ContainsFunc(match.Values, func(value string) bool { return slices.Contains(nodes, value) }) {
				return true
			}
		}
	}
	return false
}
