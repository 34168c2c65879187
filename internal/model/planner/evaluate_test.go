package planner_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/deploy"
	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/planner"
)

// change evaluates a file for a cluster that has a status and an earlier file, or with no status, for a new one.
func change(t *testing.T, status cluster.Status, before, after string) (planner.Plan, document.Problems) {
	t.Helper()
	templates, err := catalog.Open(deploy.Templates(), "", "")
	require.NoError(t, err)
	template, err := templates.Get("hosts")
	require.NoError(t, err)
	facts := planner.Facts{ID: "id", Template: template}
	if status != "" {
		spec, problems := cluster.Parse([]byte("name: a\n" + before))
		earlier, problems := planner.Evaluate(spec, problems, facts)
		require.Empty(t, problems)
		facts.Status, facts.Offer.Before = status, &cluster.History{Asked: spec, Wanted: earlier.Resolved, Current: &earlier.Resolved}
	}
	spec, problems := cluster.Parse([]byte("name: a\n" + after))
	return planner.Evaluate(spec, problems, facts)
}

func TestStepsNameTheirAddons(t *testing.T) {
	chart := func(version, values string) string {
		return fmt.Sprintf("{name: metrics, helm: {repository: 'https://127.0.0.1', chart: metrics, version: %s, values: {%s}}}",
			version, values)
	}
	plain := func(name string) string {
		return fmt.Sprintf("{name: %s, manifest: '{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}}'},", name)
	}
	for _, c := range []struct{ before, after, want string }{
		{"", chart("1.2.3", ""), "Install the add-on metrics 1.2.3"},
		{chart("1.9.0", ""), chart("1.10.0", ""), "Upgrade the add-on metrics from 1.9.0 to 1.10.0"},
		{chart("1.10.0", ""), chart("1.9.0", ""), "Downgrade the add-on metrics from 1.10.0 to 1.9.0"},
		{chart("1.2.3", ""), chart("1.2.3", "a: b"), "Reconfigure the add-on metrics"},
		{chart("1.2.3", ""), plain("b"), "Install the add-on b; uninstall the add-on metrics"},
		{
			plain("a") + plain("b"), plain("c") + plain("d") + plain("e"),
			"Install the add-on c; install the add-on d; install the add-on e; change 2 more",
		},
	} {
		plan, problems := change(t, cluster.Running, "addons: ["+c.before+"]", "addons: ["+c.after+"]")
		require.Empty(t, problems)
		require.Len(t, plan.Steps, 1)
		assert.Equal(t, c.want, plan.Steps[0].Summary)
	}
}

func TestALoneControlPlaneIsReplacedOnlyBehindAnEndpoint(t *testing.T) {
	const pinned = "\nupdateStrategy: replace\ncontrolPlane: {nodeLocalBalancer: false}"
	_, problems := change(t, cluster.Running, "version: 1.33"+pinned, "version: 1.34"+pinned)
	assert.True(t, problems.Concern("controlPlane.endpoint"), "%v", problems)

	const endpoint = "\nupdateStrategy: replace\ncontrolPlane: {endpoint: '127.0.0.1:6443'}"
	plan, problems := change(t, cluster.Running, "version: 1.33"+endpoint, "version: 1.34"+endpoint)
	require.Empty(t, problems)
	require.Len(t, plan.Steps, 2)
	assert.True(t, plan.Steps[0].Replaces)
	assert.Equal(t, map[string]int{"control-plane": 2}, plan.Steps[0].Hosts, "it needs a spare")
	assert.Equal(t, []string{"control-plane"}, plan.Steps[0].Trials)
}

func TestTheSameFileOnlyFinishesAFailedUpdate(t *testing.T) {
	plan, problems := change(t, cluster.Running, "", "")
	require.Empty(t, problems)
	assert.Empty(t, plan.Steps)

	plan, problems = change(t, cluster.UpdateError, "", "")
	require.Empty(t, problems)
	require.Len(t, plan.Steps, 1)
	assert.True(t, plan.Steps[0].Resumes)
}

func TestEveryProblemIsFoundAtOnce(t *testing.T) {
	_, problems := change(t, "", "", "version: 1.20\ncontrolPlane: {count: 2}\npols: []\nvariables: {SIZ: a}")
	assert.Len(t, problems, 4, "%v", problems)
}
