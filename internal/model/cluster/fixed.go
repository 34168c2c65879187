package cluster

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/slipway/slipway/internal/model/document"
)

// checkFixed refuses, by name, each change that a cluster cannot undergo. Until the management
// cluster has had its manifests, that is only a change of template or account.
func (v *validator) checkFixed(before History, r Resolved) {
	refuse := func(field string, was []byte) {
		v.AddCoded(document.Fixed, field, "cannot be changed from %s; make a new cluster for that", cmp.Or(string(was), "its default"))
	}
	same := func(field, was, is string) {
		if was != is && was == "" {
			refuse(field, nil)
		} else if was != is {
			refuse(field, encode(was))
		}
	}
	same("template", before.Wanted.Template, r.Template)
	same("cloudAccount", before.Wanted.CloudAccount, r.CloudAccount)
	if before.Current == nil {
		return
	}
	was := *before.Current
	for _, field := range Differences(was.Network, r.Network) {
		refuse("network."+field, fieldsOf(was.Network)[field])
	}
	same("controlPlane.endpoint", was.ControlPlane.Endpoint, r.ControlPlane.Endpoint)
	same("controlPlane.floatingAddress", was.ControlPlane.FloatingAddress, r.ControlPlane.FloatingAddress)
	if was.OnBalancer() && !r.OnBalancer() && r.Endpoint() == "" {
		refuse("controlPlane.nodeLocalBalancer", encode(true))
	}
	if was.ExternalEtcd() != r.ExternalEtcd() {
		v.AddCoded(document.Fixed, "controlPlane.etcd",
			"cannot be added or removed, since the data would not follow; make a new cluster for that")
	}
	same("hosts.interface", was.Hosts.Interface, r.Hosts.Interface)
	if slices.Contains(was.TemplateAddons, PodNetworkAddon) != slices.Contains(r.TemplateAddons, PodNetworkAddon) {
		v.AddCoded(document.Fixed, "addons",
			"the pod network, %s, cannot be exchanged under running nodes; make a new cluster for that", PodNetworkAddon)
	}
}

// Differences names the JSON fields in which two values differ.
func Differences[T any](a, b T) []string {
	x, y := fieldsOf(a), fieldsOf(b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(mergeMaps(x, y))), func(name string) bool {
		return string(x[name]) == string(y[name])
	})
}

func fieldsOf[T any](value T) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(encode(value), &fields)
	return fields
}
