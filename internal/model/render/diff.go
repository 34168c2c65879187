package render

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/slipway/slipway/internal/model/cluster"
)

// maxDiff bounds the product of two texts' numbers of lines, which is what comparing them can cost.
const maxDiff = 4_000_000

// Diff returns how the manifests and add-ons differ between two outputs, in unified format.
func Diff(before, after Output) string {
	old, updated := before.texts(after.Addons), after.texts(before.Addons)
	paths := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(updated)))
	slices.Sort(paths)
	var out strings.Builder
	for _, path := range slices.Compact(paths) {
		out.WriteString(DiffText(path, old[path], updated[path]))
	}
	return out.String()
}

// DiffText returns how one file differs, in unified format. A file that is empty counts as missing.
func DiffText(path, before, after string) string {
	if before == after {
		return ""
	}
	diff := difflib.UnifiedDiff{
		A: slices.Collect(strings.Lines(before)), B: slices.Collect(strings.Lines(after)),
		FromFile: "a/" + path, ToFile: "b/" + path, Context: 2,
	}
	if before == "" {
		diff.FromFile = "/dev/null"
	} else if after == "" {
		diff.ToFile = "/dev/null"
	}
	if len(diff.A)*len(diff.B) > maxDiff {
		return fmt.Sprintf("--- %s\n+++ %s\n(too long to compare: %d lines become %d)\n",
			diff.FromFile, diff.ToFile, len(diff.A), len(diff.B))
	}
	text, _ := difflib.GetUnifiedDiffString(diff)
	return text
}

// texts returns the files, but for the add-ons that are among unchanged.
func (o Output) texts(unchanged []cluster.Addon) map[string]string {
	o.Values = SiteValues{}
	o.Addons = slices.DeleteFunc(slices.Clone(o.Addons), func(addon cluster.Addon) bool {
		return slices.ContainsFunc(unchanged, func(other cluster.Addon) bool { return reflect.DeepEqual(addon, other) })
	})
	files, _ := o.Files(cluster.Spec{})
	texts := map[string]string{}
	for _, file := range files {
		if strings.Contains(file.Path, "/") {
			texts[file.Path] = string(file.Content)
		}
	}
	return texts
}
