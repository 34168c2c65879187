package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

// etcdData is kubeadm's part of a folder that the host's own etcd may use too.
const etcdData = etcdDir + "/member"

// What a wipe removes. docs/own-hosts.md lists the same.
var (
	// wipedFolders are emptied and not removed, because some may be mount points.
	wipedFolders = []string{
		"/etc/kubernetes", "/etc/cni/net.d", "/var/lib/kubelet", "/var/lib/cni",
		"/var/log/pods", "/var/log/containers", kubeadmDir, "/run/cluster-api", "/run/flannel",
	}
	wipedLinks  = []string{"cni0", "flannel.1", "flannel-v6.1", "kube-ipvs0"}
	wipedTables = []string{"ip kube-proxy", "ip6 kube-proxy", "ip flannel-ipv4", "ip6 flannel-ipv6"}
	wipedChains = regexp.MustCompile(`(?m)^(?::|-A |-A .* -[jg] )(?:KUBE|CNI|FLANNEL|SLIPWAY)-.*\n`)
)

// Wipe removes Kubernetes' own state and no other data. It can run again. LeaveEtcd comes first.
func (n Node) Wipe(ctx context.Context, traces Traces) error {
	if err := n.disableUnits(ctx, floatingUnit, kubeletUnit, relayUnit, balancerUnit); err != nil {
		return err
	}
	// Only the containerd that Slipway set up can have run pods.
	if exists(containerdOriginal) {
		if err := n.stopPods(ctx); err != nil {
			return err
		}
		if err := killOrphanedShims(); err != nil {
			return err
		}
	}
	for _, folder := range wipedFolders {
		if err := empty(folder); err != nil {
			return err
		}
	}
	if err := n.wipeNetwork(ctx); err != nil {
		return err
	}
	err := removeAll(append(traces.NewFiles, etcdData, kubeletUnit, floatingUnit, floatingConfig, relayUnit, podResolvConf,
		modulesFile, sysctlFile, oldSysctlFile, renewingFile, balancerUnit, snapshotsDir, stageRoot)...)
	if err != nil {
		return err
	}
	// A spare does not follow the cluster's list of users, so it keeps none.
	if err := n.configureUsers(ctx, nil); err != nil {
		return err
	}
	return n.restoreContainerd(ctx)
}

func (n Node) disableUnits(ctx context.Context, units ...string) error {
	for _, unit := range units {
		if exists(unit) {
			if err := n.run(ctx, "systemctl", "disable", "--quiet", "--now", filepath.Base(unit)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Uninstall removes what a wipe keeps for the host's next machine.
func (n Node) Uninstall() error {
	for _, name := range binaries {
		if link := filepath.Join(binDir, name); ownLink(link) {
			if err := os.Remove(link); err != nil {
				return err
			}
		}
	}
	return removeAll(append(restoreFolders(), ProgramsDir, filepath.Dir(oldReleases), filepath.Dir(floatingConfig))...)
}

// stopPods removes every pod. A pod network that needs the cluster to tear a pod down would block
// that for good, so on a first failure a plugin that needs nothing takes its place.
func (n Node) stopPods(ctx context.Context) error {
	const inert = `{"cniVersion": "0.3.1", "name": "wipe", "type": "loopback"}`
	all := func(map[string]string) bool { return true }
	// A pod that the kubelet had just asked for is not listed until it is made, or containerd has restarted.
	if err := n.restartContainerd(ctx); err != nil {
		return err
	}
	if removePods(ctx, 0, all) == nil {
		return nil
	}
	if err := errors.Join(empty("/etc/cni/net.d"), writeFiles(map[string]string{"/etc/cni/net.d/wipe.conf": inert})); err != nil {
		return err
	}
	if err := n.restartContainerd(ctx); err != nil {
		return err
	}
	return removePods(ctx, 0, all)
}

// empty deletes what is in a folder, but first unmounts whatever is mounted below it: that would
// be a pod's volume, whose data is the user's.
func empty(folder string) error {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return nil //nolint:nilerr // there is no such folder
	}
	for {
		table, err := os.ReadFile("/proc/self/mountinfo")
		if err != nil {
			return err
		}
		mounts := mountsBelow(string(table), folder)
		if len(mounts) == 0 {
			break
		}
		if err := syscall.Unmount(mounts[len(mounts)-1], syscall.MNT_DETACH); err != nil {
			return fmt.Errorf("unmount %s: %w", mounts[len(mounts)-1], err)
		}
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Name() != "lost+found" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(folder, entry.Name())))
		}
	}
	return err
}

func (n Node) deleteLinks(ctx context.Context) error {
	for _, name := range wipedLinks {
		if _, err := net.InterfaceByName(name); err == nil {
			if err := n.run(ctx, "ip", "link", "delete", name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n Node) wipeNetwork(ctx context.Context) error {
	if err := n.deleteLinks(ctx); err != nil {
		return err
	}
	tables, _ := exec.CommandContext(ctx, "nft", "list", "tables").Output()
	for _, name := range wipedTables {
		if slices.Contains(strings.Split(string(tables), "\n"), "table "+name) {
			if err := n.run(ctx, "nft", "delete table "+name); err != nil {
				return err
			}
		}
	}
	for _, program := range []string{"iptables", "ip6tables"} {
		rules, _ := exec.CommandContext(ctx, program+"-save").Output()
		if kept := wipedChains.ReplaceAllString(string(rules), ""); kept != string(rules) {
			restore := exec.CommandContext(ctx, program+"-restore")
			restore.Stdin, restore.Stderr = strings.NewReader(kept), n.Output
			if err := restore.Run(); err != nil {
				return fmt.Errorf("%s-restore: %w", program, err)
			}
		}
	}
	return nil
}
