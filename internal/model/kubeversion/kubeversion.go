// Package kubeversion is the one table of what differs between the minor versions of Kubernetes that Slipway
// understands. Which patches exist is not here: mirrors say that.
//
// Two things need no column. kubeadm's configuration is v1beta4 for the whole range. The pause image can change
// with a patch, so a host asks that patch's own kubeadm for it.
package kubeversion

import (
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

// A Component is a program that a cluster file can give flags to.
type Component string

// The components.
const (
	APIServer         Component = "kube-apiserver"
	ControllerManager Component = "kube-controller-manager"
	Scheduler         Component = "kube-scheduler"
	Etcd              Component = "etcd"
	Kubelet           Component = "kubelet"
)

// A Minor is one minor version.
type Minor struct {
	Name      string
	EndOfLife time.Time
	// Containerd is the oldest series that containerd's maintainers support it on, or 2.0 once that is a 2.x.
	Containerd string
	// NeedsCgroupV2 is set where the kubelet refuses to start on cgroup v1.
	NeedsCgroupV2 bool
	// ReadsNewNFT is set where kube-proxy can list the sets that nft 1.1.2 and later have made.
	ReadsNewNFT bool
	// removed has the flags that went with this version, as patterns. etcd's are those of the etcd that kubeadm installs.
	removed map[Component][]string
}

// Minors is the range that Cluster API supports, oldest first.
var Minors = []Minor{
	{Name: "v1.31", EndOfLife: day(2025, 11, 11), Containerd: "1.6", removed: map[Component][]string{
		Kubelet: {"keep-terminated-pod-volumes"},
	}},
	{Name: "v1.32", EndOfLife: day(2026, 2, 28), Containerd: "1.6"},
	{Name: "v1.33", EndOfLife: day(2026, 6, 28), Containerd: "1.6", removed: map[Component][]string{
		APIServer: {"cloud-provider", "cloud-config"},
	}},
	{Name: "v1.34", EndOfLife: day(2026, 10, 27), Containerd: "1.6", removed: map[Component][]string{
		Kubelet: {"cloud-config", "register-schedulable"},
		Etcd:    {"enable-v2", "experimental-enable-v2v3", "proxy", "proxy-*"},
	}},
	{Name: "v1.35", EndOfLife: day(2027, 2, 28), Containerd: "1.7", NeedsCgroupV2: true, removed: map[Component][]string{
		Kubelet: {"pod-infra-container-image"},
	}},
	{Name: "v1.36", EndOfLife: day(2027, 6, 28), Containerd: "2.0", NeedsCgroupV2: true},
	{Name: "v1.37", EndOfLife: day(2027, 10, 28), Containerd: "2.0",
		NeedsCgroupV2: true, ReadsNewNFT: true, removed: map[Component][]string{
			ControllerManager: {"concurrent-service-syncs"},
			Etcd:              {"experimental-*"},
			Kubelet: {
				"application-metrics-count-limit", "boot-id-file", "container-hints", "containerd", "containerd-namespace",
				"enable-load-reader", "event-storage-*", "global-housekeeping-interval", "log-cadvisor-usage", "machine-id-file",
				"storage-driver-*",
			},
		}},
}

func day(year int, month time.Month, day int) time.Time {
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}

// Range names the oldest and the newest, for messages.
func Range() string { return Minors[0].Name + " to " + Minors[len(Minors)-1].Name }

// Of returns the minor version of a version, and whether Slipway understands it.
func Of(text string) (Minor, bool) {
	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return Minor{}, false
	}
	name := fmt.Sprintf("v%d.%d", parsed.Major(), parsed.Minor())
	if i := slices.IndexFunc(Minors, func(m Minor) bool { return m.Name == name }); i >= 0 {
		return Minors[i], true
	}
	return Minor{Name: name}, false
}

// AtLeast reports whether a version of any program is wanted or later. What is not a version is neither.
func AtLeast(have, wanted string) bool {
	parsed, err := version.ParseGeneric(have)
	return err == nil && parsed.AtLeast(version.MustParseGeneric(wanted))
}

// RemovedIn returns the minor version, up to the one given, that removed a component's flag, or nothing.
func RemovedIn(text string, component Component, flag string) string {
	for _, m := range Minors {
		if AtLeast(text, m.Name) && slices.ContainsFunc(m.removed[component], func(pattern string) bool {
			matched, _ := path.Match(pattern, flag)
			return matched
		}) {
			return m.Name
		}
	}
	return ""
}

// Support is where a version is in its life.
type Support string

// The stages of support. A version that is newer than the table counts as supported.
const (
	Supported Support = "supported"
	Ending    Support = "ending"
	Ended     Support = "ended"
)

// NoticePeriod is how long before its end of life a version is warned of.
const NoticePeriod = 60 * 24 * time.Hour

// SupportOf returns where a version is in its life at a moment.
func SupportOf(text string, now time.Time) Support {
	switch m, known := Of(text); {
	case !known && m.Name != "" && !AtLeast(text, Minors[0].Name), known && !now.Before(m.EndOfLife):
		return Ended
	case known && m.EndOfLife.Sub(now) <= NoticePeriod:
		return Ending
	}
	return Supported
}

// Notice returns the warning for a version that is near its end of life or past it, and otherwise nothing.
func Notice(text string, now time.Time) string {
	m, known := Of(text)
	switch date, support := m.Date(), SupportOf(text, now); {
	case support == Supported:
		return ""
	case support == Ending:
		return fmt.Sprintf("Kubernetes %s reaches its end of life on %s, and then gets no more security fixes", m.Name, date)
	case known:
		return fmt.Sprintf("Kubernetes %s reached its end of life on %s, and gets no more security fixes", m.Name, date)
	}
	return fmt.Sprintf("Kubernetes %s is past its end of life, and gets no more security fixes", m.Name)
}

// NewerContainerd says how to get one.
const NewerContainerd = "install containerd.io from Docker's package repository, or a build from containerd's own releases"

// Date returns the end of life as YYYY-MM-DD, or nothing if it is not known.
func (m Minor) Date() string {
	if m.EndOfLife.IsZero() {
		return ""
	}
	return m.EndOfLife.Format(time.DateOnly)
}

// CheckContainerd returns what a version needs in place of a containerd, or nothing if that will do.
func CheckContainerd(kubernetes, containerd string) string {
	m, known := Of(kubernetes)
	if _, err := version.ParseGeneric(containerd); err != nil || !known || AtLeast(containerd, m.Containerd) {
		return ""
	}
	return fmt.Sprintf("containerd %s or later for Kubernetes %s", m.Containerd, m.Name)
}

// OlderMinor reports whether one version of any program is of an earlier minor version than another.
func OlderMinor(a, b string) bool {
	x, xErr := version.ParseGeneric(a)
	y, yErr := version.ParseGeneric(b)
	return xErr == nil && yErr == nil && version.MajorMinor(x.Major(), x.Minor()).LessThan(version.MajorMinor(y.Major(), y.Minor()))
}
