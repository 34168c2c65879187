package resource

import (
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
)

// A BackupLocation is where an organization keeps backups.
type BackupLocation struct {
	Name            string            `json:"name"`
	URL             string            `json:"url" doc:"s3://BUCKET/PREFIX, with ?endpoint=https://HOST:PORT for a service other than AWS, and &region=NAME if it needs one. An operator can also give a folder, as file:///PATH."`
	AccessKeyID     string            `json:"accessKeyID,omitempty" doc:"Required for S3."`
	SecretAccessKey cluster.SecretRef `json:"secretAccessKey,omitzero" doc:"Required for S3. Only an operator can name a shared secret, as shared/NAME."`
	CA              string            `json:"ca,omitempty" doc:"A PEM certificate to trust for the endpoint."`
	Key             cluster.SecretRef `json:"key,omitzero" doc:"A secret with age keys. The first encrypts new backups, and any may open old ones. Default: a key that Slipway makes for the organization."`
}

// A BackupKey opens the backups of a location.
type BackupKey struct {
	Key string `json:"key" doc:"The location's age keys, one on each line, as age -i takes them."`
}

// A BackupReason says why a backup was taken.
type BackupReason string

// The reasons for a backup.
const (
	OnDemand      BackupReason = "on-demand"
	Scheduled     BackupReason = "scheduled"
	BeforeUpgrade BackupReason = "before-upgrade"
	BeforeRestore BackupReason = "before-restore"
)

// A Backup is one that a location has.
type Backup struct {
	ID        string       `json:"id"`
	Location  string       `json:"location"`
	ClusterID string       `json:"clusterID" doc:"That of the cluster that it was taken of. Another cluster may have had the same name."`
	CreatedAt time.Time    `json:"createdAt"`
	Reason    BackupReason `json:"reason" doc:"on-demand, scheduled, before-upgrade or before-restore."`
	Version   string       `json:"version" doc:"The version of Kubernetes that the API server ran."`
	Size      int64        `json:"size" doc:"In bytes."`
	Damage    string       `json:"damage,omitempty" doc:"What is wrong with it, as far as a listing shows. A restore reads all of it."`
}

// Backups are those of one cluster's name.
type Backups struct {
	Items    []Backup `json:"items" doc:"Newest first."`
	Warnings []string `json:"warnings,omitempty" doc:"The locations that could not be listed."`
}

// A BackupRequest asks for a backup.
type BackupRequest struct {
	Location string `json:"location,omitempty" doc:"Default: the one in the cluster's file, or else the organization's only one."`
}

// A BackupState sums up a cluster's backups.
type BackupState string

// The states of a cluster's backups.
const (
	BackupsOK     BackupState = "ok"
	BackupFailed  BackupState = "failed"
	BackupOverdue BackupState = "overdue"
	NoBackup      BackupState = "none"
)

// BackupGrace is how long after its time a scheduled backup counts as overdue.
const BackupGrace = time.Hour

// BackupStatus is how a cluster's backups are doing.
type BackupStatus struct {
	State    BackupState `json:"state" enum:"ok,failed,overdue,none"`
	Latest   string      `json:"latest,omitempty" doc:"The ID of the last backup that was verified."`
	LatestAt time.Time   `json:"latestAt,omitzero"`
	DueAt    time.Time   `json:"dueAt,omitzero" doc:"When the schedule wants the next one."`
	Error    string      `json:"error,omitempty" doc:"Why the last attempt failed."`
}

// LatestBackup stands for a cluster's newest backup that was not taken before a restore.
const LatestBackup = "latest"

// A RestoreRequest asks that a cluster be taken back to a backup, or if it does not exist, be made from one.
type RestoreRequest struct {
	From     string        `json:"from" doc:"A backup's ID, or latest, which passes over those that were taken before a restore."`
	Location string        `json:"location,omitempty" doc:"Default: whichever of the organization's has the backup."`
	Host     string        `json:"host,omitempty" doc:"The control-plane host to restore on. Default: one that is alive, or else a spare."`
	File     *cluster.Spec `json:"file,omitempty" doc:"A file to use in place of the backup's, for a cluster that does not exist, or in place of its own, for one that has no control plane alive."`
}

// A RestorePlan is what a restore would do.
type RestorePlan struct {
	Backup   Backup   `json:"backup"`
	Creates  bool     `json:"creates,omitempty" doc:"The cluster does not exist, and is made anew."`
	ETag     string   `json:"etag,omitempty" doc:"For If-Match, so that the cluster that is restored is the one that was planned for."`
	Host     string   `json:"host,omitempty" doc:"The host that the backup would go to, if one is there now."`
	Wipes    []string `json:"wipes,omitempty" doc:"The control-plane hosts that are wiped. Each keeps its etcd data in a folder."`
	Rejoins  []string `json:"rejoins,omitempty" doc:"The workers that joined after the backup. They register again, and lose their pods."`
	Warnings []string `json:"warnings,omitempty"`
}

// DescribeRestore says in sentences what a restore does to a cluster. when is the time of the backup.
func DescribeRestore(plan RestorePlan, name, when string) []string {
	if plan.Creates {
		return []string{name + " is made again as it was at " + when + ", on hosts that you enrol for it."}
	}
	return []string{
		name + " goes back to " + when + ". Every change to its Kubernetes objects since then is lost.",
		"Its API is away meanwhile. The data in its volumes does not go back.",
	}
}
