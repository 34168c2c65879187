package api

// An Assignment lends a host of an organization's pool to a cluster. There the host has a second SlipwayHost, and
// the assignment ends when that is gone.
type Assignment struct {
	// ID is the host's EnrolmentID in the cluster.
	ID          string `json:"id"`
	Namespace   string `json:"namespace"`
	ClusterName string `json:"clusterName"`
	Role        string `json:"role"`
	// BySelector is set where the cluster's file has chosen the host, and not a person.
	BySelector bool `json:"bySelector,omitempty"`
	// Enrolled is set once a worker has made the second SlipwayHost.
	Enrolled bool `json:"enrolled,omitempty"`
}

// A PoolOrigin says which pool a cluster's host has come from.
type PoolOrigin struct {
	Namespace string `json:"namespace"`
	// KeptAsSpare is set for a host that a person has assigned, until a machine claims it. Any other goes back
	// to the pool once the cluster has no use for it.
	KeptAsSpare bool `json:"keptAsSpare,omitempty"`
}

// Hardware is what a host is made of.
type Hardware struct {
	// Model is the vendor and the product, as the firmware names them.
	// +kubebuilder:validation:MaxLength=1024
	Model     string `json:"model,omitempty"`
	CPUs      int    `json:"cpus,omitempty"`
	MemoryMiB int    `json:"memoryMiB,omitempty"`
	// DiskGiB is the size of the file system that has /var/lib.
	DiskGiB int `json:"diskGiB,omitempty"`
	GPUs    int `json:"gpus,omitempty"`
}
