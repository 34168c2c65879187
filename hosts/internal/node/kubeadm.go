package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

const kubeadmAPI = "kubeadm.k8s.io/v1beta4"

// initConfig returns kubeadm's configuration for a control plane of a name and an address.
func initConfig(name, address, clusterConfiguration string) []byte {
	return fmt.Appendf(nil, "apiVersion: "+kubeadmAPI+`
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: %q}
nodeRegistration: {name: %q, criSocket: "unix:///run/containerd/containerd.sock"}
---
%s
`, address, name, clusterConfiguration)
}

// initPhases has kubeadm write what some phases of kubeadm init would, below a folder that it takes for the host's root.
func initPhases(ctx context.Context, version, root string, config []byte, phases []string) error {
	if _, err := WriteFile(filepath.Join(root, "kubeadm.yaml"), config, 0o600); err != nil {
		return err
	}
	for _, phase := range phases {
		args := append(strings.Fields("init phase "+phase), "--rootfs="+root, "--config=/kubeadm.yaml")
		if err := kubeadm(ctx, version, args...); err != nil {
			return err
		}
	}
	return nil
}

// kubeadm runs that of a version. Only its error has the output.
func kubeadm(ctx context.Context, version string, args ...string) error {
	var output bytes.Buffer
	if err := (Node{Output: &output}).run(ctx, binaryPath(version, "kubeadm"), args...); err != nil {
		words := strings.Join(strings.Fields(output.String()), " ")
		return cmp.Or(ctx.Err(), errors.New("kubeadm: "+cmp.Or(words[max(0, len(words)-800):], err.Error())))
	}
	return nil
}

// UpgradeAddons does the part of kubeadm upgrade that belongs to no one node: CoreDNS, and the roles that joins need.
// Cluster API upgrades kube-proxy.
func (n Node) UpgradeAddons(ctx context.Context, version string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	return kubeadm(ctx, version, "upgrade", "apply", version, "--yes",
		"--skip-phases=preflight,control-plane,upload-config,kubelet-config,addon/kube-proxy,post-upgrade")
}
