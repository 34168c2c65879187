package testhost

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
)

//go:embed image.sh
var imageScript []byte

var imagePackages = []string{
	"systemd", "dbus", "containerd", "runc", "containernetworking-plugins", "iptables", "nftables", "iproute2",
	"procps", "netbase", "curl", "ca-certificates", "openssh-server", "sudo", "keepalived", "busybox-static",
}

const debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

// Image returns the root file system that every host starts from.
func Image(ctx context.Context, cache programs.Cache) (string, error) {
	key := sha256.Sum256(fmt.Append(imageScript, imagePackages))
	name := fmt.Sprintf("host-image-%x", key[:4])
	dir, err := cache.Once(name, "Building the test hosts' Debian image, which takes about a minute", func(dir string) error {
		if err := installBuilder(ctx); err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		script := filepath.Join(dir, "image.sh")
		if err := os.WriteFile(script, imageScript, 0o644); err != nil {
			return err
		}
		// A mount namespace of its own keeps the builder's mounts off this machine if it is killed.
		build := process.AsRoot(ctx, "unshare", "--mount", "mmdebstrap", "--variant=apt", "--keyring="+debianKeyring,
			"--include="+strings.Join(imagePackages, ","), `--customize-hook=chroot "$1" sh -s <image.sh`, "bookworm", "rootfs")
		build.Dir = dir
		_, err := process.Output(build)
		if err != nil {
			_ = process.AsRoot(context.WithoutCancel(ctx), "rm", "-rf", "--one-file-system", dir).Run()
		}
		return err
	})
	return filepath.Join(dir, "rootfs"), err
}

// BaseLayer returns the image's tar file of a shell, the C library, nft and iptables.
func BaseLayer(image string) string { return filepath.Join(image, "srv", "base-layer.tar") }

func installBuilder(ctx context.Context) error {
	_, noBuilder := exec.LookPath("mmdebstrap")
	_, noIP := exec.LookPath("ip")
	_, noKeyring := os.Stat(debianKeyring)
	if noBuilder == nil && noIP == nil && noKeyring == nil {
		return nil
	}
	return programs.AptInstall(ctx, "mmdebstrap", "debian-archive-keyring", "iproute2")
}
