package backup

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/resource"
)

// The files of a backup, in the order in which they are written. A backup without its manifest does not exist.
const (
	SnapshotFile = "snapshot.db.age"
	ContentsFile = "cluster.tar.age"
	ManifestFile = "manifest.json"
)

// Format is the version of those files.
const Format = 1

// A Manifest describes a backup. It is not encrypted, and holds no secret.
type Manifest struct {
	Format       int                   `json:"format"`
	ID           string                `json:"id"`
	Organization string                `json:"organization"`
	Cluster      string                `json:"cluster"`
	ClusterID    string                `json:"clusterID"`
	CreatedAt    time.Time             `json:"createdAt"`
	Reason       resource.BackupReason `json:"reason"`
	// Version is the API server's, and Revision the cluster's in Slipway.
	Version  string `json:"version"`
	Revision int    `json:"revision"`
	// EtcdRevision is what etcd had counted up to just before the snapshot.
	EtcdRevision int64 `json:"etcdRevision"`
	// Authority is the digest of the cluster's certificate authority, which a restore keeps and a new cluster of the same name does not.
	Authority string `json:"authority"`

	Snapshot Checksum `json:"snapshot"`
	Contents Checksum `json:"contents,omitzero"`
}

// A Checksum is of a file as it is stored.
type Checksum struct {
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// An ID has capitals, which no organization's or cluster's name has, so no location's prefix can lead into a backup.
var idPattern = regexp.MustCompile(`^\d{8}T\d{6}Z-[0-9a-f]{6}$`)

// NewID returns the ID for an attempt that an operation begins at a moment. IDs sort by their moments.
func NewID(moment time.Time, operation string) string {
	return moment.UTC().Format("20060102T150405Z") + suffixOf(operation)
}

func suffixOf(operation string) string { return fmt.Sprintf("-%.3x", sha256.Sum256([]byte(operation))) }

// IsID reports whether text has the form of a backup's ID.
func IsID(text string) bool { return idPattern.MatchString(text) }

// TakenBy reports whether an ID is one of an operation's.
func TakenBy(id, operation string) bool { return strings.HasSuffix(id, suffixOf(operation)) }

// ParseManifest reads one.
func ParseManifest(data []byte) (Manifest, error) {
	var m Manifest
	switch err := json.Unmarshal(data, &m); {
	case m.Format > Format:
		return Manifest{}, errors.New("a newer Slipway wrote it")
	case err != nil || m.Format != Format || !IsID(m.ID):
		return Manifest{}, errors.New("its " + ManifestFile + " cannot be read")
	}
	return m, nil
}

// CheckVersion fails unless a control plane of a version can run the backup's data. That is as an upgrade would find it.
func (m Manifest) CheckVersion(running string) error {
	taken := slices.IndexFunc(kubeversion.Minors, isMinorOf(m.Version))
	switch runs := slices.IndexFunc(kubeversion.Minors, isMinorOf(running)); {
	case taken < 0:
		return fmt.Errorf("it is of Kubernetes %.40q, and this Slipway runs only %s", m.Version, kubeversion.Range())
	case taken > runs:
		return fmt.Errorf("it is of Kubernetes %s, whose data the older %s cannot read", m.Version, running)
	case taken+1 < runs:
		return fmt.Errorf("it is of Kubernetes %s, and %s can take over data from only one minor version back", m.Version, running)
	}
	return nil
}

func isMinorOf(version string) func(kubeversion.Minor) bool {
	own, _ := kubeversion.Of(version)
	return func(minor kubeversion.Minor) bool { return minor.Name == own.Name }
}

// RevisionBump returns what a restore at a moment adds to etcd's revision. Clients that have seen a higher revision would
// wait for it, so the result must be above all that the cluster has had, earlier restores included. The clock always is.
func (m Manifest) RevisionBump(now time.Time) int64 {
	return max(now.UnixMicro()-m.EtcdRevision, 1_000_000_000)
}

// A Listed backup is one as a listing shows it. If it is damaged, its manifest may have only the ID.
type Listed struct {
	Manifest

	Location, Damage string
}

// Resource returns it as the API sends it.
func (b Listed) Resource() resource.Backup {
	return resource.Backup{
		ID: b.ID, Location: b.Location, ClusterID: b.ClusterID, CreatedAt: b.CreatedAt, Reason: b.Reason, Version: b.Version,
		Size: b.Snapshot.Size + b.Contents.Size, Damage: b.Damage,
	}
}

// NewestFirst orders backups.
func NewestFirst(a, b Listed) int {
	const toTheSecond = len("20060102T150405Z")
	if order := strings.Compare(b.ID[:toTheSecond], a.ID[:toTheSecond]); order != 0 {
		return order
	}
	return b.CreatedAt.Compare(a.CreatedAt)
}

// Surplus returns the IDs of a cluster's backups that are older than its newest keep good ones. Those of another
// cluster that has had the name, and those that are spared, are never among them. all is newest first.
func Surplus(all []Listed, clusterID string, keep int, spared ...string) []string {
	var surplus []string
	good := 0
	for _, b := range all {
		switch {
		case b.ClusterID != clusterID:
		case good >= max(keep, 1) && !slices.Contains(spared, b.ID):
			surplus = append(surplus, b.ID)
		case b.Damage == "":
			good++
		}
	}
	return surplus
}
