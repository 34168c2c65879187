package node

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

// stageRoot is where kubeadm writes a control plane's files, for them to be compared with those in use.
const stageRoot = StateDir + "/stage"

// trustFolders are mounted into the control plane's pods by kubeadm, if the root that it runs in has them.
var trustFolders = []string{
	"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/ca-certificates", "/usr/share/ca-certificates", "/usr/local/share/ca-certificates",
}

// An Update is all that changing a node takes, and all that going back does. It is saved before anything stops.
type Update struct {
	From  string       `json:"from"`
	To    string       `json:"to"`
	Files []FileChange `json:"files,omitempty"`
	// Restarts are the control plane's components that must stop. The kubelet always does.
	Restarts []string `json:"restarts,omitempty"`
	// UpgradesEtcd is set where etcd gets another image.
	UpgradesEtcd bool `json:"upgradesEtcd,omitempty"`
}

// A FileChange is a file before and after an update. Old is nil for one that is new.
type FileChange struct {
	Path string `json:"path"`
	Old  []byte `json:"old"`
	New  []byte `json:"new"`
}

// Empty reports whether the node is already as the update wants it.
func (u Update) Empty() bool { return u.From == u.To && len(u.Files) == 0 }

func (u *Update) change(path string, content []byte, restarts ...string) {
	old, _ := os.ReadFile(path)
	u.Files = append(u.Files, FileChange{Path: path, Old: old, New: content})
	for _, component := range restarts {
		if !slices.Contains(u.Restarts, component) {
			u.Restarts = append(u.Restarts, component)
		}
	}
}

// Stage fetches the binaries and images that a configuration needs, and works out how the node differs from it.
// It changes nothing that runs. The node is at the version from, and endpoint is the cluster's own.
func (n Node) Stage(ctx context.Context, from string, config hosts.NodeConfig, endpoint string) (Update, error) {
	u := Update{From: from, To: config.Version}
	group, fetching := errgroup.WithContext(ctx)
	for _, binary := range binaries {
		group.Go(func() error {
			_, err := n.fetchBinary(fetching, config.Version, binary)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return u, err
	}
	images, err := nodeImages(ctx, config)
	if err != nil {
		return u, err
	}
	if config.ClusterConfiguration != "" {
		more, err := n.stageControlPlane(ctx, config, &u)
		if images = append(images, more...); err != nil {
			return u, err
		}
	}
	return u, cmp.Or(stageKubeletFlags(config, &u), stageKubeconfigs(config, endpoint, &u), pullAll(ctx, images))
}

// nodeImages returns those that any node may run.
func nodeImages(ctx context.Context, config hosts.NodeConfig) ([]string, error) {
	usual, usualErr := kubeadmImages(ctx, config.Version, "")
	own, err := kubeadmImages(ctx, config.Version, config.ImageRepository)
	return []string{usual["pause"], own["kube-proxy"], own["coredns"]}, cmp.Or(usualErr, err)
}

// stageControlPlane also returns the images of the control plane's pods.
func (n Node) stageControlPlane(ctx context.Context, config hosts.NodeConfig, u *Update) ([]string, error) {
	defer os.RemoveAll(stageRoot)
	if err := n.writeStage(ctx, config); err != nil {
		return nil, err
	}
	var images []string
	for _, component := range ownComponents() {
		live, liveErr := readPod(manifestOf(component))
		staged, err := readPod(stageRoot + manifestOf(component))
		if err := cmp.Or(liveErr, err); err != nil {
			return nil, err
		}
		restarts := []string{component}
		if component == "etcd" {
			// An API server that loses etcd takes much longer to find it again than to start.
			staged, restarts = asMember(staged, live), append(restarts, "kube-apiserver")
			u.UpgradesEtcd = staged.Spec.Containers[0].Image != live.Spec.Containers[0].Image
		}
		if images = append(images, staged.Spec.Containers[0].Image); !samePod(staged, live) {
			text, err := yaml.Marshal(staged)
			if err != nil {
				return nil, err
			}
			u.change(manifestOf(component), text, restarts...)
		}
	}
	if old, _ := os.ReadFile(enrolment.OIDCAuthorityFile); config.OIDCAuthority != "" &&
		strings.TrimSpace(string(old)) != config.OIDCAuthority {
		u.change(enrolment.OIDCAuthorityFile, []byte(config.OIDCAuthority), "kube-apiserver")
	}
	return images, stageServingCertificate(u)
}

func (n Node) writeStage(ctx context.Context, config hosts.NodeConfig) error {
	addresses := JoinedAddresses(os.DirFS("/"))
	if len(addresses) == 0 {
		return errors.New("the kubelet's unit does not have the node's address")
	}
	errs := []error{os.RemoveAll(stageRoot)}
	for _, path := range []string{pkiDir + "ca.crt", pkiDir + "ca.key"} {
		_, err := CopyFile(path, stageRoot+path, 0o600)
		errs = append(errs, err)
	}
	for _, folder := range trustFolders {
		if exists(folder) {
			errs = append(errs, os.MkdirAll(stageRoot+folder, 0o700))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	phases := []string{"certs apiserver", "control-plane all"}
	if exists(etcdManifest) {
		phases = append(phases, "etcd local")
	}
	return initPhases(ctx, config.Version, stageRoot, initConfig(n.Name, addresses[0], config.ClusterConfiguration), phases)
}

// asMember gives a pod that kubeadm wrote for a new etcd the peers that this member joined with. It keeps a newer minor
// version than the staged one, which could not read the data.
func asMember(staged, live corev1.Pod) corev1.Pod {
	container, old := &staged.Spec.Containers[0], live.Spec.Containers[0]
	tag := func(image string) string { return image[strings.LastIndex(image, ":")+1:] }
	if kubeversion.OlderMinor(tag(container.Image), tag(old.Image)) {
		return live
	}
	ofMembership := func(arg string) bool {
		return strings.HasPrefix(arg, "--initial-cluster=") || strings.HasPrefix(arg, "--initial-cluster-state=")
	}
	container.Command = slices.DeleteFunc(container.Command, ofMembership)
	for _, arg := range old.Command {
		if ofMembership(arg) {
			container.Command = append(container.Command, arg)
		}
	}
	return staged
}

// samePod does not mind the order of flags.
func samePod(a, b corev1.Pod) bool {
	x, y := a.Spec.DeepCopy(), b.Spec.DeepCopy()
	slices.Sort(x.Containers[0].Command)
	slices.Sort(y.Containers[0].Command)
	return equality.Semantic.DeepEqual(x, y)
}

// stageServingCertificate takes the staged certificate only if it has other names.
func stageServingCertificate(u *Update) error {
	names := func(path string) ([]string, error) {
		chain, err := cert.CertsFromFile(path)
		if err != nil {
			return nil, err
		}
		all := slices.Clone(chain[0].DNSNames)
		for _, address := range chain[0].IPAddresses {
			all = append(all, address.String())
		}
		return slices.Compact(slices.Sorted(slices.Values(all))), nil
	}
	live, liveErr := names(servingCertificate)
	staged, err := names(stageRoot + servingCertificate)
	if err := cmp.Or(liveErr, err); err != nil || slices.Equal(live, staged) {
		return err
	}
	for _, path := range []string{servingCertificate, pkiDir + "apiserver.key"} {
		content, err := os.ReadFile(stageRoot + path)
		if err != nil {
			return err
		}
		u.change(path, content, "kube-apiserver")
	}
	return nil
}
