package resource

import (
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/kubeversion"
)

// RecentBackup is the age up to which a backup counts as recent, unless its schedule says that the next is overdue.
const RecentBackup = 7 * 24 * time.Hour

// A Fleet counts the clusters that are not deleted.
type Fleet struct {
	Clusters            int            `json:"clusters"`
	Versions            []FleetVersion `json:"versions" doc:"Newest first."`
	Unhealthy           int            `json:"unhealthy" doc:"Degraded or unreachable, which includes disconnected."`
	Disconnected        int            `json:"disconnected"`
	Drifted             int            `json:"drifted"`
	NearEndOfLife       int            `json:"nearEndOfLife" doc:"Within 60 days of it."`
	PastEndOfLife       int            `json:"pastEndOfLife"`
	WithoutRecentBackup int            `json:"withoutRecentBackup" doc:"They have run, were not imported, and have no backup of the last 7 days or one that is overdue."`
}

// A FleetVersion counts the clusters whose oldest version is one.
type FleetVersion struct {
	Version   string              `json:"version"`
	Clusters  int                 `json:"clusters"`
	EndOfLife string              `json:"endOfLife,omitempty" format:"date"`
	Support   kubeversion.Support `json:"support,omitempty" enum:"supported,ending,ended"`
}

// A Freeze is a time in which no rollout or automatic patch disrupts any cluster of an organization.
type Freeze struct {
	Name   string `json:"name"`
	From   string `json:"from,omitempty" doc:"A time as in 2027-12-20T18:00:00+01:00, or a date, which means its start in UTC. Default: now."`
	Until  string `json:"until" doc:"The same."`
	Reason string `json:"reason,omitempty" doc:"Shown wherever something waits for it."`
}

// ParseMoment reads a time in the form of RFC 3339, or a date, which means its start in UTC.
func ParseMoment(text string) (time.Time, error) {
	if len(text) == len(time.DateOnly) {
		return time.Parse(time.DateOnly, text)
	}
	return time.Parse(time.RFC3339, text)
}

// ParseSpan reads a duration such as 90m, or a number of days such as 7d.
func ParseSpan(text string) (time.Duration, error) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(text)
}
