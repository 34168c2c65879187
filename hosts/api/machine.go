package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Reasons of a SlipwayMachine's Ready condition.
const (
	ReasonWaitingForHost = "WaitingForHost"
	ReasonJoining        = "Joining"
	ReasonReady          = "Ready"
	ReasonHostGone       = "HostGone"
	ReasonWiping         = "Wiping"
	// ReasonEndpointHostFailed means that no spare can help: the host that failed is the endpoint.
	ReasonEndpointHostFailed = "EndpointHostFailed"
)

// A SlipwayMachine claims one host of its role for a Machine.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
// +kubebuilder:printcolumn:name=Host,type=string,JSONPath=".status.host"
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=".status.conditions[?(@.type=='Ready')].reason"
type SlipwayMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// +optional
	Spec MachineSpec `json:"spec,omitzero"`
	// +optional
	Status MachineStatus `json:"status,omitzero"`
}

// MachineSpec links the machine to its node.
type MachineSpec struct {
	// ProviderID is set once a host has run the bootstrap data.
	ProviderID string `json:"providerID,omitempty"`
}

// MachineStatus is what Cluster API reads, and the host's name.
type MachineStatus struct {
	// +optional
	Initialization Initialization `json:"initialization,omitzero"`
	Host           string         `json:"host,omitempty"`
	Addresses      []Address      `json:"addresses,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// An Address is a node's address, as Cluster API has it.
type Address struct {
	Type    string `json:"type"`
	Address string `json:"address"`
}

// A SlipwayMachineTemplate is what SlipwayMachines are made from.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1"
type SlipwayMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec MachineTemplateSpec `json:"spec"`
}

// MachineTemplateSpec holds the template.
type MachineTemplateSpec struct {
	Template MachineTemplate `json:"template"`
}

// MachineTemplate is a SlipwayMachine to be.
type MachineTemplate struct {
	// +optional
	Metadata TemplateMetadata `json:"metadata,omitzero"`
	Spec     MachineSpec      `json:"spec"`
}

// SlipwayMachineList is a list of SlipwayMachine.
//
// +kubebuilder:object:root=true
type SlipwayMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SlipwayMachine `json:"items"`
}

// SlipwayMachineTemplateList is a list of SlipwayMachineTemplate.
//
// +kubebuilder:object:root=true
type SlipwayMachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SlipwayMachineTemplate `json:"items"`
}
