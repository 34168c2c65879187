package standin

import (
	"crypto/tls"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Init leaves what kubeadm init would, and what Cluster API's kubeadm control plane looks for: the node's pods, label and taint,
// and the ConfigMaps that are missing. etcd is how that node's pods answer a port-forward.
func (c *Cluster) Init(node, version string, etcd *tls.Config) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.etcd = etcd
	if labelled := c.objects[keyOf("Node", "", node)].DeepCopy(); labelled != nil {
		const role = "node-role.kubernetes.io/control-plane"
		_ = unstructured.SetNestedField(labelled.Object, "", "metadata", "labels", role)
		_ = unstructured.SetNestedSlice(labelled.Object, []any{map[string]any{"key": role, "effect": "NoSchedule"}}, "spec", "taints")
		c.put(labelled)
	}
	for _, component := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		c.put(objectOf("Pod", &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: metav1.NamespaceSystem, Name: component + "-" + node,
				Labels:      map[string]string{"tier": "control-plane", "component": component},
				Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "simulated"},
			},
			Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: component, Image: component + ":" + version}}},
			Status: corev1.PodStatus{
				Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			},
		}))
	}
	for _, made := range []struct{ namespace, name, key, text string }{
		{metav1.NamespacePublic, "cluster-info", "kubeconfig", "server: https://127.0.0.1:1\n"},
		{
			metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration",
			"apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\nkubernetesVersion: " + version + "\n",
		},
	} {
		if c.objects[keyOf("ConfigMap", made.namespace, made.name)] == nil {
			c.put(objectOf("ConfigMap", &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: made.namespace, Name: made.name}, Data: map[string]string{made.key: made.text},
			}))
		}
	}
}

// dump returns every object, for Load.
func (c *Cluster) dump() ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return json.Marshal(c.objects)
}

// Load replaces every object with those of a snapshot.
func (c *Cluster) Load(snapshot []byte) error {
	var objects map[string]*object
	if err := json.Unmarshal(snapshot[:max(0, len(snapshot)-trailerSize)], &objects); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, o := range maps.Clone(c.objects) {
		if objects[key] == nil {
			c.remove(o)
		}
	}
	for _, o := range objects {
		c.put(o)
	}
	return nil
}
