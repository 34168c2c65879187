package mirror

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
)

var (
	//go:embed kube-proxy.sh
	kubeProxyWrapper []byte
	//go:embed coredns.sh
	corednsWrapper []byte
	//go:embed flanneld.sh
	flannelStandIn []byte
)

// Images that kubeadm does not name.
const (
	flannelImage   = "ghcr.io/flannel-io/flannel:v0.27.4"
	localPathImage = "docker.io/rancher/local-path-provisioner:v0.0.37"
	helperImage    = "docker.io/library/busybox:1.37.0"
	// ShellImage has busybox, for workloads in tests.
	ShellImage = "docker.io/library/busybox:stable"
)

// pauseScript exits on -v, as the real pause does. kubeadm upgrade runs that as a Job.
const pauseScript = `[ "$1" = -v ] || exec sleep inf`

// ingredients are the folders and files that the images are made from.
type ingredients struct {
	base, built, coredns string
	kubernetes           map[string]string
}

// Build returns a folder for Handler with every Kubernetes version that the stack offers. source
// is the checkout, and base the layer under each image.
func Build(ctx context.Context, cache programs.Cache, source, base string) (string, error) {
	in := ingredients{base: base, kubernetes: map[string]string{}}
	var err error
	for _, version := range programs.KubernetesVersions {
		if in.kubernetes[version], err = cache.Install(ctx, programs.Kubernetes(version)); err != nil {
			return "", err
		}
	}
	if in.built, err = cache.Build(ctx, source, programs.ClusterAPI); err != nil {
		return "", err
	}
	if in.coredns, err = cache.Install(ctx, programs.CoreDNS); err != nil {
		return "", err
	}
	key := sha256.Sum256(fmt.Append(nil, kubeProxyWrapper, corednsWrapper, flannelStandIn, in, flannelImage, ShellImage,
		localPathImage, helperImage, pauseScript))
	return cache.Once(fmt.Sprintf("mirror-%x", key[:4]), "Building container images", func(dir string) error {
		return in.fill(ctx, dir)
	})
}

func (in ingredients) fill(ctx context.Context, dir string) error {
	err := errors.Join(
		writeFile(filepath.Join(dir, "kube-proxy.sh"), kubeProxyWrapper),
		writeFile(filepath.Join(dir, "coredns.sh"), corednsWrapper),
		writeFile(filepath.Join(dir, "flanneld.sh"), flannelStandIn))
	if err != nil {
		return err
	}
	images := []Image{
		{Name: ShellImage},
		{Name: helperImage},
		{
			Name: localPathImage, Files: map[string]string{
				"/usr/local/bin/local-path-provisioner": filepath.Join(in.built, "local-path-provisioner"),
			},
		},
		{Name: flannelImage, Files: map[string]string{
			"/opt/bin/flanneld":      filepath.Join(dir, "flanneld.sh"),
			"/usr/local/bin/kubectl": filepath.Join(in.kubernetes[programs.KubernetesVersions[0]], "kubectl"),
		}},
	}
	// The newest patch of each minor version comes first, and so is written last.
	for _, version := range slices.Backward(programs.KubernetesVersions) {
		bin := in.kubernetes[version]
		err := writeFile(filepath.Join(dir, "release", "stable-"+strings.TrimSuffix(version, path.Ext(version))+".txt"),
			[]byte("v"+version))
		if err != nil {
			return err
		}
		for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
			err := publish(filepath.Join(bin, name), filepath.Join(dir, "release", "v"+version, "bin", "linux", runtime.GOARCH, name))
			if err != nil {
				return err
			}
		}
		names, err := process.Output(exec.CommandContext(ctx, filepath.Join(bin, "kubeadm"),
			"config", "images", "list", "--kubernetes-version", version))
		if err != nil {
			return err
		}
		for name := range strings.FieldsSeq(names) {
			images = append(images, in.kubeadmImage(name, bin, dir))
		}
	}
	for _, image := range images {
		image.Base = in.base
		if err := Registry(dir).Add(image); err != nil {
			return err
		}
	}
	return nil
}

func (in ingredients) kubeadmImage(name, bin, scripts string) Image {
	switch program, _, _ := strings.Cut(path.Base(name), ":"); program {
	case "pause":
		return Image{Name: name, Entrypoint: []string{"sh", "-c", pauseScript, "pause"}}
	case "etcd":
		return Image{Name: name, Files: map[string]string{"/usr/local/bin/etcd": filepath.Join(in.built, "etcd")}}
	case "coredns":
		return Image{Name: name, Entrypoint: []string{"/coredns"}, Files: map[string]string{
			"/coredns":               filepath.Join(scripts, "coredns.sh"),
			"/usr/local/bin/coredns": filepath.Join(in.coredns, "coredns"),
		}}
	case "kube-proxy":
		return Image{Name: name, Files: map[string]string{
			"/usr/local/bin/kube-proxy":        filepath.Join(scripts, "kube-proxy.sh"),
			"/usr/local/bin/kube-proxy-binary": filepath.Join(bin, program),
		}}
	default:
		return Image{Name: name, Files: map[string]string{"/usr/local/bin/" + program: filepath.Join(bin, program)}}
	}
}

// publish links a binary into the mirror, beside its checksum.
func publish(binary, dest string) error {
	sum := sha256.New()
	if err := copyFile(sum, binary); err != nil {
		return err
	}
	if err := writeFile(dest+".sha256", fmt.Appendf(nil, "%x", sum.Sum(nil))); err != nil {
		return err
	}
	return os.Symlink(binary, dest)
}
