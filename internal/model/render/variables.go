package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
)

// BuiltIn names the variables that Slipway sets, with the field that each comes from.
var BuiltIn = map[string]string{
	"CLUSTER_NAME": "name", "CLUSTER_ID": "name", "NAMESPACE": "name", "KUBERNETES_VERSION": "version",
	"CONTROL_PLANE_MACHINE_COUNT": "controlPlane.count", "WORKER_MACHINE_COUNT": "pools", "POOL_NAME": "pools",
	"POD_CIDR": "network.pods", "POD_CIDR_IPV4": "network.pods", "POD_CIDR_IPV6": "network.pods",
	"IPV4_ENABLED": "network.pods", "IPV6_ENABLED": "network.pods",
	"SERVICE_CIDR": "network.services", "SERVICE_DOMAIN": "network.dnsDomain", "VPC_CIDR": "network.vpc",
}

// variables returns the values for the cluster's own objects, or for those of a pool.
func (r *renderer) variables(pool *cluster.ResolvedPool) Variables {
	c := r.Cluster
	if pool == nil {
		pool = &cluster.ResolvedPool{Pool: cluster.Pool{Name: "workers", Count: new(0), Variables: c.Variables}, Version: c.Version}
	}
	values := Variables{}
	maps.Copy(values, pool.Variables)
	text := map[string]string{
		"CLUSTER_NAME": c.Name, "CLUSTER_ID": r.ID, "NAMESPACE": r.namespace(), "KUBERNETES_VERSION": pool.Version, "POOL_NAME": pool.Name,
		"POD_CIDR": cmp.Or(c.Network.Pods...), "SERVICE_CIDR": cmp.Or(c.Network.Services...),
		"SERVICE_DOMAIN": c.Network.DNSDomain, "VPC_CIDR": c.Network.VPC,
	}
	for _, pods := range c.Network.Pods {
		text["POD_CIDR_"+map[bool]string{false: "IPV4", true: "IPV6"}[isIPv6(pods)]] = pods
	}
	for _, family := range []string{"IPV4", "IPV6"} {
		var enabled cluster.Value
		_ = enabled.UnmarshalJSON(strconv.AppendBool(nil, text["POD_CIDR_"+family] != ""))
		values[family+"_ENABLED"] = enabled
	}
	for name, value := range text {
		if value != "" {
			values[name] = cluster.Text(value)
		}
	}
	values["CONTROL_PLANE_MACHINE_COUNT"] = cluster.Number(*c.ControlPlane.Count)
	values["WORKER_MACHINE_COUNT"] = cluster.Number(pool.Size())
	return values
}

// public reports whether a value is known to be no secret: it is Slipway's own or the template's, or the template says so.
func (r *renderer) public(s slot) bool {
	t := r.template(r.Cluster.TemplateRevision)
	standard, given := t.Defaults.Variables[s.name]
	return BuiltIn[s.name] != "" || given && standard == s.value || slices.Contains(t.PublicVariables, s.name)
}

// fieldOf returns the field that sets a variable, or should.
func (r *renderer) fieldOf(name string, pool *cluster.ResolvedPool) string {
	if pool != nil && pool.Variables[name] != r.Cluster.Variables[name] {
		index := slices.IndexFunc(r.Cluster.Pools, func(p cluster.ResolvedPool) bool { return p.Name == pool.Name })
		return fmt.Sprintf("pools[%d].variables.%s", index, name)
	}
	return cmp.Or(BuiltIn[name], "variables."+name)
}

// CheckVariables refuses the variables of a file that the template does not have.
func CheckVariables(spec cluster.Spec, t catalog.Template) document.Problems {
	var problems document.Problems
	known, _ := t.Variables()
	maps.DeleteFunc(known, func(name string, _ *string) bool { return BuiltIn[name] != "" })
	for field, name := range cluster.VariableFields(spec) {
		if _, ok := known[name]; BuiltIn[name] != "" {
			problems.Add(field, "is set by Slipway; use the field %s", BuiltIn[name])
		} else if !ok {
			problems.Add(field, "the template %s has no such variable%s", t.Name, document.Suggest(name, slices.Sorted(maps.Keys(known))))
		} else if strings.HasPrefix(field, "pools") && sharedByPools(t.Manifest, name) {
			problems.Add(field, "is used by the ClusterClass, which all pools share; have the Cluster pass it to the class as a variable")
		}
	}
	return problems
}

// sharedByPools reports whether a template has a ClusterClass, and uses a variable outside its Cluster.
func sharedByPools(text, variable string) bool {
	return strings.Contains(text, "\nkind: ClusterClass") && slices.ContainsFunc(strings.Split(text, "\n---"), func(document string) bool {
		used, _ := catalog.Template{Manifest: document}.Variables()
		_, uses := used[variable]
		return uses && !catalog.HasCluster(document)
	})
}
