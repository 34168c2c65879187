package api

// RestoreFeature is in the report of an agent that takes a Restore, and the tasks Restore and Restart.
const RestoreFeature = "restore"

const (
	// HostAnnotation is on a Machine, and names the one host that the machine may claim.
	HostAnnotation = "slipway.dev/host"
	// RestoresAnnotation is on a Cluster, and says how often that has been restored.
	RestoresAnnotation = "slipway.dev/restores"
)

// A Restore is a snapshot of etcd that a control-plane host is to download and unpack. That changes nothing that runs.
// The host then takes it into use by the task Restore, or by bootstrap data that asks for it.
type Restore struct {
	// ID is also the key, in the host's Secret, of what decrypts the snapshot.
	// +kubebuilder:validation:Pattern=`^[\w-]{1,128}$`
	ID  string `json:"id"`
	URL string `json:"url"`
	// Size is the snapshot's, in bytes.
	Size int64 `json:"size"`
	// RevisionBump is added to etcd's revision, so that every watcher lists again.
	RevisionBump int64 `json:"revisionBump"`
}

// A RestoreReport is how far the agent is with a Restore.
type RestoreReport struct {
	// +kubebuilder:validation:MaxLength=128
	ID string `json:"id,omitempty"`
	// Outcome is empty until the snapshot is unpacked, and fail if the host cannot do that.
	Outcome Outcome `json:"outcome,omitempty"`
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
	// InPlace is set if the host still has a control plane's files, so that only etcd's data need change.
	InPlace bool `json:"inPlace,omitempty"`
}
