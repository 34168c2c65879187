// Package rollout is what can be worked out about a rollout with no I/O: whether it is valid, its waves, what it
// changes in a cluster's file, and whether a file would undo that.
package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/resource"
)

// The limits of a rollout.
const (
	MaxMembers      = 20_000
	maxWaves        = 50
	maxParallel     = 1000
	maxApprovers    = 50
	maxSoak         = 30 * 24 * time.Hour
	defaultParallel = 4
)

// Parse reads a rollout's file, and returns every problem that needs no cluster to see.
func Parse(data []byte) (resource.RolloutSpec, document.Problems) {
	spec, problems := document.Decode[resource.RolloutSpec](data)
	problems.Merge(Validate(spec))
	return spec, problems
}

// Validate is the second half of Parse.
func Validate(s resource.RolloutSpec) document.Problems {
	p := cluster.ValidateName("name", s.Name)
	p.Merge(cluster.ValidateName("organization", cmp.Or(s.Organization, cluster.DefaultOrganization)))
	if p.Merge(cluster.ValidateLabels("selector", s.Selector)); s.All == (len(s.Selector) > 0) {
		p.Add("selector", "give either labels that choose the clusters, or all: true")
	}
	validateChange(s, &p)
	validatePace("", s.Parallel, s.Soak, &p)
	if s.MaxFailures < 0 {
		p.Add("maxFailures", "cannot be negative")
	}
	if len(s.Waves) > maxWaves {
		p.Add("waves", "has %d waves; the most is %d", len(s.Waves), maxWaves)
	}
	for i, w := range s.Waves {
		validateWave(fmt.Sprintf("waves[%d]", i), w, &p)
	}
	return p
}

func validateChange(s resource.RolloutSpec, p *document.Problems) {
	hasAddon := s.Addon != resource.AddonVersion{}
	if s.Version+s.TemplateRevision == "" && !hasAddon && len(s.Patch) == 0 {
		p.Add("version", "the rollout changes nothing; give version, addon, templateRevision or patch")
	}
	if s.Version != "" && !cluster.IsVersion(s.Version) {
		p.Add("version", "%q is not a version; write v1.34.3, or 1.34 for its newest patch", s.Version)
	}
	if hasAddon {
		if p.Merge(cluster.ValidateName("addon.name", s.Addon.Name)); s.Addon.Version == "" {
			p.AddCoded(document.Required, "addon.version", "is required")
		}
	}
	if len(s.Patch) == 0 {
		return
	} else if s.Patch[0] != '{' {
		p.Add("patch", "must be a mapping of the fields to change")
		return
	}
	patch, problems := document.Decode[cluster.Spec](s.Patch)
	for _, problem := range slices.Concat(problems, cluster.ValidateSecrets(patch)) {
		p.AddCoded(problem.Code, "patch."+problem.Field, "%s", problem.Message)
	}
	if patch.Name+patch.Organization != "" {
		p.Add("patch", "cannot change a cluster's name or organization")
	}
	if patch.Version != "" {
		p.Add("patch.version", "belongs outside patch, as the rollout's own version")
	}
}

func validateWave(field string, w resource.WaveSpec, p *document.Problems) {
	sizes := slices.DeleteFunc([]int{w.Count, w.Percent, len(w.Selector)}, func(size int) bool { return size == 0 })
	if len(sizes) != 1 || sizes[0] < 0 || w.Percent > 100 {
		p.Add(field, "must have one of a count from 1, a percent from 1 to 100, and a selector")
	}
	p.Merge(cluster.ValidateLabels(field+".selector", w.Selector))
	validatePace(field+".", w.Parallel, w.Soak, p)
	if len(w.Approvers) > maxApprovers || slices.ContainsFunc(w.Approvers, func(name string) bool {
		return name == "" || len(name) > 200 || strings.ContainsFunc(name, cluster.BreaksLine)
	}) {
		p.Add(field+".approvers", "must be up to %d names, as slipway whoami shows them", maxApprovers)
	}
}

func validatePace(prefix string, parallel int, soak string, p *document.Problems) {
	if parallel < 0 || parallel > maxParallel {
		p.Add(prefix+"parallel", "is %d; it must be from 1 to %d", parallel, maxParallel)
	}
	if d, err := resource.ParseSpan(cmp.Or(soak, "0s")); err != nil || d < 0 || d > maxSoak {
		p.Add(prefix+"soak", "%.30q must be a duration of up to %dd, such as 10m, 12h or 2d", soak, maxSoak/(24*time.Hour))
	}
}
