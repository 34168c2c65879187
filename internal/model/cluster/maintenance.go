package cluster

import (
	"cmp"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/window"
)

// Maintenance says when a cluster may be disrupted by what no person has just asked for.
type Maintenance struct {
	Window    string `json:"window,omitempty" doc:"When rollouts, automatic patches and renewals of certificates may disrupt the cluster, such as \"Sat 02:00-06:00\" or \"Mon-Fri 22:00-02:00\". Default: at any time."`
	TimeZone  string `json:"timeZone,omitempty" doc:"That of the window, such as Europe/Berlin. Default: UTC."`
	AutoPatch bool   `json:"autoPatch,omitempty" doc:"Upgrades the cluster to each new patch of its minor version, within its window."`
}

// WindowOf returns the window of a valid file.
func WindowOf(s Spec) window.Window { return window.Of(s.Maintenance.Window, s.Maintenance.TimeZone) }

func (v *validator) maintenance(m Maintenance) {
	if _, err := window.Parse(m.Window, time.UTC); err != nil {
		v.Add("maintenance.window", "%.100q is not a window such as \"Sat 02:00-06:00\": %v", m.Window, err)
	}
	if _, err := window.Zone(m.TimeZone); err != nil {
		v.Add("maintenance.timeZone", "%.60q is not a time zone such as Europe/Berlin", m.TimeZone)
	} else if m.TimeZone != "" && m.Window == "" {
		v.Add("maintenance.timeZone", "has no effect without maintenance.window")
	}
}

// NewerPatch returns the newest patch of a version's minor version in a channel, if that is newer.
func NewerPatch(r Releases, current, channel string) string {
	if newest := r.newest(minorOf(current, 0), channel); newest != "" && Older(current, newest) {
		return newest
	}
	return ""
}

// VersionFor returns what a file's version must say to allow an exact one. It changes no more than it has to, and a file
// that names only a minor version goes on doing so.
func VersionFor(asked, version string) string {
	switch {
	case Allows(asked, version):
		return asked
	case !exact(asked):
		version = minorOf(version, 0)
	}
	if asked[0] != 'v' {
		return strings.TrimPrefix(version, "v")
	}
	return version
}

// IsVersion reports whether text is an exact version or a minor one, as a file may have it.
func IsVersion(text string) bool { return versionPattern.MatchString(text) }

// askedVersion returns the version that is to be chosen for a file.
func (h *History) askedVersion(s Spec) string {
	if h == nil {
		return s.Version
	}
	return cmp.Or(h.Upgrade, s.Version)
}
