package node

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
)

// A trial is a cluster of its own, with its own certificates and data, in a network namespace that
// leads nowhere. So it can run beside a control plane that is in use, on the same ports.
const (
	// trialName names the network namespace, and begins the names of the containers and the unit.
	trialName = "slipway-trial"
	// trialRoot is what the trial's components see as the host's root.
	trialRoot    = StateDir + "/trial"
	trialNetwork = "/run/netns/" + trialName
	trialTimeout = 25 * time.Minute
)

// Try starts the trial's components, and returns a ComponentError if one does not come up. Any other
// error says nothing of the flags. inUse is set on a host that is a node. EndTrial must follow.
func (n Node) Try(ctx context.Context, trial hosts.Trial, inUse bool) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	link, err := FindLink(os.DirFS("/"), n.Settings)
	if err != nil {
		return err
	}
	_, kubeadmErr := n.fetchBinary(ctx, trial.Version, "kubeadm")
	kubelet, err := n.fetchBinary(ctx, trial.Version, "kubelet")
	if err := cmp.Or(kubeadmErr, err); err != nil {
		return err
	}
	if err := n.writeTrialCluster(ctx, trial, link.Address.Addr()); err != nil {
		return err
	}
	if err := n.tryKubelet(ctx, kubelet, trial.Flags.Kubelet); err != nil || !trial.ControlPlane {
		return err
	}
	if !inUse {
		if err := n.installPackages(ctx); err != nil {
			return err
		}
		if err := n.configureContainerd(ctx, trial.Version, link); err != nil {
			return err
		}
	}
	return n.tryControlPlane(ctx, link.Address.Addr())
}

// EndTrial removes all that a trial made, also one that a crash cut off. Binaries, packages and images stay.
func (n Node) EndTrial(ctx context.Context, inUse bool) error {
	// Each of these fails if there is nothing to remove.
	quiet := Node{Output: io.Discard}
	_ = quiet.run(ctx, "systemctl", "stop", trialName)
	for _, component := range components {
		_ = quiet.run(ctx, "ctr", containerdNamespace, "tasks", "delete", "--force", trialName+"-"+component)
		_ = quiet.run(ctx, "ctr", containerdNamespace, "containers", "delete", trialName+"-"+component)
	}
	_ = quiet.run(ctx, "ip", "netns", "delete", trialName)
	if err := os.RemoveAll(trialRoot); err != nil || inUse {
		return err
	}
	return n.restoreContainerd(ctx)
}

// These are the parts of kubeadm's configuration, v1beta4, that a trial sets.
type (
	kubeadmArg struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	kubeadmComponent struct {
		ExtraArgs []kubeadmArg `json:"extraArgs,omitempty"`
	}
	kubeadmCluster struct {
		APIVersion        string                      `json:"apiVersion"`
		Kind              string                      `json:"kind"`
		KubernetesVersion string                      `json:"kubernetesVersion"`
		Networking        map[string]string           `json:"networking"`
		Etcd              map[string]kubeadmComponent `json:"etcd"`
		APIServer         kubeadmComponent            `json:"apiServer"`
		ControllerManager kubeadmComponent            `json:"controllerManager"`
		Scheduler         kubeadmComponent            `json:"scheduler"`
	}
)

func withArgs(flags map[string]string) kubeadmComponent {
	var component kubeadmComponent
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		component.ExtraArgs = append(component.ExtraArgs, kubeadmArg{name, flags[name]})
	}
	return component
}

// writeTrialCluster has kubeadm write the certificates and the pods that it would write for a real control plane.
func (n Node) writeTrialCluster(ctx context.Context, trial hosts.Trial, address netip.Addr) error {
	flags := trial.Flags
	config, err := json.Marshal(kubeadmCluster{
		APIVersion: kubeadmAPI, Kind: "ClusterConfiguration", KubernetesVersion: trial.Version,
		Networking: map[string]string{
			"podSubnet": strings.Join(n.Settings.PodRanges, ","), "serviceSubnet": strings.Join(n.Settings.ServiceRanges, ","),
		},
		Etcd:      map[string]kubeadmComponent{"local": withArgs(flags.Etcd)},
		APIServer: withArgs(flags.APIServer), ControllerManager: withArgs(flags.ControllerManager), Scheduler: withArgs(flags.Scheduler),
	})
	if err != nil {
		return err
	}
	phases := []string{"certs all", "kubeconfig all"}
	if trial.ControlPlane {
		phases = append(phases, "etcd local", "control-plane all")
	}
	return initPhases(ctx, trial.Version, trialRoot, initConfig("trial", address.String(), string(config)), phases)
}
