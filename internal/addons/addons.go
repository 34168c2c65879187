// Package addons installs manifests and Helm charts into a cluster, and takes them out again.
package addons

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/applier"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/dialguard"
	"github.com/slipway/slipway/internal/manifest"
	"github.com/slipway/slipway/internal/mark"
	"github.com/slipway/slipway/internal/workload"
)

// receiptLabel marks the ConfigMaps, in kube-system, that say what each add-on has put into the cluster.
// Its value is the cluster's ID, so that what an earlier import installed is never pruned.
const receiptLabel = "slipway.dev/addon-receipt"

// An Installer installs one revision's add-ons.
type Installer struct {
	id       string
	cluster  *workload.Cluster
	client   client.Client
	guard    dialguard.Guard
	revision mark.Revision
	secrets  applier.Secrets
}

// A receipt is written before the add-on is, so that whatever a killed attempt made can be found.
type receipt struct {
	// Release is the namespace of the add-on's Helm release, if it has one.
	Release string                   `json:"release,omitempty"`
	Objects []corev1.ObjectReference `json:"objects,omitempty"`
}

// New returns an installer. guard limits where charts are fetched from.
func New(clusterID string, c *workload.Cluster, guard dialguard.Guard, revision mark.Revision, secrets applier.Secrets) (*Installer, error) {
	generic, err := client.New(c.REST, client.Options{HTTPClient: c.HTTP})
	return &Installer{id: clusterID, cluster: c, client: generic, guard: guard, revision: revision, secrets: secrets}, err
}

func (i *Installer) applier(name string) applier.Applier {
	return applier.Applier{Client: i.client, Label: mark.Addon, Owner: name, Revision: i.revision, Secrets: i.secrets}
}

// Install installs or updates an add-on, and returns the objects whose health is the add-on's.
func (i *Installer) Install(ctx context.Context, addon cluster.Addon) ([]*manifest.Object, error) {
	addon.Namespace = cmp.Or(addon.Namespace, metav1.NamespaceDefault)
	old, err := i.readReceipt(ctx, addon.Name)
	if err != nil {
		return nil, err
	}
	var objects []*manifest.Object
	var next receipt
	if addon.Helm != nil {
		next.Release = addon.Namespace
	} else if objects, err = manifest.Parse(addon.Manifest); err != nil {
		return nil, err
	}
	for _, o := range objects {
		o.SetNamespace(cmp.Or(o.GetNamespace(), addon.Namespace))
		next.Objects = append(next.Objects, corev1.ObjectReference{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()})
	}
	if err := i.remove(ctx, addon.Name, old, next); err != nil {
		return nil, err
	}
	if err := i.writeReceipt(ctx, addon.Name, next); err != nil {
		return nil, err
	}
	if addon.Helm != nil {
		return i.installChart(ctx, addon)
	}
	return objects, i.applyAll(ctx, addon, objects)
}

func (i *Installer) applyAll(ctx context.Context, addon cluster.Addon, objects []*manifest.Object) error {
	namespace := &manifest.Object{}
	namespace.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Namespace"))
	namespace.SetName(addon.Namespace)
	ordered := slices.Clone(objects)
	if !slices.ContainsFunc(objects, func(o *manifest.Object) bool { return manifest.Name(o) == manifest.Name(namespace) }) {
		ordered = append(ordered, namespace)
	}
	slices.SortStableFunc(ordered, func(a, b *manifest.Object) int { return rank(a.GetKind()) - rank(b.GetKind()) })
	for _, o := range ordered {
		if namespaced, err := i.client.IsObjectNamespaced(o); err == nil && !namespaced {
			o.SetNamespace("")
		}
		// A namespace that is someone else's can be used as it is.
		if _, err := i.applier(addon.Name).Apply(ctx, o); err != nil && (o.GetKind() != "Namespace" || contract.ReasonOf(err) != contract.NotOurs) {
			return err
		}
	}
	return nil
}

// rank puts first the kinds that hold other objects. Those are also never removed, because what
// they hold may be the user's.
func rank(kind string) int {
	if kind == "Namespace" || kind == "CustomResourceDefinition" {
		return 0
	}
	return 1
}

// Look says whether the objects are healthy, by the conventions that Helm and Flux use.
func (i *Installer) Look(ctx context.Context, objects []*manifest.Object) (contract.Look, error) {
	for _, o := range objects {
		live, err := i.applier("").Get(ctx, o)
		if err != nil {
			return contract.Look{}, err
		}
		if live == nil {
			return contract.Look{Words: manifest.Name(o) + " does not exist"}, nil
		}
		result, err := status.Compute(live)
		if err != nil {
			return contract.Look{}, err
		}
		if result.Status != status.CurrentStatus {
			return contract.Look{Words: i.secrets.Redact(fmt.Sprintf("%s: %s%s", manifest.Name(o), result.Message, i.stuckPod(ctx, live)))}, nil
		}
	}
	return contract.Look{Done: true}, nil
}

// stuckPod says why one of a workload's pods does not run, which its own status never does.
func (i *Installer) stuckPod(ctx context.Context, live *manifest.Object) string {
	selector, found, _ := unstructured.NestedStringMap(live.Object, "spec", "selector", "matchLabels")
	var pods corev1.PodList
	if !found || i.client.List(ctx, &pods, client.InNamespace(live.GetNamespace()), client.MatchingLabels(selector), client.Limit(50)) != nil {
		return ""
	}
	for _, pod := range pods.Items {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
				return fmt.Sprintf("; %s: %s", pod.Name, waiting.Message)
			}
		}
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				return fmt.Sprintf("; %s: %s", pod.Name, condition.Message)
			}
		}
	}
	return ""
}

// Prune uninstalls every add-on but those to keep.
func (i *Installer) Prune(ctx context.Context, keep []cluster.Addon) error {
	var receipts corev1.ConfigMapList
	if err := i.client.List(ctx, &receipts, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{receiptLabel: i.id}); err != nil {
		return err
	}
	for _, item := range receipts.Items {
		name := item.Labels[mark.Addon]
		if slices.ContainsFunc(keep, func(a cluster.Addon) bool { return a.Name == name }) || i.applier(name).Newer(&item) {
			continue
		}
		old, err := i.readReceipt(ctx, name)
		if err != nil {
			return err
		}
		if err := i.remove(ctx, name, old, receipt{}); err != nil {
			return err
		}
		if err := i.applier(name).Delete(ctx, &item); err != nil {
			return err
		}
	}
	return nil
}

// remove takes out what old has and next has not.
func (i *Installer) remove(ctx context.Context, name string, old, next receipt) error {
	if old.Release != "" && old.Release != next.Release {
		if err := i.uninstallChart(name, old.Release); err != nil {
			return err
		}
	}
	for _, ref := range slices.Backward(old.Objects) {
		stays := slices.ContainsFunc(next.Objects, func(other corev1.ObjectReference) bool {
			return other.GroupVersionKind().GroupKind() == ref.GroupVersionKind().GroupKind() && other.Namespace == ref.Namespace && other.Name == ref.Name
		})
		if stays || rank(ref.Kind) == 0 {
			continue
		}
		live := &manifest.Object{}
		live.SetGroupVersionKind(ref.GroupVersionKind())
		err := i.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live)
		if err == nil {
			err = i.applier(name).Delete(ctx, live)
		}
		if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}

func receiptKey(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "slipway-addon-" + name}
}

func (i *Installer) readReceipt(ctx context.Context, name string) (receipt, error) {
	var r receipt
	var item corev1.ConfigMap
	if err := i.client.Get(ctx, receiptKey(name), &item); err != nil {
		return r, client.IgnoreNotFound(err)
	}
	if i.applier(name).Newer(&item) {
		return r, contract.Fail(contract.Superseded, "the add-on %s is of a later revision", name)
	}
	return r, json.Unmarshal([]byte(item.Data["receipt"]), &r)
}

func (i *Installer) writeReceipt(ctx context.Context, name string, r receipt) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	item := &manifest.Object{}
	item.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	item.SetNamespace(receiptKey(name).Namespace)
	item.SetName(receiptKey(name).Name)
	item.SetLabels(map[string]string{receiptLabel: i.id})
	if err := unstructured.SetNestedField(item.Object, string(data), "data", "receipt"); err != nil {
		return err
	}
	_, err = i.applier(name).Apply(ctx, item)
	return err
}
