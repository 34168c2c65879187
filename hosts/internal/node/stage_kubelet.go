package node

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

const (
	kubeletFlagsFile = "/var/lib/kubelet/kubeadm-flags.env"
	kubeletFlagsName = "KUBELET_KUBEADM_ARGS="
	kubeletConf      = "/etc/kubernetes/kubelet.conf"
	adminConf        = "/etc/kubernetes/admin.conf"
)

// joinFlags are those that kubeadm gives a kubelet by itself, or that matter only when the node registers.
var joinFlags = []string{
	"container-runtime-endpoint", "hostname-override", "pod-infra-container-image", "register-with-taints", "node-labels",
}

func stageKubeletFlags(config hosts.NodeConfig, u *Update) error {
	old, err := os.ReadFile(kubeletFlagsFile)
	if text, changed := withKubeletFlags(string(old), config); err == nil && changed {
		u.change(kubeletFlagsFile, []byte(text))
	}
	return err
}

// withKubeletFlags returns kubeadm's file of flags with a configuration's in place of the earlier ones, and whether that differs.
func withKubeletFlags(file string, config hosts.NodeConfig) (string, bool) {
	nameOf := func(flag string) string {
		name, _, _ := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		return name
	}
	old := strings.Fields(strings.Trim(strings.TrimPrefix(strings.TrimSpace(file), kubeletFlagsName), `"`))
	flags := slices.DeleteFunc(slices.Clone(old), func(flag string) bool {
		name := nameOf(flag)
		return !slices.Contains(joinFlags, name) || kubeversion.RemovedIn(config.Version, kubeversion.Kubelet, name) != "" ||
			slices.ContainsFunc(config.KubeletFlags, func(given string) bool { return nameOf(given) == name })
	})
	flags = append(flags, config.KubeletFlags...)
	slices.Sort(old)
	return kubeletFlagsName + `"` + strings.Join(flags, " ") + "\"\n", !slices.Equal(old, slices.Sorted(slices.Values(flags)))
}

// stageKubeconfigs moves the host's kubeconfigs onto the node-local balancer, or back to the cluster's endpoint.
// A control plane's kubelet keeps its own API server, which is never older than the kubelet.
func stageKubeconfigs(config hosts.NodeConfig, endpoint string, u *Update) error {
	paths := []string{kubeletConf}
	if config.ClusterConfiguration != "" {
		paths = []string{adminConf, "/etc/kubernetes/super-admin.conf"}
	}
	if config.NodeLocalBalancer {
		endpoint = enrolment.BalancerEndpoint
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		onBalancer := enrolment.ServerOf(text) == enrolment.BalancerEndpoint
		if onBalancer != config.NodeLocalBalancer && endpoint != "" {
			u.change(path, enrolment.WithServer(text, endpoint))
		}
	}
	return nil
}
