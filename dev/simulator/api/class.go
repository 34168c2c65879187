package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A SimulatedClusterTemplate is what a ClusterClass makes a SimulatedCluster from.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type SimulatedClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ClusterTemplateSpec `json:"spec"`
}

// ClusterTemplateSpec holds the template.
type ClusterTemplateSpec struct {
	Template ClusterTemplate `json:"template"`
}

// ClusterTemplate is a SimulatedCluster to be.
type ClusterTemplate struct {
	Spec ClusterSpec `json:"spec"`
}

// A SimulatedControlPlaneTemplate is what a ClusterClass makes a SimulatedControlPlane from.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type SimulatedControlPlaneTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ControlPlaneTemplateSpec `json:"spec"`
}

// ControlPlaneTemplateSpec holds the template.
type ControlPlaneTemplateSpec struct {
	Template ControlPlaneTemplate `json:"template"`
}

// ControlPlaneTemplate is a SimulatedControlPlane to be. The Cluster's topology replaces all of its spec.
type ControlPlaneTemplate struct {
	Spec ControlPlaneSpec `json:"spec"`
}
