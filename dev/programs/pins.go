package programs

import (
	"runtime"
	"strings"
)

// KubernetesVersions are the versions that test hosts can install. The first one also runs the
// management cluster.
var KubernetesVersions = []string{"1.34.3", "1.34.0", "1.33.4"}

// The programs that are installed rather than built. Those built from source are pinned in
// dev/tools/capi.
var (
	Temporal = pin("temporal", "1.7.0", "temporalio-cli", Download{
		URL:       "https://github.com/temporalio/cli/releases/download/v{version}/temporal_cli_{version}_linux_{arch}.tar.gz",
		Checksums: "https://github.com/temporalio/cli/releases/download/v{version}/checksums.txt",
		Member:    "temporal",
	})
	Runc = pin("runc", "1.4.1", "runc", Download{
		URL:       "https://github.com/opencontainers/runc/releases/download/v{version}/runc.{arch}",
		Checksums: "https://github.com/opencontainers/runc/releases/download/v{version}/runc.sha256sum",
	})
	Gitea = pin("gitea", "1.25.5", "gitea", Download{
		URL:       "https://dl.gitea.com/gitea/{version}/gitea-{version}-linux-{arch}",
		Checksums: "https://dl.gitea.com/gitea/{version}/gitea-{version}-linux-{arch}.sha256",
	})
	Helm = pin("helm", "4.2.0", "kubernetes-helm", Download{
		URL:       "https://get.helm.sh/helm-v{version}-linux-{arch}.tar.gz",
		Checksums: "https://get.helm.sh/helm-v{version}-linux-{arch}.tar.gz.sha256sum",
		Member:    "linux-{arch}/helm",
	})
	OpenTofu = pin("tofu", "1.11.5", "opentofu", Download{
		URL:       "https://github.com/opentofu/opentofu/releases/download/v{version}/tofu_{version}_linux_{arch}.tar.gz",
		Checksums: "https://github.com/opentofu/opentofu/releases/download/v{version}/tofu_{version}_SHA256SUMS",
		Member:    "tofu",
	})
	Linter = pin("golangci-lint", "2.12.2", "golangci-lint", Download{
		URL:       "https://github.com/golangci/golangci-lint/releases/download/v{version}/golangci-lint-{version}-linux-{arch}.tar.gz",
		Checksums: "https://github.com/golangci/golangci-lint/releases/download/v{version}/golangci-lint-{version}-checksums.txt",
		Member:    "golangci-lint-{version}-linux-{arch}/golangci-lint",
	})
	Compose = pin("docker-compose", "5.5.1", "docker-compose", Download{
		URL:       "https://github.com/docker/compose/releases/download/v{version}/docker-compose-linux-{machine}",
		Checksums: "https://github.com/docker/compose/releases/download/v{version}/docker-compose-linux-{machine}.sha256",
	})
	Prometheus = pin("prometheus", "2.34.0", "prometheus", Download{
		URL:       "https://github.com/prometheus/prometheus/releases/download/v{version}/prometheus-{version}.linux-{arch}.tar.gz",
		Checksums: "https://github.com/prometheus/prometheus/releases/download/v{version}/sha256sums.txt",
		Member:    "prometheus-{version}.linux-{arch}/prometheus",
	})
	// CoreDNS is old, but the newest that conda-forge has.
	CoreDNS = pin("coredns", "1.8.4", "coredns", Download{
		URL:       "https://github.com/coredns/coredns/releases/download/v{version}/coredns_{version}_linux_{arch}.tgz",
		Checksums: "https://github.com/coredns/coredns/releases/download/v{version}/coredns_{version}_linux_{arch}.tgz.sha256",
		Member:    "coredns",
	})
	// SeaweedFS is the S3 server. Its makers publish no SHA-256 checksums, so it is never downloaded from them.
	SeaweedFS = Program{
		Name: "seaweedfs", Version: "4.18", Conda: []string{"seaweedfs"},
		System: SystemPackage{Name: "seaweedfs", Patterns: []string{"/usr/local/bin/weed", "/usr/bin/weed"}},
	}
	Age = Program{
		Name: "age", Version: "1.3.1", Conda: []string{"age"}, System: SystemPackage{Name: "age", Patterns: []string{"/usr/bin/age"}},
	}
	PostgreSQL = Program{
		Name: "postgresql", Version: "18.6", Conda: []string{"postgresql"},
		System: SystemPackage{
			Name: "postgresql", Patterns: []string{"/usr/lib/postgresql/*/bin/initdb", "/usr/pgsql-*/bin/initdb", "/usr/bin/initdb"},
		},
	}
)

// Kubernetes is the control plane, the node programs and kubectl at one version.
func Kubernetes(version string) Program {
	p := Program{Name: "kubernetes", Version: version, Conda: []string{"kubernetes-server", "kubernetes-node", "kubernetes-client"}}
	for _, binary := range []string{
		"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubeadm", "kubelet", "kubectl",
	} {
		url := "https://dl.k8s.io/release/v" + version + "/bin/linux/" + runtime.GOARCH + "/" + binary
		p.Downloads = append(p.Downloads, Download{Binary: binary, URL: url, Checksums: url + ".sha256"})
	}
	return p
}

func pin(name, version, conda string, d Download) Program {
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	fill := strings.NewReplacer("{version}", version, "{arch}", runtime.GOARCH, "{machine}", machine).Replace
	return Program{
		Name: name, Version: version, Conda: []string{conda},
		Downloads: []Download{{Binary: name, URL: fill(d.URL), Checksums: fill(d.Checksums), Member: fill(d.Member)}},
	}
}

// All lists the programs that tests run.
func All() []Program {
	all := []Program{Temporal, PostgreSQL, Kubernetes(KubernetesVersions[0]), Helm, Gitea, Runc, OpenTofu, Compose, Prometheus}
	if HasS3() {
		all = append(all, SeaweedFS)
	}
	return all
}

// HasS3 reports whether this machine has SeaweedFS, or can install it.
func HasS3() bool {
	_, conda := condaClient()
	return conda || SeaweedFS.System.find() != ""
}
