package programs

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/slipway/slipway/dev/process"
)

// A Tool is a module under dev/tools and the programs that are built from it.
type Tool struct {
	Module string
	Doing  string
	// Binaries maps each program's name to its main package.
	Binaries map[string]string
	// Manifests maps a file's name to the kustomization that makes it, as module/folder.
	Manifests map[string]Kustomization
}

// A Kustomization is a folder in a dependency of a tool's module.
type Kustomization struct{ Module, Folder string }

// ClusterAPI has the programs that no maker publishes as plain binaries.
var ClusterAPI = Tool{
	Module: "capi", Doing: "Building etcd and Cluster API's managers, which takes 1 to 2 minutes",
	Binaries: map[string]string{
		"etcd":                   "go.etcd.io/etcd/server/v3",
		"local-path-provisioner": "github.com/rancher/local-path-provisioner",
		"capi":                   "sigs.k8s.io/cluster-api/core",
		"capi-bootstrap":         "sigs.k8s.io/cluster-api/bootstrap/kubeadm",
		"capi-control-plane":     "sigs.k8s.io/cluster-api/controlplane/kubeadm",
	},
	Manifests: map[string]Kustomization{
		"capi.yaml":               {"sigs.k8s.io/cluster-api", "core/config/default"},
		"capi-bootstrap.yaml":     {"sigs.k8s.io/cluster-api", "bootstrap/kubeadm/config/default"},
		"capi-control-plane.yaml": {"sigs.k8s.io/cluster-api", "controlplane/kubeadm/config/default"},
	},
}

// The programs of the built-in add-ons that only a long test runs.
var (
	MetricsServer = Tool{
		Module: "metrics-server", Doing: "Building metrics-server, which takes 3 minutes",
		Binaries: map[string]string{"metrics-server": "sigs.k8s.io/metrics-server/cmd/metrics-server"},
	}
	MetalLB = Tool{
		Module: "metallb", Doing: "Building MetalLB, which takes 2 minutes",
		Binaries: map[string]string{"controller": "go.universe.tf/metallb/controller", "speaker": "go.universe.tf/metallb/speaker"},
	}
)

// EtcdTools are for the long test and the benchmark that handle a snapshot by hand.
var EtcdTools = Tool{
	Module: "etcd", Doing: "Building etcdctl and etcdutl",
	Binaries: map[string]string{"etcdctl": "go.etcd.io/etcd/etcdctl/v3", "etcdutl": "go.etcd.io/etcd/etcdutl/v3"},
}

// TemporalServer is for the runs that keep Temporal's data in PostgreSQL, which the server in Temporal's CLI cannot.
var TemporalServer = Tool{
	Module: "temporal", Doing: "Building Temporal's server, which takes 5 minutes",
	Binaries: map[string]string{
		"temporal-server": "go.temporal.io/server/cmd/server", "temporal-sql-tool": "go.temporal.io/server/cmd/tools/sql",
	},
}

// cacheName changes whenever the tool has to be built again.
func (t Tool) cacheName(module string) (string, error) {
	pins, err := os.ReadFile(filepath.Join(module, "go.mod"))
	key := sha256.Sum256(fmt.Append(pins, t.Binaries, t.Manifests))
	return fmt.Sprintf("%s-%x", t.Module, key[:4]), err
}

// Download fetches the modules that Build will need, unless the tool is already built. source is the checkout.
func (c Cache) Download(ctx context.Context, source string, t Tool) error {
	module := filepath.Join(source, "dev", "tools", t.Module)
	name, err := t.cacheName(module)
	if err != nil || c.has(name) {
		return err
	}
	_, err = process.Output(exec.CommandContext(ctx, "go", "-C", module, "list", "-deps", "tool"))
	return err
}

// Build returns the folder that holds the tool's binaries and manifests. source is the checkout.
func (c Cache) Build(ctx context.Context, source string, t Tool) (string, error) {
	module := filepath.Join(source, "dev", "tools", t.Module)
	name, err := t.cacheName(module)
	if err != nil {
		return "", err
	}
	return c.Once(name, t.Doing, func(dir string) error {
		// Two of the main packages have the same name, so one go build cannot link them all. This one compiles
		// what they import, and the links then run side by side.
		if _, err := process.Output(build(ctx, module,
			slices.AppendSeq([]string{"-o", os.DevNull}, maps.Values(t.Binaries))...)); err != nil {
			return err
		}
		var links errgroup.Group
		for name, pkg := range t.Binaries {
			links.Go(func() error {
				_, err := process.Output(build(ctx, module, "-ldflags=-s -w", "-o", filepath.Join(dir, name), pkg))
				return err
			})
		}
		err := links.Wait()
		for name, k := range t.Manifests {
			err = errors.Join(err, k.write(ctx, module, filepath.Join(dir, name)))
		}
		return err
	})
}

// build compiles with the same flags as the Makefile, so that both share Go's build cache.
func build(ctx context.Context, module string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", append([]string{"build", "-buildvcs=false"}, args...)...)
	cmd.Dir, cmd.Env = module, append(os.Environ(), "CGO_ENABLED=0", "GOGC=400")
	return cmd
}

func (k Kustomization) write(ctx context.Context, module, out string) error {
	root, err := process.Output(exec.CommandContext(ctx, "go", "-C", module, "list", "-m", "-f", "{{.Dir}}", k.Module))
	if err != nil {
		return err
	}
	folder := filepath.Join(strings.TrimSpace(root), k.Folder)
	objects, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), folder)
	if err != nil {
		return err
	}
	manifest, err := objects.AsYaml()
	if err != nil {
		return err
	}
	return os.WriteFile(out, manifest, 0o644)
}

// ModuleFolder returns where the files are of MODULE@VERSION, which must be one that Slipway is built with.
func ModuleFolder(ctx context.Context, module string) (string, error) {
	answer, err := process.Output(exec.CommandContext(ctx, "go", "-C", os.TempDir(), "mod", "download", "-json", module))
	var downloaded struct{ Dir string }
	if err == nil {
		err = json.Unmarshal([]byte(answer), &downloaded)
	}
	return downloaded.Dir, err
}
