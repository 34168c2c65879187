package planner

import (
	"slices"

	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/render"
)

const recordOnly = "Record the new file, which changes no machine"

type evaluator struct {
	Facts

	templates map[string]catalog.Template
	addons    render.AddonCache
	problems  document.Problems
	// rewritten is set where the file differs from the last one, even if it means the same.
	rewritten bool
}

func (e *evaluator) render(state cluster.Resolved) render.Output {
	output, problems := render.Render(render.Input{ID: e.ID, Cluster: state, Templates: e.templates, Addons: e.addons})
	e.problems.Merge(problems)
	return output
}

func (e *evaluator) steps(v Plan, final render.Output) []Step {
	var at cluster.Resolved
	var before render.Output
	if e.Offer.Before != nil && e.Offer.Before.Current != nil {
		at = *e.Offer.Before.Current
		before = e.render(at)
	}
	if v.Building {
		step := Step{State: v.Resolved, Before: before, After: final, Change: FullChange("Build the cluster", v.Resolved, final)}
		step.DropsAddons = len(before.Addons) > 0
		_, step.Dropped = changedAddons(before.Addons, final.Addons)
		if v.Resolved.OwnHosts() {
			step.Hosts = v.Resolved.Sizes()
		}
		step.Trials = trialsOf(step)
		e.checkPinned(step)
		return []Step{step}
	}
	steps := addonsLast(e.plan(at, v.Resolved, before))
	if len(steps) == 0 && e.rewritten {
		steps = []Step{{Change: contract.Change{Summary: recordOnly}, State: v.Resolved, Before: before, After: final}}
	}
	if e.Status == cluster.UpdateError {
		return e.reconnectFirst(resume(at, before, steps))
	}
	return steps
}

// reconnectFirst has a recovery wait for its machines only once the cluster can be reached as its file now says.
func (e *evaluator) reconnectFirst(steps []Step) []Step {
	first := &steps[0]
	if len(steps) == 1 || !steps[1].Reconnects {
		first.Reconnects = first.State.OwnHosts() && (first.State.Gateway() || e.Offer.Before.Asked.Connection != "")
		return steps
	}
	next := &steps[1]
	next.Roles, next.Machines, next.Kubeadm = first.Roles, first.Machines, first.Kubeadm
	first.Roles, first.Machines, first.Kubeadm = nil, 0, false
	return steps
}

func (e *evaluator) plan(at, to cluster.Resolved, before render.Output) []Step {
	var steps []Step
	planned := order(at, to)
	for i, p := range planned {
		step := e.describe(p, at, before)
		// A change of variables, for one, may mean nothing to a role. Its state rides with the next step.
		switch last := i == len(planned)-1; {
		case p.Role == "" || len(step.Roles) > 0 || !cluster.Same(before.Objects, step.After.Objects):
			steps = append(steps, step)
		case last && len(steps) > 0:
			steps[len(steps)-1].State, steps[len(steps)-1].After = step.State, step.After
		case last:
			step.Summary = recordOnly
			steps = append(steps, step)
		}
		at, before = p.State, step.After
	}
	return steps
}

// describe works out what a step takes, from how the manifests differ across it.
func (e *evaluator) describe(p stage, at cluster.Resolved, before render.Output) Step {
	step := Step{Change: contract.Change{Summary: p.Summary}, State: p.State, Before: before, After: e.render(p.State)}
	step.Reconnects = at.Gateway() != p.State.Gateway()
	was, is := at.Sizes()[p.Role], p.State.Sizes()[p.Role]
	digest, existed := before.Machines[p.Role]
	_, exists := step.After.Machines[p.Role]
	step.Replaces = existed && exists && digest != step.After.Machines[p.Role]
	if p.Role != "" && (step.Replaces || was != is || existed != exists) {
		step.Roles, step.Machines = []string{p.Role}, max(was, is)
	}
	switch {
	case p.State.OnBalancer() != at.OnBalancer():
		if !takeInPlace(&step, p.State.Roles()...) {
			e.problems.Add("controlPlane.nodeLocalBalancer", "cannot be turned on, since this template's nodes cannot change in place")
		}
	case step.Replaces && p.State.InPlace() && !e.replacing():
		step.Replaces = !takeInPlace(&step, p.Role)
	}
	needed := is
	// After a failed update, the control plane may never have left the state that the step goes back to.
	if step.Replaces && p.Role == cluster.ControlPlaneRole && is == 1 && e.Status != cluster.UpdateError {
		needed++
	}
	if p.State.OwnHosts() && (needed > was || step.Replaces) {
		step.Hosts = map[string]int{p.Role: needed}
	}
	addSharingPools(&step, p.Role)
	step.Trials = trialsOf(step)
	e.checkPinned(step)
	return step
}

// replacing reports whether a rollout that replaces machines may have been left halfway. Only another can follow that.
func (e *evaluator) replacing() bool {
	return e.Status == cluster.UpdateError && !e.Offer.Before.Current.InPlace()
}

// addSharingPools adds the pools that a step of the control plane replaces too, because they share a ClusterClass
// with it. Cluster API leaves a pool alone while its upgrade is still to come.
func addSharingPools(step *Step, role string) {
	for _, pool := range step.State.Pools {
		digest, existed := step.Before.Machines[pool.Name]
		if role == cluster.ControlPlaneRole && existed && digest != step.After.Machines[pool.Name] && pool.Version == step.State.Version {
			step.Roles, step.Machines, step.Replaces = append(step.Roles, pool.Name), step.Machines+pool.Size(), true
		}
	}
}

// trialsOf returns the roles whose new flags or new version a host should try first. What a role
// gets from the template alone is its author's to have tried.
func trialsOf(step Step) []string {
	state, before := step.State, step.Before.Values.Cluster
	if !state.OwnHosts() || slices.Contains(state.Hosts.Preflight.Skip, cluster.FlagsCheck) {
		return nil
	}
	var roles []string
	for _, role := range step.Roles {
		_, existed := step.Before.Machines[role]
		_, exists := step.After.Machines[role]
		upgraded := existed && cluster.Older(before.VersionOf(role), state.VersionOf(role))
		flagged := state.HasFlags(role) && (!existed || !cluster.Same(step.Before.Flags[role], step.After.Flags[role]))
		if exists && (upgraded || flagged) {
			roles = append(roles, role)
		}
	}
	return roles
}

// resume puts first a step that finishes what a failed operation had begun. It leaves out the roles
// that a later step takes up with no upgrade, so that a rollout that cannot finish can be
// corrected or reverted. The last step installs every add-on, since any may have been missed.
func resume(at cluster.Resolved, current render.Output, later []Step) []Step {
	first := Step{Change: FullChange("Finish the last change", at, current), State: at, Before: current, After: current, Resumes: true}
	if first.Addons, first.Replaces, first.Provisional = nil, true, len(later) > 0; first.Provisional {
		first.Summary = "Finish the last change, where this file agrees with it"
	}
	first.Roles = slices.DeleteFunc(first.Roles, func(role string) bool {
		i := slices.IndexFunc(later, func(s Step) bool { return slices.Contains(s.Roles, role) })
		return i >= 0 && (role != cluster.ControlPlaneRole || !cluster.Older(at.Version, later[i].State.Version))
	})
	if at.InPlace() || at.Pinned() {
		resumeInPlace(&first, later)
	}
	steps := append([]Step{first}, later...)
	last := &steps[len(steps)-1]
	changed := last.Addons
	last.Addons, last.DropsAddons = nil, true
	for _, addon := range last.After.Addons {
		again := contract.Addon{Name: addon.Name, Summary: addonSummary(nil, addon)}
		if i := slices.IndexFunc(changed, func(a contract.Addon) bool { return a.Name == addon.Name }); i >= 0 {
			again = changed[i]
		}
		last.Addons = append(last.Addons, again)
	}
	return steps
}

// FullChange returns the change that covers every role and add-on of a state.
func FullChange(summary string, state cluster.Resolved, output render.Output) contract.Change {
	change := contract.Change{Summary: summary, Roles: state.Roles()}
	for _, size := range state.Sizes() {
		change.Machines += size
	}
	for _, addon := range output.Addons {
		change.Addons = append(change.Addons, contract.Addon{
			Name: addon.Name, BeforeNodes: addon.BeforeNodes, Summary: addonSummary(nil, addon),
		})
	}
	return change
}

func (e *evaluator) checkPinned(step Step) {
	was, existed := step.Before.Machines[cluster.ControlPlaneRole]
	if !existed || !step.Before.Values.Cluster.Pinned() || len(step.InPlace) > 0 {
		return
	}
	way := "set controlPlane.nodeLocalBalancer: true, so that another host can take over"
	if !step.State.InPlace() {
		way = "set updateStrategy: inPlace, or " + way
	}
	switch building := cluster.NeverRan(e.Status); {
	case building && (step.State.OnBalancer() || was != step.After.Machines[cluster.ControlPlaneRole]):
		e.problems.Add("controlPlane", "cannot change until the cluster runs, since its endpoint is that host's own address")
	case was != step.After.Machines[cluster.ControlPlaneRole]:
		e.problems.Add("controlPlane.endpoint",
			"%q would replace the control plane, but the cluster's endpoint is that host's own address; %s", step.Summary, way)
	}
}
