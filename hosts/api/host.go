package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A SlipwayHost is one enrolled machine. The provider and the worker write its spec, which is all that
// the agent acts on. The agent can write its status and nothing else.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=cluster-api
// +kubebuilder:printcolumn:name=Role,type=string,JSONPath=".spec.role"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=".status.phase"
// +kubebuilder:printcolumn:name=Address,type=string,JSONPath=".status.agent.address"
// +kubebuilder:printcolumn:name=Machine,type=string,JSONPath=".spec.claim.machine"
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=".status.message"
type SlipwayHost struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec HostSpec `json:"spec"`
	// +kubebuilder:default={}
	// +optional
	Status HostStatus `json:"status,omitzero"`
}

// HostSpec is who a host is, and what it is to do.
type HostSpec struct {
	ClusterName string `json:"clusterName"`
	Role        string `json:"role"`
	// EnrolmentID is part of the host's certificate. A later host of the same name has another.
	EnrolmentID string `json:"enrolmentID"`
	// MachineID is a digest of the host's /etc/machine-id.
	MachineID string `json:"machineID"`
	// MarkNamespace is where the host looks for its tombstone once it is refused this object.
	MarkNamespace string `json:"markNamespace"`
	// Settings is a copy of the cluster's policy, which the host may not read itself.
	// +optional
	Settings HostSettings `json:"settings,omitzero"`
	// SecretVersion changes whenever the host's Secret does.
	SecretVersion string `json:"secretVersion,omitempty"`
	// Claim is the machine that the host works for, or last worked for.
	Claim *Claim `json:"claim,omitempty"`
	// SetAside keeps the host from being claimed until someone removes it.
	SetAside *SetAside `json:"setAside,omitempty"`
	// Released tells the agent to wipe the host and remove itself.
	Released bool `json:"released,omitempty"`
	// ClusterDeleted lets the agent wipe the host while etcd still counts it as a member.
	ClusterDeleted bool `json:"clusterDeleted,omitempty"`
	// Trial is the latest that the host was asked to run.
	Trial *Trial `json:"trial,omitempty"`
	// Task is the work that an operation waits for. While it is an Update or a Reboot, the host's machine is not repaired.
	Task *Task `json:"task,omitempty"`
	// Maintenance is set from hosts drain until hosts uncordon. It also keeps repair away.
	Maintenance bool `json:"maintenance,omitempty"`
	// ControlPlanes are the API servers, each as HOST:PORT, that the host's node-local balancer chooses from.
	ControlPlanes []string `json:"controlPlanes,omitempty"`
	// Agent is the build that the host is to run.
	Agent *AgentBuild `json:"agent,omitempty"`
	// Restore is the snapshot that the host is to hold ready.
	Restore *Restore `json:"restore,omitempty"`
	// Restores is the Cluster's count. The floating address goes to the control planes that have the highest.
	Restores int `json:"restores,omitempty"`
	// Server is where the host is to reach the management cluster. It moves there once that works.
	Server *Server `json:"server,omitempty"`
	// Move is the management cluster that the host's cluster is about to go to.
	Move *Move `json:"move,omitempty"`
	// KeyID is the digest of the key that the host has enrolled with, where that is not its EnrolmentID.
	KeyID string `json:"keyID,omitempty"`
	// Labels and Assignment are for a host in an organization's pool.
	Labels     map[string]string `json:"labels,omitempty"`
	Assignment *Assignment       `json:"assignment,omitempty"`
	// Pool is set on a cluster's host that has come from a pool.
	Pool *PoolOrigin `json:"pool,omitempty"`
}

// A Claim is one machine's hold on a host.
type Claim struct {
	// ID is unique to this claim. The agent wipes only for the release of the claim that it acted on.
	ID string `json:"id"`
	// Machine names the Machine. It is empty once a machine has given up on the host.
	Machine string `json:"machine,omitempty"`
	// Version is the Kubernetes version to install.
	Version    string `json:"version"`
	ProviderID string `json:"providerID"`
	// DataSecretName names the Machine's bootstrap data, for as long as the host needs it.
	DataSecretName string `json:"dataSecretName,omitempty"`
	// Released tells the agent to wipe what it did for this claim.
	Released bool `json:"released,omitempty"`
	// Superseded is set where a restore has released the claim. The host then keeps etcd's data, and does not wait to leave etcd.
	Superseded bool `json:"superseded,omitempty"`
}

// SetAside says why a host is not to be used.
type SetAside struct {
	Reason string `json:"reason"`
	// Log is the end of the output of a failed bootstrap.
	Log string `json:"log,omitempty"`
	// Began is when the attempt to join that failed did, by the management cluster's clock.
	Began *metav1.Time `json:"began,omitempty"`
}

// HostStatus is what the agent says, and what the provider makes of it.
type HostStatus struct {
	// +optional
	Agent AgentReport `json:"agent,omitzero"`
	Phase HostPhase   `json:"phase,omitempty"`
	// Silent is set while the host's Lease has run out, whatever its phase.
	Silent bool `json:"silent,omitempty"`
	// Message explains the phase.
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message,omitempty"`
}

// HostPhase sums a host up in a word.
type HostPhase string

// The phases of a host.
const (
	HostRegistering HostPhase = "Registering" // enrolled, but has not reported on its present spec
	HostUnfit       HostPhase = "Unfit"       // fails preflight
	HostAvailable   HostPhase = "Available"   // can be claimed
	HostJoining     HostPhase = "Joining"     // claimed, and on its way to being a node
	HostInUse       HostPhase = "InUse"       // has run its bootstrap data
	HostWiping      HostPhase = "Wiping"      // released by its machine
	HostSetAside    HostPhase = "SetAside"    // see the spec
	HostSilent      HostPhase = "Silent"      // its Lease has run out
	HostLeaving     HostPhase = "Leaving"     // deleted
	HostAssigned    HostPhase = "Assigned"    // of a pool, and lent to a cluster
)

// HostPhases lists them all.
var HostPhases = []HostPhase{
	HostRegistering, HostUnfit, HostAvailable, HostJoining, HostInUse, HostWiping, HostSetAside, HostSilent, HostLeaving, HostAssigned,
}

// An AgentReport is the agent's account of its host.
type AgentReport struct {
	// ObservedGeneration is the spec that the agent has acted on.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +kubebuilder:validation:MaxLength=64
	Version string `json:"version,omitempty"`
	// Features names what the agent can do that the first agents could not.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	Features []string `json:"features,omitempty"`
	// +optional
	Trial TrialReport `json:"trial,omitzero"`
	// +optional
	Task TaskReport `json:"task,omitzero"`
	// +optional
	Node NodeReport `json:"node,omitzero"`
	// +optional
	SelfUpdate SelfUpdateReport `json:"selfUpdate,omitzero"`
	// +optional
	Restore RestoreReport `json:"restore,omitzero"`
	// +optional
	Move MoveReport `json:"move,omitzero"`
	// +optional
	Hardware Hardware `json:"hardware,omitzero"`
	// Gateway is set while the host is connected through the gateway.
	Gateway bool `json:"gateway,omitempty"`
	// KeyID is the digest of the host's present key, by which the gateway knows the host.
	// +kubebuilder:validation:MaxLength=64
	KeyID string `json:"keyID,omitempty"`
	// Architecture is amd64 or arm64.
	// +kubebuilder:validation:MaxLength=16
	Architecture string `json:"architecture,omitempty"`
	// +kubebuilder:validation:MaxLength=45
	Address string `json:"address,omitempty"`
	// +kubebuilder:validation:MaxItems=64
	Preflight []CheckResult `json:"preflight,omitempty"`
	// ClaimID is the claim whose work is on the host. It is empty on a clean host.
	// +kubebuilder:validation:MaxLength=64
	ClaimID string     `json:"claimID,omitempty"`
	State   AgentState `json:"state,omitempty"`
	// Began is when the latest attempt at the bootstrap did, by the management cluster's clock.
	// +optional
	Began metav1.Time `json:"began,omitzero"`
	// Problem is why the last step failed.
	// +kubebuilder:validation:MaxLength=1024
	Problem string `json:"problem,omitempty"`
	// Log is the end of the agent's log and of the output of its commands, without secrets.
	// +kubebuilder:validation:MaxLength=16384
	Log string `json:"log,omitempty"`
}

// AgentState is how far the agent has come with a claim.
//
// +kubebuilder:validation:Enum=Clean;Installing;Installed;Bootstrapping;Joined;Failed;Wiping;Left
type AgentState string

// The states of an agent.
const (
	AgentClean         AgentState = "Clean"
	AgentInstalling    AgentState = "Installing"
	AgentInstalled     AgentState = "Installed"
	AgentBootstrapping AgentState = "Bootstrapping"
	AgentJoined        AgentState = "Joined"
	AgentFailed        AgentState = "Failed"
	AgentWiping        AgentState = "Wiping"
	AgentLeft          AgentState = "Left"
)

// A CheckResult is the outcome of one preflight check.
type CheckResult struct {
	// +kubebuilder:validation:MaxLength=64
	Name    string  `json:"name"`
	Outcome Outcome `json:"outcome"`
	// +kubebuilder:validation:MaxLength=1024
	Found string `json:"found,omitempty"`
	// +kubebuilder:validation:MaxLength=1024
	Needed string `json:"needed,omitempty"`
	// +kubebuilder:validation:MaxLength=1024
	Fix string `json:"fix,omitempty"`
}

// Outcome is how a check ended. Only Fail keeps a host from being claimed.
//
// +kubebuilder:validation:Enum=pass;warn;fail;skipped
type Outcome string

// The outcomes of a check.
const (
	Pass    Outcome = "pass"
	Warn    Outcome = "warn"
	Fail    Outcome = "fail"
	Skipped Outcome = "skipped"
)

// SlipwayHostList is a list of SlipwayHost.
//
// +kubebuilder:object:root=true
type SlipwayHostList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []SlipwayHost `json:"items"`
}
