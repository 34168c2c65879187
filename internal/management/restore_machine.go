package management

import (
	"cmp"
	"context"
	"strings"
	"text/template"

	"github.com/blang/semver/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/cloudinit"
	kubeadmtypes "sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types"
	"sigs.k8s.io/cluster-api/bootstrap/kubeadm/pkg/types/upstream"
	"sigs.k8s.io/cluster-api/controlplane/kubeadm/pkg/desiredstate"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// AddRestoredMachine makes the Machine that the control plane would make as its first, for a host that holds a restore's snapshot.
// Cluster API makes none while the cluster's API is down, and would have it join the etcd that is lost. It can run again.
func (m Clusters) AddRestoredMachine(ctx context.Context, v Snapshot, name, host, restore string) error {
	var plane controlplanev1.KubeadmControlPlane
	if err := m.kube.Get(ctx, client.ObjectKeyFromObject(v.ControlPlane), &plane); err != nil {
		return err
	}
	machine, machineErr := desiredstate.ComputeDesiredMachine(&plane, v.Cluster, "", nil)
	config, err := desiredstate.ComputeDesiredKubeadmConfig(&plane, v.Cluster, false, name, nil)
	if err := cmp.Or(machineErr, err); err != nil {
		return err
	}
	data, err := m.initData(ctx, v, plane.Spec.Version, *config.Spec.DeepCopy(), restore)
	if err != nil {
		return err
	}
	from := plane.Spec.MachineTemplate.Spec.InfrastructureRef
	infrastructure := &hosts.SlipwayMachine{ObjectMeta: *config.ObjectMeta.DeepCopy()}
	infrastructure.Annotations = labels.Merge(config.Annotations, labels.Set{
		clusterv1.TemplateClonedFromNameAnnotation: from.Name, clusterv1.TemplateClonedFromGroupKindAnnotation: from.GroupKind().String(),
	})
	machine.Name = name
	metav1.SetMetaDataAnnotation(&machine.ObjectMeta, hosts.HostAnnotation, host)
	machine.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: from.APIGroup, Kind: "SlipwayMachine", Name: name}
	machine.Spec.Bootstrap = clusterv1.Bootstrap{
		DataSecretName: &name,
		ConfigRef: clusterv1.ContractVersionedObjectReference{APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig",
			Name: name},
	}
	bootstrapData := clusterSecret(v.Ref, name, map[string][]byte{"value": data, "format": []byte(bootstrapv1.CloudConfig)})
	for _, o := range []client.Object{bootstrapData, config, infrastructure, machine} {
		if err := m.kube.Create(ctx, o); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// initData returns the bootstrap data of a first control plane, with the marker that has the agent restore etcd first.
func (m Clusters) initData(
	ctx context.Context, v Snapshot, version string, spec bootstrapv1.KubeadmConfigSpec, restore string,
) ([]byte, error) {
	parsed, err := semver.ParseTolerant(version)
	if err != nil {
		return nil, err
	}
	config, network := &spec.ClusterConfiguration, v.Cluster.Spec.ClusterNetwork
	config.ControlPlaneEndpoint = cmp.Or(config.ControlPlaneEndpoint, v.Endpoint())
	clusterConfig, clusterErr := kubeadmtypes.MarshalClusterConfigurationForVersion(config, parsed, &upstream.AdditionalData{
		KubernetesVersion: &version, ClusterName: &v.Name, DNSDomain: &network.ServiceDomain,
		ServiceSubnet: new(network.Services.String()), PodSubnet: new(network.Pods.String()),
	})
	initConfig, initErr := kubeadmtypes.MarshalInitConfigurationForVersion(&spec.InitConfiguration, parsed)
	files, filesErr := m.resolveFiles(ctx, v.Namespace(), version, spec.Files)
	authorities := secret.NewCertificatesForInitialControlPlane(config)
	if err := cmp.Or(clusterErr, initErr, filesErr, authorities.Lookup(ctx, m.kube, v.Key()), authorities.EnsureAllExist()); err != nil {
		return nil, err
	}
	return cloudinit.NewInitControlPlane(&cloudinit.ControlPlaneInput{
		Certificates: authorities, ClusterConfiguration: clusterConfig, InitConfiguration: initConfig,
		BaseUserData: cloudinit.BaseUserData{
			AdditionalFiles: append(files, bootstrapv1.File{Path: enrolment.RestoreMarker, Permissions: "0600", Content: restore}),
			BootCommands:    spec.BootCommands, PreKubeadmCommands: spec.PreKubeadmCommands, PostKubeadmCommands: spec.PostKubeadmCommands,
			KubernetesVersion: parsed,
		},
	})
}

// resolveFiles gives content to the files that come from Secrets or are templates.
func (m Clusters) resolveFiles(ctx context.Context, namespace, version string, files []bootstrapv1.File) ([]bootstrapv1.File, error) {
	for i := range files {
		file := &files[i]
		if source := file.ContentFrom.Secret; file.ContentFrom.IsDefined() {
			var from corev1.Secret
			if err := m.kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: source.Name}, &from); err != nil {
				return nil, err
			}
			file.Content = string(from.Data[source.Key])
		}
		if file.ContentFormat != bootstrapv1.FileContentFormatTemplate {
			continue
		}
		var text strings.Builder
		parsed, err := template.New(file.Path).Parse(file.Content)
		if err == nil {
			err = parsed.Execute(&text, map[string]map[string]string{"controlPlane": {"version": version}})
		}
		if file.Content = text.String(); err != nil {
			return nil, err
		}
	}
	return files, nil
}
