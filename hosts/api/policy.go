package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A SlipwayHostPolicy lets hosts enrol for the cluster of the same name, which need not exist yet,
// and says how they are checked and set up. Its labels pass to everything made for those hosts.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api,path=slipwayhostpolicies
type SlipwayHostPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec HostSettings `json:"spec"`
}

// HostSettings reach every host of a cluster, and take effect without replacing a machine.
type HostSettings struct {
	// Version is the Kubernetes version that preflight looks for on the mirror.
	Version string `json:"version,omitempty"`
	// Mirror is laid out like Kubernetes' release downloads, which are the default.
	Mirror string `json:"mirror,omitempty"`
	// Interface carries the node's traffic. The default is that of the default route.
	Interface     string   `json:"interface,omitempty"`
	PodRanges     []string `json:"podRanges,omitempty"`
	ServiceRanges []string `json:"serviceRanges,omitempty"`
	// BridgeNetwork has containerd give each node's pod range to the bridge plugin, for flannel.
	BridgeNetwork bool `json:"bridgeNetwork,omitempty"`
	// ProxyMode is kube-proxy's, for preflight to check the host against.
	ProxyMode string `json:"proxyMode,omitempty"`
	// NodeLocalBalancer has each host forward localhost:7445 to a control plane that is ready.
	NodeLocalBalancer bool `json:"nodeLocalBalancer,omitempty"`
	// Gateway has the hosts connect through Slipway's gateway, and has the cluster reached through their tunnels.
	Gateway bool `json:"gateway,omitempty"`
	// FloatingAddress is kept on one healthy control-plane host.
	FloatingAddress string     `json:"floatingAddress,omitempty"`
	Registries      []Registry `json:"registries,omitempty"`
	// +optional
	Proxy Proxy  `json:"proxy,omitzero"`
	Users []User `json:"users,omitempty"`
	// +optional
	Preflight Preflight `json:"preflight,omitzero"`
	// MaintenanceWindow, on the clocks of TimeZone, is when a control plane may restart to renew its certificates.
	MaintenanceWindow string `json:"maintenanceWindow,omitempty"`
	TimeZone          string `json:"timeZone,omitempty"`
	// CredentialsSecretName names the Secret that holds the passwords. It must carry the label
	// cluster.x-k8s.io/cluster-name.
	CredentialsSecretName string `json:"credentialsSecretName,omitempty"`
}

// A Registry says how to pull images whose names begin with Name.
type Registry struct {
	Name string `json:"name"`
	// Mirror is a URL to pull from instead.
	Mirror string `json:"mirror,omitempty"`
	// CA is a PEM certificate to trust for it.
	CA       string `json:"ca,omitempty"`
	Username string `json:"username,omitempty"`
	// PasswordKey is a key of the credentials Secret.
	PasswordKey string `json:"passwordKey,omitempty"`
}

// A Proxy carries the host's downloads, packages and image pulls.
type Proxy struct {
	URL      string   `json:"url,omitempty"`
	NoProxy  []string `json:"noProxy,omitempty"`
	Username string   `json:"username,omitempty"`
	// PasswordKey is a key of the credentials Secret.
	PasswordKey string `json:"passwordKey,omitempty"`
}

// A User can log in to the host over SSH.
type User struct {
	// +kubebuilder:validation:Pattern=`^[a-z_][a-z0-9_-]{0,31}$`
	Name string   `json:"name"`
	Keys []string `json:"keys,omitempty"`
	Sudo bool     `json:"sudo,omitempty"`
}

// Preflight adjusts the checks. A threshold of zero means the default for the host's role.
type Preflight struct {
	Skip                []string `json:"skip,omitempty"`
	MinCPUs             int      `json:"minCPUs,omitempty"`
	MinMemoryMiB        int      `json:"minMemoryMiB,omitempty"`
	MinDiskGiB          int      `json:"minDiskGiB,omitempty"`
	MinLogDiskGiB       int      `json:"minLogDiskGiB,omitempty"`
	MaxClockSkewSeconds int      `json:"maxClockSkewSeconds,omitempty"`
	// Ports are more TCP ports that must be free.
	Ports []int `json:"ports,omitempty"`
	// NFS is an export, as HOST:/PATH, that must be offered to the host.
	NFS string `json:"nfs,omitempty"`
	// CephMonitors, as HOST or HOST:PORT, must answer.
	CephMonitors []string `json:"cephMonitors,omitempty"`
	// GPURoles are the roles whose hosts must have a GPU.
	GPURoles []string `json:"gpuRoles,omitempty"`
}

// SlipwayHostPolicyList is a list of SlipwayHostPolicy.
//
// +kubebuilder:object:root=true
type SlipwayHostPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SlipwayHostPolicy `json:"items"`
}
