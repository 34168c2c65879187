package adoption

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/render"
)

func (d *describer) describeControlPlane() {
	ref := d.cluster.Spec.ControlPlaneRef
	o := d.keepReferred(ref)
	d.spec.Version, _, _ = unstructured.NestedString(o.Object, "spec", "version")
	if d.spec.Version == "" {
		d.obstruct("%s/%s names no version", ref.Kind, ref.Name)
		return
	}
	replicas, counted, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
	if counted {
		d.spec.ControlPlane.Count = new(int(replicas))
	}
	if ref.Kind != "KubeadmControlPlane" {
		_ = unstructured.SetNestedField(o.Object, d.variable("KUBERNETES_VERSION"), "spec", "version")
		if counted {
			_ = unstructured.SetNestedField(o.Object, d.variable("CONTROL_PLANE_MACHINE_COUNT"), "spec", "replicas")
		}
		return
	}
	spec := typed[controlplanev1.KubeadmControlPlane](o).Spec
	d.keepReferred(spec.MachineTemplate.Spec.InfrastructureRef)
	config := spec.KubeadmConfigSpec
	untainted := func(taints *[]corev1.Taint) bool { return taints != nil && len(*taints) == 0 }
	d.spec.ControlPlane.Schedulable = new(untainted(config.InitConfiguration.NodeRegistration.Taints) &&
		untainted(config.JoinConfiguration.NodeRegistration.Taints))
	if len(config.ClusterConfiguration.Etcd.External.Endpoints) > 0 {
		d.note("Its external etcd, which Slipway cannot back up")
	}
}

// A group is what a MachineDeployment and a MachinePool have in common.
type group struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Replicas *int32                        `json:"replicas"`
		Template clusterv1.MachineTemplateSpec `json:"template"`
	} `json:"spec"`
}

func (d *describer) describePools() {
	for _, live := range d.all("MachineDeployment", "MachinePool") {
		g := typed[group](live)
		machines := g.Spec.Template
		if version := machines.Spec.Version; version != "" && version != d.spec.Version {
			d.obstruct("%s has %s, and the control plane %s; finish that upgrade first", manifest.Name(live), version, d.spec.Version)
		}
		name := cmp.Or(machines.Labels[hosts.RoleLabel], d.poolName(g.Name))
		d.addPool(name, g.Spec.Replicas, g.Annotations)
		o := d.keep(live)
		o.SetLabels(labels.Merge(o.GetLabels(), labels.Set{hosts.RoleLabel: name}))
		if d.keepReferred(machines.Spec.InfrastructureRef); machines.Spec.Bootstrap.ConfigRef.IsDefined() {
			d.keepReferred(machines.Spec.Bootstrap.ConfigRef)
		}
	}
}

// poolName is for a group whose machines have no role yet. On own hosts, those have taken the hosts of the default role.
func (d *describer) poolName(group string) string {
	if d.template.Provider == cluster.HostsProvider {
		return hosts.DefaultRole
	}
	name := strings.TrimPrefix(group, d.Name+"-")
	if len(cluster.Validate(cluster.Spec{Name: "a", Pools: []cluster.Pool{{Name: name}}})) > 0 {
		return fmt.Sprintf("pool-%.2x", sha256.Sum256([]byte(group)))
	}
	return name
}

func (d *describer) addPool(name string, replicas *int32, annotations map[string]string) {
	pool := cluster.Pool{Name: name, Count: new(int(ptr.Deref(replicas, 1)))}
	least, leastErr := strconv.Atoi(annotations[clusterv1.AutoscalerMinSizeAnnotation])
	if most, err := strconv.Atoi(annotations[clusterv1.AutoscalerMaxSizeAnnotation]); err == nil && leastErr == nil {
		pool.Count, pool.Min, pool.Max = nil, &least, &most
	}
	if slices.ContainsFunc(d.spec.Pools, func(other cluster.Pool) bool { return other.Name == name }) {
		d.obstruct("two of its groups of workers would be the pool %s; give each one's machines its own label %s", name, hosts.RoleLabel)
	}
	d.spec.Pools = append(d.spec.Pools, pool)
}

var (
	notInVariable = regexp.MustCompile(`\W`)
	// namesCredentials matches a variable with which an editor could choose a neighbour's.
	namesCredentials = regexp.MustCompile(`(?i)secret|identity|credential`)
)

// describeTopology takes the template's Cluster.
func (d *describer) describeTopology(o *manifest.Object) {
	topology := d.cluster.Spec.Topology
	d.note("The ClusterClass %s, which Slipway never changes. The file cannot have flags, taints or backups", topology.ClassRef.Name)
	if d.spec.Version = topology.Version; topology.ControlPlane.Replicas != nil {
		d.spec.ControlPlane.Count = new(int(*topology.ControlPlane.Replicas))
	}
	for _, workers := range topology.Workers.MachineDeployments {
		d.addTopologyPool(workers.Name, workers.Replicas, workers.Metadata)
	}
	for _, workers := range topology.Workers.MachinePools {
		d.addTopologyPool(workers.Name, workers.Replicas, workers.Metadata)
	}
	// The topology's controller sets these.
	for _, field := range []string{"infrastructureRef", "controlPlaneRef"} {
		unstructured.RemoveNestedField(o.Object, "spec", field)
	}
	variables, has, _ := unstructured.NestedSlice(o.Object, "spec", "topology", "variables")
	for _, item := range variables {
		variable, _ := item.(map[string]any)
		data, _ := json.Marshal(variable["value"])
		name := strings.ToUpper(notInVariable.ReplaceAllString(fmt.Sprint(variable["name"]), "_"))
		var value cluster.Value
		_ = value.UnmarshalJSON(data)
		_, taken := d.spec.Variables[name]
		if taken || render.BuiltIn[name] != "" || cluster.Nested(value) || cluster.PlaceholderPattern.Match(data) ||
			namesCredentials.MatchString(name+string(data)) {
			d.note("The class's variable %s, which the file cannot hold", variable["name"])
			continue
		}
		if d.spec.Variables == nil {
			d.spec.Variables = map[string]cluster.Value{}
		}
		d.spec.Variables[name], variable["value"] = value, d.variable(name)
	}
	if has {
		_ = unstructured.SetNestedSlice(o.Object, variables, "spec", "topology", "variables")
	}
}

func (d *describer) addTopologyPool(name string, replicas *int32, metadata clusterv1.ObjectMeta) {
	d.addPool(name, replicas, metadata.Annotations)
	_, deferred := metadata.Annotations[clusterv1.ClusterTopologyDeferUpgradeAnnotation]
	if _, held := metadata.Annotations[clusterv1.ClusterTopologyHoldUpgradeSequenceAnnotation]; deferred || held {
		d.obstruct("the upgrade of its workers %s is held back; finish that upgrade first", name)
	}
	if role := cmp.Or(metadata.Labels[hosts.RoleLabel], hosts.DefaultRole); d.template.Provider == cluster.HostsProvider && role != name {
		d.obstruct("its workers %s take the hosts of the role %s, and a pool must be called as its role is", name, role)
	}
}

// describeHosts puts the settings of the cluster's SlipwayHostPolicy into the file.
func (d *describer) describeHosts() {
	live := d.find("SlipwayHostPolicy", d.Name)
	if live == nil {
		d.obstruct("it has no SlipwayHostPolicy")
		return
	}
	d.keep(live)
	policy := typed[hosts.SlipwayHostPolicy](live).Spec
	if policy.Gateway {
		d.obstruct("its hosts are on the gateway, and an adopted cluster's must connect directly")
	}
	password := func(key string) cluster.SecretRef {
		if key == "" {
			return cluster.SecretRef{}
		}
		return d.secret(key+" of Secret/"+policy.CredentialsSecretName, string(d.Passwords[key]))
	}
	proxy, h := policy.Proxy, &d.spec.Hosts
	h.Interface, h.Mirror, h.Preflight = policy.Interface, policy.Mirror, cluster.Preflight(policy.Preflight)
	h.Proxy = cluster.Proxy{URL: proxy.URL, NoProxy: proxy.NoProxy, Username: proxy.Username, Password: password(proxy.PasswordKey)}
	for _, r := range policy.Registries {
		h.Registries = append(h.Registries,
			cluster.Registry{Name: r.Name, Mirror: r.Mirror, CA: r.CA, Username: r.Username, Password: password(r.PasswordKey)})
	}
	for _, user := range policy.Users {
		h.Users = append(h.Users, cluster.User(user))
	}
	d.spec.Maintenance.Window, d.spec.Maintenance.TimeZone = policy.MaintenanceWindow, policy.TimeZone
	d.describeEndpoint(policy)
}

func (d *describer) describeEndpoint(policy hosts.HostSettings) {
	plane, endpoint := &d.spec.ControlPlane, d.cluster.Spec.ControlPlaneEndpoint
	switch {
	case policy.FloatingAddress != "":
		plane.FloatingAddress = policy.FloatingAddress
	case policy.NodeLocalBalancer:
		plane.NodeLocalBalancer = new(true)
	case slices.ContainsFunc(d.all("SlipwayHost"), func(o *manifest.Object) bool {
		return typed[hosts.SlipwayHost](o).Status.Agent.Address == endpoint.Host && endpoint.Port == 6443
	}):
		plane.NodeLocalBalancer = new(false)
	default:
		plane.Endpoint = endpoint.String()
	}
}
