// Package api holds the Kubernetes kinds of the simulated provider, on Cluster API's v1beta2 contract.
//
// +kubebuilder:object:generate=true
// +groupName=infrastructure.cluster.x-k8s.io
// +versionName=v1alpha1
package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	hosts "github.com/slipway/slipway/hosts/api"
)

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(hosts.GroupVersion,
		&SimulatedCluster{}, &SimulatedClusterList{}, &SimulatedControlPlane{}, &SimulatedControlPlaneList{},
		&SimulatedMachine{}, &SimulatedMachineList{}, &SimulatedMachineTemplate{},
		&SimulatedClusterTemplate{}, &SimulatedControlPlaneTemplate{})
	return nil
}

// A SimulatedCluster is infrastructure that is there at once.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type SimulatedCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ClusterSpec `json:"spec"`
	// +optional
	Status Status `json:"status,omitzero"`
}

// ClusterSpec is where the cluster's API is.
type ClusterSpec struct {
	ControlPlaneEndpoint hosts.Endpoint `json:"controlPlaneEndpoint"`
}

// Status is that of a cluster or a machine.
type Status struct {
	// +optional
	Initialization hosts.Initialization `json:"initialization,omitzero"`
	Conditions     []metav1.Condition   `json:"conditions,omitempty"`
}

// A SimulatedMachine is a Ready node in its cluster's stand-in API.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type SimulatedMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec MachineSpec `json:"spec"`
	// +optional
	Status Status `json:"status,omitzero"`
}

// MachineSpec is what a machine is made as.
type MachineSpec struct {
	ProviderID string `json:"providerID,omitempty"`
	// Size means nothing, but a change of it replaces machines.
	// +kubebuilder:validation:Enum=small;large
	Size string `json:"size"`
	// Fault keeps the machine from ever starting, and is given as the reason.
	Fault string `json:"fault,omitempty"`
}

// A SimulatedMachineTemplate is what SimulatedMachines are made from.
//
// +kubebuilder:object:root=true
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type SimulatedMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec MachineTemplateSpec `json:"spec"`
}

// MachineTemplateSpec holds the template.
type MachineTemplateSpec struct {
	Template MachineTemplate `json:"template"`
}

// MachineTemplate is a SimulatedMachine to be.
type MachineTemplate struct {
	Spec MachineSpec `json:"spec"`
}

// A SimulatedControlPlane keeps a number of simulated machines at a version.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type SimulatedControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ControlPlaneSpec `json:"spec"`
	// +optional
	Status ControlPlaneStatus `json:"status,omitzero"`
}

// ControlPlaneSpec is how many machines there are to be.
type ControlPlaneSpec struct {
	Replicas int32  `json:"replicas"`
	Version  string `json:"version"`
}

// ControlPlaneStatus is what Cluster API reads.
type ControlPlaneStatus struct {
	ObservedGeneration int64                      `json:"observedGeneration"`
	Initialization     ControlPlaneInitialization `json:"initialization"`
	Version            string                     `json:"version,omitempty"`
	Replicas           int32                      `json:"replicas"`
	ReadyReplicas      int32                      `json:"readyReplicas"`
	AvailableReplicas  int32                      `json:"availableReplicas"`
	UpToDateReplicas   int32                      `json:"upToDateReplicas"`
}

// ControlPlaneInitialization says whether the API answers.
type ControlPlaneInitialization struct {
	ControlPlaneInitialized bool `json:"controlPlaneInitialized"`
}

// SimulatedClusterList is a list of SimulatedCluster.
//
// +kubebuilder:object:root=true
type SimulatedClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SimulatedCluster `json:"items"`
}

// SimulatedMachineList is a list of SimulatedMachine.
//
// +kubebuilder:object:root=true
type SimulatedMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SimulatedMachine `json:"items"`
}

// SimulatedControlPlaneList is a list of SimulatedControlPlane.
//
// +kubebuilder:object:root=true
type SimulatedControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SimulatedControlPlane `json:"items"`
}
