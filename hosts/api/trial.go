package api

// TrialFeature is in the report of an agent that can run a Trial.
const TrialFeature = "trial"

// A Trial asks a host to start Kubernetes' components with some flags, apart from any cluster, and
// to say whether they come up. The host is afterwards as it was before.
type Trial struct {
	// ID is unique to this trial. The agent runs each once.
	// +kubebuilder:validation:MaxLength=128
	ID string `json:"id"`
	// +kubebuilder:validation:Pattern=`^v\d+\.\d+\.\d+[-+.\w]*$`
	Version string `json:"version"`
	// ControlPlane has etcd, the API server, the controller manager and the scheduler tried besides the kubelet.
	ControlPlane bool `json:"controlPlane,omitempty"`
	// +optional
	Flags Flags `json:"flags,omitzero"`
}

// Flags are those that each component gets besides kubeadm's own, without their dashes.
type Flags struct {
	Etcd              map[string]string `json:"etcd,omitempty"`
	APIServer         map[string]string `json:"apiServer,omitempty"`
	ControllerManager map[string]string `json:"controllerManager,omitempty"`
	Scheduler         map[string]string `json:"scheduler,omitempty"`
	Kubelet           map[string]string `json:"kubelet,omitempty"`
}

// A TrialReport is how far the agent is with a Trial.
type TrialReport struct {
	// +kubebuilder:validation:MaxLength=128
	ID string `json:"id,omitempty"`
	// Outcome is empty while the trial runs. It is fail if a component did not come up, and skipped
	// if the host could not set the trial up.
	Outcome Outcome `json:"outcome,omitempty"`
	// Message says why it did not pass, in the component's own words if there are any.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
}
