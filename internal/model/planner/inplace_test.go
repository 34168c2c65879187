package planner_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/deploy"
	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/planner"
)

func describe(plan planner.Plan) []string {
	var steps []string
	for _, s := range plan.Steps {
		words := slices.Concat(s.InPlace, s.Components)
		for i, set := range []bool{s.Replaces && !s.Resumes, s.Drain > 0, s.APIDowntime, len(s.Hosts) > 0} {
			if set {
				words = append(words, []string{"replaces", "drains", "away", "hosts"}[i])
			}
		}
		steps = append(steps, strings.Join(words, " "))
	}
	return steps
}

func TestWhatAChangeRestarts(t *testing.T) {
	const (
		all    = "control-plane etcd kube-apiserver kube-controller-manager kube-scheduler kubelet"
		api    = "control-plane kube-apiserver kubelet away"
		pinned = "controlPlane: {nodeLocalBalancer: false}"
	)
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{"version: 1.33.4", "version: 1.34.3", []string{all + " drains away", "workers kubelet"}},
		{"version: 1.34.0", "version: 1.34.3", []string{all + " away", "workers kubelet"}},
		{
			"version: 1.33.4\npools: [{name: a, count: 2}]\ncontrolPlane: {count: 3}",
			"version: 1.34.3\npools: [{name: a, count: 2}]\ncontrolPlane: {count: 3}", []string{all + " drains", "a kubelet drains"},
		},
		{"", "controlPlane: {certSANs: [a.test]}", []string{api}},
		{"", "oidc: {issuer: 'https://127.0.0.1', clientID: a}", []string{api}},
		{"", "controlPlane: {schedulerArgs: {v: 2}}", []string{"control-plane kube-scheduler kubelet"}},
		{"", "controlPlane: {etcdArgs: {log-level: warn}}", []string{"control-plane etcd kube-apiserver kubelet away"}},
		{"", "kubeletArgs: {v: 2}", []string{"control-plane kubelet", "workers kubelet"}},
		{"", "controlPlane: {schedulable: true, labels: {a: b}}", []string{"control-plane"}},
		{"", "pools: [{name: workers, labels: {a: b}, taints: [{key: a, effect: NoSchedule}]}]", []string{"workers"}},
		{"", "controlPlane: {count: 3}", []string{"hosts"}},
		{
			pinned, "controlPlane: {nodeLocalBalancer: true, count: 3}",
			[]string{"control-plane workers kube-apiserver kubelet away", "hosts"},
		},
		{"updateStrategy: replace", "pools: [{name: workers, labels: {a: b}}]", []string{"replaces hosts"}},
		{
			"", "patches: [{target: {kind: KubeadmConfigTemplate}, patch: 'spec: {template: {spec: {preKubeadmCommands: [date]}}}'}]",
			[]string{"replaces hosts"},
		},
	} {
		plan, problems := change(t, cluster.Running, c.before, c.after)
		require.Empty(t, problems, c.after)
		assert.Equal(t, c.want, describe(plan), c.after)
	}
}

func TestAnUpgradeInPlaceGoesThroughEachMinorVersion(t *testing.T) {
	templates, err := catalog.Open(deploy.Templates(), "", "")
	require.NoError(t, err)
	template, err := templates.Get("hosts")
	require.NoError(t, err)
	facts := planner.Facts{ID: "id", Template: template}
	facts.Offer.Published.Versions = []string{"v1.34.3", "v1.35.1"}
	spec := cluster.Spec{Name: "a", Version: "v1.33.4"}
	first, problems := planner.Evaluate(spec, nil, facts)
	require.Empty(t, problems)

	facts.Status, facts.Offer.Before = cluster.Running, &cluster.History{Asked: spec, Wanted: first.Resolved, Current: &first.Resolved}
	plan, problems := planner.Evaluate(cluster.Spec{Name: "a", Version: "v1.36.0"}, nil, facts)
	require.Empty(t, problems)
	var route []string
	for _, step := range plan.Steps {
		require.Len(t, step.InPlace, 1, step.Summary)
		route = append(route, step.InPlace[0]+" "+step.After.Nodes[step.InPlace[0]].Config.Version)
	}
	assert.Equal(t, []string{
		"control-plane v1.34.3", "workers v1.34.3", "control-plane v1.35.1", "workers v1.35.1", "control-plane v1.36.0", "workers v1.36.0",
	}, route)
}

func TestTheBalancerCannotBeTurnedOff(t *testing.T) {
	_, problems := change(t, cluster.Running, "", "controlPlane: {nodeLocalBalancer: false}")
	assert.True(t, problems.Concern("controlPlane.nodeLocalBalancer"), "%v", problems)
	_, problems = change(t, cluster.Running, "controlPlane: {nodeLocalBalancer: false}", "controlPlane: {count: 3}")
	assert.True(t, problems.Concern("controlPlane.nodeLocalBalancer"), "growing does not turn it on: %v", problems)
}
