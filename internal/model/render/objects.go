package render

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	bootstrap "sigs.k8s.io/cluster-api/bootstrap/kubeadm/webhooks/conversion"
	controlplane "sigs.k8s.io/cluster-api/controlplane/kubeadm/webhooks/conversion"
	core "sigs.k8s.io/cluster-api/core/webhooks/conversion"
	strictjson "sigs.k8s.io/json"

	"github.com/slipway/slipway/internal/model/manifest"
)

type object = manifest.Object

// objects is a set in which each object is known by its kind and name.
type objects []*object

func (s objects) find(kind, name string) *object {
	if i := slices.IndexFunc(s, func(o *object) bool { return o.GetKind() == kind && o.GetName() == name }); i >= 0 {
		return s[i]
	}
	return nil
}

// core returns the objects that are of one of these kinds of Cluster API's own group.
func (s objects) core(kinds ...string) objects {
	return slices.DeleteFunc(slices.Clone(s), func(o *object) bool {
		return o.GroupVersionKind().Group != clusterv1.GroupVersion.Group || !slices.Contains(kinds, o.GetKind())
	})
}

func (s objects) without(others ...*object) objects {
	return slices.DeleteFunc(s, func(o *object) bool { return slices.Contains(others, o) })
}

// read decodes an object strictly, so that a field that would be lost is an error.
func read[T any](o *object) (*T, error) {
	typed := new(T)
	data, err := o.MarshalJSON()
	if err == nil {
		var unknown []error
		unknown, err = strictjson.UnmarshalStrict(data, typed)
		err = errors.Join(append(unknown, err)...)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", manifest.Name(o), err)
	}
	return typed, nil
}

// write replaces an object's content, but for its type.
func write[T any](o *object, typed *T) error {
	kind := o.GroupVersionKind()
	data, err := json.Marshal(typed)
	if err != nil {
		return err
	}
	o.Object = nil
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(data, &o.Object); err != nil {
		return err
	}
	delete(o.Object, "status")
	o.SetGroupVersionKind(kind)
	return nil
}

// edit changes an object through its Go type.
func edit[T any](o *object, change func(*T) error) error {
	typed, err := read[T](o)
	if err != nil {
		return err
	}
	if err := change(typed); err != nil {
		return err
	}
	return write(o, typed)
}

func newObject[T any](kind schema.GroupVersionKind, typed *T) (*object, error) {
	o := &object{}
	o.SetGroupVersionKind(kind)
	return o, write(o, typed)
}

// recast copies between types that Cluster API declares alike in several places.
func recast[To, From any](from From) To {
	var to To
	data, _ := json.Marshal(from) // API types always encode
	_ = json.Unmarshal(data, &to)
	return to
}

// upgrades are Cluster API's own conversions from v1beta1, which most stock templates still use.
var upgrades = map[schema.GroupKind]func(*object) error{
	{Group: clusterv1.GroupVersion.Group, Kind: "Cluster"}:           upgrade(core.ConvertClusterV1Beta1ToHub),
	{Group: clusterv1.GroupVersion.Group, Kind: "ClusterClass"}:      upgrade(core.ConvertClusterClassV1Beta1ToHub),
	{Group: clusterv1.GroupVersion.Group, Kind: "MachineDeployment"}: upgrade(core.ConvertMachineDeploymentV1Beta1ToHub),
	{Group: clusterv1.GroupVersion.Group, Kind: "MachinePool"}:       upgrade(core.ConvertMachinePoolV1Beta1ToHub),
	{
		Group: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane",
	}: upgrade(controlplane.ConvertKubeadmControlPlaneV1Beta1ToHub),
	{
		Group: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlaneTemplate",
	}: upgrade(controlplane.ConvertKubeadmControlPlaneTemplateV1Beta1ToHub),
	{Group: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfig"}:         upgrade(bootstrap.ConvertKubeadmConfigV1Beta1ToHub),
	{Group: bootstrapv1.GroupVersion.Group, Kind: "KubeadmConfigTemplate"}: upgrade(bootstrap.ConvertKubeadmConfigTemplateV1Beta1ToHub),
}

func upgrade[Old, New any](conversion func(context.Context, *Old, *New) error) func(*object) error {
	return convert(conversion, "v1beta2")
}

func convert[Old, New any](conversion func(context.Context, *Old, *New) error, version string) func(*object) error {
	return func(o *object) error {
		old, err := read[Old](o)
		if err != nil {
			return err
		}
		converted := new(New)
		if err := conversion(context.Background(), old, converted); err != nil {
			return fmt.Errorf("%s: %w", manifest.Name(o), err)
		}
		o.SetAPIVersion(o.GroupVersionKind().Group + "/" + version)
		return write(o, converted)
	}
}

// modernize brings Cluster API's own kinds to v1beta2, so that there is one shape to patch.
func (s objects) modernize() error {
	for _, o := range s {
		if convert := upgrades[o.GroupVersionKind().GroupKind()]; convert != nil && o.GroupVersionKind().Version == "v1beta1" {
			if err := convert(o); err != nil {
				return err
			}
		}
	}
	return nil
}

// nameByContent gives an immutable template a name that changes when its spec does, which is what
// makes Cluster API roll its machines. Other kinds change in place, and get the bare prefix.
func nameByContent(o *object, prefix string) string {
	if strings.HasSuffix(o.GetKind(), "Template") {
		prefix += "-" + digest(o.Object["spec"])
	}
	o.SetName(prefix)
	return prefix
}

// followRename keeps an object's references to the Secret that Azure's provider makes for a machine
// template, and names after it.
func followRename(o *object, from, to string) {
	const suffix = "-azure-json"
	manifest.MapObject(o, func(text string) any {
		if text == from+suffix {
			return to + suffix
		}
		return text
	})
}

func digest(parts ...any) string {
	data, _ := json.Marshal(parts) // parts of objects always encode
	return fmt.Sprintf("%x", sha256.Sum256(data))[:8]
}

func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

func isIPv6(text string) bool { return strings.Contains(text, ":") }

func int32Of(n int) *int32 { return new(int32(n)) } // validated counts
