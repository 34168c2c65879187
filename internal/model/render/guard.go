package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/manifest"
)

// unpatchable has the kinds that users cannot change at all, and why.
var unpatchable = map[string]string{
	"Secret":            "the file is kept in git; use a variable",
	"ClusterClass":      "its own patches could change anything; patch its templates",
	"SlipwayHostPolicy": "it is made from the field hosts",
}

// ownFields has the fields of Cluster API's objects that Slipway sets, each with what to use in its place.
var ownFields = map[string]string{
	"spec.replicas": "count", "spec.version": "version", "spec.template.spec.version": "version",
	"spec.clusterNetwork": "network", "spec.paused": "slipway pause", "spec.topology": "variables and pools", "spec.selector": "pools",
}

// references are the fields that tie a cluster's objects together.
var references = []string{"infrastructureRef", "controlPlaneRef", "configRef", "templateRef", "clusterName", "dataSecretName"}

// checkChanges refuses what a user's patch or block may not change.
func (r *renderer) checkChanges(before, after *object) error {
	if why := unpatchable[before.GetKind()]; why != "" {
		return fmt.Errorf("this kind cannot be changed, because %s", why)
	}
	for _, leaf := range manifest.Changes(before, after) {
		if why := r.whyFixed(before, leaf); why != "" {
			return fmt.Errorf("%s cannot be changed, because %s", pathOf(leaf.Path), why)
		}
	}
	return nil
}

func pathOf(path []string) string { return strings.ReplaceAll(strings.Join(path, "."), ".[", "[") }

// whyFixed says why a field of an object may not change, or nothing if it may.
func (r *renderer) whyFixed(o *object, leaf manifest.Leaf) string {
	path, group := pathOf(leaf.Path)+".", o.GroupVersionKind().Group
	has := func(match func(key string) bool) bool { return slices.ContainsFunc(leaf.Path, match) }
	inMetadata := slices.Contains(leaf.Path, "labels") || slices.Contains(leaf.Path, "annotations")
	switch {
	case !inMetadata && !has(holdsFreeKeys) && has(func(key string) bool { return strings.Contains(strings.ToLower(key), "namespace") }):
		return "a cluster's objects stay in its namespace"
	case !slices.ContainsFunc([]string{"spec.", "data.", "metadata.labels.", "metadata.annotations."}, func(part string) bool {
		return strings.HasPrefix(path, part)
	}):
		return "only an object's spec, data, labels and annotations can"
	case inMetadata && has(isOwnLabel):
		return "Slipway and Cluster API find and control the cluster's objects by it"
	case isIdentity(o) || has(func(key string) bool {
		return strings.HasSuffix(key, "dentityRef") || strings.HasSuffix(key, "redentialsRef")
	}):
		return "only an operator chooses an identity, in a cloud account"
	case has(func(key string) bool { return slices.Contains(references, key) }):
		return "it ties the cluster's objects together"
	case r.Cluster.Adopted() && !inMetadata && has(namesSecret):
		return "the Secrets in an adopted cluster's namespace may be others'"
	case strings.Contains(path, ".clusterConfiguration.etcd.external."):
		return "it comes from controlPlane.etcd"
	case o.GetKind() == "SlipwayCluster" && !inMetadata:
		return "Slipway's provider sets it"
	case slices.Contains(leaf.Path, "controlPlaneEndpoint"):
		return "it comes from controlPlane.endpoint or a variable"
	}
	for field, instead := range ownFields {
		if strings.HasPrefix(path, field+".") && (group == clusterv1.GroupVersion.Group || strings.HasSuffix(o.GetKind(), "ControlPlane")) {
			return "Slipway sets it; use " + instead
		}
	}
	if variable := r.fixedBy(o, leaf); variable != "" {
		return fmt.Sprintf("the cloud account %s sets it, with %s", r.Cluster.CloudAccount, variable)
	}
	return ""
}

// holdsFreeKeys reports whether a field's keys are the user's own words, as those of a cloud's tags are.
func holdsFreeKeys(field string) bool { return field == "data" || strings.HasSuffix(field, "Tags") }

func isIdentity(o *object) bool { return strings.HasSuffix(o.GetKind(), "Identity") }

func isOwnLabel(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return strings.HasSuffix("."+domain, ".slipway.dev") || strings.HasSuffix(domain, "topology.cluster.x-k8s.io") ||
		slices.Contains([]string{
			hosts.RoleLabel, clusterv1.ClusterNameLabel, clusterv1.MachineDeploymentNameLabel, clusterv1.MachineControlPlaneLabel,
			clusterv1.PausedAnnotation, clusterv1.WatchLabel, clusterv1.AutoscalerMinSizeAnnotation, clusterv1.AutoscalerMaxSizeAnnotation,
		}, key)
}

// A fixedField is one that a cloud account's variable has filled. One in a list fixes the whole list, since
// another item could undo it.
type fixedField struct {
	path     []string
	variable string
}

func (r *renderer) fix(o *object, leaves []manifest.Leaf, variable string) {
	for _, leaf := range leaves {
		if i := slices.IndexFunc(leaf.Path, func(key string) bool { return strings.HasPrefix(key, "[") }); i >= 0 {
			leaf.Path = leaf.Path[:i]
		}
		r.patching.fixed[o] = append(r.patching.fixed[o], fixedField{leaf.Path, variable})
	}
}

// noteFixed finds the account's variables in an object that has yet to be filled in.
func (r *renderer) noteFixed(o *object, e *expansion) {
	if len(r.Cluster.AccountVariables) == 0 {
		return
	}
	for _, leaf := range manifest.Leaves(o) {
		text, _ := leaf.Value.(string)
		for _, match := range token.FindAllStringSubmatch(text, -1) {
			if n, _ := strconv.Atoi(match[1]); n < len(e.slots) && r.Cluster.AccountVariables[e.slots[n].name] != (cluster.Value{}) {
				r.fix(o, []manifest.Leaf{leaf}, e.slots[n].name)
			}
		}
	}
}

// fixedBy returns the account's variable that has filled a field. The conversion from v1beta1 moves some
// fields of Cluster API's own kinds, so there a field is also known by its value.
func (r *renderer) fixedBy(o *object, leaf manifest.Leaf) string {
	var variables []string
	for _, field := range r.patching.fixed[o] {
		shared := min(len(field.path), len(leaf.Path))
		text, _ := cluster.AsText(r.Cluster.AccountVariables[field.variable])
		if slices.Equal(field.path[:shared], leaf.Path[:shared]) || typed[o.GetKind()] != nil && leaf.Value == text {
			variables = append(variables, field.variable)
		}
	}
	if len(variables) == 0 {
		return ""
	}
	return slices.Min(variables)
}

// typed has a strict reading for each of Cluster API's kinds that Slipway shapes.
var typed = map[string]func(*object) error{
	"Cluster": readAs[clusterv1.Cluster], "MachineDeployment": readAs[clusterv1.MachineDeployment],
	"MachinePool": readAs[clusterv1.MachinePool], "MachineHealthCheck": readAs[clusterv1.MachineHealthCheck],
	"KubeadmControlPlane":         readAs[controlplanev1.KubeadmControlPlane],
	"KubeadmControlPlaneTemplate": readAs[controlplanev1.KubeadmControlPlaneTemplate],
	"KubeadmConfig":               readAs[bootstrapv1.KubeadmConfig], "KubeadmConfigTemplate": readAs[bootstrapv1.KubeadmConfigTemplate],
}

func readAs[T any](o *object) error {
	_, err := read[T](o)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		wanted := map[reflect.Kind]string{
			reflect.Slice: "a list", reflect.String: "text, in quotes",
			reflect.Struct: "a mapping", reflect.Map: "a mapping", reflect.Bool: "true or false",
		}
		return fmt.Errorf("%s must be %s", wrong.Field, cmp.Or(wanted[wrong.Type.Kind()], "a number"))
	}
	return errors.Unwrap(err)
}

// checkFields refuses a field that one of those kinds lacks. The management cluster checks the providers' kinds.
func checkFields(o *object) error {
	if check := typed[o.GetKind()]; check != nil {
		return check(o)
	}
	return nil
}
