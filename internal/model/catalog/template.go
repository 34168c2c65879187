// Package catalog finds stack templates: clusterctl-format manifests, and what Slipway needs to
// know about them.
package catalog

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/cluster-api/cmd/clusterctl/client/yamlprocessor"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
)

// A Template is a stack template with all of its files read in.
type Template struct {
	cluster.Releases

	Name            string           `json:"name"`
	Description     string           `json:"description,omitempty"`
	Provider        string           `json:"provider" doc:"The infrastructure provider, such as hosts or aws."`
	RequiresAccount bool             `json:"requiresAccount,omitempty" doc:"Refuses clusters that name no cloud account."`
	Defaults        cluster.Defaults `json:"defaults,omitzero" doc:"Parts of a cluster file, for clusters that leave them out."`
	PublicVariables []string         `json:"publicVariables,omitempty" doc:"Variables that go into a Secret, but are not secret themselves."`
	Manifest        string           `json:"manifest" doc:"The objects, in clusterctl's format."`
}

// Revision is a digest of all that the template puts into a cluster's manifests. Adding a version
// to a channel does not change it.
func (t Template) Revision() string {
	content, _ := json.Marshal(Template{ // always encodes
		Name: t.Name, Provider: t.Provider, Defaults: t.Defaults, PublicVariables: t.PublicVariables, Manifest: t.Manifest,
	})
	return fmt.Sprintf("%x", sha256.Sum256(content))[:12]
}

// Rules returns what resolving a cluster file needs.
func (t Template) Rules() cluster.Rules {
	return cluster.Rules{
		Revision: t.Revision(), Provider: t.Provider, RequiresAccount: t.RequiresAccount,
		UsesVPC: strings.Contains(t.Manifest, "${VPC_CIDR"), Releases: t.Releases, Defaults: t.Defaults,
	}
}

// Variables returns each variable that the manifest or an add-on uses, with the default that the
// text gives it, or nil if it has none.
func (t Template) Variables() (map[string]*string, error) {
	variables := map[string]*string{}
	for _, addon := range append(slices.Clone(t.Defaults.Addons), cluster.Addon{Manifest: t.Manifest}) {
		text := addon.Manifest
		if addon.Helm != nil {
			text = string(addon.Helm.Values)
		}
		text, blocks := Outline(text, func(string) bool { return false })
		for _, name := range blocks {
			variables[name] = new("")
		}
		found, err := yamlprocessor.NewSimpleProcessor().GetVariableMap([]byte(text))
		if err != nil {
			return nil, err
		}
		for name := range found {
			// clusterctl reports an empty default as none.
			if found[name] == nil && !strings.Contains(text, "${"+name+"}") &&
				(strings.Contains(text, "${"+name+":=}") || strings.Contains(text, "${"+name+":-}")) {
				found[name] = new("")
			}
		}
		maps.Copy(variables, found)
	}
	return variables, nil
}

// Validate checks what can be checked without a cluster to render.
func (t Template) Validate() document.Problems {
	problems := cluster.ValidateName("name", t.Name)
	problems = append(problems, cluster.ValidateName("provider", t.Provider)...)
	problems = append(problems, t.Releases.Validate()...)
	for _, problem := range t.Defaults.Validate() {
		problems.Add("defaults."+problem.Field, "%s", problem.Message)
	}
	variables, err := t.Variables()
	if err != nil {
		problems.Add("manifest", "a ${VARIABLE} is malformed: %v", err)
	}
	for _, name := range t.PublicVariables {
		if _, known := variables[name]; !known && err == nil {
			problems.Add("publicVariables", "there is no variable %q%s", name, document.Suggest(name, slices.Sorted(maps.Keys(variables))))
		}
	}
	if !HasCluster(t.Manifest) {
		problems.Add("manifest", "has no object of the kind Cluster")
	}
	return problems
}

var (
	clusterKind        = regexp.MustCompile(`(?m)^kind: *["']?Cluster["']?\s*(#.*)?$`)
	infrastructureKind = regexp.MustCompile(`(?m)^kind: *["']?(\w+?)(?:Managed)?Cluster(?:Template)?["']?\s*(#.*)?$`)
)

// HasCluster reports whether text in clusterctl's format has a Cluster.
func HasCluster(text string) bool { return clusterKind.MatchString(text) }

// ProviderOf tells a stock template's provider by its infrastructure's kind: AWSCluster is aws.
func ProviderOf(manifest string) string {
	match := infrastructureKind.FindStringSubmatch(manifest)
	switch {
	case match == nil:
		return ""
	case match[1] == "Slipway":
		return cluster.HostsProvider
	}
	return strings.ToLower(match[1])
}
