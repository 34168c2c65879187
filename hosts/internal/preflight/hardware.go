package preflight

import (
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	hosts "github.com/slipway/slipway/hosts/api"
)

// Hardware returns what this machine is made of.
func Hardware() hosts.Hardware {
	h := Host{root: os.DirFS("/")}
	var disk syscall.Statfs_t
	_ = syscall.Statfs("/var/lib", &disk) // the check disk says why not
	return hosts.Hardware{
		Model: clip(strings.TrimSpace(h.read("sys/class/dmi/id/sys_vendor") + " " + h.read("sys/class/dmi/id/product_name"))),
		CPUs:  runtime.NumCPU(), MemoryMiB: h.memoryMiB(), DiskGiB: int(int64(disk.Blocks) * disk.Bsize >> 30), GPUs: len(h.gpus()),
	}
}

func (h Host) memoryMiB() int {
	var kib int
	_, _ = fmt.Sscanf(h.read("proc/meminfo"), "MemTotal: %d kB", &kib)
	return kib / 1024
}

var gpuVendors = map[string]string{"0x10de": "NVIDIA", "0x1002": "AMD"}

// gpus returns the folders of those vendors' display controllers and accelerators.
func (h Host) gpus() []string {
	devices, _ := fs.Glob(h.root, "sys/bus/pci/devices/*")
	return slices.DeleteFunc(devices, func(device string) bool {
		class := h.read(device + "/class")
		return gpuVendors[h.read(device+"/vendor")] == "" || !strings.HasPrefix(class, "0x03") && !strings.HasPrefix(class, "0x12")
	})
}
