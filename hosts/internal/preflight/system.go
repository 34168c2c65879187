package preflight

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

func (h Host) checkOS(context.Context) hosts.CheckResult {
	const needed = "Debian 12 or Ubuntu 22.04, or later, with systemd"
	name := cmp.Or(h.setting("etc/os-release", "PRETTY_NAME"), "an unknown system")
	if !h.has("run/systemd/system") {
		return outcomeOf(false, hosts.Fail, name+" without systemd", needed, "boot it with systemd")
	}
	oldest, known := map[string]float64{"debian": 12, "ubuntu": 22.04}[h.setting("etc/os-release", "ID")]
	if release, err := strconv.ParseFloat(h.setting("etc/os-release", "VERSION_ID"), 64); known && err == nil {
		return outcomeOf(release >= oldest, hosts.Fail, name, needed, "upgrade the system")
	}
	return outcomeOf(false, hosts.Warn, name, needed, "it may work, but is not tested")
}

func (h Host) checkArchitecture(context.Context) hosts.CheckResult {
	return outcomeOf(h.arch == "amd64" || h.arch == "arm64", hosts.Fail, h.arch, "amd64 or arm64", "use another host")
}

func (h Host) checkCPU(context.Context) hosts.CheckResult {
	needed := h.threshold(h.Settings.Preflight.MinCPUs, 2, 1)
	return outcomeOf(h.cpus >= needed, hosts.Fail, fmt.Sprintf("%d CPUs", h.cpus), fmt.Sprintf("%d CPUs", needed),
		"add CPUs, or lower hosts.preflight.minCPUs")
}

func (h Host) checkMemory(context.Context) hosts.CheckResult {
	have, needed := h.memoryMiB(), h.threshold(h.Settings.Preflight.MinMemoryMiB, 1700, 900)
	return outcomeOf(have >= needed, hosts.Fail, fmt.Sprintf("%d MiB", have), fmt.Sprintf("%d MiB", needed),
		"add memory, or lower hosts.preflight.minMemoryMiB")
}

func (h Host) checkDisk(context.Context) hosts.CheckResult {
	return h.checkFree("/var/lib", cmp.Or(h.Settings.Preflight.MinDiskGiB, 10), "minDiskGiB")
}

func (h Host) checkLogDisk(context.Context) hosts.CheckResult {
	return h.checkFree("/var/log", cmp.Or(h.Settings.Preflight.MinLogDiskGiB, 1), "minLogDiskGiB")
}

// checkFree only warns on a node, whose own data takes up the room. The kubelet reports a disk that is nearly full.
func (h Host) checkFree(dir string, gib int, setting string) hosts.CheckResult {
	needed := fmt.Sprintf("%d GiB", gib)
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return outcomeOf(false, hosts.Fail, fmt.Sprintf("%s: %v", dir, err), needed, "make sure that the folder exists")
	}
	free := int(int64(stat.Bavail) * stat.Bsize >> 30)
	return outcomeOf(free >= gib, map[bool]hosts.Outcome{false: hosts.Fail, true: hosts.Warn}[h.InUse],
		fmt.Sprintf("%d GiB free under %s", free, dir),
		needed, "free some space, or lower hosts.preflight."+setting)
}

func (h Host) checkSwap(context.Context) hosts.CheckResult {
	var devices []string
	for line := range strings.Lines(h.read("proc/swaps")) {
		if name := strings.Fields(line)[0]; name != "Filename" {
			devices = append(devices, name)
		}
	}
	const fix = "run swapoff -a, and take it out of /etc/fstab"
	if len(devices) > 0 {
		return outcomeOf(false, hosts.Fail, "swap on "+strings.Join(devices, ", "), "no swap", fix)
	}
	for line := range strings.Lines(h.read("etc/fstab")) {
		if f := strings.Fields(line); len(f) > 3 && f[0][0] != '#' && f[2] == "swap" && !strings.Contains(f[3], "noauto") {
			return outcomeOf(false, hosts.Warn, f[0]+" in /etc/fstab, which a reboot turns on", "no swap", fix)
		}
	}
	return outcomeOf(true, hosts.Pass, "no swap", "no swap", "")
}

func (h Host) checkClock(context.Context) hosts.CheckResult {
	return Clock(h.ClockSkew, h.Settings.Preflight)
}

// Clock checks a clock that is skew ahead. It is also run before enrolment, where a wrong clock
// would otherwise show as a bad certificate.
func Clock(skew time.Duration, settings hosts.Preflight) hosts.CheckResult {
	limit := time.Duration(cmp.Or(settings.MaxClockSkewSeconds, 60)) * time.Second
	// Coarse figures keep the report from changing with every measurement.
	found, rounded := "the right time", skew.Abs().Round(5*time.Second)
	if rounded > 0 && skew > 0 {
		found = fmt.Sprintf("a clock %s ahead", rounded)
	} else if rounded > 0 {
		found = fmt.Sprintf("a clock %s behind", rounded)
	}
	result := outcomeOf(skew.Abs() <= limit, hosts.Fail, found,
		fmt.Sprintf("at most %s off", limit), "set the clock: timedatectl set-ntp true")
	result.Name = "clock"
	return result
}

func (h Host) checkSELinux(context.Context) hosts.CheckResult {
	state := cmp.Or(map[string]string{"0": "permissive", "1": "enforcing"}[h.read("sys/fs/selinux/enforce")], "disabled")
	outcome := hosts.Fail
	if state == "permissive" && h.setting("etc/selinux/config", "SELINUX") == "enforcing" {
		state, outcome = "enforcing after a reboot", hosts.Warn
	}
	return outcomeOf(!strings.HasPrefix(state, "enforcing"), outcome, state, "disabled or permissive",
		"run setenforce 0, and set SELINUX=permissive in /etc/selinux/config")
}

func (h Host) checkCgroups(context.Context) hosts.CheckResult {
	const needed = "cgroup v2 with cpu, cpuset, memory and pids"
	unified := h.has("sys/fs/cgroup/cgroup.controllers")
	for _, controller := range []string{"cpu", "cpuset", "memory", "pids"} {
		if !slices.Contains(strings.Fields(h.read("sys/fs/cgroup/cgroup.controllers")), controller) &&
			(unified || !h.has("sys/fs/cgroup/"+controller)) {
			return outcomeOf(false, hosts.Fail, "no "+controller+" controller", needed, "boot with cgroup_enable="+controller)
		}
	}
	if unified {
		return outcomeOf(true, hosts.Pass, "cgroup v2", needed, "")
	}
	outcome := hosts.Warn
	if minor, _ := kubeversion.Of(h.Settings.Version); minor.NeedsCgroupV2 {
		outcome = hosts.Fail
	}
	return outcomeOf(false, outcome, enrolment.CgroupV1, needed,
		enrolment.CgroupV2Fix+"; the kubelet refuses v1 from Kubernetes 1.35")
}

func (h Host) checkModules(context.Context) hosts.CheckResult {
	modules := []string{"overlay", "br_netfilter"}
	if h.Settings.BridgeNetwork {
		modules = append(modules, "vxlan")
	}
	dir := path.Join("lib/modules", h.read("proc/sys/kernel/osrelease"))
	loadable := h.read(dir+"/modules.dep") + h.read(dir+"/modules.builtin")
	needed := strings.Join(modules, ", ")
	for _, name := range modules {
		// Built in, br_netfilter has no folder under /sys/module.
		loaded := h.has("sys/module/"+name) || name == "br_netfilter" && h.has("proc/sys/net/bridge")
		if !loaded && !strings.Contains(loadable, "/"+name+".ko") {
			return outcomeOf(false, hosts.Fail, "no "+name, needed,
				"install the modules of the running kernel, or reboot into the installed one")
		}
	}
	return outcomeOf(true, hosts.Pass, needed, needed, "")
}

func (h Host) checkGPU(context.Context) hosts.CheckResult {
	if !slices.Contains(h.Settings.Preflight.GPURoles, h.Role) {
		return notAskedFor
	}
	const needed = "an NVIDIA or AMD GPU with its driver"
	if gpus := h.gpus(); len(gpus) > 0 {
		found := fmt.Sprintf("an %s GPU at %s", gpuVendors[h.read(gpus[0]+"/vendor")], path.Base(gpus[0]))
		return outcomeOf(h.has(gpus[0]+"/driver"), hosts.Warn, found, needed, "install its driver, or an operator that does")
	}
	return outcomeOf(false, hosts.Fail, "no GPU", needed, "enrol a host that has one")
}

func (h Host) checkBlank(context.Context) hosts.CheckResult {
	const needed = "no Kubernetes node"
	for _, pattern := range []string{
		"etc/kubernetes/kubelet.conf", "etc/kubernetes/manifests/*.yaml",
		"var/lib/etcd/member", "var/lib/kubelet/pods/*", "etc/cni/net.d/*.conf*",
	} {
		if found, _ := fs.Glob(h.root, pattern); len(found) > 0 {
			return outcomeOf(false, hosts.Fail, "/"+found[0], needed, "if nothing needs it, run kubeadm reset and remove it")
		}
	}
	// This would have systemd run the package's kubelet in place of Slipway's.
	for _, folder := range []string{"usr/lib", "etc"} {
		if dropIn := folder + "/systemd/system/kubelet.service.d/10-kubeadm.conf"; h.has(dropIn) {
			return outcomeOf(false, hosts.Fail, "/"+dropIn, needed, "purge the packages kubeadm and kubelet")
		}
	}
	return outcomeOf(true, hosts.Pass, needed, needed, "")
}
