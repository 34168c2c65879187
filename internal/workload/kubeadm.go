package workload

import (
	"context"
	"fmt"

	"github.com/blang/semver/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	kubeadmtypes "sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types"
)

// SetKubeadmConfig writes a version and the components' settings into the ConfigMap that kubeadm join
// builds a control plane from. Cluster API writes it only while it replaces machines, so after a rollout
// that was taken back, it can still hold what the rollout failed with.
func (c *Cluster) SetKubeadmConfig(ctx context.Context, version string, wanted bootstrapv1.ClusterConfiguration) error {
	const key = "ClusterConfiguration"
	configMaps := c.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	configMap, err := configMaps.Get(ctx, "kubeadm-config", metav1.GetOptions{})
	if err != nil {
		return err
	}
	parsed, err := semver.ParseTolerant(version)
	if err != nil {
		return err
	}
	config, rest, err := kubeadmtypes.UnmarshalClusterConfiguration(configMap.Data[key])
	if err != nil {
		return fmt.Errorf("the ConfigMap kube-system/kubeadm-config: %w", err)
	}
	config.APIServer, config.ControllerManager, config.Scheduler = wanted.APIServer, wanted.ControllerManager, wanted.Scheduler
	if !config.Etcd.External.IsDefined() {
		config.Etcd.Local = wanted.Etcd.Local
	}
	rest.KubernetesVersion = new("v" + parsed.String())
	if configMap.Data[key], err = kubeadmtypes.MarshalClusterConfigurationForVersion(config, parsed, rest); err != nil {
		return err
	}
	_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	return err
}
