// Package planner works out the steps that take a cluster to what its file says. The CLI, the API and the
// workflows all ask it, so all three give the same answer.
package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/render"
)

// Facts are all that Evaluate depends on besides the file.
type Facts struct {
	ID       string
	Status   cluster.Status
	Imported bool
	// Offer's Template is filled in from Template.
	Offer cluster.Offer
	// Template is the revision to render from, with the latest revision's releases.
	Template catalog.Template
	// Earlier holds the revisions that the cluster's current state is rendered from.
	Earlier map[string]catalog.Template
	// Now is for the warning of a version's end of life. There is none while it is zero.
	Now time.Time
}

// A Plan is what taking a file means.
type Plan struct {
	Asked    cluster.Spec
	Resolved cluster.Resolved
	Template catalog.Template
	// Building is set for a cluster that has never run, whose one step builds all of it.
	Building bool
	Steps    []Step
	// Final is the manifests once every step is done.
	Final render.Output
	// Secrets names those that the steps need.
	Secrets  []string
	Warnings []string
	// Management is the management cluster that has the cluster, or is to. Evaluate leaves it empty.
	Management string
}

// Upgrades reports whether the plan takes a control plane that runs to a newer version.
func (v Plan) Upgrades() bool {
	return !v.Building && !v.Resolved.Imported && len(v.Steps) > 0 &&
		cluster.Older(v.Steps[0].Before.Values.Cluster.Version, v.Resolved.Version)
}

// A Step is one revision, with the manifests on either side of it.
type Step struct {
	contract.Change

	State         cluster.Resolved
	Before, After render.Output
	// Resumes is set where State is the cluster's current revision, and not a new one.
	Resumes bool
	// Components are those that restart on the nodes that change in place. APIDowntime is set where one is the only API server.
	Components  []string
	APIDowntime bool
}

// Evaluate resolves, plans and renders a file. known are the problems that parsing it found; it goes
// on past them where it can, so that a user learns of everything at once. It does no I/O.
func Evaluate(spec cluster.Spec, known document.Problems, f Facts) (Plan, document.Problems) {
	problems := slices.Clone(known)
	if known.Concern("template") {
		return Plan{}, problems
	}
	spec = withoutFaults(spec, known)
	v := Plan{Asked: spec, Template: f.Template, Building: f.Offer.Before == nil || cluster.NeverRan(f.Status)}
	var found document.Problems
	if f.Imported {
		v.Resolved, found = cluster.ResolveImported(spec, f.Offer.Before)
	} else {
		f.Offer.Template = f.Template.Rules()
		v.Resolved, found = cluster.Resolve(spec, f.Offer)
		found = append(found, render.CheckVariables(spec, f.Template)...)
		v.Resolved.Version = cmp.Or(v.Resolved.Version, "v1.0.0")
	}
	problems.Merge(found)
	if !f.Imported && !v.Resolved.Adopted() && (len(v.Resolved.Network.Pods) == 0 || len(v.Resolved.Network.Services) == 0) {
		return v, problems
	}
	e := evaluator{Facts: f, addons: render.AddonCache{}, templates: map[string]catalog.Template{f.Template.Revision(): f.Template}}
	maps.Copy(e.templates, f.Earlier)
	e.rewritten = f.Offer.Before != nil && !cluster.Same(spec, f.Offer.Before.Asked)
	final := e.render(v.Resolved)
	if problems.Merge(e.problems); len(problems) == 0 {
		problems = final.Objections
	}
	if len(problems) > 0 {
		return v, problems
	}
	v.Final, v.Steps, v.Secrets = final, e.steps(v, final), final.Secrets()
	v.Warnings = slices.Concat(warnings(v), versionWarnings(spec, v, f), final.Warnings)
	return v, e.problems
}

// withoutFaults resets the parts of a file that have problems, so that the rest can be evaluated.
func withoutFaults(s cluster.Spec, problems document.Problems) cluster.Spec {
	s.Pools = slices.Clone(s.Pools)
	for _, problem := range problems {
		switch part, _, _ := strings.Cut(strings.ReplaceAll(problem.Field, "[", "."), "."); part {
		case "name":
			s.Name = "cluster"
		case "version":
			s.Version = ""
		case "network":
			s.Network = cluster.Network{}
		case "controlPlane":
			s.ControlPlane = cluster.ControlPlane{}
		case "addons":
			s.Addons = nil
		case "patches":
			s.Patches = nil
		case "pools":
			for i, pool := range s.Pools {
				s.Pools[i] = cluster.Pool{Name: fmt.Sprint("pool", i), Variables: pool.Variables}
			}
		}
	}
	return s
}
