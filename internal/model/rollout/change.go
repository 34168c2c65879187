package rollout

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/resource"
)

// Change returns a file with all of a rollout's change but its version, or else why the rollout is not for this file.
func Change(s resource.RolloutSpec, file cluster.Spec) (changed cluster.Spec, skipped string, problems document.Problems) {
	changed = cluster.Clone(file)
	if len(s.Patch) > 0 {
		merged, err := jsonpatch.MergePatch(document.TreeOf(file).JSON(), s.Patch)
		if err != nil {
			return file, "", document.Problems{{Field: "patch", Message: err.Error()}}
		}
		changed, problems = document.Decode[cluster.Spec](merged)
		changed.Name, changed.Organization = file.Name, file.Organization
	}
	if changed.TemplateRevision = cmp.Or(s.TemplateRevision, changed.TemplateRevision); s.Addon.Name != "" {
		i := slices.IndexFunc(changed.Addons, func(a cluster.Addon) bool { return a.Name == s.Addon.Name && a.Helm != nil && !a.Disabled })
		if i < 0 {
			return file, "its file has no Helm add-on " + s.Addon.Name, problems
		}
		changed.Addons[i].Helm.Version = s.Addon.Version
	}
	problems.Merge(cluster.Validate(changed))
	return changed, "", problems
}

// VersionEdit returns the edit that has a file allow a version. Where it does already, the edit changes nothing, and is there
// for Conflict to see that a person has chosen another version since.
func VersionEdit(file cluster.Spec, version string) document.Edit {
	edit := document.Edit{Path: document.Path{"version"}}
	edit.Before, _ = document.TreeOf(file).Get(edit.Path)
	edit.After, _ = document.TreeOf(cluster.Spec{Version: cluster.VersionFor(file.Version, version)}).Get(edit.Path)
	return edit
}

// treeOf gives a file with no add-ons an empty list of them, so that each add-on is an edit of its own. To have no pools
// is not the same as to have an empty list.
func treeOf(file cluster.Spec) document.Tree {
	tree := document.TreeOf(file)
	if len(file.Addons) == 0 {
		tree.Apply([]document.Edit{{Path: document.Path{"addons"}, After: []byte("[]")}})
	}
	return tree
}

// Diff returns the edits that turn one file into another.
func Diff(from, to cluster.Spec) []document.Edit { return treeOf(from).Diff(treeOf(to)) }

// Undone returns a field that has been changed again since edits were made, or nothing. A version can only go on.
func Undone(file cluster.Spec, edits []document.Edit) string {
	edited, _ := Edited(file, edits)
	edited.Version = file.Version
	if missing := Diff(file, edited); len(missing) > 0 {
		return missing[0].Path.String()
	}
	return ""
}

// Edited returns a file with edits made.
func Edited(file cluster.Spec, edits []document.Edit) (cluster.Spec, document.Problems) {
	tree := treeOf(file)
	tree.Apply(edits)
	return cluster.Parse(tree.JSON())
}

// A Record is the edits that one rollout, or one automatic patch, has made to a cluster's file.
type Record struct {
	By    string
	At    time.Time
	Edits []document.Edit
}

// madeBy returns who has given a field a value, among records that are newest first.
func madeBy(records []Record, path document.Path, value []byte) string {
	for _, r := range records {
		if slices.ContainsFunc(r.Edits, func(e document.Edit) bool { return slices.Equal(e.Path, path) && bytes.Equal(e.After, value) }) {
			return r.By
		}
	}
	return ""
}

// Conflict returns a field that a person has changed since the edits were planned, or nothing.
// What an earlier rollout or an automatic patch has set meanwhile is no conflict.
func Conflict(file cluster.Spec, edits []document.Edit, planned time.Time, records []Record) string {
	tree := treeOf(file)
	records = slices.DeleteFunc(slices.Clone(records), func(r Record) bool { return r.At.Before(planned) })
	for _, e := range edits {
		value, settable := tree.Get(e.Path)
		if !settable || !bytes.Equal(value, e.Before) && !bytes.Equal(value, e.After) && madeBy(records, e.Path, value) == "" {
			return e.Path.String()
		}
	}
	return ""
}

// Overtaken returns the fields that a file still has as they were before a rollout, where the cluster has what a rollout gave it.
// Any other value is a person's new choice.
func Overtaken(file, current cluster.Spec, records []Record) []resource.Overtaken {
	if len(records) == 0 {
		return nil
	}
	given, has := treeOf(file), treeOf(current)
	var found []resource.Overtaken
	for _, r := range records {
		for _, e := range r.Edits {
			value, settable := given.Get(e.Path)
			now, _ := has.Get(e.Path)
			if !settable || !bytes.Equal(value, e.Before) || bytes.Equal(value, now) || !isRecorded(records, e.Path, now) {
				continue
			}
			edit := document.Edit{Path: e.Path, Before: value, After: now}
			given.Apply([]document.Edit{edit})
			found = append(found, resource.Overtaken{By: cmp.Or(madeBy(records, e.Path, now), r.By), Edit: edit})
		}
	}
	return found
}

// isRecorded reports whether a field's value comes from the records: from an edit of it, or of a part of it.
func isRecorded(records []Record, path document.Path, value []byte) bool {
	return madeBy(records, path, value) != "" || slices.ContainsFunc(records, func(r Record) bool {
		return slices.ContainsFunc(r.Edits, func(e document.Edit) bool {
			return len(e.Path) > len(path) && slices.Equal(e.Path[:len(path)], path)
		})
	})
}

// Describe says what a file would undo, and how to bring it up to date.
func Describe(all []resource.Overtaken) string {
	var parts []string
	for i, o := range all[:min(len(all), 5)] {
		who := "an automatic patch has changed "
		if name, isRollout := strings.CutPrefix(o.By, contract.RolloutRequester); i > 0 && o.By == all[i-1].By {
			who = ""
		} else if isRollout {
			who = "the rollout " + name + " has changed "
		}
		parts = append(parts, who+o.Edit.String())
	}
	return "this file is out of date: " + strings.Join(parts, ", and ") + ". Bring it up to date, as slipway rollout sync -f FILE does"
}

// DescribeOvertaken is Describe for a file that could be applied as it is.
func DescribeOvertaken(all []resource.Overtaken) string {
	return Describe(all) + ". If you mean to go back, give apply --revert-rollouts, or revert_rollouts in Terraform"
}
