package operation

import (
	"context"
	"slices"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// These checks keep the removal of a node from costing a cluster its API. They run under the cluster's lock.

// snapshotUnderLock gives up well before PostgreSQL ends a transaction that is idle.
func (m *Manager) snapshotUnderLock(ctx context.Context, c postgres.Cluster) (management.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return m.Management.Of(c).Clusters.Snapshot(ctx, c.Ref())
}

// CheckHostRemoval refuses to take a host out of service where the cluster could not do without it.
func CheckHostRemoval(kind string, c postgres.Cluster, snapshot management.Snapshot, host hosts.SlipwayHost, force bool) error {
	machine, working := snapshot.MachineOn(host)
	plane := working && host.Spec.Role == hosts.ControlPlaneRole
	others := snapshot.Quorum(machine.Name)
	switch {
	case kind == ReplaceHost && !working:
		return failure.New(failure.WrongStatus,
			"%s is not a node, so there is nothing to replace; to forget it, run slipway hosts remove", host.Name)
	case working && c.Paused:
		return failure.New(failure.WrongStatus, "%s is paused, so its machines cannot change; run slipway resume %[1]s first", c.Name)
	case plane && host.Status.Silent && inspect.LostQuorum(c, snapshot) && c.Backups.Latest != "":
		// There is no quorum left to keep, and a host that has been installed again needs its name for the restore.
		if kind == RemoveHost && force {
			return nil
		}
		return failure.New(failure.Protected, "%s. Remove %s first, with --force, only if its disk is lost and you need its name: "+
			"a host that is merely cut off erases its etcd when it is back", inspect.WayOut(c, snapshot), host.Name)
	case plane && others.Members == 0 && c.Resolved.Pinned():
		return failure.New(failure.Protected, "%s is the only control plane of %s, whose endpoint is that host's own address, so no other "+
			"host can take its place; apply controlPlane: {nodeLocalBalancer: true, count: 3} first",
			host.Name, c.Name)
	case plane && others.Members == 0:
		return failure.New(failure.Protected,
			"%s is the only control plane of %s; apply controlPlane.count: 3 first, or delete the cluster",
			host.Name, c.Name)
	case plane && machine.Status.NodeRef.IsDefined() && snapshot.ControlPlaneHalted():
		return failure.New(failure.WrongStatus, "the rollout of the control plane of %s is halted, so none of its machines can go; "+
			"run slipway retry %[1]s or apply the old file, and try again while that runs", c.Name)
	case plane && !others.Holds():
		return failure.New(failure.Protected,
			"without %s, only %d of %d control planes would be alive, and etcd would stop; repair the others first",
			host.Name, others.Alive, others.Members)
	case kind == ReplaceHost && !snapshot.HasSpare(host.Spec.Role):
		return failure.New(failure.WrongStatus,
			"there is no spare %s host; enrol one with slipway join-command %s --role %[1]s", host.Spec.Role, c.Name)
	}
	return nil
}

// checkControlPlaneIsFree refuses to take out a control plane that is alive while another operation
// may take out one too. One that is not alive can always go, since that may be what the other waits for.
func checkControlPlaneIsFree(
	ctx context.Context, tx *postgres.DB, c postgres.Cluster, snapshot management.Snapshot, host hosts.SlipwayHost,
) error {
	if machine, _ := snapshot.MachineOn(host); snapshot.Quorum(machine.Name).Alive == snapshot.Quorum("").Alive {
		return nil
	}
	return refuseConcurrentRemoval(ctx, tx, c, host.Name)
}

// refuseConcurrentRemoval fails if a running operation may take away a control plane, other than the one on a host.
func refuseConcurrentRemoval(ctx context.Context, tx *postgres.DB, c postgres.Cluster, host string) error {
	running, err := tx.Operations.Running(ctx, c.ID)
	for _, op := range running {
		accepted := op.Acceptance
		removes := KindOf(op.Kind).ChangesNodes && accepted.Role == hosts.ControlPlaneRole && accepted.Host != host
		if removes || !accepted.Building && slices.ContainsFunc(accepted.Changes, changesControlPlane) {
			return failure.New(failure.Busy,
				"the operation %s is changing the control plane of %s, which can spare only one machine at a time; wait until it has ended",
				op.ID, c.Name)
		}
	}
	return err
}

func changesControlPlane(change contract.Change) bool {
	return slices.Contains(change.Roles, cluster.ControlPlaneRole)
}

// checkControlPlaneChange refuses a change of the control plane while a host of it is being taken out, and a
// shrink of one that has no quorum to spare.
func (m *Manager) checkControlPlaneChange(ctx context.Context, tx *postgres.DB, c postgres.Cluster, v planner.Plan) error {
	if v.Building || !slices.ContainsFunc(v.Steps, func(s planner.Step) bool { return changesControlPlane(s.Change) && !s.Resumes }) {
		return nil
	}
	err := refuseConcurrentRemoval(ctx, tx, c, "")
	if err != nil || *v.Resolved.ControlPlane.Count >= *v.Steps[0].Before.Values.Cluster.ControlPlane.Count {
		return err
	}
	snapshot, err := m.snapshotUnderLock(ctx, c)
	if quorum := snapshot.Quorum(""); err == nil && quorum.Members > 0 && !quorum.Holds() {
		return failure.New(failure.Protected,
			"only %d of the %d control planes of %s are alive, so etcd cannot let one go; bring the others back first",
			quorum.Alive, quorum.Members, c.Name)
	}
	return err
}
