package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

// A rolloutVerb is a command for a rollout.
type rolloutVerb struct{ verb, button, lead string }

var rolloutVerbs = []rolloutVerb{
	{resource.ApproveRollout, "Approve", "The wave that waits begins to change its clusters."},
	{resource.PauseRollout, "Pause", "It begins no more updates. Those that are under way run to their end."},
	{resource.ResumeRollout, "Resume", "It goes on with the clusters that are left."},
	{resource.RetryMembers, "Retry", "The clusters that have failed are tried again, and a halted rollout goes on."},
	{resource.SkipMember, "Skip", "The rollout leaves this cluster as it is now, and does not come back to it."},
	{resource.CancelRollout, "Cancel", "It ends once its running updates have, and cannot be resumed. It undoes nothing."},
}

func (c *Console) rolloutRoutes() {
	const rolloutPath = organizationPath + "/rollouts/{name}"
	c.page(organizationPath+"/rollouts", func(v *visit) (view, error) {
		rollouts, err := list[resource.Rollout](v, "listRollouts")
		freezes, freezesErr := all[resource.Freeze](v, "listFreezes")
		return view{title: "Rollouts", body: rolloutsPage(v, rollouts, freezes)}, cmp.Or(err, freezesErr)
	})
	c.page(rolloutPath, func(v *visit) (view, error) {
		r, err := get[resource.Rollout](v, "getRollout")
		members, membersErr := list[resource.Member](v, "listRolloutMembers", "state")
		return view{title: "Rollout " + r.Name, body: rolloutPage(v, r, members)}, cmp.Or(err, membersErr)
	})
	c.action(organizationPath+"/start-rollout", "startRollout", startRollout)
	for _, do := range rolloutVerbs {
		c.action(rolloutPath+"/"+do.verb, do.verb+"Rollout", do.form)
	}
	c.action(organizationPath+"/set-freeze", "setFreeze", setFreeze)
	c.action(organizationPath+"/freezes/{name}/delete", "deleteFreeze", func(v *visit) (form, error) {
		return form{
			title: "Lift the freeze " + v.name(), button: "Lift", back: v.at("rollouts"),
			lead:    []string{"Rollouts and automatic patches that wait for it go on."},
			command: v.command("freeze", "delete", v.name()), send: v.change(request{route: "deleteFreeze"}, v.at("rollouts")),
		}, nil
	})
}

// form takes the wave or the cluster from the address, so an approval is for the wave that its link was shown with.
func (do rolloutVerb) form(v *visit) (form, error) {
	r, err := get[resource.Rollout](v, "getRollout")
	back, wave, member := v.at("rollouts", v.name()), v.query("wave"), v.query("cluster")
	f := form{
		title:  do.button + when(wave != "", " wave "+wave+" of") + when(member != "", " "+member+" in") + " the rollout " + v.name(),
		button: do.button + when(do.verb == resource.CancelRollout, " the rollout"), back: back,
		lead: []string{"The change: " + changeOf(r.Spec) + ".", do.lead}, dangerous: do.verb == resource.CancelRollout,
		command: v.command("rollout", do.verb, v.name(), member, "--wave="+wave),
		send:    v.change(request{route: do.verb + "Rollout", query: url.Values{"wave": {wave}, "cluster": {member}}}, back),
	}
	if !isOpen(r) {
		f.refusal = failure.New(failure.WrongStatus, "The rollout is already %s.", r.State)
	} else if awaited := awaitedWave(r); awaited != nil && do.verb == resource.ApproveRollout {
		f.lead = append(f.lead, v.describeWave(r, *awaited)...)
	}
	return f, err
}

// describeWave says what an approver needs to know: which clusters the wave has, and how the earlier ones have gone.
func (v *visit) describeWave(r resource.Rollout, wave resource.Wave) []string {
	query := limit(1000)
	query.Set("state", string(resource.MemberPending))
	pending := getPart[resource.Page[resource.Member]](v, request{route: "listRolloutMembers", query: query}).value.Items
	pending = slices.DeleteFunc(pending, func(m resource.Member) bool { return m.Wave != wave.Number })
	names := namesOf(pending[:min(len(pending), 20)], func(m resource.Member) string { return m.Cluster })
	count := wave.Counts[resource.MemberPending]
	sentences := []string{fmt.Sprintf("Wave %d changes %s, %d at once: %s%s.",
		wave.Number, counted(count, "cluster"), wave.Parallel, strings.Join(names, ", "), when(count > len(names), " and more"))}
	for _, earlier := range r.Waves[:wave.Number-1] {
		sentences = append(sentences, fmt.Sprintf("Wave %d has %s: %s.", earlier.Number, earlier.State, earlier.Counts))
	}
	return sentences
}

const newRollout = `name: patch-1
selector: {env: prod}   # or all: true
version: "1.34"         # or addon: {name, version}, templateRevision, or patch
waves:
  - {count: 1, soak: 10m}
  - {percent: 10}
  - {percent: 100}      # a wave can also have parallel, and approvers
`

func startRollout(v *visit) (form, error) {
	file := v.filled(field{kind: fileField, name: "file", label: "The rollout's file", value: newRollout})
	return form{
		title: "Start a rollout", button: "Start", back: v.at("rollouts"), fields: []field{file}, subject: file.value,
		lead:    []string{"A rollout takes the clusters that have some labels through one change, in waves."},
		command: v.command("rollout", "start", "-f", "rollout.yaml"),
		plan: func() (planned, error) {
			r, err := call[resource.Rollout](v, request{route: "planRollout", body: []byte(file.value)})
			return planned{body: rolloutPlan(v, r), nothingToDo: len(r.Waves) == 0}, err
		},
		send: func() (outcome, error) {
			r, err := call[resource.Rollout](v, request{route: "startRollout", body: []byte(file.value)})
			return outcome{address: v.at("rollouts", r.Name)}, err
		},
	}, nil
}

func setFreeze(v *visit) (form, error) {
	const moment = "A date such as 2027-12-20, which means its start in UTC, or a time such as 2027-12-20T18:00:00+01:00."
	name, reason := v.line("name", "Name", nameHelp), v.line("reason", "Reason", "")
	from, until := v.line("from", "From", "If you leave it empty, the freeze begins now."), v.line("until", "Until", moment)
	freeze := resource.Freeze{Name: name.value, From: from.value, Until: until.value, Reason: reason.value}
	return form{
		title: "Declare a freeze", button: "Declare", back: v.at("rollouts"), fields: []field{name, from, until, reason},
		lead: []string{"While it lasts, no rollout or automatic patch disrupts any cluster. It replaces a freeze of the same name."},
		command: v.command("freeze", "set", cmp.Or(freeze.Name, "NAME"),
			"--from="+freeze.From, "--until="+cmp.Or(freeze.Until, "DATE"), "--reason="+freeze.Reason),
		send: v.change(request{route: "setFreeze", name: freeze.Name, body: encode(freeze)}, v.at("rollouts")),
	}, nil
}

// awaitedWave returns the wave that waits for an approval, if there is one.
func awaitedWave(r resource.Rollout) *resource.Wave {
	i := slices.IndexFunc(r.Waves, func(w resource.Wave) bool { return w.State == resource.AwaitingApproval })
	if i < 0 || !isOpen(r) {
		return nil
	}
	return &r.Waves[i]
}

func isOpen(r resource.Rollout) bool { return r.EndedAt == nil && r.State != resource.Cancelling }

func (v *visit) isApprover(w resource.Wave) bool {
	return slices.ContainsFunc(w.Approvers, func(name string) bool { return resource.Names(name, v.caller.Name) })
}

func maySkip(r resource.Rollout, m resource.Member) bool {
	return isOpen(r) && slices.Contains([]resource.MemberState{
		resource.MemberPending, resource.MemberWaiting, resource.MemberSoaking, resource.MemberFailed,
	}, m.State)
}

func messageOf(r resource.Rollout) string {
	if wave := awaitedWave(r); wave != nil && r.State == resource.RolloutRunning {
		return fmt.Sprintf("Wave %d waits for the approval of %s.", wave.Number, strings.Join(wave.Approvers, " or "))
	}
	return when(r.State == resource.RolloutRunning, "Waiting for ") + r.Message
}

func changeOf(spec resource.RolloutSpec) string {
	var patched map[string]json.RawMessage
	_ = json.Unmarshal(spec.Patch, &patched)
	return strings.Join(nonEmpty(
		when(spec.Version != "", "Kubernetes "+spec.Version),
		when(spec.Addon.Name != "", "the add-on "+spec.Addon.Name+" at "+spec.Addon.Version),
		when(spec.TemplateRevision != "", "the template's revision "+spec.TemplateRevision),
		when(len(spec.Patch) > 0, "a patch of "+strings.Join(slices.Sorted(maps.Keys(patched)), ", ")),
	), ", and ")
}

func total(counts resource.MemberCounts) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// settled counts the members for which there is nothing more to do.
func settled(counts resource.MemberCounts) int {
	return counts[resource.MemberSucceeded] + counts[resource.MemberSoaking] +
		counts[resource.MemberSkipped] + counts[resource.MemberRefused]
}
