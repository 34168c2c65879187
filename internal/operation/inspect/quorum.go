package inspect

import (
	"fmt"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// LostQuorum reports whether a cluster's API is down, and too few of its own hosts answer for etcd to come back with them.
func LostQuorum(c postgres.Cluster, s management.Snapshot) bool {
	_, isKubeadm := s.KubeadmConfig()
	return c.Resolved.OwnHosts() && isKubeadm && !c.Resolved.ExternalEtcd() && c.HasRun() && !s.HostsQuorum().Holds() &&
		(c.Health.State == resource.Unreachable || s.APIUnreachable())
}

// WayOut says what to do about a cluster that does not answer, where a restore may be the way. It is empty elsewhere.
func WayOut(c postgres.Cluster, s management.Snapshot) string {
	restore := fmt.Sprintf("run slipway restore %s --from latest", c.Name)
	if c.Backups.Latest == "" {
		restore = "the way out is slipway restore, but Slipway knows of no backup of " + c.Name
	}
	switch q := s.HostsQuorum(); {
	case c.Health.Disconnected:
		return ""
	case LostQuorum(c, s):
		return fmt.Sprintf("etcd has lost its quorum: %d of %d control-plane hosts answer. If the others will not come back, %s",
			q.Alive, max(q.Members, 1), restore)
	case c.Resolved.OwnHosts() && c.Backups.Latest != "" && c.Health.State == resource.Unreachable:
		return "if etcd has lost its data, " + restore
	}
	return ""
}
