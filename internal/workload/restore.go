package workload

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// DeleteNode deletes a node that a backup has brought back, and no later one of its name.
func (c *Cluster) DeleteNode(ctx context.Context, node *corev1.Node) error {
	return client.IgnoreNotFound(c.CoreV1().Nodes().Delete(ctx, node.Name, *metav1.NewPreconditionDeleteOptions(string(node.UID))))
}

// DeletePodsOn deletes the pods of a node that no host runs. Kubernetes would wait a minute to start them elsewhere.
func (c *Cluster) DeletePodsOn(ctx context.Context, node string) error {
	pods, err := c.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}}
		err = errors.Join(err, client.IgnoreNotFound(c.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, now)))
	}
	return err
}

// MarkAsKubeadm gives a node that has registered again what kubeadm gave it when it joined.
func (c *Cluster) MarkAsKubeadm(ctx context.Context, node *corev1.Node, controlPlane bool) error {
	return c.editNode(ctx, node, func(n *corev1.Node) {
		// kubeadm up to 1.33 reads this when it upgrades.
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, "kubeadm.alpha.kubernetes.io/cri-socket", "unix:///run/containerd/containerd.sock")
		if controlPlane {
			metav1.SetMetaDataLabel(&n.ObjectMeta, "node-role.kubernetes.io/control-plane", "")
			metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelNodeExcludeBalancers, "")
		}
	})
}
