package contract

import (
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
)

// An Acceptance is what an operation's first step decides. All that a workflow branches on is here,
// and so in its history: neither new rules nor a worker's settings can break its replay.
type Acceptance struct {
	Target

	Operation string         `json:"operation"`
	ClusterID string         `json:"clusterID"`
	Status    cluster.Status `json:"status"`
	Warnings  []string       `json:"warnings,omitempty"`
	Deadlines Deadlines      `json:"deadlines"`
	// Management is the cluster's management cluster. Where there are several, TaskQueue is that one's own, for the short steps.
	Management string `json:"management,omitempty"`
	TaskQueue  string `json:"taskQueue,omitempty"`

	Imported bool `json:"imported,omitempty"`
	Adopted  bool `json:"adopted,omitempty"`
	OwnHosts bool `json:"ownHosts,omitempty"`
	// Gateway is set for a cluster that is reached through a tunnel.
	Gateway bool `json:"gateway,omitempty"`
	// Changes are the revisions to converge to, in order.
	Changes []Change `json:"changes,omitempty"`
	// Current stands for the revision that the cluster has, where an update finds nothing to change.
	Current Change `json:"current,omitzero"`
	// Building is set where the one change builds a cluster that has never run.
	Building        bool `json:"building,omitempty"`
	ManualInstall   bool `json:"manualInstall,omitempty"`
	DeleteOnFailure bool `json:"deleteOnFailure,omitempty"`

	// Recovers is set where an update follows one that failed.
	Recovers bool `json:"recovers,omitempty"`
	// InWindow is set where no disruptive step may begin outside the maintenance window, or during a freeze.
	InWindow bool `json:"inWindow,omitempty"`

	// Displaced is the operation that a delete took the cluster from, and Joined the delete that it joins.
	Displaced string `json:"displaced,omitempty"`
	Joined    string `json:"joined,omitempty"`
	Force     bool   `json:"force,omitempty"`
	// HostCount is how many hosts the cluster had when its delete began.
	HostCount int `json:"hostCount,omitempty"`

	Import ImportSource `json:"import,omitzero"`
	Host   string       `json:"host,omitempty"`
	// Enrolment tells the host from a later one of the same name.
	Enrolment string        `json:"enrolment,omitempty"`
	Role      string        `json:"role,omitempty"`
	TTL       time.Duration `json:"ttl,omitempty"`
	Renew     bool          `json:"renew,omitempty"`

	Maintenance Maintenance `json:"maintenance,omitzero"`
	Backup      Backup      `json:"backup,omitzero"`
	Restore     Restore     `json:"restore,omitzero"`
	// MoveTo is the management cluster that a move goes to.
	MoveTo string `json:"moveTo,omitempty"`
}

// Backup is the one that an operation takes. It is zero if it takes none.
type Backup struct {
	Location string                `json:"location"`
	Reason   resource.BackupReason `json:"reason"`
	// Keep is how many backups stay afterwards. With zero, all do.
	Keep int `json:"keep,omitempty"`
	// Optional is set where the operation goes on without it.
	Optional bool `json:"optional,omitempty"`
}

// Restore is the backup that RestoreCluster goes back to.
type Restore struct {
	Location string `json:"location"`
	Backup   string `json:"backup"`
	// TakenAt, ClusterID and Revision are the backup's.
	TakenAt   time.Time `json:"takenAt"`
	ClusterID string    `json:"clusterID"`
	Revision  int       `json:"revision"`
	// Done is how far the restore had come that this one is a retry of.
	Done RestoreStage `json:"done,omitempty"`
	// Host is the one that was asked for, if any.
	Host string `json:"host,omitempty"`
	// Server is where hosts reach the API.
	Server string `json:"server"`
	// Number counts the restores of the cluster's name, from 1.
	Number int `json:"number"`
	// UpdateUnfinished is set where an update had failed before. The cluster is then left in UPDATE_ERROR.
	UpdateUnfinished bool `json:"updateUnfinished,omitempty"`
	// NewFile is set if the acceptance's Current is a revision that the restore has to commit.
	NewFile bool `json:"newFile,omitempty"`
}

// A RestoreStage is a part of a restore that a retry does not repeat, since the cluster may have been in use since.
type RestoreStage int

// The stages, in order.
const (
	DataRestored RestoreStage = iota + 1
	NodesRestored
)

// Maintenance is what MaintainHost does to the acceptance's host, or without one, to each host of its role.
type Maintenance struct {
	Action         string        `json:"action"`
	Hosts          int           `json:"hosts"`
	MaxUnavailable int           `json:"maxUnavailable"`
	Drain          time.Duration `json:"drain"`
}

// A Change is one revision of a cluster, and what converging to it takes.
type Change struct {
	Revision int    `json:"revision"`
	Summary  string `json:"summary"`
	// Roles are those whose machines must be awaited, and Machines how many of them there are.
	Roles    []string `json:"roles,omitempty"`
	Machines int      `json:"machines,omitempty"`
	// Replaces is set where the roles' machines are replaced one by one.
	Replaces bool `json:"replaces,omitempty"`
	// InPlace are the roles whose nodes change where they run. Their hosts are updated first, and the revision is committed
	// only then, so a cluster's current revision is one that all of its nodes have reached.
	InPlace []string `json:"inPlace,omitempty"`
	// Restarts is set where that takes more than labels and taints.
	Restarts bool `json:"restarts,omitempty"`
	// Drain is how long the drain of each such node may take. It is zero where they are not drained.
	Drain time.Duration `json:"drain,omitempty"`
	// Kubeadm is set where Slipway must bring kubeadm's own objects in the cluster up to date, and AwaitsSystemPods
	// where kube-proxy and CoreDNS restart because of that.
	Kubeadm          bool `json:"kubeadm,omitempty"`
	AwaitsSystemPods bool `json:"awaitsSystemPods,omitempty"`
	// Reconnects is set where the hosts move between a direct connection and the gateway.
	Reconnects bool `json:"reconnects,omitempty"`
	// Provisional is set where the change only finishes an earlier one, and later changes may correct it.
	Provisional bool `json:"provisional,omitempty"`
	// Hosts is how many usable hosts each role needs before the change can begin.
	Hosts map[string]int `json:"hosts,omitempty"`
	// Trials are the roles whose version and flags are tried on a host first.
	Trials []string `json:"trials,omitempty"`
	// Addons are those to install. DropsAddons is set where there may be some to uninstall.
	Addons      []Addon `json:"addons,omitempty"`
	DropsAddons bool    `json:"dropsAddons,omitempty"`
	// Dropped names those that are known to go. A failed operation may have left others.
	Dropped []string `json:"dropped,omitempty"`
}

// Disrupts reports whether the change concerns machines, add-ons or the hosts' connection.
func (c Change) Disrupts() bool {
	return len(c.Roles)+len(c.InPlace)+len(c.Addons)+len(c.Dropped) > 0 || c.Reconnects
}

// An Addon is one add-on of a change.
type Addon struct {
	Name        string `json:"name"`
	BeforeNodes bool   `json:"beforeNodes,omitempty"`
	// Summary names the step that installs it.
	Summary string `json:"summary,omitempty"`
}

// Deadlines bound each kind of wait.
type Deadlines struct {
	Hosts        time.Duration `json:"hosts"        mapstructure:"hosts"         default:"24h" doc:"How long to wait for hosts."`
	Install      time.Duration `json:"install"      mapstructure:"install"       default:"720h" doc:"How long a manual install waits for slipway install."`
	InstallSlot  time.Duration `json:"turn"         mapstructure:"turn"          default:"24h" doc:"How long to wait for an install slot."`
	ControlPlane time.Duration `json:"controlPlane" mapstructure:"control-plane" default:"60m" doc:"How long to wait for the control plane."`
	Nodes        time.Duration `json:"nodes"        mapstructure:"nodes"         default:"30m" doc:"How long to wait for nodes, at the least."`
	PerMachine   time.Duration `json:"perMachine"   mapstructure:"per-machine"   default:"10m" doc:"How long to wait for nodes, for each machine."`
	Addon        time.Duration `json:"addon"        mapstructure:"addon"         default:"15m" doc:"How long to wait for each add-on."`
	Delete       time.Duration `json:"delete"       mapstructure:"delete"        default:"45m" doc:"How long each wait of a delete or a drain may take."`
	Backup       time.Duration `json:"backup" mapstructure:"backup" default:"60m" doc:"How long it may take to write a backup, to check it, or to bring it to a host."`
	Release      time.Duration `json:"release"      mapstructure:"release"       default:"2m" doc:"How long to wait for a silent host, cluster or backup location, and how long force waits for what is stuck."`
}

// ForMachines returns how long a change of so many machines may take.
func (d Deadlines) ForMachines(machines int) time.Duration {
	return max(d.Nodes, d.PerMachine*time.Duration(machines))
}

// ForDrained is ForMachines for machines that are each drained first.
func (d Deadlines) ForDrained(machines int, drain time.Duration) time.Duration {
	return d.ForMachines(machines) + drain*time.Duration(machines)
}
