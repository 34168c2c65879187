package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/slipway/slipway/internal/cluster"
)

// Diff returns how the manifests and add-ons differ between two outputs, in unified format.
func Diff(before, after Output) string {
	old, updated := before.texts(), after.texts()
	paths := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(updated)))
	slices.Sort(paths)
	var out strings.Builder
	for _, path := range slices.Compact(paths) {
		if old[path] == updated[path] {
			continue
		}
		diff := difflib.UnifiedDiff{
			A: slices.Collect(strings.Lines(old[path])), B: slices.Collect(strings.Lines(updated[path])),
			FromFile: "a/" + path, ToFile: "b/" + path, Context: 2,
		}
		if old[path] == "" {
			diff.FromFile = "/dev/null"
		} else if updated[path] == "" {
			diff.ToFile = "/dev/null"
		}
		_ = difflib.WriteUnifiedDiff(&out, diff)
	}
	return out.String()
}

func (o Output) texts() map[string]string {
	files, _ := o.Files(cluster.Spec{})
	texts := map[string]string{}
	for _, file := range files {
		if strings.Contains(file.Path, "/") {
			texts[file.Path] = string(file.Content)
		}
	}
	return texts
}
