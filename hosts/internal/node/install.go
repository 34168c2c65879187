package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/platform/download"
)

const (
	defaultMirror = "https://dl.k8s.io/release"
	// ProgramsDir is beside the agent, since hardened hosts run nothing from /opt or /var.
	ProgramsDir = "/usr/local/lib/slipway"
	// releases keeps each version's binaries, so that a host that is claimed again need not fetch them.
	releases = ProgramsDir + "/kubernetes"
	// oldReleases is where the first agents kept them.
	oldReleases = "/opt/slipway/kubernetes"
	binDir      = "/usr/local/bin"
)

var binaries = []string{"kubeadm", "kubelet", "kubectl"}

// ReleaseURL returns where the mirror keeps one of Kubernetes' binaries for this machine.
func ReleaseURL(settings hosts.HostSettings, version, binary string) string {
	mirror := strings.TrimSuffix(cmp.Or(settings.Mirror, defaultMirror), "/")
	return strings.Join([]string{mirror, version, "bin", "linux", runtime.GOARCH, binary}, "/")
}

// Install puts in place all that the claim's bootstrap data expects to find. It can run again.
func (n Node) Install(ctx context.Context, claim hosts.Claim) error {
	group, fetching := errgroup.WithContext(ctx)
	group.Go(func() error { return n.installPackages(fetching) })
	for _, binary := range binaries {
		group.Go(func() error { return n.installBinary(fetching, claim.Version, binary) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := n.Configure(ctx, claim); err != nil {
		return err
	}
	if err := n.run(ctx, "systemctl", "enable", "--quiet", "containerd", "kubelet"); err != nil {
		return err
	}
	n.pullImages(ctx, claim.Version)
	return ctx.Err()
}

func binaryPath(version, name string) string {
	if old := filepath.Join(oldReleases, version, name); executable(old) {
		return old
	}
	return filepath.Join(releases, version, name)
}

// executable is false for a program on a noexec mount too.
func executable(path string) bool { return unix.Access(path, unix.X_OK) == nil }

// fetchBinary returns the path of one of a version's binaries, which it downloads if the host lacks it.
func (n Node) fetchBinary(ctx context.Context, version, name string) (string, error) {
	binary, url := binaryPath(version, name), ReleaseURL(n.Settings, version, name)
	if exists(binary) {
		return binary, nil
	}
	return binary, download.File(ctx, n.HTTPClient(), url, url+".sha256", binary, 0o755)
}

func (n Node) installBinary(ctx context.Context, version, name string) error {
	binary, err := n.fetchBinary(ctx, version, name)
	if err != nil {
		return err
	}
	link := filepath.Join(binDir, name)
	// The host's own kubectl, for one, is not Slipway's to replace.
	if name == "kubectl" && exists(link) && !ownLink(link) {
		return nil
	}
	return errors.Join(os.RemoveAll(link), os.Symlink(binary, link))
}

func ownLink(path string) bool {
	target, _ := os.Readlink(path)
	return strings.HasPrefix(target, releases+"/") || strings.HasPrefix(target, oldReleases+"/")
}

// Configure brings the host in line with the settings that can change under a running node.
func (n Node) Configure(ctx context.Context, claim hosts.Claim) error {
	link, err := FindLink(os.DirFS("/"), n.Settings)
	if err != nil {
		return err
	}
	for _, name := range binaries {
		// Its folder has been emptied, or mounted noexec.
		if path := filepath.Join(binDir, name); ownLink(path) && !executable(path) {
			if err := n.installBinary(ctx, claim.Version, name); err != nil {
				return err
			}
		}
	}
	for _, configure := range []func() error{
		func() error { return n.Maintain(ctx) },
		func() error { return n.configureContainerd(ctx, claim.Version, link) },
		func() error { return n.configureKubelet(ctx, claim, link) },
		func() error { return n.configureUsers(ctx, n.Settings.Users) },
	} {
		if err := configure(); err != nil {
			return err
		}
	}
	if exists(floatingUnit) {
		return n.startFloating(ctx)
	}
	if n.Settings.NodeLocalBalancer {
		return errors.Join(n.startBalancer(ctx), n.followMovedEndpoint(ctx))
	}
	return nil
}

// Maintain puts back what a reboot, a firewall or a hardening script takes from a node. It needs no link to Slipway.
func (n Node) Maintain(ctx context.Context) error {
	return errors.Join(n.prepareKernel(ctx), n.allowForwarding(ctx), n.configureResolver(ctx))
}
