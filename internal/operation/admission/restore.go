package admission

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/locations"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A Restore is a request that can be carried out, as far as can be told without reading the snapshot.
type Restore struct {
	Plan     resource.RestorePlan
	Manifest backup.Manifest
	// File is set where the cluster has to be built first, or gets a new file.
	File *planner.Plan
}

// ValidateRestore returns the problems of a request that can be seen without the installation.
func ValidateRestore(in resource.RestoreRequest) document.Problems {
	var problems document.Problems
	if in.From == "" {
		problems.AddCoded(document.Required, "from", "is required; give a backup's ID, or latest")
	} else if in.From != resource.LatestBackup && !backup.IsID(in.From) {
		problems.Add("from", "%.60q is neither latest nor the ID of a backup, such as 20260102T150405Z-1a2b3c", in.From)
	}
	if in.Location != "" {
		problems.Merge(cluster.ValidateName("location", in.Location))
	}
	return problems
}

// ReviewRestore checks a request against the backup and the cluster. c has no status if the cluster is new.
func (r Reviewer) ReviewRestore(ctx context.Context, db *postgres.DB, c postgres.Cluster, in resource.RestoreRequest) (Restore, error) {
	building := c.Status == "" || cluster.NeverRan(c.Status)
	if c.Status != "" && !c.Resolved.OwnHosts() {
		return Restore{}, notOnOwnHosts(c.Name)
	}
	var authority string
	if c.Installed {
		authorities, err := r.Management.Of(c).ClusterSecrets.Authorities(ctx, c.Ref())
		if authority = authorities.Digest(); err != nil {
			return Restore{}, err
		}
	}
	found, contents, err := r.readBackup(ctx, contract.Target{Name: c.Name, Organization: c.Organization}, in, authority)
	if err != nil {
		return Restore{}, err
	}
	restore := Restore{Manifest: found.Manifest, Plan: resource.RestorePlan{Backup: found.Resource(), Creates: building}}
	if c.Status != "" {
		restore.Plan.ETag = c.ETag()
	}
	switch {
	case authority != "" && authority != found.Authority:
		err = failure.New(failure.BadBackup, "the backup %s is of another cluster than this %s, with other certificate authorities; "+
			"to bring that one back, delete this one first", found.ID, c.Name)
	case building:
		err = r.reviewBuild(ctx, db, c, in, contents, &restore)
	default:
		err = r.reviewHosts(ctx, db, c, in, &restore)
	}
	return restore, err
}

func notOnOwnHosts(name string) error {
	return failure.New(failure.WrongStatus, "%s is not a cluster on own hosts, so Slipway cannot restore it; "+
		"\"Restore by hand\" in docs/cluster-backups.md says how you can", name)
}

func (r Reviewer) readBackup(
	ctx context.Context, of contract.Target, in resource.RestoreRequest, authority string,
) (backup.Listed, backup.Contents, error) {
	found, err := r.Locations.Find(ctx, of, in.From, in.Location, authority)
	if err == nil && found.Damage != "" {
		err = failure.New(failure.BadBackup,
			"the backup %s cannot be restored: %s; choose another from slipway backup list %s", found.ID, found.Damage, of.Name)
	}
	if err != nil {
		return found, backup.Contents{}, err
	}
	store, err := r.Locations.Open(ctx, found.Location, of)
	if err != nil {
		return found, backup.Contents{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, locations.Timeout)
	defer cancel()
	contents, err := store.Contents(ctx, found.Manifest)
	return found, contents, locations.Explain(found.Location, err)
}

// reviewBuild plans a cluster like the one that was backed up. It keeps that one's version and addresses.
func (r Reviewer) reviewBuild(
	ctx context.Context, db *postgres.DB, c postgres.Cluster, in resource.RestoreRequest, contents backup.Contents, restore *Restore,
) error {
	was, m := contents.Resolved, contents.Manifest
	if !was.OwnHosts() {
		return notOnOwnHosts(c.Name)
	} else if was.Adopted() {
		return failure.New(failure.WrongStatus,
			"the backup is of an adopted cluster, which Slipway cannot build again; see \"Restore by hand\" in docs/cluster-backups.md")
	}
	if c.Status == "" {
		c.Status, c.Spec, c.Resolved = cluster.Pending, contents.File, was
		// The backup may be from the middle of an upgrade.
		if c.Resolved.Version = m.Version; !cluster.Allows(c.Spec.Version, m.Version) {
			c.Spec.Version = m.Version
		}
		c.Spec.Name, c.Spec.Organization = c.Name, c.Organization
		if m, err := db.ManagementClusters.Get(ctx, c.Spec.ManagementCluster); err != nil || m.CheckOpen() != nil {
			c.Spec.ManagementCluster = ""
		}
		// The location may have another name here.
		if _, err := r.Locations.Get(ctx, c.Organization, c.Spec.Backup.Location); err != nil && c.Spec.Backup.Location != "" {
			c.Spec.Backup.Location = restore.Plan.Backup.Location
		}
	}
	if err := m.CheckVersion(m.Version); err != nil {
		return failure.New(failure.BadBackup, "the backup %s cannot be restored: %v", m.ID, err)
	}
	plan, err := r.reviewFileOf(ctx, db, c, *cmp.Or(in.File, &c.Spec))
	if err == nil {
		err = failure.Refuse(fitsBackup(plan.Resolved, was, m))
	}
	if err == nil {
		restore.Plan.Warnings, err = r.verify(ctx, plan, contents.Secrets)
	}
	if failure.ReasonOf(err) == failure.Invalid && in.File == nil {
		return failure.New(failure.Invalid, "the backup's cluster file cannot be used here:\n%v\nMend that, or give another file with -f",
			err)
	}
	restore.File = &plan
	restore.Plan.Warnings = append(restore.Plan.Warnings, "If the cluster that was backed up still runs anywhere, switch it off first. "+
		"The new one has the same authorities, and its workloads start again.")
	return err
}

func (r Reviewer) reviewFileOf(ctx context.Context, db *postgres.DB, c postgres.Cluster, spec cluster.Spec) (planner.Plan, error) {
	if spec.Name != c.Name || cmp.Or(spec.Organization, c.Organization) != c.Organization {
		return planner.Plan{}, failure.New(failure.Invalid, "the file is not that of %s in the organization %s", c.Name, c.Organization)
	}
	spec.Organization = c.Organization
	return r.Review(ctx, db, spec, cluster.Validate(spec), c)
}

// reviewNewFile plans a file for a cluster that has no control plane alive. No update can change that cluster, and its file
// may be why no control plane starts.
func (r Reviewer) reviewNewFile(ctx context.Context, db *postgres.DB, c postgres.Cluster, spec cluster.Spec) (*planner.Plan, error) {
	plan, err := r.reviewFileOf(ctx, db, c, spec)
	if err != nil {
		return nil, err
	}
	revision, err := db.Revisions.Get(ctx, c.ID, c.Revision)
	if err != nil {
		return nil, err
	}
	current, err := Render(ctx, db.Templates, revision)
	if err != nil {
		return nil, err
	}
	current.Machines[cluster.ControlPlaneRole] = plan.Final.Machines[cluster.ControlPlaneRole]
	if !maps.Equal(current.Machines, plan.Final.Machines) || revision.State.Version != plan.Resolved.Version {
		return nil, failure.New(failure.Invalid,
			"the file of a restore cannot change the version or the pools' nodes; apply that afterwards")
	}
	_, err = r.verify(ctx, plan, nil)
	return &plan, err
}

// fitsBackup returns the problems of a new cluster that could not run a backup's data.
func fitsBackup(is, was cluster.Resolved, m backup.Manifest) document.Problems {
	var problems document.Problems
	if err := m.CheckVersion(is.Version); err != nil {
		problems.Add("version", "does not fit the backup: %v", err)
	}
	for _, field := range cluster.Differences(was.Network, is.Network) {
		problems.Add("network."+field, "must be as the backup has it")
	}
	if !is.OwnHosts() || is.ExternalEtcd() {
		problems.Add("template", "must be for own hosts, with an etcd on the control plane")
	}
	return problems
}

// reviewHosts says what becomes of the hosts of a cluster that exists.
func (r Reviewer) reviewHosts(
	ctx context.Context, db *postgres.DB, c postgres.Cluster, in resource.RestoreRequest, restore *Restore,
) error {
	s, err := r.Management.Of(c).Clusters.Snapshot(ctx, c.Ref())
	if err != nil {
		return err
	}
	in.Host = strings.ToLower(in.Host)
	if err := checkRestorable(c, s, in.Host); err != nil {
		return err
	}
	plan, running := &restore.Plan, s.ControlPlane.Spec.Version
	var kept string
	if candidates := s.RestoreHosts("", in.Host); len(candidates) > 0 {
		plan.Host = candidates[0].Name
		if _, staying := s.StayingMachineOn(candidates[0]); staying {
			kept, running = plan.Host, cmp.Or(candidates[0].Status.Agent.Node.Version, candidates[0].Spec.Claim.Version)
		}
	}
	if err := restore.Manifest.CheckVersion(running); err != nil {
		return failure.New(failure.BadBackup, "the backup %s cannot be restored into this cluster: %v. "+
			"To run it at its own version, delete %s, and then restore", restore.Manifest.ID, err, c.Name)
	}
	for _, h := range s.JoinedHosts() {
		if machine, _ := s.MachineOn(h); h.Spec.Role == hosts.ControlPlaneRole && h.Name != kept {
			plan.Wipes = append(plan.Wipes, h.Name)
		} else if h.Spec.Role != hosts.ControlPlaneRole && machine.CreationTimestamp.After(plan.Backup.CreatedAt) {
			plan.Rejoins = append(plan.Rejoins, h.Name)
		}
	}
	plan.Warnings = restoreWarnings(c, s, *plan, running)
	if in.File != nil && len(s.LiveControlPlanes()) > 0 {
		err = failure.New(failure.Invalid, "%s has a control plane that is alive, so the restore takes no file; use slipway apply", c.Name)
	} else if in.File != nil {
		restore.File, err = r.reviewNewFile(ctx, db, c, *in.File)
	}
	return err
}

func checkRestorable(c postgres.Cluster, s management.Snapshot, host string) error {
	config, isKubeadm := s.KubeadmConfig()
	chosen, _ := s.Host(host)
	switch {
	case c.Paused:
		return failure.New(failure.WrongStatus, "%s is paused, so its machines cannot change; run slipway resume %[1]s first", c.Name)
	case !isKubeadm:
		return failure.New(failure.WrongStatus, "the management cluster has no kubeadm control plane for %s", c.Name)
	case cmp.Or(config.Etcd.Local.DataDir, "/var/lib/etcd") != "/var/lib/etcd":
		return failure.New(failure.WrongStatus, "etcd's data is not in /var/lib/etcd on %s, so Slipway cannot restore it; "+
			"\"Restore by hand\" in docs/cluster-backups.md says how you can", c.Name)
	case host != "" && chosen.Spec.Role != hosts.ControlPlaneRole:
		return failure.New(failure.NotFound, "%s has no control-plane host %.70q; see slipway hosts %[1]s", c.Name, host)
	}
	// An older agent would wipe etcd's data, and not keep it.
	for _, h := range s.LiveControlPlanes() {
		if !management.CanRestore(h) {
			return failure.New(failure.WrongStatus, "%s", management.TooOldToRestore(h))
		}
	}
	return nil
}

func restoreWarnings(c postgres.Cluster, s management.Snapshot, plan resource.RestorePlan, running string) []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if !cluster.SameVersion(plan.Backup.Version, running) {
		warn("The backup is of Kubernetes %s. The cluster stays at %s.", plan.Backup.Version, running)
	}
	wanted := map[string]int{hosts.ControlPlaneRole: *c.Resolved.ControlPlane.Count}
	if short := management.Shortfall(s.Hosts, wanted)[hosts.ControlPlaneRole]; short > 0 {
		warn("The control plane is short of hosts by %d, and the restore waits for them. "+
			"Enrol each with the line from: slipway join-command %s --role control-plane", short, c.Name)
	}
	if c.Resolved.Pinned() && len(plan.Wipes) > 0 {
		warn("The cluster's endpoint was the address of %s, so it moves to the node-local balancer. "+
			"If your copy of the file has nodeLocalBalancer: false, take that out afterwards.", plan.Wipes[0])
	}
	silent := slices.DeleteFunc(slices.Clone(plan.Wipes), func(name string) bool {
		h, _ := s.Host(name)
		return !h.Status.Silent
	})
	if len(silent) > 0 && c.Resolved.ControlPlane.Endpoint != "" {
		warn("Take %s out of your load balancer, and put the new control planes in. "+
			"An old one that comes back serves its old data until it has heard from Slipway.", strings.Join(silent, ", "))
	}
	for _, name := range silent {
		warn("%s does not answer. It is wiped if it comes back; if it will not, run slipway hosts remove %s %[1]s --force afterwards.",
			name, c.Name)
	}
	return warnings
}
