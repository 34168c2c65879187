// Package adoption turns the objects of a cluster that plain Cluster API has made into a cluster file, and a template of the
// cluster's own that renders them as they are. It does no I/O.
package adoption

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/planner"
)

// Found is a cluster as its management cluster has it.
type Found struct {
	ownership.Ref

	// Objects are the cluster's, and those of its namespace that it needs.
	Objects []*manifest.Object
	// Passwords are those of its own hosts, by key.
	Passwords map[string][]byte
	// IsSecret reports whether a text must be kept out of git and the database.
	IsSecret func(string) bool
}

// A Result is what adopting a cluster would make of it.
type Result struct {
	Plan planner.Plan
	// Secrets are the values that have been taken out of the objects, by the names that they get in the organization.
	Secrets map[string]string
	// Kept is what stays as it is, and that no field of the file shows. Obstacles are what keeps the cluster from being adopted.
	Kept, Warnings, Obstacles []string
}

type describer struct {
	Found
	Result

	cluster  clusterv1.Cluster
	spec     cluster.Spec
	template catalog.Template
	// kept are the objects of the template, and variables the names of those that stand in them.
	kept      []*manifest.Object
	variables []string
}

// Describe works out the file and the template, and checks that those change no machine.
func Describe(found Found) Result {
	d := &describer{
		Found: found, Result: Result{Secrets: map[string]string{}}, template: catalog.Template{Name: cluster.AdoptedTemplate},
		spec: cluster.Spec{
			Name: found.Name, Organization: found.Organization, Template: cluster.AdoptedTemplate, Pools: []cluster.Pool{},
			Repair: cluster.Repair{Disabled: true},
		},
	}
	live := d.find(clusterv1.ClusterKind, found.Name)
	if live == nil {
		d.obstruct("the namespace %s has no Cluster %s", found.AdoptedIn, found.Name)
		return d.Result
	}
	d.cluster = typed[clusterv1.Cluster](live)
	if d.checkState(); len(d.Obstacles) > 0 {
		return d.Result
	}
	network := d.cluster.Spec.ClusterNetwork
	d.spec.Network = cluster.Network{Pods: network.Pods.CIDRBlocks, Services: network.Services.CIDRBlocks, DNSDomain: network.ServiceDomain}
	d.template.Provider = catalog.ProviderOf("kind: " + d.cluster.Spec.InfrastructureRef.Kind)
	if d.find("SlipwayHostPolicy", d.Name) != nil {
		// Its machines are own hosts, whoever provides its endpoint.
		d.template.Provider = cluster.HostsProvider
	}
	if own := d.keep(live); d.cluster.Spec.Topology.IsDefined() {
		d.describeTopology(own)
	} else {
		d.keepReferred(d.cluster.Spec.InfrastructureRef)
		d.describeControlPlane()
		d.describePools()
	}
	if d.template.Provider == cluster.HostsProvider {
		d.describeHosts()
	}
	d.noteOthers()
	if d.template.Manifest = d.manifest(); len(d.Obstacles) == 0 {
		d.evaluate()
	}
	return d.Result
}

func (d *describer) obstruct(format string, args ...any) {
	d.Obstacles = append(d.Obstacles, fmt.Sprintf(format, args...))
}

func (d *describer) note(format string, args ...any) {
	d.Kept = append(d.Kept, fmt.Sprintf(format, args...))
}

func (d *describer) find(kind, name string) *manifest.Object {
	if i := slices.IndexFunc(d.Objects, func(o *manifest.Object) bool { return o.GetKind() == kind && o.GetName() == name }); i >= 0 {
		return d.Objects[i]
	}
	return nil
}

func (d *describer) all(kinds ...string) []*manifest.Object {
	return slices.DeleteFunc(slices.Clone(d.Objects), func(o *manifest.Object) bool { return !slices.Contains(kinds, o.GetKind()) })
}

// typed reads the fields that a Go type has. The API server has validated them.
func typed[T any](o *manifest.Object) (value T) {
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &value)
	return value
}

func (d *describer) checkState() {
	switch c := d.cluster; {
	case c.Labels[ownership.ClusterIDLabel] != "" && !d.Owns(&c):
		d.obstruct("it has the label %s, so a Slipway has it already. If that one has lost it, remove the label", ownership.ClusterIDLabel)
	case !c.DeletionTimestamp.IsZero():
		d.obstruct("it is being deleted")
	case ptr.Deref(c.Spec.Paused, false):
		d.obstruct("it is paused, perhaps for clusterctl move; remove spec.paused from its Cluster first")
	case !c.Spec.ControlPlaneRef.IsDefined() || !c.Spec.InfrastructureRef.IsDefined():
		d.obstruct("its Cluster lacks a controlPlaneRef or an infrastructureRef")
	case !ptr.Deref(c.Status.Initialization.ControlPlaneInitialized, false):
		d.obstruct("its control plane has not come up yet")
	}
}

// gitOps has the tools that would undo Slipway's changes, by how the keys of their labels and annotations begin.
var gitOps = map[string]string{
	"kustomize.toolkit.fluxcd.io/": "Flux", "helm.toolkit.fluxcd.io/": "Flux", "argocd.argoproj.io/": "Argo CD",
}

func ownerOf(o *manifest.Object) string {
	for key := range labels.Merge(o.GetLabels(), o.GetAnnotations()) {
		for prefix, tool := range gitOps {
			if strings.HasPrefix(key, prefix) {
				return tool
			}
		}
	}
	if slices.ContainsFunc(o.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(f.Manager, "argocd") }) {
		return "Argo CD"
	}
	return ""
}

func (d *describer) noteOthers() {
	warned := map[string]bool{"": true}
	for _, o := range d.Objects {
		if tool := ownerOf(o); !warned[tool] {
			warned[tool] = true
			d.Warnings = append(d.Warnings, fmt.Sprintf("%s owns %s. It would undo Slipway's changes, and delete the cluster when its "+
				"files are removed. Turn its pruning off, and then take the cluster out of it.", tool, manifest.Name(o)))
		}
	}
	for _, o := range d.all("MachineHealthCheck") {
		d.note("%s. The file turns Slipway's own repair off, so remove this before you turn that on", manifest.Name(o))
	}
	for _, o := range d.all("ClusterResourceSetBinding") {
		d.note("%s, and what it has installed. Slipway installs only the add-ons that you put into the file", manifest.Name(o))
	}
	for _, o := range d.all("MachineSet", "Machine") {
		if owner := metav1.GetControllerOf(o); owner == nil || owner.Kind == clusterv1.ClusterKind {
			d.note("%s, which is in no pool. Slipway does not upgrade it, and it goes when the cluster is deleted", manifest.Name(o))
		}
	}
}

func (d *describer) evaluate() {
	var problems document.Problems
	d.Plan, problems = planner.Evaluate(d.spec, cluster.Validate(d.spec),
		planner.Facts{ID: d.ID, Template: d.template, Offer: cluster.Offer{AdoptedIn: d.AdoptedIn}})
	for _, problem := range problems {
		d.obstruct("its file would not be valid: %s %s", problem.Field, problem.Message)
	}
	if len(problems) > 0 {
		return
	}
	d.Plan.Warnings, d.Plan.Steps[0].Summary = nil, "Adopt the cluster"
	for _, o := range d.Plan.Final.Objects {
		if o.GetKind() == "SlipwayHostPolicy" || o.GetKind() == "Secret" {
			continue
		}
		if live := d.find(o.GetKind(), o.GetName()); live == nil {
			d.obstruct("Slipway would have to make %s", manifest.Name(o))
		} else if field := firstChange(o, live); field != "" {
			d.obstruct("Slipway would have to change %s of %s", field, manifest.Name(o))
		}
	}
}

// firstChange names a field that applying an object would change, and that machines may depend on.
func firstChange(wanted, live *manifest.Object) string {
	has, wants := manifest.Leaves(live), manifest.Leaves(wanted)
	for _, key := range slices.Sorted(maps.Keys(wants)) {
		path, text := wants[key].Path, fmt.Sprint(wants[key].Value)
		harmless := path[0] != "spec" || slices.Contains(path, "metadata") || slices.Contains(path, "rollout")
		if !harmless && !cluster.PlaceholderPattern.MatchString(text) && text != fmt.Sprint(has[key].Value) {
			return strings.Join(path, ".")
		}
	}
	return ""
}
