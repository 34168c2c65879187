package operation

// The workflows that Schedules start. They are not operations: they have no cluster, and no record.
const (
	Sweep            = "Sweep"
	CheckHealth      = "CheckHealth"
	ReadVersions     = "ReadVersions"
	UpdateAgents     = "UpdateAgents"
	StartBackups     = "StartBackups"
	MaintainClusters = "MaintainClusters"
)

// Rollout takes many clusters through one change. It is not an operation: it has no cluster, and a record of its own.
const Rollout = "Rollout"

// TaskQueueOf returns the one for the short steps of a management cluster's clusters, so that a slow one uses up no other's slots.
func TaskQueueOf(taskQueue, management string) string { return taskQueue + "@" + management }

// ScheduleID returns the ID of the Schedule that starts a workflow for the installation of a task queue.
func ScheduleID(taskQueue, workflow string) string {
	return taskQueue + "-" + map[string]string{
		Sweep: "sweep", CheckHealth: "health", ReadVersions: "versions", UpdateAgents: "agents", StartBackups: "backups",
		MaintainClusters: "maintenance",
	}[workflow]
}

const (
	// StatusQuery returns a contract.Progress.
	StatusQuery = "status"
	// InstallSignal lets a cluster with install: manual go on.
	InstallSignal = "install"
	// HostsSignal tells a workflow that waits for hosts of a change. It carries a contract.WaitStatus.
	HostsSignal = "hosts"
	// InstallSlotSignal lets a create that waits for an install slot go on. The worker sends it, and an operator may.
	InstallSlotSignal = "turn"
	// WakeSignal tells a rollout that its record has changed.
	WakeSignal = "wake"
)
