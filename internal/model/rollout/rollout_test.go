package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slipway/slipway/dev/seeded"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/resource"
)

func TestWhatIsNoRollout(t *testing.T) {
	for fields, want := range map[string]string{
		"version: 1.30": "selector: give either", "all: true": "changes nothing", "all: true, version: new": "not a version",
		"all: true, addon: {name: a}": "addon.version: is required", "all: true, patch: [a]": "must be a mapping",
		"all: true, patch: {lables: {}}": `patch.lables: unknown field; did you mean "labels"`, "all: true, patch: {name: b}": "name or",
		"all: true, patch: {version: 1.30}": "belongs outside", "all: true, version: 1.30, soak: 31d": "soak:",
		"all: true, version: 1.30, waves: [{count: 1, percent: 5}]":      "waves[0]: must have one of",
		"all: true, version: 1.30, waves: [{percent: 101}]":              "waves[0]: must have one of",
		"all: true, version: 1.30, waves: [{count: 1, approvers: ['']}]": "waves[0].approvers",
	} {
		_, problems := Parse([]byte("{name: a, " + fields + "}"))
		assert.ErrorContains(t, problems.Err(), want, fields)
	}
}

func sizes(t *testing.T, text string, count int) string {
	t.Helper()
	specs, err := ParseWaves(text)
	require.NoError(t, err)
	members := make([]map[string]string, count)
	members[count-1] = map[string]string{"env": "test"}
	waves, numbers, _ := Divide(resource.RolloutSpec{Waves: specs}, members)
	counts := make([]int, len(waves))
	for _, number := range numbers {
		counts[number-1]++
	}
	return fmt.Sprint(counts)
}

func TestWaves(t *testing.T) {
	assert.Equal(t, "[1 7 53]", sizes(t, "", 61))
	assert.Equal(t, "[1]", sizes(t, "", 1))
	assert.Equal(t, "[5 5]", sizes(t, "50%, 50%", 10))
	assert.Equal(t, "[1 2 7]", sizes(t, "env=test,env=none,2", 10))
	_, _, warnings := Divide(resource.RolloutSpec{Waves: []resource.WaveSpec{{Count: 1}, {Count: 1, Approvers: []string{"a"}}}},
		make([]map[string]string, 1))
	assert.Contains(t, fmt.Sprint(warnings), "approval is never asked for")
	_, err := ParseWaves("1,,2")
	assert.Error(t, err)
}

func TestEveryMemberHasOneWaveAndNoApprovalIsLost(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		label := rapid.SampledFrom([]map[string]string{{"env": "a"}, {"env": "b"}})
		var spec resource.RolloutSpec
		for range rapid.IntRange(1, 5).Draw(t, "waves") {
			spec.Waves = append(spec.Waves, rapid.SampledFrom([]resource.WaveSpec{
				{Count: 1}, {Count: 4}, {Percent: 1}, {Percent: 50}, {Selector: label.Draw(t, "selector")},
			}).Draw(t, "wave"))
		}
		spec.Waves[0].Approvers = []string{"someone"}
		members := rapid.SliceOfN(label, 1, 20).Draw(t, "members")
		waves, numbers, _ := Divide(spec, members)
		require.NotContains(t, numbers, 0)
		require.Equal(t, []string{"someone"}, waves[0].Approvers)
		for i, w := range waves {
			require.Equal(t, i+1, w.Number)
			require.Contains(t, numbers, w.Number)
		}
	})
}

func file(t *testing.T, fields string) cluster.Spec {
	t.Helper()
	spec, problems := cluster.Parse([]byte("{name: a, " + fields + "}"))
	require.Empty(t, problems)
	return spec
}

func withChart(version string) string {
	return "addons: [{name: db, helm: {repository: 'https://charts.example', chart: db, version: " + version + "}}]"
}

func editsOf(t *testing.T, change, from string) []document.Edit {
	t.Helper()
	spec, problems := Parse([]byte("{name: r, all: true, " + change + "}"))
	require.Empty(t, problems)
	changed, skipped, problems := Change(spec, file(t, from))
	require.Empty(t, skipped+problems.Error())
	return Diff(file(t, from), changed)
}

func TestANewerEditIsAConflict(t *testing.T) {
	edits := editsOf(t, "addon: {name: db, version: 2.0.0}, patch: {labels: {tier: 1.30}}", withChart("1.0.0"))
	const version = "addons[db].helm.version"
	planned := time.Now()
	for fields, want := range map[string]string{
		withChart("1.0.0"): "", withChart("2.0.0"): "", withChart("1.0.0") + ", labels: {own: x}, description: new": "",
		withChart("1.5.0"): version, "": version, withChart("1.0.0") + ", labels: {tier: other}": "labels.tier",
	} {
		assert.Equal(t, want, Conflict(file(t, fields), edits, planned, nil), fields)
	}
	earlier := []Record{{By: "rollout:earlier", Edits: editsOf(t, "addon: {name: db, version: 1.5.0}", withChart("1.0.0"))}}
	assert.Equal(t, version, Conflict(file(t, withChart("1.5.0")), edits, planned, earlier), "a person has gone back to an old value")
	earlier[0].At = planned.Add(time.Second)
	assert.Empty(t, Conflict(file(t, withChart("1.5.0")), edits, planned, earlier))
	assert.Equal(t, version, Undone(file(t, withChart("1.0.0")+", labels: {tier: 1.30}"), edits))
	changed, _ := Edited(file(t, withChart("1.0.0")+", labels: {own: x}"), edits)
	assert.Equal(t, file(t, withChart("2.0.0")+", labels: {own: x, tier: 1.30}"), changed)

	pinned := []document.Edit{VersionEdit(file(t, "version: 1.34"), "v1.34.3")}
	assert.Empty(t, Conflict(file(t, "version: 1.34"), pinned, planned, nil))
	assert.Equal(t, "version", Conflict(file(t, "version: v1.34.0"), pinned, planned, nil))
}

func TestAFileKeepsItsWayOfNamingAVersion(t *testing.T) {
	for asked, want := range map[string]string{
		"": "", "1.34": "1.34", "1.33": "1.34", "v1.33": "v1.34", "v1.34.0": "v1.34.3", "1.33.4": "1.34.3",
	} {
		assert.Equal(t, want, cluster.VersionFor(asked, "v1.34.3"), asked)
	}
}

func TestOvertaken(t *testing.T) {
	records := []Record{
		{By: "rollout:second", Edits: editsOf(t, "addon: {name: db, version: 3.0.0}", withChart("2.0.0"))},
		{By: "rollout:first", Edits: editsOf(t, "patch: {"+withChart("2.0.0")+"}", "")},
	}
	for _, c := range []struct{ file, cluster, want string }{
		{withChart("3.0.0"), withChart("3.0.0"), ""},
		{withChart("4.0.0"), withChart("3.0.0"), ""},
		{withChart("2.0.0"), withChart("3.0.0"), "the rollout second has changed addons[db].helm.version from 2.0.0 to 3.0.0"},
		{"", withChart("3.0.0"), "the rollout first has changed addons[db] from nothing"},
		// A person has since chosen another version, or has gone back.
		{withChart("2.0.0"), withChart("5.0.0"), ""},
		{withChart("2.0.0"), withChart("2.0.0"), ""},
	} {
		found := Overtaken(file(t, c.file), file(t, c.cluster), records)
		if c.want == "" {
			assert.Empty(t, found, c)
		} else if assert.Len(t, found, 1, c) {
			assert.Contains(t, Describe(found), c.want)
			synced, _ := Edited(file(t, c.file), []document.Edit{found[0].Edit})
			assert.Equal(t, file(t, c.cluster), synced)
		}
	}
}

func TestAnOldFileWithAnAddonOfItsOwnIsOvertaken(t *testing.T) {
	const own = "addons: [{name: local-path}]"
	records := []Record{{By: "rollout:a", Edits: editsOf(t, "patch: {"+withChart("1.0.0")+"}", "")}}
	assert.Len(t, Overtaken(file(t, own), file(t, withChart("1.0.0")), records), 1)

	synced, err := document.Rewrite([]byte("name: a\n"), records[0].Edits)
	require.NoError(t, err)
	got, _ := cluster.Parse(synced)
	assert.Equal(t, file(t, withChart("1.0.0")), got)
}

func FuzzParse(f *testing.F) {
	f.Add("{name: a, all: true, patch: {labels: {a: null}}, waves: [{percent: 5}]}")
	f.Fuzz(func(t *testing.T, text string) {
		if spec, problems := Parse([]byte(text)); len(problems) == 0 {
			_, _, _ = Change(spec, cluster.Spec{Name: "a"})
			_, numbers, _ := Divide(spec, make([]map[string]string, 3))
			require.NotContains(t, numbers, 0)
		}
	})
}

func FuzzParseWaves(f *testing.F) {
	f.Add("1,a=b,10%")
	f.Fuzz(func(t *testing.T, text string) {
		if waves, err := ParseWaves(text); err == nil && text != "" {
			require.Len(t, waves, strings.Count(text, ",")+1)
		}
	})
}
