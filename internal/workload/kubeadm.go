package workload

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	kubeadmtypes "sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/enrolment"
)

const kubeadmConfig, kubeadmKey, kubeProxy = "kubeadm-config", "ClusterConfiguration", "kube-proxy"

// KubeadmVersion returns the version in the ConfigMap that kubeadm builds a control plane from.
func (c *Cluster) KubeadmVersion(ctx context.Context) (string, error) {
	configMap, err := c.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, kubeadmConfig, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	_, rest, err := kubeadmtypes.UnmarshalClusterConfiguration(configMap.Data[kubeadmKey])
	if err != nil {
		return "", fmt.Errorf("the ConfigMap kube-system/kubeadm-config: %w", err)
	}
	return ptr.Deref(rest.KubernetesVersion, ""), nil
}

// SetKubeadmConfig writes a version and the components' settings into that ConfigMap. Cluster API writes it only while it
// replaces machines, so not for an update in place, and not after a rollout that was taken back.
func (c *Cluster) SetKubeadmConfig(ctx context.Context, version string, wanted bootstrapv1.ClusterConfiguration) error {
	parsed, err := semver.ParseTolerant(version)
	if err != nil {
		return err
	}
	return c.editConfigMap(ctx, metav1.NamespaceSystem, kubeadmConfig, kubeadmKey, func(text string) (string, error) {
		config, rest, err := kubeadmtypes.UnmarshalClusterConfiguration(text)
		if err != nil {
			return "", err
		}
		config.APIServer, config.ControllerManager, config.Scheduler = wanted.APIServer, wanted.ControllerManager, wanted.Scheduler
		config.ControlPlaneEndpoint = cmp.Or(wanted.ControlPlaneEndpoint, config.ControlPlaneEndpoint)
		config.FeatureGates = wanted.FeatureGates
		if !config.Etcd.External.IsDefined() {
			config.Etcd.Local = wanted.Etcd.Local
		}
		rest.KubernetesVersion = new("v" + parsed.String())
		return kubeadmtypes.MarshalClusterConfigurationForVersion(config, parsed, rest)
	})
}

// SetEndpoint gives the cluster's endpoint to the nodes that will join, and to kube-proxy.
func (c *Cluster) SetEndpoint(ctx context.Context, endpoint string) error {
	move := func(text string) (string, error) { return string(enrolment.WithServer([]byte(text), endpoint)), nil }
	if err := c.editConfigMap(ctx, metav1.NamespacePublic, "cluster-info", "kubeconfig", move); err != nil {
		return err
	}
	err := c.editConfigMap(ctx, metav1.NamespaceSystem, kubeProxy, "kubeconfig.conf", move)
	if err == nil {
		// kube-proxy reads its kubeconfig only when it starts.
		patch := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"slipway.dev/endpoint": %q}}}}}`, endpoint)
		_, err = c.AppsV1().DaemonSets(metav1.NamespaceSystem).Patch(ctx, kubeProxy, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return client.IgnoreNotFound(err)
}

func (c *Cluster) editConfigMap(ctx context.Context, namespace, name, key string, edit func(string) (string, error)) error {
	configMaps := c.CoreV1().ConfigMaps(namespace)
	configMap, err := configMaps.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	text, err := edit(configMap.Data[key])
	if err != nil {
		return fmt.Errorf("the ConfigMap %s/%s: %w", namespace, name, err)
	} else if text == configMap.Data[key] {
		return nil
	}
	configMap.Data[key] = text
	_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	return err
}

// APIServersAlike reports whether the pods of all API servers show one image.
func (c *Cluster) APIServersAlike(ctx context.Context) (bool, error) {
	pods, err := c.CoreV1().Pods(metav1.NamespaceSystem).List(ctx,
		metav1.ListOptions{LabelSelector: "tier=control-plane,component=kube-apiserver"})
	return err == nil && !slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Spec.Containers[0].Image != pods.Items[0].Spec.Containers[0].Image
	}), err
}

// SystemPodsStatus looks for kube-proxy and CoreDNS, where the cluster has them, to have finished their rollouts.
// kube-proxy's image must have the tag, unless that is empty.
func (c *Cluster) SystemPodsStatus(ctx context.Context, tag string) (contract.WaitStatus, error) {
	proxy, err := c.AppsV1().DaemonSets(metav1.NamespaceSystem).Get(ctx, kubeProxy, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return contract.WaitStatus{}, err
	} else if s := proxy.Status; err == nil {
		current := min(s.UpdatedNumberScheduled, s.NumberReady)
		if s.ObservedGeneration < proxy.Generation || !strings.HasSuffix(proxy.Spec.Template.Spec.Containers[0].Image, tag) {
			current = 0
		}
		if current < s.DesiredNumberScheduled {
			message := fmt.Sprintf("kube-proxy: %d of %d pods are new and Ready", current, s.DesiredNumberScheduled)
			return contract.WaitStatus{Message: message}, nil
		}
	}
	dns, err := c.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	if s := dns.Status; err == nil &&
		(s.ObservedGeneration < dns.Generation || s.UpdatedReplicas < s.Replicas || s.Replicas > 0 && s.ReadyReplicas == 0) {
		return contract.WaitStatus{Message: "CoreDNS to have new pods that are Ready"}, nil
	}
	err = client.IgnoreNotFound(err)
	return contract.WaitStatus{Done: err == nil}, err
}
