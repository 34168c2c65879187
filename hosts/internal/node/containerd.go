package node

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/kubeversion"
)

const (
	containerdConfig   = "/etc/containerd/config.toml"
	containerdOriginal = StateDir + "/containerd.toml"
	// containerdLoaded is a digest of the files that the running containerd was started with.
	containerdLoaded = StateDir + "/containerd.loaded"
	containerdDropIn = "/etc/systemd/system/containerd.service.d/slipway.conf"
	containerdOwn    = "/etc/containerd/slipway"
	registriesDir    = containerdOwn + "/registries"
	bridgeTemplate   = containerdOwn + "/bridge.conflist"
	proxyFile        = containerdOwn + "/proxy.env"
)

// bridgeNetwork is filled in by containerd once the node has its pod ranges. flannel routes
// between the nodes' bridges and masquerades what leaves the cluster. Ubuntu 22.04's plugins know no
// later cniVersion.
const bridgeNetwork = `{
  "cniVersion": "0.4.0",
  "name": "pods",
  "plugins": [
    {
      "type": "bridge", "bridge": "cni0", "mtu": %d, "isDefaultGateway": true, "hairpinMode": true,
      "ipam": {
        "type": "host-local",
        "ranges": [{{range $i, $subnet := .PodCIDRRanges}}{{if $i}}, {{end}}[{"subnet": "{{$subnet}}"}]{{end}}]
      }
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`

const vxlanOverhead = 70 // over IPv6; IPv4 needs 20 bytes less

func (n Node) configureContainerd(ctx context.Context, version string, link Link) error {
	if !exists(containerdOriginal) {
		original, err := os.ReadFile(containerdConfig)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if _, err := WriteFile(containerdOriginal, original, 0o600); err != nil {
			return err
		}
	}
	original, err := os.ReadFile(containerdOriginal)
	if err != nil {
		return err
	}
	images, err := kubeadmImages(ctx, version, "")
	if err != nil {
		return err
	}
	printed, _ := exec.CommandContext(ctx, "containerd", "--version").Output()
	runtime := containerd{version: ContainerdVersion(string(printed)), pause: images["pause"], plugins: n.PluginFolder()}
	needed := kubeversion.CheckContainerd(version, runtime.version)
	if needed != "" && !slices.Contains(n.Settings.Preflight.Skip, "runtime") {
		return fmt.Errorf("the host has containerd %s, but needs %s; %s", runtime.version, needed, kubeversion.NewerContainerd)
	}
	if err := copyPlugins(runtime.plugins); err != nil {
		return err
	}
	config, err := n.containerdConfig(original, runtime)
	if err != nil {
		return fmt.Errorf("%s: %w", containerdConfig, err)
	}
	files := registryFiles(n.Settings.Registries)
	files[containerdConfig] = string(config)
	files[bridgeTemplate] = fmt.Sprintf(bridgeNetwork, link.MTU-vxlanOverhead)
	files[proxyFile] = strings.Join(n.proxyEnvironment(), "\n") + "\n"
	files[containerdDropIn] = "[Service]\nEnvironmentFile=-" + proxyFile + "\n"

	digest := fmt.Appendf(nil, "%x", sha256.Sum256(fmt.Append(nil, files)))
	if loaded, _ := os.ReadFile(containerdLoaded); slices.Equal(loaded, digest) {
		return n.run(ctx, "systemctl", "start", "containerd")
	}
	if err := removeAll(containerdLoaded, registriesDir); err != nil {
		return err
	}
	for path, content := range files {
		if _, err := WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	if err := n.restartContainerd(ctx); err != nil {
		return err
	}
	_, err = WriteFile(containerdLoaded, digest, 0o600)
	return err
}

// restoreContainerd puts back the configuration that the host had.
func (n Node) restoreContainerd(ctx context.Context) error {
	original, err := os.ReadFile(containerdOriginal)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err := WriteFile(containerdConfig, original, 0o644); err != nil {
		return err
	}
	if err := removeAll(containerdLoaded, containerdDropIn, containerdOwn); err != nil {
		return err
	}
	if err := n.restartContainerd(ctx); err != nil {
		return err
	}
	return os.Remove(containerdOriginal)
}

func (n Node) restartContainerd(ctx context.Context) error {
	if err := n.run(ctx, "systemctl", "daemon-reload"); err != nil {
		return err
	}
	return n.run(ctx, "systemctl", "restart", "containerd")
}

var versionNumber = regexp.MustCompile(`[ v:/](\d+\.\d+\.\d+)`)

// ContainerdVersion finds the version in what containerd --version or apt-cache policy prints.
func ContainerdVersion(text string) string {
	if match := versionNumber.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
