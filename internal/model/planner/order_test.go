package planner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slipway/slipway/dev/seeded"
	"github.com/slipway/slipway/internal/model/cluster"
)

func offer() cluster.Offer {
	return cluster.Offer{Template: cluster.Rules{Revision: "r1", Provider: cluster.HostsProvider, Releases: cluster.Releases{
		DefaultChannel: "stable",
		Channels: map[string][]string{
			"stable": {"v1.30.2", "v1.30.10", "v1.31.4", "v1.32.1"},
			"rapid":  {"v1.32.5", "v1.33.0", "v1.35.0"},
		},
	}}}
}

func resolve(t require.TestingT, file string, o cluster.Offer) cluster.Resolved {
	r, problems := cluster.Resolve(parse(t, file), o)
	require.Empty(t, problems, file)
	return r
}

// running returns an offer for a cluster that runs as a file says.
func running(t require.TestingT, file string) cluster.Offer {
	o := offer()
	r := resolve(t, file, o)
	o.Before = &cluster.History{Asked: parse(t, file), Wanted: r, Current: &r}
	return o
}

func parse(t require.TestingT, file string) cluster.Spec {
	spec, problems := cluster.Parse([]byte(file))
	require.Empty(t, problems, file)
	return spec
}

func TestTheOrderOfAChange(t *testing.T) {
	file := func(count int, rest string) string {
		return fmt.Sprintf("{name: a, controlPlane: {endpoint: 'api:6443', count: %d}, %s}", count, rest)
	}
	for _, c := range []struct {
		from, to string
		want     []string
	}{
		{file(1, ""), file(1, "pools: [{name: workers, count: 1}]"), nil},
		{file(1, ""), file(1, "description: x, labels: {a: b}"), []string{"Change description, labels"}},
		{file(1, ""), file(1, "pools: [{name: workers, min: 1, max: 4}]"), []string{"Scale the pool workers from 1 to 1–4"}},
		{
			file(1, ""), file(3, "connection: gateway"),
			[]string{"Connect the hosts through the gateway", "Scale the control plane from 1 to 3"},
		},
		{file(1, ""), file(1, "addons: [{name: x, manifest: y}]"), []string{"Change the add-ons"}},
		{
			file(1, ""), file(1, "kubeletArgs: {v: 2}"), []string{
				"Reconfigure the control plane and the infrastructure", "Reconfigure the pool workers",
			},
		},
		{
			file(3, "pools: [{name: old}, {name: big, count: 3}]"), file(1, "pools: [{name: big}, {name: new, count: 2}]"),
			[]string{
				"Add the pool new of 2", "Scale the pool big from 3 to 1", "Remove the pool old", "Scale the control plane from 3 to 1",
			},
		},
		{
			file(1, "version: 1.30.2, pools: [{name: a}, {name: b}]"),
			file(3, "version: 1.32, pools: [{name: a}, {name: b}], addons: [{name: x, manifest: y}]"),
			[]string{
				"Scale the control plane from 1 to 3",
				"Upgrade the control plane from v1.30.2 to v1.31.4",
				"Upgrade the pool a from v1.30.2 to v1.31.4", "Upgrade the pool b from v1.30.2 to v1.31.4",
				"Upgrade the control plane from v1.31.4 to v1.32.1",
				"Upgrade the pool a from v1.31.4 to v1.32.1", "Upgrade the pool b from v1.31.4 to v1.32.1",
				"Change the add-ons",
			},
		},
	} {
		o := running(t, c.from)
		var summaries []string
		for _, step := range order(*o.Before.Current, resolve(t, c.to, o)) {
			summaries = append(summaries, step.Summary)
		}
		assert.Equal(t, c.want, summaries, c.to)
	}
}

func TestAFailedUpgradeCanBeTakenBack(t *testing.T) {
	const file = "{name: a, controlPlane: {endpoint: 'api:6443'}, version: %s}"
	o := running(t, fmt.Sprintf(file, "1.30.2"))
	before := o.Before.Current
	wanted := resolve(t, fmt.Sprintf(file, "1.31"), o)
	begun := order(*before, wanted)[0].State
	o.Before = &cluster.History{Asked: parse(t, fmt.Sprintf(file, "1.31")), Wanted: wanted, Current: &begun, Running: before}

	steps := order(begun, resolve(t, fmt.Sprintf(file, "1.30"), o))
	require.Len(t, steps, 1, "no pool is touched")
	assert.Equal(t, "Roll the control plane back from v1.31.4 to v1.30.2", steps[0].Summary)

	_, problems := cluster.Resolve(parse(t, fmt.Sprintf(file, "1.30.10")), o)
	assert.ErrorContains(t, problems, "cannot be downgraded", "only the version that still runs")
}

func anyFile(t *rapid.T, versions []string) string {
	var pools []string
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 3, rapid.ID).Draw(t, "pools") {
		size := rapid.SampledFrom([]string{"count: 0", "count: 2", "count: 5", "min: 1, max: 3"}).Draw(t, "size")
		pools = append(pools, fmt.Sprintf("{name: %s, %s, labels: {l: v%d}}", name, size, rapid.IntRange(0, 1).Draw(t, "label")))
	}
	return fmt.Sprintf(
		"{name: a, version: %s, description: d%d, controlPlane: {endpoint: 'api:1', count: %d}, kubeletArgs: {v: %d}, pools: [%s]}",
		rapid.SampledFrom(versions).Draw(t, "version"), rapid.IntRange(0, 1).Draw(t, "description"),
		rapid.SampledFrom([]int{1, 3, 5}).Draw(t, "count"), rapid.IntRange(0, 1).Draw(t, "arg"), strings.Join(pools, ", "))
}

// TestPlansAreSafe also plans again from the middle of a plan, as a retry does.
func TestPlansAreSafe(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		o := running(t, anyFile(t, []string{"1.30.2", "1.30", "1.31"}))
		file := anyFile(t, []string{"1.31", "1.32", "1.33"})
		for range 2 {
			at, to := *o.Before.Current, resolve(t, file, o)
			steps := order(at, to)
			for _, step := range steps {
				checkStep(t, at, step)
				at = step.State
			}
			require.True(t, cluster.Same(at, to), "the last step ends at the file")
			require.Empty(t, order(at, to))
			if len(steps) > 0 {
				o.Before = &cluster.History{Asked: parse(t, file), Wanted: to, Current: new(rapid.SampledFrom(steps).Draw(t, "stop").State)}
			}
		}
	})
}

func checkStep(t *rapid.T, before cluster.Resolved, step stage) {
	minor := func(version string) int { return int(semver.MustParse(version).Minor()) }
	after := step.State
	require.Contains(t, []int{0, 1}, minor(after.Version)-minor(before.Version), step.Summary)
	if step.Role != cluster.ControlPlaneRole {
		require.True(t, before.Version == after.Version && cluster.Same(before.ControlPlane, after.ControlPlane), step.Summary)
	}
	for _, pool := range after.Pools {
		require.False(t, cluster.Older(after.Version, pool.Version), step.Summary)
		require.LessOrEqual(t, minor(after.Version)-minor(pool.Version), 1, step.Summary)
		if i := before.PoolIndex(pool.Name); pool.Name != step.Role {
			require.True(t, i >= 0 && cluster.Same(before.Pools[i], pool), "%q changes the pool %s", step.Summary, pool.Name)
		}
	}
}
