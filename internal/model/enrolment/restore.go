package enrolment

import (
	"crypto/sha256"
	"fmt"
)

// RestoreMarker is a file of bootstrap data that must run over restored data. It holds the ID of the host's Restore.
const RestoreMarker = "/run/kubeadm/restore"

// RestoreSecret returns the name of the Secret that has, while a cluster is being restored, the key of the snapshot in hex.
func RestoreSecret(cluster string) string { return cluster + "-restore" }

// SnapshotToken returns what a host that has the key of a snapshot shows to download it. The key itself is never sent.
func SnapshotToken(key []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(append([]byte("download "), key...)))
}
