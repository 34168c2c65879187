package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A SlipwayCluster is the infrastructure of a cluster on own hosts, which is only its endpoint.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:printcolumn:name=Endpoint,type=string,JSONPath=".spec.controlPlaneEndpoint.host"
// +kubebuilder:printcolumn:name=Provisioned,type=boolean,JSONPath=".status.initialization.provisioned"
type SlipwayCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	Spec ClusterSpec `json:"spec,omitzero"`
	// +optional
	Status ClusterStatus `json:"status,omitzero"`
}

// ClusterSpec says where the cluster's API is.
type ClusterSpec struct {
	// ControlPlaneEndpoint defaults to the Cluster's, then to the policy's floating address, and
	// then to the address of a control-plane host.
	// +optional
	ControlPlaneEndpoint Endpoint `json:"controlPlaneEndpoint,omitzero"`
	// EndpointHost names the host whose own address is the endpoint. No other host can be a control
	// plane of the cluster.
	EndpointHost string `json:"endpointHost,omitempty"`
}

// An Endpoint is the address of a Kubernetes API.
type Endpoint struct {
	Host string `json:"host"`
	Port int32  `json:"port"`
}

// ClusterStatus is what Cluster API reads.
type ClusterStatus struct {
	// +optional
	Initialization Initialization `json:"initialization,omitzero"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Initialization is set once, and never unset.
type Initialization struct {
	Provisioned bool `json:"provisioned,omitempty"`
}

// A SlipwayClusterTemplate is what a ClusterClass makes a SlipwayCluster from.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type SlipwayClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ClusterTemplateSpec `json:"spec"`
}

// ClusterTemplateSpec holds the template.
type ClusterTemplateSpec struct {
	Template ClusterTemplate `json:"template"`
}

// ClusterTemplate is a SlipwayCluster to be.
type ClusterTemplate struct {
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	Spec     ClusterSpec      `json:"spec"`
}

// TemplateMetadata passes to the objects made from a template.
type TemplateMetadata struct {
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// SlipwayClusterList is a list of SlipwayCluster.
//
// +kubebuilder:object:root=true
type SlipwayClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SlipwayCluster `json:"items"`
}

// SlipwayClusterTemplateList is a list of SlipwayClusterTemplate.
//
// +kubebuilder:object:root=true
type SlipwayClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SlipwayClusterTemplate `json:"items"`
}
