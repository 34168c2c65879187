package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	kubeadmtypes "sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types/upstream"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// A Node is what a role's nodes are made from, split by how each part can change.
type Node struct {
	// Config takes a restart.
	Config hosts.NodeConfig
	// Labels and Taints change on the Node object. The labels that Cluster API keeps are not among them.
	Labels map[string]string
	Taints []corev1.Taint
	// Fixed is a digest of the rest, which only a new machine can be given.
	Fixed string
}

// Digest stands for the node's Config.
func (n Node) Digest() string { return digest(n.Config) }

// noteControlPlaneNode is noteNode for a KubeadmControlPlane.
func (r *renderer) noteControlPlaneNode(k *controlplanev1.KubeadmControlPlane) {
	spec, network := k.Spec.KubeadmConfigSpec.DeepCopy(), r.Cluster.Network
	config, init := &spec.ClusterConfiguration, &spec.InitConfiguration
	r.imageRepository = config.ImageRepository
	version, err := semver.ParseTolerant(r.Cluster.Version)
	// The agent would not know of kubeadm's patches, nor of another port.
	if err != nil || !r.Cluster.OwnHosts() || init.Patches.Directory != "" || init.LocalAPIEndpoint.BindPort != 0 {
		return
	}
	shown := config.DeepCopy()
	if r.Cluster.OnBalancer() {
		shown.ControlPlaneEndpoint = enrolment.BalancerEndpoint
	} else {
		shown.ControlPlaneEndpoint = cmp.Or(shown.ControlPlaneEndpoint, r.Cluster.Endpoint())
	}
	text, err := kubeadmtypes.MarshalClusterConfigurationForVersion(shown, version, &upstream.AdditionalData{
		KubernetesVersion: &r.Cluster.Version, ClusterName: &r.Cluster.Name, DNSDomain: &network.DNSDomain,
		ServiceSubnet: new(strings.Join(network.Services, ",")), PodSubnet: new(strings.Join(network.Pods, ",")),
	})
	if err != nil {
		// It is a version that Cluster API's kubeadm provider does not take either.
		return
	}
	node := Node{Config: hosts.NodeConfig{Version: r.Cluster.Version, ClusterConfiguration: text}}
	node.Taints = []corev1.Taint{controlPlaneTaint}
	if i := slices.IndexFunc(spec.Files, func(f bootstrapv1.File) bool { return f.Path == enrolment.OIDCAuthorityFile }); i >= 0 {
		node.Config.OIDCAuthority, spec.Files = strings.TrimSpace(spec.Files[i].Content), slices.Delete(spec.Files, i, i+1)
	}
	config.APIServer.ExtraArgs, config.APIServer.CertSANs, config.Etcd.Local.ExtraArgs = nil, nil, nil
	config.ControllerManager.ExtraArgs, config.Scheduler.ExtraArgs = nil, nil
	init.NodeRegistration.KubeletExtraArgs, init.NodeRegistration.Taints = nil, nil
	r.noteNode(cluster.ControlPlaneRole, node, spec, digest(k.Spec.MachineTemplate.Spec.InfrastructureRef))
}

// notePoolNode is noteNode for a pool, if kubeadm bootstraps that. rest is a digest of all else that its machines are made from.
func (r *renderer) notePoolNode(pool cluster.ResolvedPool, bootstrap *object, rest string) {
	if r.Cluster.OwnHosts() && bootstrap.GetKind() == "KubeadmConfigTemplate" {
		template := recast[bootstrapv1.KubeadmConfigTemplate](bootstrap.Object)
		r.noteNode(pool.Name, Node{Config: hosts.NodeConfig{Version: pool.Version}}, &template.Spec.Template.Spec, rest)
	}
}

// noteNode moves the kubelet's part from spec to node, and keeps that. A role whose flags hold a secret, or something that is
// filled in at the join, gets no Node and so cannot change in place.
func (r *renderer) noteNode(role string, node Node, spec *bootstrapv1.KubeadmConfigSpec, rest string) {
	registration := &spec.JoinConfiguration.NodeRegistration
	node.Config.NodeLocalBalancer, node.Config.ImageRepository = r.Cluster.OnBalancer(), r.imageRepository
	for _, arg := range registration.KubeletExtraArgs {
		if value := ptr.Deref(arg.Value, ""); arg.Name == "node-labels" {
			given, _ := labels.ConvertSelectorToLabelsMap(value)
			node.Labels = labels.Merge(node.Labels, given)
		} else {
			node.Config.KubeletFlags = append(node.Config.KubeletFlags, "--"+arg.Name+"="+value)
		}
	}
	node.Taints = ptr.Deref(registration.Taints, node.Taints)
	registration.KubeletExtraArgs, registration.Taints = nil, nil
	node.Fixed = digest(spec, rest)
	text := node.Config.ClusterConfiguration + strings.Join(node.Config.KubeletFlags, " ")
	if !strings.Contains(text, "{{") && !cluster.PlaceholderPattern.MatchString(text) {
		r.out.Nodes[role] = node
	}
}
