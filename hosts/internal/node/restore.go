package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// All of a restore's files are beside etcd's data, so that renaming them is one step on any layout of disks.
const (
	etcdDir      = "/var/lib/etcd"
	restoreDir   = etcdDir + "/restoring"
	snapshotFile = restoreDir + "/snapshot.db"
	// unpackedData appears only once it is whole.
	unpackedData = restoreDir + "/member"
	// replacedPrefix begins the folders of data that restores have replaced. They stay until the host leaves.
	replacedPrefix = etcdDir + "/replaced-"
	// diskReserve is what a restore leaves free for an etcd that is still running.
	diskReserve = 512 << 20
)

// RunsControlPlane reports whether the host has a control plane's files, whatever has become of etcd's data.
func RunsControlPlane() bool {
	return len(ownComponents()) == len(components) && exists(etcdPKI+"server.key") && exists(servingCertificate) && exists(kubeletConf)
}

// SaveSnapshot keeps a snapshot of about size bytes for Unpack.
func SaveSnapshot(content io.Reader, size int64) error {
	if err := errors.Join(DiscardSnapshot(), os.MkdirAll(restoreDir, 0o700)); err != nil {
		return err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(restoreDir, &disk); err != nil {
		return err
	}
	if free, needed := int64(disk.Bavail)*disk.Bsize, 2*size+diskReserve; free < needed {
		return fmt.Errorf("%s has %d MiB free, and the restore needs %d", etcdDir, free>>20, needed>>20)
	}
	return writeAtomically(snapshotFile, 0o600, func(file io.Writer) error {
		_, err := io.CopyBuffer(struct{ io.Writer }{file}, content, make([]byte, 1<<20))
		return err
	})
}

// DiscardSnapshot removes what SaveSnapshot and Unpack have made.
func DiscardSnapshot() error { return os.RemoveAll(restoreDir) }

// Unpack checks the snapshot, and makes the data of a new etcd of it, whose only member is this host. It can run again.
// The new etcd has an ID of its own, so members of the old one are turned away.
func (n Node) Unpack(r hosts.Restore) error {
	if exists(unpackedData) {
		return nil
	}
	link, err := FindLink(os.DirFS("/"), n.Settings)
	draft := restoreDir + "/draft"
	if err := errors.Join(err, os.RemoveAll(draft)); err != nil {
		return err
	}
	peer := "https://" + net.JoinHostPort(append(JoinedAddresses(os.DirFS("/")), link.Address.Addr().String())[0], "2380")
	err = snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: snapshotFile, OutputDataDir: draft, Name: n.Name, PeerURLs: []string{peer},
		InitialCluster: n.Name + "=" + peer, InitialClusterToken: r.ID, RevisionBump: uint64(r.RevisionBump), MarkCompacted: true,
	})
	if err != nil {
		return fmt.Errorf("unpack the snapshot: %w", err)
	}
	return os.Rename(draft+"/member", unpackedData)
}

// ReplacedFolder returns where to keep the data that is replaced at a moment.
func ReplacedFolder(moment time.Time) string {
	return replacedPrefix + moment.UTC().Format("20060102T150405Z")
}

// useUnpacked puts the unpacked data in place, and keeps what was there. It can run again.
func useUnpacked(replaced string) error {
	if !exists(unpackedData) {
		return nil
	}
	// After a power cut between the two renames, etcd may have made itself an empty folder.
	if exists(replaced) {
		if err := os.RemoveAll(etcdData); err != nil {
			return err
		}
	} else if exists(etcdData) {
		if err := os.Rename(etcdData, replaced); err != nil {
			return err
		}
	}
	return os.Rename(unpackedData, etcdData)
}

// SeedEtcd gives a host that is about to run kubeadm init the snapshot's data.
func (n Node) SeedEtcd(r hosts.Restore) error {
	if err := n.Unpack(r); err != nil {
		return err
	}
	return useUnpacked(ReplacedFolder(time.Now()))
}

// RestoreEtcd restarts the control plane on the unpacked data, and returns a ComponentError if it does not turn healthy.
// It can run again.
func (n Node) RestoreEtcd(ctx context.Context, replaced string) error {
	return n.restartAround(ctx, func() error {
		if err := stopComponents(ctx, components); err != nil {
			return err
		}
		return useUnpacked(replaced)
	})
}

// UndoRestore takes RestoreEtcd back, unless the host had no data before. It can run again.
func (n Node) UndoRestore(ctx context.Context, replaced string) error {
	return n.restartAround(ctx, func() error {
		if err := stopComponents(ctx, components); err != nil || !exists(replaced) {
			return err
		}
		return cmp.Or(os.RemoveAll(etcdData), os.Rename(replaced, etcdData))
	})
}

// KeepEtcdData stops the control plane, and moves etcd's data to where a wipe leaves it. It can run again.
func (n Node) KeepEtcdData(ctx context.Context) error {
	if err := n.disableUnits(ctx, floatingUnit, kubeletUnit); err != nil || !exists(etcdData) {
		return err
	}
	if err := stopComponents(ctx, components); err != nil {
		return err
	}
	replaced := ReplacedFolder(time.Now())
	fmt.Fprintln(n.Output, "keeping etcd's data as", replaced)
	return os.Rename(etcdData, replaced)
}

// restoreFolders returns all that restores have left beside etcd's data.
func restoreFolders() []string {
	replaced, _ := filepath.Glob(replacedPrefix + "*")
	return append(replaced, restoreDir)
}

// onlyOursInEtcdDir reports whether etcd's folder is not empty, as kubeadm wants it, only because of a fresh disk or a restore.
func onlyOursInEtcdDir(seeded bool) bool {
	entries, _ := os.ReadDir(etcdDir)
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		path := filepath.Join(etcdDir, entry.Name())
		return entry.Name() != "lost+found" && path != restoreDir && !strings.HasPrefix(path, replacedPrefix) &&
			(!seeded || path != etcdData)
	})
}

// followMovedEndpoint moves a worker onto the node-local balancer, where a restore has moved the cluster without it.
// An update moves each node before its settings say so.
func (n Node) followMovedEndpoint(ctx context.Context) error {
	config, _ := os.ReadFile(kubeletConf)
	if server := enrolment.ServerOf(config); server == "" || server == enrolment.BalancerEndpoint || n.Role == hosts.ControlPlaneRole {
		return nil
	}
	if err := replaceFile(kubeletConf, enrolment.WithServer(config, enrolment.BalancerEndpoint)); err != nil {
		return err
	}
	return n.run(ctx, "systemctl", "restart", "kubelet")
}

// RestartKubelet follows a restore.
func (n Node) RestartKubelet(ctx context.Context, newNode bool) error {
	return n.restartAround(ctx, func() error {
		if newNode && n.Settings.BridgeNetwork {
			return n.resetPodNetwork(ctx)
		}
		return nil
	})
}

// resetPodNetwork has the node forget its range of addresses, and the pods that have some.
func (n Node) resetPodNetwork(ctx context.Context) error {
	if err := removePods(ctx, stopGrace, func(labels map[string]string) bool { return labels["tier"] != "control-plane" }); err != nil {
		return err
	}
	if err := errors.Join(empty("/etc/cni/net.d"), empty("/var/lib/cni"), n.deleteLinks(ctx)); err != nil {
		return err
	}
	return n.restartContainerd(ctx)
}
