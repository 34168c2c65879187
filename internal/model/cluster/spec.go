// Package cluster is the cluster file and all that can be worked out from it alone: whether it is
// valid, what it resolves to, and the steps from one version of it to the next. It does no I/O.
package cluster

import (
	"cmp"
	"encoding/json"

	"github.com/slipway/slipway/internal/model/document"
)

// Names and values with a fixed meaning.
const (
	DefaultOrganization = "default"
	// DefaultManagement is the name of the management cluster that an installation begins with.
	DefaultManagement = "default"
	// HostsProvider is the provider of own hosts, and the name of the default template.
	HostsProvider    = "hosts"
	ControlPlaneRole = "control-plane"
	// PodNetworkAddon is the add-on that a cluster file replaces to have another pod network.
	PodNetworkAddon = "cni"
	InstallManual   = "manual"
	OnFailureDelete = "delete"
	UpdateInPlace   = "inPlace"
	UpdateReplace   = "replace"
	ConnectDirect   = "direct"
	ConnectGateway  = "gateway"
)

// A Spec is a cluster file. The doc tags are its reference manual.
type Spec struct {
	Name                string            `json:"name" doc:"Up to 40 lower-case letters, digits and dashes. Unique in the organization."`
	Organization        string            `json:"organization,omitempty" doc:"Who owns the cluster. Default: default."`
	DisplayName         string            `json:"displayName,omitempty" doc:"A name for people, shown in lists: one line of up to 100 characters. It can change."`
	Description         string            `json:"description,omitempty" doc:"Any text, up to 1,000 characters."`
	Labels              map[string]string `json:"labels,omitempty" doc:"Up to 64 Kubernetes-style labels, to filter lists by."`
	Template            string            `json:"template,omitempty" doc:"The stack template. Default: hosts. Fixed."`
	TemplateRevision    string            `json:"templateRevision,omitempty" doc:"Pins a revision of the template and the installation's defaults. Without it, a cluster keeps its revision until its next upgrade."`
	CloudAccount        string            `json:"cloudAccount,omitempty" doc:"One of the organization's cloud accounts, for the template's provider. Fixed."`
	ManagementCluster   string            `json:"managementCluster,omitempty" doc:"The management cluster that a new cluster goes to. Default: the organization's, or the one with the most room. Afterwards, only slipway move changes that."`
	Version             string            `json:"version,omitempty" doc:"A Kubernetes version such as v1.34.3, or 1.34 for its newest patch. Default: the newest that slipway versions lists. A cluster keeps a version that still matches."`
	Channel             string            `json:"channel,omitempty" doc:"The template's release channel that the version must be in."`
	ControlPlane        ControlPlane      `json:"controlPlane,omitzero"`
	Pools               []Pool            `json:"pools,omitzero" doc:"Groups of like workers, up to 50. Default: one pool called workers, of one machine."`
	Network             Network           `json:"network,omitzero"`
	KubeletArgs         map[string]string `json:"kubeletArgs,omitempty" doc:"Flags for every kubelet, without the dashes."`
	Hosts               Hosts             `json:"hosts,omitzero" doc:"Settings for own hosts. They change in place."`
	Variables           map[string]Value  `json:"variables,omitempty" doc:"Values for the template's variables: text, a number, a truth value, a mapping, a list, or {secretRef: NAME}."`
	Patches             []Patch           `json:"patches,omitempty" doc:"Changes to the template's objects, for what it has no variable for. Up to 100, applied in order."`
	Addons              []Addon           `json:"addons,omitempty" doc:"Installed in order, after the template's. One with the name of a template's add-on replaces it."`
	OIDC                OIDC              `json:"oidc,omitzero" doc:"An issuer whose tokens the cluster accepts."`
	Repair              Repair            `json:"repair,omitzero"`
	Backup              Backup            `json:"backup,omitzero" doc:"Backups of the cluster's etcd. It needs a kubeadm control plane that runs its own etcd."`
	Maintenance         Maintenance       `json:"maintenance,omitzero"`
	Connection          string            `json:"connection,omitempty" enum:"direct,gateway" doc:"With gateway, hosts need only outbound HTTPS to Slipway, and nothing has to reach them. Own hosts only. Default: direct. A cluster that exists keeps what it has."`
	UpdateStrategy      string            `json:"updateStrategy,omitempty" enum:"inPlace,replace" doc:"Whether a new version or new flags change each node where it runs, or wipe its host and join it again. Own hosts only. Default: inPlace. A cluster that exists keeps what it has."`
	DrainTimeoutSeconds int               `json:"drainTimeoutSeconds,omitempty" doc:"How long the drain of one node may take in an update in place or in host maintenance, which then fails. Own hosts only. Default: 600."`
	Install             string            `json:"install,omitempty" enum:"auto,manual" doc:"manual stops at BOOTSTRAPPED until slipway install. Default: auto."`
	OnFailure           string            `json:"onFailure,omitempty" enum:"keep,delete" doc:"What a failed create does with what it made. Default: keep."`
	DeletionProtection  bool              `json:"deletionProtection,omitempty" doc:"Refuses every delete while it is on."`
}

// ControlPlane is the machines that run the cluster's API.
type ControlPlane struct {
	Count                 *int              `json:"count,omitempty" doc:"1, 3 or 5. Default: 1."`
	Endpoint              string            `json:"endpoint,omitempty" doc:"HOST:PORT of your load balancer. Fixed."`
	FloatingAddress       string            `json:"floatingAddress,omitempty" doc:"A free address on the control-plane hosts' network, which keepalived keeps on a healthy one. Own hosts only. Fixed."`
	NodeLocalBalancer     *bool             `json:"nodeLocalBalancer,omitempty" doc:"Has each host pass its node's connections to a control plane that is ready. Own hosts only. Default: on for a new cluster with no endpoint and no floatingAddress. It can be turned on later, and never off."`
	Schedulable           *bool             `json:"schedulable,omitempty" doc:"Lets ordinary pods run here. Default: only in a cluster that is created without pools."`
	CertSANs              []string          `json:"certSANs,omitempty" doc:"More names and addresses for the API's certificate."`
	APIServerArgs         map[string]string `json:"apiServerArgs,omitempty" doc:"Flags for kube-apiserver, without the dashes."`
	ControllerManagerArgs map[string]string `json:"controllerManagerArgs,omitempty" doc:"Flags for kube-controller-manager."`
	SchedulerArgs         map[string]string `json:"schedulerArgs,omitempty" doc:"Flags for kube-scheduler."`
	EtcdArgs              map[string]string `json:"etcdArgs,omitempty" doc:"Flags for etcd."`
	Labels                map[string]string `json:"labels,omitempty" doc:"Labels of the control plane's nodes."`
	Taints                []Taint           `json:"taints,omitempty" doc:"Taints of the control plane's nodes, besides the one that schedulable decides."`
	HostSelector          map[string]string `json:"hostSelector,omitempty" doc:"The control plane takes the hosts that it lacks from those in the organization's pool that have all of these labels. Own hosts only."`
	Etcd                  ExternalEtcd      `json:"etcd,omitzero" doc:"An etcd cluster that you run, in place of one on the control plane. Whether there is one is fixed."`
}

// ExternalEtcd is an etcd cluster that Slipway neither runs nor deletes.
type ExternalEtcd struct {
	Endpoints []string  `json:"endpoints" doc:"The members' https:// addresses, as the control plane reaches them."`
	CA        string    `json:"ca" doc:"The PEM certificate of etcd's authority."`
	Cert      string    `json:"cert" doc:"The PEM certificate with which the API server logs in."`
	Key       SecretRef `json:"key,omitzero"`
}

// A Patch changes some of the objects that the template makes.
type Patch struct {
	Target PatchTarget `json:"target"`
	Patch  string      `json:"patch" doc:"YAML or JSON text: a mapping for a strategic merge, or a list of JSON patch operations."`
}

// A PatchTarget selects objects.
type PatchTarget struct {
	Kind string `json:"kind" doc:"Such as AWSCluster."`
	Name string `json:"name,omitempty" doc:"The object's name, without the digest that ends a machine template's. Default: all of the kind."`
}

// A Pool is a group of like workers.
type Pool struct {
	Name           string            `json:"name" doc:"Up to 20 lower-case letters, digits and dashes. It is also the role of the pool's hosts."`
	From           string            `json:"from,omitempty" doc:"The template's pool that this one copies; slipway template get lists them. Default: its first."`
	Count          *int              `json:"count,omitempty" doc:"From 0 to 5,000. Default: 1."`
	Min            *int              `json:"min,omitempty" doc:"With max, and in place of count, leaves the size to the cluster autoscaler."`
	Max            *int              `json:"max,omitempty" doc:"See min."`
	MaxUnavailable int               `json:"maxUnavailable,omitempty" doc:"How many of the pool's nodes are updated or rebooted at once. Own hosts only. Default: 1."`
	HostSelector   map[string]string `json:"hostSelector,omitempty" doc:"The pool takes the hosts that it lacks from those in the organization's pool of hosts that have all of these labels. Own hosts only."`
	Labels         map[string]string `json:"labels,omitempty" doc:"Labels of the pool's nodes."`
	Taints         []Taint           `json:"taints,omitempty" doc:"Taints of the pool's nodes."`
	KubeletArgs    map[string]string `json:"kubeletArgs,omitempty" doc:"Flags for the pool's kubelets, over the cluster's."`
	Variables      map[string]Value  `json:"variables,omitempty" doc:"Variables for the pool's objects, over the cluster's."`
}

// A Taint keeps pods off a node.
type Taint struct {
	Key    string `json:"key" doc:"Spelled like a label's key."`
	Value  string `json:"value,omitempty" doc:"Spelled like a label's value."`
	Effect string `json:"effect" enum:"NoSchedule,PreferNoSchedule,NoExecute" doc:"What happens to pods that do not tolerate it."`
}

// Network is the cluster's address plan. All of it is fixed.
type Network struct {
	Pods           []string `json:"pods,omitempty" doc:"One range, or one of each family. Default: from the organization's pool, or 10.244.0.0/16. Fixed."`
	Services       []string `json:"services,omitempty" doc:"Of the same families as pods. Default: from the organization's pool, or 10.96.0.0/16. Fixed."`
	VPC            string   `json:"vpc,omitempty" doc:"The range of a new cloud network, which templates read as VPC_CIDR. Default: from the organization's pool, or the template's. Fixed."`
	DNSDomain      string   `json:"dnsDomain,omitempty" doc:"Default: cluster.local. Fixed."`
	MaxPodsPerNode int      `json:"maxPodsPerNode,omitempty" doc:"A power of two from 16 to 256. Each node gets twice as many addresses. Default: 110 pods in a /24. Fixed."`
	MaxServices    int      `json:"maxServices,omitempty" doc:"A power of two from 32 to 32768, which sizes the service range in place of services. Fixed."`
	ProxyMode      string   `json:"proxyMode,omitempty" enum:"iptables,ipvs,nftables" doc:"kube-proxy's mode. ipvs needs services. Default: the template's. Fixed."`
}

// An Addon is a manifest or a Helm chart for the cluster itself.
type Addon struct {
	Name     string `json:"name" doc:"Up to 40 lower-case letters, digits and dashes. It also names a Helm release. local-path, metrics-server and metallb are built in, and need no manifest or chart."`
	Manifest string `json:"manifest,omitempty" doc:"Kubernetes objects, as YAML text."`
	File     string `json:"file,omitempty" doc:"A manifest's path, relative to this file. The CLI reads it; the server never does."`
	Helm     *Chart `json:"helm,omitempty"`
	// Addresses is a pointer so that programs can go on comparing add-ons.
	Addresses   *[]string `json:"addresses,omitempty" doc:"For the built-in metallb: free addresses for LoadBalancer Services, as ranges or as FIRST-LAST."`
	Namespace   string    `json:"namespace,omitempty" doc:"Where the release goes, and objects that name no namespace. It is made if need be. Default: default."`
	BeforeNodes bool      `json:"beforeNodes,omitempty" doc:"Installs it as soon as the control plane answers, as a pod network or a cloud controller needs."`
	Disabled    bool      `json:"disabled,omitempty" doc:"Leaves out the template's add-on of this name."`
}

// A Chart is a Helm release.
type Chart struct {
	Repository string          `json:"repository" doc:"An https://, http:// or oci:// address."`
	Chart      string          `json:"chart" doc:"The chart's name there."`
	Version    string          `json:"version" doc:"An exact version."`
	Values     json.RawMessage `json:"values,omitempty" doc:"The release's values. Any of them can be {secretRef: NAME}."`
	Username   string          `json:"username,omitempty" doc:"For a private repository."`
	Password   SecretRef       `json:"password,omitzero"`
}

// OIDC has the cluster's API trust an issuer.
type OIDC struct {
	Issuer        string        `json:"issuer" doc:"The issuer's https:// address."`
	ClientID      string        `json:"clientID" doc:"The audience that tokens must have."`
	CA            string        `json:"ca,omitempty" doc:"A PEM certificate to trust for the issuer."`
	UsernameClaim string        `json:"usernameClaim,omitempty" doc:"Default: sub."`
	GroupsClaim   string        `json:"groupsClaim,omitempty" doc:"Default: groups."`
	Bindings      []OIDCBinding `json:"bindings,omitempty" doc:"Rights for the issuer's groups."`
}

// An OIDCBinding gives a group a role in the whole cluster.
type OIDCBinding struct {
	Group       string `json:"group" doc:"As the issuer spells it."`
	ClusterRole string `json:"clusterRole" doc:"Such as view, edit or cluster-admin."`
}

// Repair says when an unhealthy machine is replaced.
type Repair struct {
	Disabled            bool `json:"disabled,omitempty" doc:"Replaces nothing unasked."`
	AfterSeconds        int  `json:"afterSeconds,omitempty" doc:"How long a node may be not Ready. Default: 300."`
	MaxUnhealthyPercent int  `json:"maxUnhealthyPercent,omitempty" doc:"Repair stops while more of a pool than this, and more than one machine, is unhealthy. Default: 40."`
}

// Parse reads and validates a cluster file, and returns every problem that needs no template to see.
func Parse(data []byte) (Spec, document.Problems) {
	spec, problems := document.Decode[Spec](data)
	problems.Merge(Validate(spec))
	spec.Organization = Owner(spec)
	return spec, problems
}

// Owner returns the organization that the file names, or the default one.
func Owner(s Spec) string { return cmp.Or(s.Organization, DefaultOrganization) }

// Same reports whether two values of the file's types say the same.
func Same[T any](a, b T) bool { return string(encode(a)) == string(encode(b)) }

func encode[T any](value T) []byte {
	data, _ := json.Marshal(value) // the file's types always encode
	return data
}

// Clone returns a deep copy.
func Clone[T any](value T) T {
	var copied T
	_ = json.Unmarshal(encode(value), &copied)
	return copied
}
