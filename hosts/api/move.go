package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// MoveFeature is in the report of an agent that can follow its cluster to another management cluster.
	MoveFeature = "move"
	// MovingAnnotation is on a Cluster, its hosts and their policy, in both management clusters, while a move has them. Neither
	// the provider nor an agent acts on what has it. Its value is the move's ID.
	MovingAnnotation = "slipway.dev/moving"
)

// MoveOf returns the ID of the move that has an object, or nothing.
func MoveOf(object metav1.Object) string { return object.GetAnnotations()[MovingAnnotation] }

// A Move readies a host that connects directly for another management cluster. The host goes there once that has taken over.
type Move struct {
	ID     string `json:"id"`
	Server Server `json:"server"`
	// Certificate is the host's there, in PEM, once its request has been signed.
	Certificate string `json:"certificate,omitempty"`
}

// A MoveReport says how far a host is with a Move. It passes once the host has saved its certificate.
type MoveReport struct {
	// +kubebuilder:validation:MaxLength=64
	ID      string  `json:"id,omitempty"`
	Outcome Outcome `json:"outcome,omitempty"`
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
	// Request asks for the certificate, in PEM.
	// +kubebuilder:validation:MaxLength=4096
	Request string `json:"request,omitempty"`
}
