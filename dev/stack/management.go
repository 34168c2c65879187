package stack

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/dev/pki"
	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/manifest"
)

// lazyGC trades memory for CPU in the busiest components, since a stack may have only two cores.
const lazyGC = "GOGC=300"

// Managers are Cluster API's own.
var Managers = []string{"capi", "capi-bootstrap", "capi-control-plane"}

// StartKubernetes starts a Kubernetes API that has no nodes and nothing installed.
func (s *Stack) StartKubernetes(ctx context.Context) error {
	if err := s.installKubernetes(ctx); err != nil {
		return err
	}
	return s.startKubernetes(ctx)
}

func (s *Stack) installKubernetes(ctx context.Context) error {
	cache, err := programs.UserCache(s.Progress)
	if err != nil {
		return err
	}
	if s.Paths["capi"], err = cache.Build(ctx, s.Source, programs.ClusterAPI); err != nil {
		return err
	}
	return s.Install(ctx, programs.Kubernetes(programs.KubernetesVersions[0]))
}

func (s *Stack) startKubernetes(ctx context.Context) error {
	if err := errors.Join(s.issueCertificates(), s.link("kubernetes", "kubectl")); err != nil {
		return err
	}
	if err := s.Start(ctx, "etcd", "apiserver"); err != nil {
		return err
	}
	_, err := s.Launch("controller-manager")
	return err
}

// StartManagement is StartKubernetes with Cluster API, the kinds of the own-hosts and the simulated
// provider, and the rights that Slipway is shipped with.
func (s *Stack) StartManagement(ctx context.Context) error {
	if err := errors.Join(s.installKubernetes(ctx), s.Install(ctx, programs.Helm)); err != nil {
		return err
	}
	return s.startManagement(ctx)
}

func (s *Stack) startManagement(ctx context.Context) error {
	if err := s.startKubernetes(ctx); err != nil {
		return err
	}
	var objects []string
	for _, name := range Managers {
		components, err := s.outsideThePod(name)
		if err != nil {
			return err
		}
		objects = append(objects, components...)
	}
	rbac, err := process.Output(exec.CommandContext(ctx, s.Program("helm", "helm"),
		"template", "slipway", filepath.Join(s.Source, "deploy", "chart"),
		"--namespace=slipway-system", "--show-only=templates/rbac.yaml",
		"--set=existingSecret=unused,image=unused,config.gateway.url=https://unused.invalid"))
	if err != nil {
		return err
	}
	provider := filepath.Join(s.Source, "deploy", "provider")
	err = s.Apply(ctx, strings.Join(append(objects, rbac), "\n---\n"), provider+"/crds",
		provider+"/rbac.yaml", filepath.Join(s.Source, "dev", "simulator", "crds"))
	if err != nil {
		return err
	}
	return errors.Join(s.link("helm", "helm"), s.Start(ctx, Managers...))
}

// SetManaged starts the management cluster again, with or without bootstrap tokens and a signer of client certificates.
func (s *Stack) SetManaged(ctx context.Context, managed bool) error {
	s.Managed = managed
	if err := s.Stop("apiserver", "controller-manager"); err != nil {
		return err
	}
	if err := s.Start(ctx, "apiserver"); err != nil {
		return err
	}
	return s.Start(ctx, "controller-manager")
}

// Apply applies files, and then a manifest, to the management cluster.
func (s *Stack) Apply(ctx context.Context, text string, files ...string) error {
	args := []string{
		"--kubeconfig", s.Kubeconfig("admin"), "--cache-dir", s.Path("kubectl"),
		"apply", "--server-side", "--force-conflicts", "--validate=false",
	}
	for _, file := range append(files, "-") {
		args = append(args, "--filename", file)
	}
	cmd := exec.CommandContext(ctx, s.Program("kubernetes", "kubectl"), args...)
	cmd.Stdin = strings.NewReader(text)
	_, err := process.Output(cmd)
	return err
}

// outsideThePod returns a manager's kinds and webhooks, with each webhook at the manager's process.
func (s *Stack) outsideThePod(name string) ([]string, error) {
	text, err := os.ReadFile(s.Program("capi", name+".yaml"))
	if err != nil {
		return nil, err
	}
	ca, err := os.ReadFile(s.Path("pki", "ca.crt"))
	if err != nil {
		return nil, err
	}
	objects, err := manifest.Parse(string(text))
	redirect := func(holder map[string]any) {
		path, _, _ := unstructured.NestedString(holder, "clientConfig", "service", "path")
		holder["clientConfig"] = map[string]any{
			"url": "https://" + s.Address(name+"-webhook") + path, "caBundle": base64.StdEncoding.EncodeToString(ca),
		}
	}
	var kept []string
	for _, o := range objects {
		if o.GetKind() != "CustomResourceDefinition" && !strings.HasSuffix(o.GetKind(), "WebhookConfiguration") {
			continue
		}
		conversion, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "conversion", "webhook")
		webhooks, _ := o.Object["webhooks"].([]any)
		for _, webhook := range append(webhooks, conversion) {
			if holder, ok := webhook.(map[string]any); ok {
				redirect(holder)
			}
		}
		data, _ := o.MarshalJSON()
		kept = append(kept, "# "+manifest.Name(o)+"\n"+string(data))
	}
	return kept, err
}

// Authority returns the one that all of the stack's certificates are from.
func (s *Stack) Authority() (pki.Pair, error) { return pki.Load(s.Path("pki", "ca")) }

func (s *Stack) issueCertificates() error {
	ca, err := s.Authority()
	if err != nil {
		signing, _ := pki.NewAuthority(pki.Request{Name: "service accounts"})
		if ca, err = pki.NewAuthority(pki.Request{Name: "slipway-dev"}); err != nil {
			return err
		}
		if err := errors.Join(signing.Save(s.Path("pki", "service-accounts")), ca.Save(s.Path("pki", "ca"))); err != nil {
			return err
		}
	}
	// The last is the name by which a cluster is known through its tunnel.
	names := []string{"127.0.0.1", "localhost", "kubernetes"}
	for _, address := range s.outsideAddresses() {
		names = append(names, address.String())
	}
	if issued, _ := os.ReadFile(s.Path("pki", "names")); string(issued) == fmt.Sprint(names) {
		return nil
	}
	serving, err := ca.Issue(pki.Request{Name: "stack", Hosts: names})
	errs := []error{err, serving.Save(s.Path("pki", "tls"))}
	const account = "system:serviceaccount:slipway-system:slipway-"
	for user, request := range map[string]pki.Request{
		"admin": {Name: "admin", Groups: []string{"system:masters"}},
		"api":   {Name: account + "api"}, "worker": {Name: account + "worker"}, "provider": {Name: account + "provider"},
	} {
		pair, err := ca.Issue(request)
		config, encodeErr := kubeconfig.Config{
			Cluster: clientcmdapi.Cluster{Server: "https://" + s.Address("apiserver"), CertificateAuthorityData: ca.Cert},
			User:    clientcmdapi.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key},
		}.YAML("management")
		errs = append(errs, err, encodeErr, os.WriteFile(s.Kubeconfig(user), config, 0o600))
	}
	return errors.Join(append(errs, s.Save(), s.write("pki/names", fmt.Sprint(names)))...)
}

func (s *Stack) etcd() component {
	client, peer := "http://"+s.Address("etcd"), "http://"+s.Address("etcd-peer")
	return component{
		command: []string{
			s.Program("capi", "etcd"), "--data-dir", s.Path("etcd"), "--log-level=warn",
			"--listen-client-urls", client, "--advertise-client-urls", client,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster=default=" + peer,
		},
		ready: answers(client + "/health"),
	}
}

func (s *Stack) apiserver() component {
	return component{
		command: []string{
			s.Program("kubernetes", "kube-apiserver"), "--etcd-servers=http://" + s.Address("etcd"),
			"--bind-address=127.0.0.1", "--secure-port=" + strconv.Itoa(s.Port("apiserver")),
			// It has no pods to be reached from, and so needs no address of its own.
			"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
			"--tls-cert-file=pki/tls.crt", "--tls-private-key-file=pki/tls.key", "--client-ca-file=pki/ca.crt",
			"--authorization-mode=RBAC", fmt.Sprint("--enable-bootstrap-token-auth=", !s.Managed),
			"--service-account-issuer=https://slipway.invalid",
			"--service-account-key-file=pki/service-accounts.crt", "--service-account-signing-key-file=pki/service-accounts.key",
		},
		ready: answers("https://" + s.Address("apiserver") + "/readyz"), stop: syscall.SIGKILL, env: []string{lazyGC},
	}
}

func (s *Stack) controllerManager() component {
	controllers := "garbagecollector,namespace,csrcleaner,clusterrole-aggregation,serviceaccount-token"
	if !s.Managed {
		controllers += ",csrsigning,tokencleaner"
	}
	return component{
		command: []string{
			s.Program("kubernetes", "kube-controller-manager"),
			"--kubeconfig=" + s.Kubeconfig("admin"), "--leader-elect=false", "--secure-port=0", "--controllers=" + controllers,
			"--cluster-signing-cert-file=pki/ca.crt", "--cluster-signing-key-file=pki/ca.key", "--root-ca-file=pki/ca.crt",
			"--service-account-private-key-file=pki/service-accounts.key", "--kube-api-qps=200", "--kube-api-burst=400",
		},
		ready: func(context.Context) error { return nil },
	}
}

func manager(name string) func(*Stack) component {
	return func(s *Stack) component {
		return component{
			command: []string{
				s.Program("capi", name), "--webhook-port=" + strconv.Itoa(s.Port(name+"-webhook")), "--webhook-cert-dir=pki",
				"--health-addr=" + s.Address(name+"-health"), "--diagnostics-address=0",
				"--feature-gates=ClusterTopology=true,KubeadmBootstrapFormatIgnition=true",
			},
			env:   []string{"KUBECONFIG=" + s.Kubeconfig("admin"), lazyGC},
			ready: answers("http://" + s.Address(name+"-health") + "/readyz"),
		}
	}
}
