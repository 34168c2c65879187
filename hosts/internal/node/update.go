package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

// Ready does what an update needs while the node still runs.
func (n Node) Ready(ctx context.Context, u Update, config hosts.NodeConfig) error {
	if config.ClusterConfiguration != "" && kubeversion.OlderMinor(u.To, u.From) {
		return fmt.Errorf("its control plane runs %s, and cannot be downgraded to %s", u.From, u.To)
	}
	if config.NodeLocalBalancer && !n.Settings.NodeLocalBalancer {
		if err := n.awaitBalancer(ctx); err != nil {
			return err
		}
	}
	if u.From == u.To {
		return nil
	}
	link, err := FindLink(os.DirFS("/"), n.Settings)
	if err != nil {
		return err
	}
	if err := n.snapshotEtcd(ctx, u.From); err != nil {
		return fmt.Errorf("save a snapshot of etcd: %w", err)
	}
	return n.configureContainerd(ctx, u.To, link)
}

// Apply makes an update, and returns a ComponentError if something does not turn healthy with it. It can run again.
func (n Node) Apply(ctx context.Context, u Update) error {
	files := map[string][]byte{}
	for _, file := range u.Files {
		files[file.Path] = file.New
	}
	return n.restartWith(ctx, u.To, files, u.Restarts)
}

// Undo takes an update back. It can run again. keepEtcd leaves an etcd that has been upgraded as it is.
func (n Node) Undo(ctx context.Context, u Update, keepEtcd bool) error {
	files := map[string][]byte{}
	for _, file := range u.Files {
		if file.Path != etcdManifest || !keepEtcd {
			files[file.Path] = file.Old
		}
	}
	return n.restartWith(ctx, u.From, files, u.Restarts)
}

// restartWith stops the kubelet and the components all at once, and starts them with other files. kubeadm upgrade restarts
// one after another under a running kubelet, which then spends most of its time waiting for an API that is away.
func (n Node) restartWith(ctx context.Context, version string, files map[string][]byte, restarts []string) error {
	return n.restartAround(ctx, func() error {
		if err := n.swap(ctx, version, files); err != nil {
			return err
		}
		return stopComponents(ctx, restarts)
	})
}

// restartAround stops the kubelet, makes a change, and waits until the node is healthy again.
func (n Node) restartAround(ctx context.Context, change func() error) error {
	if err := n.run(ctx, "systemctl", "stop", "kubelet"); err != nil {
		return err
	}
	err := change()
	// This clears systemd's count of restarts, by which a crash loop is known. It fails for a unit that has none.
	_ = Node{Output: io.Discard}.run(ctx, "systemctl", "reset-failed", "kubelet")
	began := time.Now()
	// Whatever went wrong, the node is not left without its kubelet.
	if err := cmp.Or(err, n.run(ctx, "systemctl", "start", "kubelet")); err != nil {
		return err
	}
	return awaitHealth(ctx, began)
}

func (n Node) swap(ctx context.Context, version string, files map[string][]byte) error {
	for path, content := range files {
		if err := replaceFile(path, content); err != nil {
			return err
		}
	}
	for _, binary := range binaries {
		if err := n.installBinary(ctx, version, binary); err != nil {
			return err
		}
	}
	return nil
}

// replaceFile keeps the file's mode. With no content, it removes the file.
func replaceFile(path string, content []byte) error {
	if content == nil {
		return os.RemoveAll(path)
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode()
	}
	_, err := WriteFile(path, content, mode)
	return err
}

// RemoveOldReleases frees the space of the versions before both ends of an update.
func RemoveOldReleases(u Update) error {
	entries, _ := os.ReadDir(releases)
	var old []string
	for _, entry := range entries {
		if !kubeversion.AtLeast(entry.Name(), u.From) && !kubeversion.AtLeast(entry.Name(), u.To) {
			old = append(old, filepath.Join(releases, entry.Name()))
		}
	}
	return removeAll(old...)
}

// rebootMarker is on a file system that a boot empties.
const rebootMarker = "/run/slipway-reboot"

// MarkBoot notes the present boot, for Rebooted.
func MarkBoot() error { return writeFiles(map[string]string{rebootMarker: ""}) }

// Rebooted reports whether the host has booted since MarkBoot.
func Rebooted() bool { return !exists(rebootMarker) }

// Reboot asks systemd for one, and waits for that to stop the agent.
func (n Node) Reboot(ctx context.Context) error {
	limit := 10 * time.Minute
	err := n.run(ctx, "systemctl", "reboot")
	if err != nil {
		// The shutdown may have killed systemctl before it stops the agent.
		limit = 10 * time.Second
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(limit):
		return cmp.Or(err, errors.New("systemd has not shut the host down"))
	}
}
