package standin

import (
	"cmp"
	"crypto/tls"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

type object = unstructured.Unstructured

// A Cluster is one cluster's objects. Those that it stores are never changed, only replaced.
type Cluster struct {
	key string

	mu      sync.Mutex
	objects map[string]*object
	// log has every change. An object's resource version is the length that the log had after it.
	log []event
	// changed is closed and replaced at each change.
	changed chan struct{}
	// etcd is set once Init has run.
	etcd *tls.Config
}

type event struct {
	Type   watch.EventType `json:"type"`
	Object *object         `json:"object"`
}

func newCluster(key string) *Cluster {
	c := &Cluster{key: key, objects: map[string]*object{}, changed: make(chan struct{})}
	for _, name := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault} {
		c.put(objectOf("Namespace", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	return c
}

func objectOf(kind string, typed runtime.Object) *object {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	o := &object{Object: fields}
	o.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
	return o
}

func keyOf(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

func (c *Cluster) put(o *object) {
	key, change := keyOf(o.GetKind(), o.GetNamespace(), o.GetName()), watch.Added
	o.SetUID(types.UID(c.key + "/" + key))
	if o.SetCreationTimestamp(metav1.Now()); c.objects[key] != nil {
		change = watch.Modified
		o.SetCreationTimestamp(c.objects[key].GetCreationTimestamp())
	}
	c.objects[key] = o
	c.announce(change, o)
}

func (c *Cluster) remove(o *object) {
	delete(c.objects, keyOf(o.GetKind(), o.GetNamespace(), o.GetName()))
	c.announce(watch.Deleted, o.DeepCopy())
}

func (c *Cluster) announce(change watch.EventType, o *object) {
	c.log = append(c.log, event{change, o})
	o.SetResourceVersion(strconv.Itoa(len(c.log)))
	close(c.changed)
	c.changed = make(chan struct{})
}

func (c *Cluster) find(match func(*object) bool) []*object {
	found := slices.DeleteFunc(slices.AppendSeq([]*object{}, maps.Values(c.objects)), func(o *object) bool { return !match(o) })
	slices.SortFunc(found, func(a, b *object) int { return strings.Compare(string(a.GetUID()), string(b.GetUID())) })
	return found
}

// Join adds a Ready node, unless it is there.
func (c *Cluster) Join(name, providerID, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.objects[keyOf("Node", "", name)] != nil {
		return
	}
	conditions := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		conditions = append(conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse})
	}
	c.put(objectOf("Node", &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID},
		Status: corev1.NodeStatus{Conditions: conditions, NodeInfo: corev1.NodeSystemInfo{KubeletVersion: version}},
	}))
}

// SetKubeletVersion changes that of a node, if it is there.
func (c *Cluster) SetKubeletVersion(name, version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if node := c.objects[keyOf("Node", "", name)].DeepCopy(); node != nil {
		_ = unstructured.SetNestedField(node.Object, version, "status", "nodeInfo", "kubeletVersion")
		c.put(node)
	}
}

// version is that of the newest node.
func (c *Cluster) version() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var newest string
	for _, o := range c.objects {
		kubelet, _, _ := unstructured.NestedString(o.Object, "status", "nodeInfo", "kubeletVersion")
		newest = max(newest, kubelet)
	}
	return cmp.Or(newest, "v1.34.3")
}
