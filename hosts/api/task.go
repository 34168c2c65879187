package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These are in the report of an agent that can do what they name.
const (
	TaskFeature       = "task"
	BalancerFeature   = "balancer"
	SelfUpdateFeature = "self-update"
)

// A Task is one piece of work for a host that is a node. The agent does each once.
type Task struct {
	// +kubebuilder:validation:MaxLength=128
	ID     string     `json:"id"`
	Action TaskAction `json:"action"`
	// BeginBy keeps a host that was away from beginning a task that nobody waits for any more.
	BeginBy metav1.Time `json:"beginBy"`
	// Preparations are for Prepare.
	Preparations []Preparation `json:"preparations,omitempty"`
	// Node is for Update and UpgradeAddons.
	Node *NodeConfig `json:"node,omitempty"`
	// Digest stands for Node in the agent's report.
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest,omitempty"`
	// Endpoint is the cluster's HOST:PORT. A node goes back to it if an Update takes it off the node-local balancer.
	Endpoint string `json:"endpoint,omitempty"`
	// NewNode is for Restart. The node registers anew and may get another range of addresses, so its pods are removed.
	NewNode bool `json:"newNode,omitempty"`
}

// TaskAction is the kind of a task.
//
// +kubebuilder:validation:Enum=Prepare;Update;UpgradeAddons;Reboot;Restore;Restart
type TaskAction string

// The kinds of task. Once an Update, a Reboot or a Restore has begun, the host finishes it with no link to the management cluster.
const (
	TaskPrepare       TaskAction = "Prepare"       // fetches and tries what updates need, and changes nothing that runs
	TaskUpdate        TaskAction = "Update"        // restarts what differs, and goes back if that does not turn healthy
	TaskUpgradeAddons TaskAction = "UpgradeAddons" // upgrades CoreDNS and kubeadm's roles
	TaskReboot        TaskAction = "Reboot"
	TaskRestore       TaskAction = "Restore" // puts the host's Restore in place of etcd's data, and goes back if that does not turn healthy
	TaskRestart       TaskAction = "Restart" // restarts the kubelet, which then registers its node if the cluster lacks that
)

// A Preparation is one update that a host is to be ready for.
type Preparation struct {
	Node  NodeConfig `json:"node"`
	Trial *Trial     `json:"trial,omitempty"`
}

// A NodeConfig is all of a node that can change without a wipe.
type NodeConfig struct {
	// +kubebuilder:validation:Pattern=`^v\d+\.\d+\.\d+[-+.\w]*$`
	Version string `json:"version"`
	// ImageRepository is that of Kubernetes' own images, if it is not kubeadm's default.
	ImageRepository string `json:"imageRepository,omitempty"`
	// KubeletFlags are those besides kubeadm's own, each as --NAME=VALUE.
	KubeletFlags []string `json:"kubeletFlags,omitempty"`
	// NodeLocalBalancer has the node reach the cluster's API through its own balancer.
	NodeLocalBalancer bool `json:"nodeLocalBalancer,omitempty"`
	// ClusterConfiguration is kubeadm's, in YAML. Only a control plane has it.
	ClusterConfiguration string `json:"clusterConfiguration,omitempty"`
	// OIDCAuthority is the PEM certificate by which the API server trusts an OIDC issuer.
	OIDCAuthority string `json:"oidcAuthority,omitempty"`
}

// A TaskReport is how far the agent is with a Task.
type TaskReport struct {
	// +kubebuilder:validation:MaxLength=128
	ID string `json:"id,omitempty"`
	// Outcome is empty while the task runs. It is fail if a component did not come up, and skipped if the
	// host could not set the task up.
	Outcome Outcome `json:"outcome,omitempty"`
	// Message says what the host is doing, or why the task did not pass.
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
	// Restarted is when the task stopped the kubelet, in seconds since 1970 by the host's own clock.
	Restarted int64 `json:"restarted,omitempty"`
}

// A NodeReport is what the last Update has made of a node. It is zero for a node that is as it joined.
type NodeReport struct {
	// +kubebuilder:validation:MaxLength=64
	Version string `json:"version,omitempty"`
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest,omitempty"`
}

// An AgentBuild is a binary that the agent is to replace itself with.
type AgentBuild struct {
	Version string `json:"version"`
	URL     string `json:"url"`
	// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
	SHA256 string `json:"sha256"`
}

// A SelfUpdateReport is what came of the last AgentBuild.
type SelfUpdateReport struct {
	// +kubebuilder:validation:MaxLength=64
	SHA256 string `json:"sha256,omitempty"`
	// Outcome is empty until the new agent has reported, and fail if the host has gone back to the old one.
	Outcome Outcome `json:"outcome,omitempty"`
}
