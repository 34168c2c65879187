package resource

import (
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
)

// A ManagementCluster runs Cluster API for some of Slipway's clusters.
type ManagementCluster struct {
	Name    string          `json:"name"`
	Home    bool            `json:"home,omitempty" doc:"It has Slipway's secrets, and the organizations' pools of hosts."`
	State   ManagementState `json:"state" enum:"up,slow,down"`
	Message string          `json:"message,omitempty" doc:"Why it is not up."`
	Server  string          `json:"server,omitempty" doc:"Where Slipway reaches it."`
	// Cluster is ORGANIZATION/NAME.
	Cluster   string    `json:"cluster,omitempty" doc:"ORGANIZATION/NAME, if it is one of Slipway's own clusters."`
	HostsURL  string    `json:"hostsURL,omitempty"`
	Providers []string  `json:"providers,omitempty" doc:"Those that slipway init or clusterctl has installed, each as NAME:VERSION."`
	Clusters  int       `json:"clusters"`
	Capacity  int       `json:"capacity"`
	Drain     *Drain    `json:"drain,omitempty" doc:"While it has one, it takes no new clusters."`
	Warnings  []string  `json:"warnings,omitempty" doc:"Only in the answer to a registration."`
	CreatedAt time.Time `json:"createdAt"`
}

// ManagementState is how a management cluster answers.
type ManagementState string

// The states of a management cluster.
const (
	ManagementUp   ManagementState = "up"
	ManagementSlow ManagementState = "slow"
	ManagementDown ManagementState = "down"
)

// A Registration makes a Kubernetes cluster that has Cluster API a management cluster, or changes one. What it leaves out stays.
type Registration struct {
	Kubeconfig     string `json:"kubeconfig,omitempty" doc:"With the rights of cluster-admin, and everything inline."`
	Context        string `json:"context,omitempty" doc:"Default: the current one."`
	ServiceAccount bool   `json:"serviceAccount,omitempty" doc:"Trades the kubeconfig's credential for a ServiceAccount of Slipway's own."`
	Cluster        string `json:"cluster,omitempty" doc:"In place of a kubeconfig: a cluster that Slipway has made."`
	Organization   string `json:"organization,omitempty" doc:"That cluster's. Default: default."`
	HostsURL       string `json:"hostsURL,omitempty" doc:"Where hosts reach its API. Default: where Slipway does."`
	Capacity       int    `json:"capacity,omitempty" doc:"How many clusters it is sized for. Placement prefers the one with the most room. Default: 1000."`
}

// A MoveRequest names the management cluster that a cluster, or all those of a management cluster, are to go to.
type MoveRequest struct {
	To string `json:"to"`
}

// A Drain takes everything off a management cluster.
type Drain struct {
	To         string    `json:"to"`
	State      State     `json:"state" enum:"running,succeeded,failed,cancelled"`
	Message    string    `json:"message,omitempty" doc:"What it is doing, or why it has failed."`
	Requester  string    `json:"requester"`
	StartedAt  time.Time `json:"startedAt"`
	WorkflowID string    `json:"workflowID"`
	RunID      string    `json:"runID"`
	Left       []string  `json:"left,omitempty" doc:"Up to 20 clusters that could not be moved, each with the reason."`
}

// An Adoption names a cluster that plain Cluster API has made.
type Adoption struct {
	Name              string `json:"name" doc:"That of its Cluster."`
	Namespace         string `json:"namespace"`
	ManagementCluster string `json:"managementCluster,omitempty" doc:"Needed only if several have a Cluster of that name in that namespace."`
}

// An AdoptionPlan is what adopting a cluster would make of it.
type AdoptionPlan struct {
	ManagementCluster string       `json:"managementCluster"`
	Spec              cluster.Spec `json:"spec,omitzero" doc:"The file that it would get."`
	Kept              []string     `json:"kept,omitempty" doc:"What stays as it is, and that no field of the file shows."`
	Warnings          []string     `json:"warnings,omitempty"`
	Obstacles         []string     `json:"obstacles,omitempty" doc:"What keeps it from being adopted."`
}
