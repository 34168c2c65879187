package render

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
)

// poolNames returns what a template calls its groups of workers.
func (r *renderer) poolNames(groups objects) []string {
	var names []string
	for _, group := range groups {
		if r.Cluster.Adopted() {
			names = append(names, group.GetLabels()[hosts.RoleLabel])
		} else {
			names = append(names, cmp.Or(strings.TrimPrefix(strings.TrimPrefix(group.GetName(), r.Cluster.Name), "-"), "workers"))
		}
	}
	return names
}

// choosePool returns the index of the template's pool that a pool copies, or -1 if there is none.
func (r *renderer) choosePool(pool cluster.ResolvedPool, names []string) int {
	if len(names) == 0 {
		r.problems.Merge(document.Problems{{
			Field: "pools", Message: "the template " + r.Cluster.Template + " has no workers; write pools: []",
		}})
		return -1
	}
	from := cmp.Or(pool.From, names[0])
	if r.Cluster.Adopted() && slices.Contains(names, pool.Name) {
		from = pool.Name
	}
	for _, name := range names {
		r.copied[name] = r.copied[name] || name == from
	}
	if !slices.Contains(names, from) {
		r.problems.Add(fmt.Sprintf("pools[%d].from", r.Cluster.PoolIndex(pool.Name)),
			"the template %s has no pool %q%s", r.Cluster.Template, from, document.Suggest(from, names))
	}
	return slices.Index(names, from)
}

func (r *renderer) warnOfUnusedPools() {
	for _, name := range slices.Sorted(maps.Keys(r.copied)) {
		if !r.copied[name] {
			r.warn("The template's pool %s is not used. To have one like it, give a pool from: %[1]s.", name)
		}
	}
}

// Pools returns the names of a template's groups of workers, the default first.
func Pools(t catalog.Template) []string {
	const name = "cluster"
	r := newRenderer(Input{Cluster: cluster.Resolved{Spec: cluster.Spec{
		Name: name, ControlPlane: cluster.ControlPlane{Count: new(1)}, Network: cluster.Network{Pods: []string{""}, Services: []string{""}},
	}}})
	set, _ := r.expand(t.Manifest, nil)
	set, _ = r.tidy(set)
	names := r.poolNames(set.core("MachineDeployment", "MachinePool"))
	for _, c := range set.core("Cluster") {
		topology, _, _ := unstructured.NestedMap(c.Object, "spec", "topology", "workers")
		names = append(names, topologyPoolNames(recast[clusterv1.WorkersTopology](topology))...)
	}
	return names
}

var aksPoolName = regexp.MustCompile(`^[a-z][a-z0-9]{0,11}$`)

// nameManagedPool gives a pool of AKS its own name there, where the template has written one out. A pool that does not
// say which it copies keeps the template's, because it may exist already, and AKS cannot rename it.
func (r *renderer) nameManagedPool(o *object, pool cluster.ResolvedPool) {
	fixed, found, _ := unstructured.NestedString(o.Object, "spec", "name")
	switch {
	case !found || o.GetKind() != "AzureManagedMachinePool" || fixed == pool.Name:
	case pool.From != "":
		if !aksPoolName.MatchString(pool.Name) {
			r.out.Objections.Add(fmt.Sprintf("pools[%d].name", r.Cluster.PoolIndex(pool.Name)),
				"must be a letter and up to 11 more letters and digits, because it also names the pool in AKS")
		}
		_ = unstructured.SetNestedField(o.Object, pool.Name, "spec", "name")
	case slices.ContainsFunc(r.Cluster.Pools, func(other cluster.ResolvedPool) bool { return other.Name != pool.Name && other.From == "" }):
		r.warn("Several pools would all be called %s in AKS. Give each of them from, and it gets its own name there.", fixed)
	}
}

func topologyPoolNames(workers clusterv1.WorkersTopology) []string {
	var names []string
	for _, d := range workers.MachineDeployments {
		names = append(names, d.Name)
	}
	for _, p := range workers.MachinePools {
		names = append(names, p.Name)
	}
	return names
}
