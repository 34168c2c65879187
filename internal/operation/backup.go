package operation

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/locations"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// BackupCluster backs up a cluster's etcd, with its authorities and its file.
const BackupCluster = "BackupCluster"

// BackupInput is the input of BackupCluster.
type BackupInput struct {
	contract.Target
	resource.BackupRequest
}

func init() {
	register(Kind{
		Name: BackupCluster, Verb: "backup", Input: reflect.TypeFor[BackupInput](), Role: resource.Editor,
		StartsFrom: []cluster.Status{cluster.Running, cluster.Updating, cluster.UpdateError}, admit: admitBackup,
		advice: advice{interrupted: "the cluster is as it was, and slipway backup list shows whether the backup was finished"},
	})
}

func admitBackup(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[BackupInput](r.Input)
	if r.setTarget(in.Target, &problems); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	seen, err := r.currentCluster(ctx)
	if err == nil {
		err = r.checkStatus(seen)
	}
	if err == nil {
		err = r.checkOwnEtcd(ctx, *seen)
	}
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		if c.ID != seen.ID {
			return r.notFound()
		}
		if err := refuseDuringRestore(ctx, tx, *c); err != nil {
			return err
		}
		location, err := chooseLocation(ctx, tx, *c, in.Location)
		reason := resource.OnDemand
		if r.op.Requester == contract.ScheduleRequester {
			reason = resource.Scheduled
		}
		r.attach(c)
		r.op.Acceptance.Backup = contract.Backup{Location: location, Reason: reason, Keep: keepOf(c.Spec)}
		return err
	}, err
}

func keepOf(spec cluster.Spec) int { return cmp.Or(spec.Backup.Keep, cluster.DefaultKeep) }

// checkOwnEtcd refuses a cluster whose etcd Slipway cannot reach.
func (r *request) checkOwnEtcd(ctx context.Context, c postgres.Cluster) error {
	const refusal = "%s cannot be backed up, because %s"
	if c.Resolved.Imported {
		return failure.New(failure.WrongStatus, refusal, c.Name, "it was imported, so Slipway does not have the authority of its etcd")
	}
	s, err := r.Management.Of(c).Clusters.Snapshot(ctx, c.Ref())
	switch config, isKubeadm := s.KubeadmConfig(); {
	case err != nil:
		return err
	case s.ControlPlane == nil:
		return failure.New(failure.WrongStatus, refusal, c.Name, "the management cluster lacks its control plane; apply its file first")
	case !isKubeadm:
		return failure.New(failure.WrongStatus, refusal, c.Name, "its control plane is a "+s.ControlPlane.Kind+
			" and not kubeadm's. A managed control plane gives no access to its etcd, so use its provider's backups")
	case config.Etcd.External.IsDefined():
		return failure.New(failure.WrongStatus, refusal, c.Name, "Slipway does not run its etcd; back that up where you run it")
	}
	return nil
}

func chooseLocation(ctx context.Context, db *postgres.DB, c postgres.Cluster, asked string) (string, error) {
	all, err := db.BackupLocations.List(ctx, c.Organization)
	switch name := cmp.Or(asked, c.Spec.Backup.Location); {
	case err != nil:
		return "", err
	case slices.ContainsFunc(all, func(l resource.BackupLocation) bool { return l.Name == name }):
		return name, nil
	case name != "":
		return "", locations.NotFound(name)
	case len(all) == 1:
		return all[0].Name, nil
	case len(all) == 0:
		return "", failure.New(failure.WrongStatus,
			"the organization has no backup location; an admin makes one with slipway backup-location set")
	}
	return "", failure.New(failure.Invalid, "the file of %s has no backup.location, so name one with --location", c.Name)
}

// backupBefore returns the backup that comes before a plan, if that upgrades the control plane. An update that follows a
// failed one goes on without it if need be, since that update may be what brings the cluster's API back.
func backupBefore(v planner.Plan, recovers bool) contract.Backup {
	if v.Asked.Backup.Location == "" || !v.Upgrades() {
		return contract.Backup{}
	}
	return contract.Backup{Location: v.Asked.Backup.Location, Reason: resource.BeforeUpgrade, Keep: keepOf(v.Asked), Optional: recovers}
}
