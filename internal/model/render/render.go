// Package render turns a resolved cluster and its stack template into manifests. It is pure: the
// same input gives the same bytes.
package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Input is all that the manifests depend on.
type Input struct {
	ID      string
	Cluster cluster.Resolved
	// Templates holds, by revision, each one that Cluster names.
	Templates map[string]catalog.Template
	// Addons, if it is not nil, spares the renderings that share it from reading the same add-on twice.
	Addons AddonCache
}

// Output is what a revision of a cluster consists of.
type Output struct {
	// Objects are for the management cluster, in the order to apply them.
	Objects []*manifest.Object
	// Addons are for the cluster itself, with their variables filled in.
	Addons []cluster.Addon
	// Machines has a digest for each role, which changes just when its machines must be replaced.
	Machines map[string]string
	// Flags has those of each role that a host can try.
	Flags map[string]hosts.Flags
	// Nodes has the roles that can change in place.
	Nodes  map[string]Node
	Values SiteValues
	// Objections are faults that only a new file is refused for. A state that a cluster has, or passes through, may have them.
	Objections document.Problems
	Warnings   []string
}

// SiteValues is site-values.yaml. With the template, it reproduces the manifests.
type SiteValues struct {
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	// Variables and PoolVariables are what the template was expanded with.
	Variables     Variables            `json:"variables,omitempty"`
	PoolVariables map[string]Variables `json:"poolVariables,omitempty"`
	Cluster       cluster.Resolved     `json:"cluster"`
}

type renderer struct {
	Input

	out      Output
	problems document.Problems
	expanded objects
	heldBack map[*object]document.Problems
	patching patching
	// copied has each of the template's pools, and whether one of the cluster's copies it.
	copied map[string]bool
	// asFound has a digest of each machine template of an adopted cluster, from before anything has changed it.
	asFound map[*object]string
	// imageRepository is the control plane's, which the pools' kube-proxy comes from too.
	imageRepository string
}

func newRenderer(in Input) *renderer {
	return &renderer{
		Input: in, heldBack: map[*object]document.Problems{}, copied: map[string]bool{}, asFound: map[*object]string{},
		patching: patching{names: map[*object]string{}, matched: map[int]bool{}, fixed: map[*object][]fixedField{}},
	}
}

// Render returns a cluster's manifests, or what is wrong with its file or its template.
func Render(in Input) (Output, document.Problems) {
	r := newRenderer(in)
	r.out = Output{
		Machines: map[string]string{}, Flags: map[string]hosts.Flags{}, Nodes: map[string]Node{}, Values: SiteValues{
			ID: in.ID, Namespace: r.namespace(), Cluster: in.Cluster,
		},
	}
	if !in.Cluster.Imported {
		r.out.Values.Variables, r.out.Values.PoolVariables = r.variables(nil), map[string]Variables{}
		if err := r.renderObjects(); err != nil {
			// A variable that is missing or unfit is the likely cause, and the more useful message.
			if r.keep(r.expanded); len(r.problems) == 0 {
				r.problems.Add("template", "%s does not render: %v", in.Cluster.Template, err)
			}
		}
	}
	r.renderAddons()
	return r.out, r.problems
}

func (r *renderer) namespace() string {
	return cmp.Or(r.Cluster.AdoptedIn, ownership.Namespace(r.Cluster.Name, r.ID))
}

func (r *renderer) template(revision string) catalog.Template { return r.Templates[revision] }

// objectsFor expands the template for the cluster as a whole, or for one pool.
func (r *renderer) objectsFor(pool *cluster.ResolvedPool) (objects, error) {
	revision := r.Cluster.TemplateRevision
	if pool != nil {
		revision, r.out.Values.PoolVariables[pool.Name] = pool.TemplateRevision, r.variables(pool)
	}
	set, err := r.expand(r.template(revision).Manifest, pool)
	if err == nil {
		set, err = r.tidy(set)
	}
	if err != nil {
		return nil, err
	}
	clusters := set.core("Cluster")
	if len(clusters) != 1 || clusters[0].GetName() != r.Cluster.Name {
		return nil, errors.New("it must have exactly one Cluster, named ${CLUSTER_NAME}")
	}
	if !r.Cluster.Adopted() {
		// Slipway sets these. Templates differ on whether their variables are text or lists.
		unstructured.RemoveNestedField(clusters[0].Object, "spec", "clusterNetwork", "pods")
		unstructured.RemoveNestedField(clusters[0].Object, "spec", "clusterNetwork", "services")
	}
	return set, cmp.Or(set.modernize(), r.noteAsFound(set))
}

func (r *renderer) renderObjects() error {
	set, err := r.objectsFor(nil)
	if err != nil {
		return err
	}
	// Slipway's own health checks take the place of the template's, whose selectors know no pools.
	set = set.without(set.core("MachineHealthCheck")...)
	err = edit(set.core("Cluster")[0], func(c *clusterv1.Cluster) error {
		if network := r.Cluster.Network; !r.Cluster.Adopted() {
			c.Spec.ClusterNetwork.Pods.CIDRBlocks, c.Spec.ClusterNetwork.Services.CIDRBlocks = network.Pods, network.Services
			c.Spec.ClusterNetwork.ServiceDomain = network.DNSDomain
		}
		if host, port, given := cluster.SplitEndpoint(r.Cluster.Endpoint()); given {
			c.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: host, Port: *int32Of(port)}
		} else if r.Cluster.OnBalancer() {
			c.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: enrolment.BalancerHost, Port: enrolment.BalancerPort}
		}
		switch {
		case c.Spec.Topology.IsDefined() && r.Cluster.Adopted():
			err = r.shapeAdoptedTopology(&c.Spec.Topology)
		case c.Spec.Topology.IsDefined():
			set, err = r.shapeTopology(set, c)
		default:
			set, err = r.shape(set, c)
		}
		return err
	})
	if err != nil {
		return err
	}
	if r.Cluster.OwnHosts() {
		if set, err = r.withHostPolicy(set); err != nil {
			return err
		}
	}
	etcd, err := r.etcdSecrets()
	r.warnOfUnusedPools()
	return cmp.Or(err, r.finish(append(set, etcd...)))
}

// shape fits a template without a ClusterClass to the cluster.
func (r *renderer) shape(set objects, c *clusterv1.Cluster) (objects, error) {
	infrastructure := set.find(c.Spec.InfrastructureRef.Kind, c.Spec.InfrastructureRef.Name)
	controlPlane := set.find(c.Spec.ControlPlaneRef.Kind, c.Spec.ControlPlaneRef.Name)
	if infrastructure == nil || controlPlane == nil {
		return nil, errors.New("the Cluster's infrastructureRef and controlPlaneRef must name objects of the template")
	}
	if err := r.setIdentity(infrastructure, controlPlane, "spec"); err != nil {
		return nil, err
	}
	added, err := r.shapeControlPlane(set, controlPlane)
	if err != nil {
		return nil, err
	}
	for _, group := range set.core("MachineDeployment", "MachinePool") {
		for _, path := range machineRefs {
			ref, _, _ := unstructured.NestedStringMap(group.Object, path...)
			set = set.without(group, set.find(ref["kind"], ref["name"]))
		}
	}
	for _, pool := range r.Cluster.Pools {
		workers, err := r.renderPool(pool)
		if err != nil {
			return nil, err
		}
		added = append(added, workers...)
	}
	return append(set, added...), nil
}

// setIdentity points the infrastructure at the cloud account's identity. Where the control plane
// is managed, it is that which talks to the cloud.
func (r *renderer) setIdentity(infrastructure, controlPlane *object, spec ...string) error {
	if r.Cluster.Identity == (cluster.Identity{}) {
		return nil
	}
	holder := infrastructure
	if controlPlane != nil && strings.Contains(controlPlane.GetKind(), "Managed") {
		holder = controlPlane
	}
	for field, value := range recast[map[string]string](r.Cluster.Identity) {
		if err := unstructured.SetNestedField(holder.Object, value, slices.Concat(spec, []string{"identityRef", field})...); err != nil {
			return err
		}
	}
	return nil
}

// finish patches what has not been, puts every object in the cluster's namespace, labels it, and orders the set so that each
// object finds those that it refers to.
func (r *renderer) finish(set objects) error {
	seen := map[string]bool{}
	set = slices.DeleteFunc(set, r.isAsFound)
	for _, o := range set {
		if seen[manifest.Name(o)] {
			return fmt.Errorf("it has two of %s", manifest.Name(o))
		}
		seen[manifest.Name(o)] = true
		r.patch(o, o.GetName(), r.Cluster.Patches)
		o.SetNamespace(r.namespace())
		o.SetLabels(with(o.GetLabels(), ownership.ClusterIDLabel, r.ID))
	}
	rank := func(o *object) int {
		if o.GroupVersionKind().Group != clusterv1.GroupVersion.Group {
			return 0
		}
		return cmp.Or(map[string]int{"ClusterClass": 1, "Cluster": 2}[o.GetKind()], 3)
	}
	slices.SortFunc(set, func(a, b *object) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(manifest.Name(a), manifest.Name(b)))
	})
	r.keep(set)
	r.checkTargets(set)
	r.out.Objects = set
	return nil
}
