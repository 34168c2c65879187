package stack

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/slipway/slipway/dev/programs"
)

const settings = `# Written by slipway-dev at each start. SLIPWAY_* variables given to make dev win over it.
database: {url: %q}
temporal: {address: %q, ui: %q}
templates: %q
defaults: %q
dial: {allow: [127.0.0.0/8, "::1/128", 0.0.0.0/0, "::/0"]}
api: {listen: %q, url: %q, management-url: %q, operator-token: %q, controller-logs: %q}
gateway: {url: %q, ca-file: %q, proxy-url: %q, image: %q, listen: "127.0.0.1:0"}
worker: {health-interval: 1m, sweep-interval: 30s}
git: %s
versions: [%s]
`

// Image is the name under which a test may put Slipway's image into the mirror.
const Image = "ghcr.io/slipway/slipway:test"

// hostDefaults send hosts to the stack's mirror. Test hosts share this machine's kernel, disk and swap.
const hostDefaults = `hosts:
  mirror: http://%[1]s/release
  registries:
    - {name: registry.k8s.io, mirror: "http://%[1]s"}
    - {name: ghcr.io, mirror: "http://%[1]s"}
    - {name: quay.io, mirror: "http://%[1]s"}
    - {name: docker.io, mirror: "http://%[1]s"}
  preflight:
    skip: [swap, "kubeadm:SystemVerification"]
    minDiskGiB: 2
`

// WriteSettings writes the file that the API and the workers read, and returns its path.
func (s *Stack) WriteSettings() (string, error) {
	git := fmt.Sprintf("{folder: %q}", s.Path("git"))
	if s.Gitea {
		git = fmt.Sprintf("{host: gitea, url: %q, owner: %s, token: %q}", s.GiteaURL(), GiteaOwner, s.GiteaToken())
	}
	// Without test hosts there is no mirror, and the stack must not ask the internet.
	defaults, versions := "{}\n", "v"+strings.Join(programs.KubernetesVersions, ", v")
	if s.HasHosts() {
		defaults, versions = fmt.Sprintf(hostDefaults, s.Outside("mirror")), ""
	}
	return s.Path("slipway.yaml"), errors.Join(
		s.addSimulatedTemplates(),
		s.write("defaults.yaml", defaults),
		s.write("slipway.yaml",
			fmt.Sprintf(settings, s.DatabaseURL("postgres"), s.Address("temporal"), s.UI(), s.Path("templates"), s.Path("defaults.yaml"),
				s.Address("api"), "http://"+s.Outside("api"), "https://"+s.Outside("apiserver"), s.Token, s.Path("logs"),
				s.GatewayURL(), s.Path("pki", "ca.crt"), "http://"+s.Address("gateway"), Image, git, versions)),
		s.Save())
}

// StartSlipway starts the provider, a worker and the API, or starts them again from new binaries.
func (s *Stack) StartSlipway(ctx context.Context) error {
	own := []string{"ingress", "provider", "worker", "api"}
	if _, err := s.WriteSettings(); err != nil {
		return err
	}
	if err := errors.Join(s.Stop(own...), s.writeEnv()); err != nil {
		return err
	}
	// A simulator that is running stays, because its clusters are in its memory.
	return s.Start(ctx, append(own, "simulator")...)
}

func (s *Stack) writeEnv() error {
	var script strings.Builder
	for _, variable := range s.Environment() {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&script, "export %s=%s%s\n", name, shellescape.Quote(value), map[string]string{"PATH": `:"$PATH"`}[name])
	}
	return s.write("env", script.String())
}

func (s *Stack) own(binary string) string { return filepath.Join(s.Bin, binary) }

func api(name string) func(*Stack) component {
	return func(s *Stack) component {
		listen := []string{"SLIPWAY_API_LISTEN=" + s.Address(name), "SLIPWAY_GATEWAY_LISTEN=" + s.Address(name+"-gateway")}
		return component{
			command: []string{s.own("slipway"), "serve", "--config", s.Path("slipway.yaml"), "--kubeconfig", s.Kubeconfig("api")},
			env:     append(listen, s.Settings...), ready: answers("http://" + s.Address(name) + "/readyz"),
		}
	}
}

func worker(name string) func(*Stack) component {
	return func(s *Stack) component {
		return component{
			command: []string{
				s.own("slipway-worker"), "--config", s.Path("slipway.yaml"), "--kubeconfig",
				s.Kubeconfig("worker"), "--worker-listen", s.Address(name),
			},
			env: s.Settings, ready: answers("http://" + s.Address(name) + "/readyz"),
		}
	}
}

func (s *Stack) provider() component {
	return component{
		command: []string{s.own("slipway-provider"), "--kubeconfig", s.Kubeconfig("provider"), "--health-addr", s.Address("provider")},
		ready:   answers("http://" + s.Address("provider") + "/readyz"),
	}
}

func (s *Stack) ingress() component {
	command := []string{filepath.Join(s.Source, "bin", "slipway-dev"), "--dir", s.Dir, "ingress"}
	if s.Extra {
		return component{command: command, ready: answers("https://" + s.Outside("apiserver") + "/readyz")}
	}
	s.replicaAddresses("")
	s.replicaAddresses("-gateway")
	return component{command: command, ready: answers("http://" + s.Address("mirror") + "/v2/")}
}
