package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/resource"
)

func (c *Console) fleetRoutes() { c.page(organizationPath, showFleet) }

// attentionRows is how many clusters the fleet's page names before it refers to the list.
const attentionRows = 5

type fleetData struct {
	summary   part[resource.Fleet]
	attention part[resource.Page[resource.Cluster]]
	rollouts  part[resource.Page[resource.Rollout]]
	clusters  part[resource.Page[resource.Cluster]]
}

var fleetFilters = []string{"search", "health", "status", "version", "label", "sort"}

func showFleet(v *visit) (view, error) {
	d := fleetData{clusters: getPart[resource.Page[resource.Cluster]](v, request{route: "listClusters", query: v.paging(fleetFilters...)})}
	// A filter that is mistyped is shown beside its form.
	if problem := d.clusters.problem; problem != nil && len(problem.Errors) == 0 {
		return view{}, problem
	}
	worst := limit(attentionRows)
	worst.Set("health", "attention")
	worst.Set("sort", "health")
	d.attention = getPart[resource.Page[resource.Cluster]](v, request{route: "listClusters", query: worst, slow: true})
	d.summary = getPart[resource.Fleet](v, request{route: "getFleet", slow: true})
	d.rollouts = getPart[resource.Page[resource.Rollout]](v, request{route: "listRollouts", query: limit(pageSize), slow: true})
	d.rollouts.value.Items = slices.DeleteFunc(d.rollouts.value.Items, func(r resource.Rollout) bool {
		return r.State != resource.Halted && awaitedWave(r) == nil
	})
	return view{title: "Clusters", body: fleetPage(v, d)}, nil
}

func (v *visit) filtered(filters []string) bool {
	return slices.ContainsFunc(filters, func(key string) bool { return key != "sort" && v.query(key) != "" })
}

// filter returns a field of a form that leads to the same page with another query.
func (v *visit) filter(name, label, unset string, options ...string) field {
	f := field{name: name, label: label, value: v.query(name), unset: unset}
	if len(options) > 0 {
		f.kind, f.options = choiceField, append([]string{""}, options...)
	}
	return f
}

func (v *visit) fleetFields() []field {
	return []field{
		v.filter("search", "Search", "Name or label"),
		v.filter("health", "Health", "Any",
			"attention", "healthy", "unhealthy", "degraded", "unreachable", "disconnected", "drifted", "unknown"),
		v.filter("status", "Status", "Any", asStrings(cluster.Statuses)...),
		v.filter("version", "Version", "1.34"),
		v.filter("label", "Label", "env=prod"),
		v.filter("sort", "Sort by", "name", "health", "version", "age"),
	}
}

// filterCommand returns the command that lists the same. Its flags have the filters' names.
func (v *visit) filterCommand(verb string, filters []string) string {
	return v.command(append([]string{verb}, namesOf(filters, func(key string) string { return "--" + key + "=" + v.query(key) })...)...)
}

// A minorRow is one minor version in the picture of versions.
type minorRow struct {
	kubeversion.Minor

	clusters int
}

// minorRows has the versions that run, and those that are still supported, newest first.
func minorRows(versions []resource.FleetVersion, now time.Time) []minorRow {
	var rows []minorRow
	for _, m := range kubeversion.Minors {
		if m.EndOfLife.After(now) {
			rows = append(rows, minorRow{Minor: m})
		}
	}
	for _, version := range versions {
		m, _ := kubeversion.Of(version.Version)
		i := slices.IndexFunc(rows, func(row minorRow) bool { return row.Name == m.Name })
		if m.Name == "" {
			continue
		} else if i < 0 {
			i, rows = len(rows), append(rows, minorRow{Minor: m})
		}
		rows[i].clusters += version.Clusters
	}
	slices.SortFunc(rows, func(a, b minorRow) int { return cluster.CompareVersions(b.Name, a.Name) })
	return rows
}

func (r minorRow) support() string { return string(kubeversion.SupportOf(r.Name, time.Now())) }

func (r minorRow) endOfLife() string {
	if r.Date() == "" {
		return r.support()
	} else if r.EndOfLife.After(time.Now()) {
		return "ends " + r.Date()
	}
	return "ended " + r.Date()
}

// timelineReach is how far the picture looks back, and how far ahead.
const timelineReach = 450 * 24 * time.Hour

// position is where the end of life lies in the picture, whose middle is today.
func (r minorRow) position() string {
	today := time.Now().Truncate(24 * time.Hour)
	return fmt.Sprintf("%.1f%%", min(max(50+50*float64(r.EndOfLife.Sub(today))/float64(timelineReach), 1), 100))
}
