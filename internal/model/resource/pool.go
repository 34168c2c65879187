package resource

// A PoolHost is a machine in its organization's pool.
type PoolHost struct {
	Name         string            `json:"name"`
	Phase        string            `json:"phase" enum:"Registering,Unfit,Available,Assigned,Silent,Leaving"`
	Message      string            `json:"message,omitempty"`
	Cluster      string            `json:"cluster,omitempty" doc:"The one that it is assigned to."`
	Role         string            `json:"role,omitempty" doc:"Its role there."`
	Address      string            `json:"address,omitempty"`
	AgentVersion string            `json:"agentVersion,omitempty"`
	Labels       map[string]string `json:"labels,omitempty"`
	Hardware     Hardware          `json:"hardware"`
	Preflight    []Check           `json:"preflight,omitempty"`
}

// Hardware is what a host says that it is made of.
type Hardware struct {
	Model        string `json:"model,omitempty"`
	Architecture string `json:"architecture,omitempty"`
	CPUs         int    `json:"cpus"`
	MemoryMiB    int    `json:"memoryMiB"`
	DiskGiB      int    `json:"diskGiB" doc:"The size of the file system that has /var/lib."`
	GPUs         int    `json:"gpus"`
}

// A PoolJoinRequest asks for the command that enrols hosts in the pool.
type PoolJoinRequest struct {
	Labels map[string]string `json:"labels,omitempty" doc:"The hosts that run the command get these."`
	TTL    string            `json:"ttl,omitempty" doc:"Such as 2h. Default: the installation's, 30m."`
	Rotate bool              `json:"rotate,omitempty" doc:"Revokes the pool's live token, which is otherwise extended."`
}

// A LabelChange changes some of a host's labels, and leaves the others.
type LabelChange struct {
	Set    map[string]string `json:"set,omitempty"`
	Remove []string          `json:"remove,omitempty"`
}

// A HostAssignment gives a host of the pool a role in a cluster.
type HostAssignment struct {
	Role string `json:"role" doc:"control-plane, or the name of one of the cluster's pools."`
}
