package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

var versionPattern = regexp.MustCompile(`^v?[1-9]\d?\.(0|[1-9]\d{0,2})(\.(0|[1-9]\d{0,2})([-+][\w.+-]{1,40})?)?$`)

// Releases are the Kubernetes versions that a template allows.
type Releases struct {
	Channels       map[string][]string `json:"channels,omitempty" doc:"The exact versions in each release channel. A template that has none offers what the mirror has."`
	DefaultChannel string              `json:"defaultChannel,omitempty"`
	Deprecated     map[string]string   `json:"deprecated,omitempty" doc:"What to tell users of a version, such as v1.33.4, or of a minor version, such as v1.33."`
}

// Validate checks a template's releases.
func (r Releases) Validate() document.Problems {
	var v validator
	for channel, versions := range sorted(r.Channels) {
		v.name("channels."+channel, channel, MaxName)
		for i, text := range versions {
			if !exact(text) || text[0] != 'v' {
				v.Add(index("channels."+channel, i), "%q must be an exact version, such as v1.34.3", text)
			}
		}
	}
	if len(r.Channels) > 0 && len(r.Channels[r.DefaultChannel]) == 0 {
		v.Add("defaultChannel", "must name a channel that has versions")
	}
	return v.Problems
}

// allowed returns the versions of a channel, or with no channel named, of all: oldest first.
func (r Releases) allowed(channel string) []string {
	versions := slices.Clone(r.Channels[channel])
	if channel == "" {
		versions = slices.Concat(slices.Collect(maps.Values(r.Channels))...)
	}
	slices.SortFunc(versions, CompareVersions)
	return slices.Compact(versions)
}

// newest returns the newest version that matches asked, preferring the default channel, or nothing.
func (r Releases) newest(asked, channel string) string {
	for _, candidates := range [][]string{r.allowed(cmp.Or(channel, r.DefaultChannel)), r.allowed(channel)} {
		for _, candidate := range slices.Backward(candidates) {
			if matches(candidate, asked) {
				return candidate
			}
		}
	}
	return ""
}

// Newer returns the newest version of the cluster's channel if the cluster runs an older one.
func (r Releases) Newer(current, channel string) string {
	if newest := r.newest("", channel); newest != "" && CompareVersions(newest, current) > 0 {
		return newest
	}
	return ""
}

// Deprecation returns the template's notice on a version, or nothing.
func (r Releases) Deprecation(exactVersion string) string {
	return cmp.Or(r.Deprecated[exactVersion], r.Deprecated[minorOf(exactVersion, 0)])
}

func (v *validator) chooseVersion(o Offer, asked, channel string) string {
	r, listed := Offered(o.Template.Releases, o.Published), len(o.Template.Releases.Channels) > 0
	_, known := r.Channels[channel]
	chosen := r.newest(asked, channel)
	_, understood := kubeversion.Of(asked)
	switch {
	case channel != "" && !known:
		v.Add("channel", "the template has no channel %q%s", channel, document.Suggest(channel, slices.Sorted(maps.Keys(r.Channels))))
	case chosen != "":
	case listed:
		v.Add("version", "%s is not allowed; choose from %s", asked, strings.Join(r.allowed(channel), ", "))
	case asked != "" && !understood && (o.Template.Provider == HostsProvider || !exact(asked)):
		v.Add("version", "%s is outside the versions that this Slipway understands, which are %s", asked, kubeversion.Range())
	case channel == previousChannel && (asked == "" || !Older(asked, minorOf(r.newest("", ""), 0))):
		v.Add("version", "the channel previous has only the minor versions before %s; see slipway versions", minorOf(r.newest("", ""), 0))
	case exact(asked):
		return "v" + strings.TrimPrefix(asked, "v")
	case o.Published.Error != "":
		v.Add("version", "no version of %s is known, and %s could not be read: %s; give an exact version",
			asked, o.Published.Source, o.Published.Error)
	default:
		v.Add("version", "%s has no version of %s; choose from %s, or give an exact version",
			o.Published.Source, asked, strings.Join(r.allowed(channel), ", "))
	}
	return chosen
}

// Older reports whether one exact version comes before another.
func Older(a, b string) bool { return CompareVersions(a, b) < 0 }

// route returns the versions between two, one for each minor version: Kubernetes cannot skip one.
func (v *validator) route(o Offer, from, to, channel string) []string {
	r, listed := Offered(o.Template.Releases, o.Published), len(o.Template.Releases.Channels) > 0
	if CompareVersions(to, from) < 0 {
		v.Add("version", "the control plane has been given %s, and cannot be downgraded to %s", from, to)
	}
	var via []string
	for step := uint(1); parseVersion(from).Minor()+step < parseVersion(to).Minor(); step++ {
		minor := minorOf(from, step)
		hop := cmp.Or(r.newest(minor, channel), r.newest(minor, ""))
		switch way := fmt.Sprintf("the way from %s to %s leads through %s", from, to, minor); {
		case !listed && o.Template.Provider != HostsProvider:
			v.Add("version",
				"%s, and Slipway cannot tell which patch of that has a machine image; upgrade one minor version at a time", way)
			return nil
		case hop == "" && listed:
			v.Add("version", "%s, of which the template lists no version", way)
			return nil
		case hop == "":
			v.Add("version", "%s, of which %s has no version; add one there, or upgrade one minor version at a time",
				way, o.Published.Source)
			return nil
		}
		via = append(via, hop)
	}
	return via
}

// CompareVersions orders versions. Anything that is not one comes first.
func CompareVersions(a, b string) int {
	x, y := parseVersion(a), parseVersion(b)
	return cmp.Or(slices.Compare(x.Components(), y.Components()), strings.Compare(a, b))
}

// SameVersion reports whether two versions have the same numbers, whatever a distribution has added to them.
func SameVersion(a, b string) bool {
	return slices.Equal(parseVersion(a).Components(), parseVersion(b).Components())
}

// OlderVersion returns the older of two.
func OlderVersion(a, b string) string {
	if slices.Compare(parseVersion(b).Components(), parseVersion(a).Components()) < 0 {
		return b
	}
	return a
}

func parseVersion(text string) *version.Version {
	if parsed, err := version.ParseGeneric(text); err == nil {
		return parsed
	}
	return version.MajorMinor(0, 0)
}

func minorOf(text string, ahead uint) string {
	parsed := parseVersion(text)
	return fmt.Sprintf("v%d.%d", parsed.Major(), parsed.Minor()+ahead)
}

func exact(text string) bool { return versionPattern.MatchString(text) && strings.Count(text, ".") > 1 }

// matches reports whether an exact version is what was asked for. Asking for nothing matches any.
func matches(exactVersion, asked string) bool {
	asked = "v" + strings.TrimPrefix(asked, "v")
	return asked == "v" || asked == exactVersion || asked == minorOf(exactVersion, 0)
}

// Allows reports whether the version of a file, which may be empty or only a minor version, allows an exact one.
func Allows(asked, version string) bool { return matches(version, asked) }
