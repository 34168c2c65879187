package enrolment

import "strings"

// An organization's pool enrols hosts as a cluster does that has this name, and one role of the same name. Its ID
// begins with PoolIDPrefix, which that of a cluster never does.
const (
	PoolName     = "pool"
	PoolIDPrefix = "p"
	// LabelsAnnotation carries, on its certificate request, the labels with which a host joins a pool.
	LabelsAnnotation = "slipway.dev/labels"
	// MaxLabels is how many labels a host may have.
	MaxLabels = 64
)

// IsPool reports whether the scope is an organization's pool.
func (s Scope) IsPool() bool {
	return s.Cluster == PoolName && strings.HasPrefix(s.Namespace, "slipway-"+PoolName+"-"+PoolIDPrefix)
}

// JoinHint returns the command that prints the scope's join line.
func (s Scope) JoinHint() string {
	if s.IsPool() {
		return "slipway join-command --pool"
	}
	return "slipway join-command " + s.Cluster + " --role " + s.Role
}

// RemoveHint returns the command that removes one of the scope's hosts, with force even if that is dead.
func (s Scope) RemoveHint(host string, force bool) string {
	switch {
	case s.IsPool():
		return "slipway hosts pool remove " + host
	case force:
		host += " --force"
	}
	return "slipway hosts remove " + s.Cluster + " " + host
}

func (s Scope) String() string {
	if s.IsPool() {
		return "the organization's pool"
	}
	return s.Cluster + " as " + s.Role
}
