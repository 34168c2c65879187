package console

import (
	"net/url"

	"github.com/a-h/templ"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
)

const backupsTab = "Backups"

func (c *Console) backupRoutes() {
	c.page(clusterPath+"/backups", clusterTab(backupsTab, func(v *visit, of resource.Cluster) (templ.Component, error) {
		// A listing reads each backup's manifest, so only a new page gets its own.
		listing := request{route: "listBackups", slow: !v.streamingSince.IsZero()}
		return backupList(v, of, getPart[resource.Backups](v, listing)), nil
	}))
	c.action(clusterPath+"/back-up", "backupCluster", backUp)
	c.action(clusterPath+"/backups/{backup}/restore", "restoreCluster", restore)
	c.action(clusterPath+"/backups/{backup}/delete", "deleteBackup", func(v *visit) (form, error) {
		id, location := v.r.PathValue("backup"), v.query("location")
		return form{
			title: "Delete a backup of " + v.name(), button: "Delete", back: v.inCluster("backups"), dangerous: true,
			lead:    []string{"The backup " + id + " is deleted from its location. Nothing can be restored from it afterwards."},
			command: v.command("backup", "delete", v.name(), id, "--location="+location),
			send:    v.change(request{route: "deleteBackup", query: url.Values{"location": {location}}}, v.inCluster("backups")),
		}, nil
	})
}

func (v *visit) locationNames() ([]string, error) {
	locations, err := all[resource.BackupLocation](v, "listBackupLocations")
	return namesOf(locations, func(l resource.BackupLocation) string { return l.Name }), err
}

func backUp(v *visit) (form, error) {
	locations, err := v.locationNames()
	location := v.choice("location", "Location", append([]string{""}, locations...)...)
	location.unset = "The cluster's own, or the only one"
	return form{
		title: "Back up " + v.name(), button: "Back up", back: v.inCluster("backups"), fields: []field{location},
		lead:    []string{"The backup has the cluster's etcd, its authorities and its file. It does not have the data in volumes."},
		command: v.command("backup", "create", v.name(), "--location="+location.value),
		send:    v.start(request{route: "backupCluster", body: encode(resource.BackupRequest{Location: location.value})}),
	}, err
}

func restore(v *visit) (form, error) {
	hosts := []string{""}
	for _, h := range v.hosts().value.Hosts {
		if h.Role == cluster.ControlPlaneRole {
			hosts = append(hosts, h.Name)
		}
	}
	host := v.choice("host", "Control-plane host to restore on", hosts...)
	host.unset = "One that is alive, or else a spare"
	wanted := resource.RestoreRequest{From: v.r.PathValue("backup"), Location: v.query("location"), Host: host.value}
	plan, refusal := call[resource.RestorePlan](v, request{route: "planRestore", body: encode(wanted)})
	f := form{
		title: "Restore " + v.name(), button: "Restore", back: v.inCluster("backups"), confirm: v.name(), dangerous: true,
		fields: []field{host, etagField(plan.ETag)}, refusal: refusal,
		command: v.command("restore", v.name(), "--from="+wanted.From, "--location="+wanted.Location, "--host="+wanted.Host),
		send:    v.start(request{route: "restoreCluster", body: encode(wanted)}),
	}
	if refusal == nil {
		f.lead = resource.DescribeRestore(plan, v.name(), utc(plan.Backup.CreatedAt))
		f.losses = []fact{
			factOf("Backup", plan.Backup.ID+" in "+plan.Backup.Location+", of Kubernetes "+plan.Backup.Version),
			factOf("Restored on", plan.Host), factOf("Control planes to wipe", plan.Wipes...),
			factOf("Newer workers, whose pods are lost", plan.Rejoins...), factOf(warningsFact, plan.Warnings...),
		}
	}
	return f, nil
}

func (v *visit) atBackup(b resource.Backup, verb string) string {
	return withQuery(v.inCluster("backups", b.ID, verb), "location", b.Location)
}
