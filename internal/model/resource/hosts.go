package resource

import (
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
)

// Hosts is the state of a cluster's own hosts.
type Hosts struct {
	Roles []Role `json:"roles"`
	Hosts []Host `json:"hosts"`
}

// LastNodeWarning returns what to say before a host is removed that is the last node of a pool, and otherwise nothing.
// The server refuses that for the control plane.
func LastNodeWarning(all Hosts, name string) string {
	for _, h := range all.Hosts {
		if h.Name == name && h.Phase == "InUse" && h.Role != cluster.ControlPlaneRole &&
			slices.ContainsFunc(all.Roles, func(r Role) bool { return r.Name == h.Role && r.Registered == 1 && r.Wanted > 0 }) {
			return name + " is the only node of " + h.Role + ", and no spare can take its place. Its pods may have nowhere to run."
		}
	}
	return ""
}

// A Role is the control plane or a pool, and its hosts in numbers.
type Role struct {
	Name         string    `json:"name"`
	Wanted       int       `json:"wanted"`
	Registering  int       `json:"registering" doc:"Enrolled, but not usable: not yet heard, silent, failing preflight or set aside."`
	Registered   int       `json:"registered" doc:"Usable, whether in use or not."`
	InUse        int       `json:"inUse"`
	TokenExpires time.Time `json:"tokenExpires,omitzero" doc:"Left out if the role has no live token."`
}

// A Host is one enrolled machine.
type Host struct {
	Name         string  `json:"name"`
	Role         string  `json:"role"`
	Phase        string  `json:"phase" enum:"Registering,Unfit,Available,Joining,InUse,Wiping,SetAside,Silent,Leaving"`
	Message      string  `json:"message,omitempty"`
	Address      string  `json:"address,omitempty"`
	AgentVersion string  `json:"agentVersion,omitempty"`
	Maintenance  bool    `json:"maintenance,omitempty" doc:"A drain has cordoned it, and it is not repaired until it is uncordoned."`
	Machine      string  `json:"machine,omitempty"`
	Preflight    []Check `json:"preflight,omitempty"`
	Log          string  `json:"log,omitempty" doc:"The end of the output of the bootstrap that it was set aside for."`
}

// A Check is the result of one preflight check.
type Check struct {
	Name    string `json:"name"`
	Outcome string `json:"outcome" enum:"pass,warn,fail,skipped"`
	Found   string `json:"found,omitempty"`
	Needed  string `json:"needed,omitempty"`
	Fix     string `json:"fix,omitempty"`
}

// A BootstrapTokenRequest asks for a bootstrap token.
type BootstrapTokenRequest struct {
	Role  string `json:"role"`
	TTL   string `json:"ttl,omitempty" doc:"Such as 2h. Default: the installation's, 30m."`
	Renew bool   `json:"renew,omitempty" doc:"Extends the role's live token where a new one would revoke it."`
}

// A JoinCommand enrols the host that it is run on.
type JoinCommand struct {
	Command string    `json:"command" doc:"One shell line. It holds a token."`
	Expires time.Time `json:"expires"`
}
