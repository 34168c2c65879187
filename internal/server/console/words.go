package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/resource"
)

// A tone is how a state is drawn. Each has a shape as well as a colour, and the state's name stands beside it.
type tone string

const (
	good    tone = "good"
	busy    tone = "busy"
	idle    tone = "idle"
	warning tone = "warning"
	bad     tone = "bad"
)

var states = map[tone][]string{
	good: strings.Fields("RUNNING healthy succeeded passed pass ok delivered supported Ready InUse Available Assigned active up"),
	busy: strings.Fields("PENDING BOOTSTRAPPING INSTALLING UPDATING DELETING queued running soaking cancelling " +
		"Registering Joining Wiping Leaving"),
	warning: strings.Fields("BOOTSTRAPPED degraded disconnected drifted paused waiting awaiting overdue warn ending drained " +
		"SetAside Silent refused denied slow"),
	bad: strings.Fields("BOOTSTRAP_ERROR INSTALL_ERROR UPDATE_ERROR DELETE_ERROR unreachable failed halted fail ended Unfit damaged down"),
}

// toneOf goes by a state's first word.
func toneOf(state string) tone {
	first, _, _ := strings.Cut(state, " ")
	for t, words := range states {
		if slices.Contains(words, first) {
			return t
		}
	}
	return idle
}

// A fact is a name and its values. One with no values is left out.
type fact struct {
	name   string
	values []string
}

func factOf(name string, values ...string) fact {
	return fact{name, nonEmpty(values...)}
}

func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func counted(count int, noun string) string { return english.Plural(count, noun, "") }

func utc(moment time.Time) string { return moment.UTC().Format("2006-01-02 15:04:05 UTC") }

func took(from, until time.Time) string { return duration.HumanDuration(until.Sub(from)) }

func size(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }

func labelList(labels map[string]string) []string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return pairs
}

func namesOf[T any](items []T, name func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = name(item)
	}
	return names
}

func asStrings[T ~string](items []T) []string {
	return namesOf(items, func(item T) string { return string(item) })
}

// asYAML is for the API's own types, which always encode.
func asYAML[T any](value T) string {
	text, _ := document.YAML(value)
	return string(text)
}

// rowID is for a row that has no name of its own.
func rowID(parts ...string) string { return fmt.Sprintf("row-%.8x", sha256.Sum256(encode(parts))) }

func isWebAddress(text string) bool {
	return strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

// kindName turns CreateCluster into Create cluster.
func kindName(kind string) string {
	return wordStart.ReplaceAllStringFunc(kind, func(letter string) string { return " " + strings.ToLower(letter) })
}

func healthOf(c resource.Cluster) string {
	if c.Health.Disconnected {
		return "disconnected"
	} else if c.Health.State == "" {
		return string(resource.Unknown)
	}
	return string(c.Health.State)
}

// versionOf has the version that runs, and the wanted one if that differs.
func versionOf(c resource.Cluster) string {
	if c.RunningVersion == "" || c.RunningVersion == c.Version || c.Imported {
		return cmp.Or(c.RunningVersion, c.Version)
	}
	return c.RunningVersion + ", " + c.Version + " wanted"
}

func nodesOf(c resource.Cluster) string {
	if c.Health.CheckedAt.IsZero() || cluster.DeleteBegun(c.Status) {
		return ""
	}
	return fmt.Sprintf("%d of %d", c.Health.ReadyNodes, max(c.Health.Nodes, c.Health.WantedNodes))
}

func hasFailed(c resource.Cluster) bool { return toneOf(string(c.Status)) == bad }

func certificatesEnding(c resource.Cluster) bool {
	return !c.Health.CertificatesExpire.IsZero() && time.Until(c.Health.CertificatesExpire) < resource.ExpiryNotice
}

// concernsOf says why a cluster needs attention.
func concernsOf(c resource.Cluster) []string {
	unhealthy := c.Health.State == resource.Degraded || c.Health.State == resource.Unreachable
	return nonEmpty(
		when(hasFailed(c), "Its last operation stopped before its end."),
		when(c.Status == cluster.Bootstrapped, "It waits for someone to start its install."),
		when(unhealthy, c.Health.Message),
		when(len(c.Health.Drift) > 0, "It has drifted from its file in "+counted(len(c.Health.Drift), "place")+"."),
		when(c.Backup.State == resource.BackupFailed, "Its last backup failed."),
		when(c.Backup.State == resource.BackupOverdue, "Its backup is overdue."),
		when(certificatesEnding(c), "Its certificates expire on "+c.Health.CertificatesExpire.UTC().Format(time.DateOnly)+"."),
	)
}
