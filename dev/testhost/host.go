// Package testhost runs blank Debian hosts as runc containers that boot systemd, on a network of
// their own. Everything here but Image and FreeSubnet needs root.
package testhost

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/dev/process"
)

// A Testbed is a network and the hosts on it.
type Testbed struct {
	// ID tells this testbed's link and cgroups from those of others on the machine.
	ID     string
	Dir    string
	Subnet netip.Prefix
	// Advertise is another address of this machine that hosts must reach.
	Advertise netip.Addr
	// ManagementPort is the one port of this machine that hosts behind NAT cannot reach.
	ManagementPort int
	Image          string
	Runc           string
}

// A Host keeps its disk and address until it is removed.
type Host struct {
	Name     string
	Hostname string
	Address  netip.Addr
}

var hostName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9.-]{0,62}$`)

// Up sets up the network unless it is there, and then boots the hosts that were on the last one, as
// after a restart of this machine.
func (b Testbed) Up(ctx context.Context) error {
	if _, err := net.InterfaceByName(b.Link()); err == nil {
		return nil
	}
	hosts, err := b.Hosts()
	if err := errors.Join(err, b.connect(ctx)); err != nil {
		return err
	}
	for _, h := range hosts {
		if err := errors.Join(b.Stop(ctx, h.Name), b.Start(ctx, h.Name)); err != nil {
			return err
		}
	}
	return nil
}

// Add makes a blank host and boots it. Nothing can dial one that is behind NAT, but the others that are.
func (b Testbed) Add(ctx context.Context, name, hostname string, behindNAT bool) (Host, error) {
	if !hostName.MatchString(name) || !hostName.MatchString(hostname) {
		return Host{}, errors.New("a host's name has letters, digits, dots and dashes only")
	}
	h, err := b.reserve(name, hostname, behindNAT)
	if err != nil {
		return Host{}, err
	}
	for _, dir := range []string{"disk/etc/systemd/system/reboot.target.d", "work", "rootfs", "containerd"} {
		if err := os.MkdirAll(b.path(name, dir), 0o755); err != nil {
			return Host{}, err
		}
	}
	var machineID [16]byte
	_, _ = rand.Read(machineID[:])
	for file, content := range map[string]string{
		"machine-id":                             fmt.Sprintf("%x\n", machineID),
		"hostname":                               hostname + "\n",
		"hosts":                                  fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", h.Address, hostname),
		"resolv.conf":                            fmt.Sprintf("nameserver %s\n", b.Address(routerOctet)),
		"systemd/system/testhost-reboot.service": rebootUnit,
		"systemd/system/reboot.target.d/testhost.conf": "[Unit]\nWants=testhost-reboot.service\n",
	} {
		if err := os.WriteFile(b.path(name, "disk/etc/"+file), []byte(content), 0o644); err != nil {
			return Host{}, err
		}
	}
	return h, b.Start(ctx, name)
}

// reserve gives the name a folder and the lowest free address.
func (b Testbed) reserve(name, hostname string, behindNAT bool) (Host, error) {
	if err := os.MkdirAll(b.path("", ""), 0o755); err != nil {
		return Host{}, err
	}
	lock, err := os.Open(b.path("", ""))
	if err != nil {
		return Host{}, err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return Host{}, err
	}
	others, err := b.Hosts()
	if err != nil {
		return Host{}, err
	}
	if err := os.Mkdir(b.path(name, ""), 0o755); errors.Is(err, fs.ErrExist) {
		return Host{}, fmt.Errorf("there is a host called %s already", name)
	} else if err != nil {
		return Host{}, err
	}
	first, last := byte(firstHostOctet), byte(siteOctet-1)
	if behindNAT {
		first, last = siteOctet+1, siteRouterOctet-1
	}
	for octet := first; octet <= last; octet++ {
		h := Host{Name: name, Hostname: hostname, Address: b.Address(octet)}
		if !slices.ContainsFunc(others, func(other Host) bool { return other.Address == h.Address }) {
			return h, writeJSON(b.path(name, "host.json"), h)
		}
	}
	return Host{}, errors.New("the subnet has no free address")
}

// Start boots a stopped host, and returns once systemd is up.
func (b Testbed) Start(ctx context.Context, name string) error {
	h, err := b.Host(name)
	if err != nil || b.Running(ctx, name) {
		return err
	}
	spec, err := b.runtimeSpec(h)
	if err != nil {
		return err
	}
	err = errors.Join(b.Stop(ctx, name), os.RemoveAll(b.path(name, rebootMarker)), writeJSON(b.path(name, "config.json"), spec))
	if err != nil {
		return err
	}
	// The overlay is mounted in a namespace that lasts only as long as the host does. The host keeps
	// runc's output open, so that has to be a file and not a pipe.
	const create = `mount -t overlay overlay -o "lowerdir=$0,upperdir=disk,workdir=work" rootfs && exec "$@" >console.log 2>&1`
	cmd := exec.CommandContext(ctx, "unshare", "--mount", "sh", "-c", create, b.Image,
		b.Runc, "--root", b.runcState(), "create", "--pid-file", "pid", b.container(name))
	cmd.Dir, cmd.SysProcAttr = b.path(name, ""), &syscall.SysProcAttr{Setsid: true}
	if _, err := process.Output(cmd); err != nil {
		console, _ := os.ReadFile(b.path(name, "console.log"))
		return fmt.Errorf("%w%s", err, console)
	}
	saved, err := os.ReadFile(b.path(name, "pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(string(saved))
	if err != nil {
		return err
	}
	if err := b.plugIn(ctx, pid, h.Address); err != nil {
		return err
	}
	if _, err := process.Output(b.runc(ctx, "start", b.container(name))); err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, false, func(ctx context.Context) (bool, error) {
		// Entering the host before systemd has left its root cgroup would keep cgroup v2 from delegating.
		if _, err := os.Stat(fmt.Sprintf("/proc/%d/root/run/systemd/private", pid)); err != nil {
			return false, nil //nolint:nilerr // not booted yet
		}
		return b.Command(ctx, name, "systemctl", "is-active", "--quiet", "multi-user.target").Run() == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s did not boot; see %s: %w", name, b.path(name, "console.log"), err)
	}
	return nil
}

// A container cannot reboot. So a host that shuts down for that leaves a file on its disk, and the stack cycles its power.
const (
	rebootMarker = "disk/testhost-reboot"
	rebootUnit   = `[Unit]
DefaultDependencies=no
After=slipway-agent.service kubelet.service
Before=shutdown.target

[Service]
Type=oneshot
ExecStart=/bin/touch /testhost-reboot
`
)

// Rebooting returns the hosts that wait to have their power cycled. It needs no root.
func (b Testbed) Rebooting() []string {
	markers, _ := filepath.Glob(b.path("*", rebootMarker))
	var names []string
	for _, marker := range markers {
		names = append(names, filepath.Base(strings.TrimSuffix(marker, rebootMarker)))
	}
	return names
}

// Stop cuts a host's power.
func (b Testbed) Stop(ctx context.Context, name string) error {
	kill := func() error {
		_, err := process.Output(b.runc(ctx, "delete", "--force", b.container(name)))
		return err
	}
	if kill() == nil {
		return nil
	}
	b.thaw(name)
	return kill()
}

// thaw lets a host's frozen processes die, which under cgroup v1 they cannot. The host's own runc freezes a container for a moment,
// and leaves it so if it is killed just then. Errors are left to the next kill to show, since cgroups vanish during the walk.
func (b Testbed) thaw(name string) {
	_ = filepath.WalkDir("/sys/fs/cgroup/freezer", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == "freezer.state" && strings.Contains(path, "/"+b.container(name)+"/") {
			_ = os.WriteFile(path, []byte("THAWED"), 0o600)
		}
		return nil
	})
}

// Remove stops a host and deletes its disk.
func (b Testbed) Remove(ctx context.Context, name string) error {
	if _, err := b.Host(name); err != nil {
		return err
	}
	if err := b.Stop(ctx, name); err != nil {
		return err
	}
	return os.RemoveAll(b.path(name, ""))
}

// Destroy removes every host and the network.
func (b Testbed) Destroy(ctx context.Context) error {
	hosts, err := b.Hosts()
	if err != nil {
		return err
	}
	for _, h := range hosts {
		if err := b.Remove(ctx, h.Name); err != nil {
			return err
		}
	}
	if err := b.disconnect(ctx); err != nil {
		return err
	}
	return os.RemoveAll(b.Dir)
}

// Command returns a command that runs as root on the host.
func (b Testbed) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	return b.runc(ctx, append([]string{"exec", b.container(name)}, args...)...)
}

// Running reports whether the host has power.
func (b Testbed) Running(ctx context.Context, name string) bool {
	state, _ := process.Output(b.runc(ctx, "state", b.container(name)))
	return strings.Contains(state, `"status": "running"`)
}

// Host returns the host called name.
func (b Testbed) Host(name string) (Host, error) {
	var h Host
	saved, err := os.ReadFile(b.path(name, "host.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return h, fmt.Errorf("there is no host called %s", name)
	} else if err != nil {
		return h, err
	}
	return h, json.Unmarshal(saved, &h)
}

// Hosts returns every host, running or not.
func (b Testbed) Hosts() ([]Host, error) {
	entries, err := os.ReadDir(b.path("", ""))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var hosts []Host
	for _, entry := range entries {
		if h, err := b.Host(entry.Name()); err == nil {
			hosts = append(hosts, h)
		}
	}
	return hosts, nil
}

func (b Testbed) path(host, file string) string { return filepath.Join(b.Dir, "hosts", host, file) }
func (b Testbed) container(host string) string  { return "slipway-" + b.ID + "-" + host }
func (b Testbed) runcState() string             { return filepath.Join(b.Dir, "runc") }

func (b Testbed) runc(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, b.Runc, append([]string{"--root", b.runcState()}, args...)...)
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
