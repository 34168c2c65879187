package adoption

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/manifest"
)

// keep adds an object to the template, with only the fields that people have written, and returns that copy.
func (d *describer) keep(live *manifest.Object) *manifest.Object {
	if i := slices.IndexFunc(d.kept, func(o *manifest.Object) bool { return manifest.Name(o) == manifest.Name(live) }); i >= 0 {
		return d.kept[i]
	}
	if _, paused := live.GetAnnotations()[clusterv1.PausedAnnotation]; paused {
		d.obstruct("%s has the annotation %s; remove that first", manifest.Name(live), clusterv1.PausedAnnotation)
	}
	written := live.DeepCopy()
	byControllers, byPeople := fieldsByWriter(live)
	dropFields(written.Object, byControllers, byPeople)

	o := &manifest.Object{}
	o.SetGroupVersionKind(live.GroupVersionKind())
	o.SetName(live.GetName())
	o.SetLabels(withoutBookkeeping(written.GetLabels()))
	annotations := written.GetAnnotations()
	maps.DeleteFunc(annotations, d.looksSecret)
	o.SetAnnotations(withoutBookkeeping(annotations))
	if spec, has := written.Object["spec"]; has {
		o.Object["spec"] = d.withoutSecrets(manifest.Name(o), "", spec)
	}
	unstructured.RemoveNestedField(o.Object, "spec", "paused")
	d.kept = append(d.kept, o)
	return o
}

func (d *describer) keepReferred(ref clusterv1.ContractVersionedObjectReference) *manifest.Object {
	live := d.find(ref.Kind, ref.Name)
	if live == nil {
		d.obstruct("it refers to %s/%s, which does not exist", ref.Kind, ref.Name)
		return &manifest.Object{Object: map[string]any{}}
	}
	if !slices.ContainsFunc(d.kept, func(o *manifest.Object) bool { return manifest.Name(o) == manifest.Name(live) }) {
		d.note("The rest of %s, which patches can change", manifest.Name(live))
	}
	return d.keep(live)
}

// A fieldSet is the fields of a managedFields entry, as a tree.
type fieldSet map[string]fieldSet

func fieldsByWriter(o *manifest.Object) (controllers, people []fieldSet) {
	for _, entry := range o.GetManagedFields() {
		var fields fieldSet
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
			continue
		}
		if manifest.IsController(o, entry.Manager) {
			controllers = append(controllers, fields)
		} else {
			people = append(people, fields)
		}
	}
	return controllers, people
}

// dropFields removes what only controllers have written. If Slipway applied that, it would take it back from them.
func dropFields(holder map[string]any, controllers, people []fieldSet) {
	below := func(sets []fieldSet, field string) (inner []fieldSet) {
		for _, set := range sets {
			if fields, has := set["f:"+field]; has {
				inner = append(inner, fields)
			}
		}
		return inner
	}
	for field, value := range holder {
		theirs, ours := below(controllers, field), below(people, field)
		if inner, nested := value.(map[string]any); len(theirs) > 0 && len(ours) == 0 {
			delete(holder, field)
		} else if nested {
			dropFields(inner, theirs, ours)
		}
	}
}

// bookkeeping has how the keys begin of the labels and annotations that say who has an object, and nothing of the cluster.
var bookkeeping = slices.AppendSeq([]string{
	"kubectl.kubernetes.io/", "meta.helm.sh/", "app.kubernetes.io/instance", "app.kubernetes.io/managed-by", "slipway.dev/",
	"kapp.k14s.io/",
	"machinedeployment.clusters.x-k8s.io/", "cluster.x-k8s.io/conversion-data", "cluster.x-k8s.io/cluster-api-autoscaler-node-group-m",
}, maps.Keys(gitOps))

func withoutBookkeeping(metadata map[string]string) map[string]string {
	maps.DeleteFunc(metadata, func(key, _ string) bool {
		return slices.ContainsFunc(bookkeeping, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	if len(metadata) == 0 {
		return nil
	}
	return metadata
}

const secretWords = `(?i)(passwd|password|token|secret|(api|access|private|secret)[-_]?key)`

// secretField matches a field's name, and secretSetting a line of a file or a script that gives such a name a value.
var secretField, secretSetting = regexp.MustCompile(secretWords + `$`), regexp.MustCompile(secretWords + `["']?[ \t]*[:=][ \t]*[^\s$]`)

func (d *describer) looksSecret(name, text string) bool {
	return text != "" && (secretField.MatchString(name) || secretSetting.MatchString(text) || d.IsSecret(text))
}

// withoutSecrets returns a JSON value with a placeholder for each text that is a secret.
func (d *describer) withoutSecrets(object, path string, value any) any {
	switch v := value.(type) {
	case map[string]any:
		name, _ := v["name"].(string)
		for _, field := range slices.Sorted(maps.Keys(v)) {
			// A flag or a variable is known by its name.
			v[field] = d.withoutSecrets(object, path+"."+map[bool]string{false: field, true: name}[field == "value"], v[field])
		}
	case []any:
		for i, item := range v {
			v[i] = d.withoutSecrets(object, fmt.Sprintf("%s[%d]", path, i), item)
		}
	case string:
		if d.looksSecret(path, v) {
			return d.secret("spec"+path+" of "+object, v).Placeholder()
		}
	}
	return value
}

func (d *describer) secret(where, value string) cluster.SecretRef {
	name := fmt.Sprintf("%s-%.4x", d.Name, sha256.Sum256([]byte(d.AdoptedIn+" "+where)))
	d.Secrets[name] = value
	d.Warnings = append(d.Warnings, where+" looks like a secret, so it becomes the organization's secret "+name+".")
	return cluster.SecretRef{Name: name}
}

// variable returns what stands for one in an object, until the manifest is written.
func (d *describer) variable(name string) string {
	d.variables = append(d.variables, name)
	return "${" + name + "}"
}

// manifest writes the objects as JSON. There a dollar sign can be spelled so that nothing takes it for a variable.
func (d *describer) manifest() string {
	replacements := []string{}
	for _, name := range d.variables {
		replacements = append(replacements, `"${`+name+`}"`, "${"+name+"}")
	}
	replacer := strings.NewReplacer(append(replacements, "$", `\u0024`)...)
	var text strings.Builder
	for _, o := range d.kept {
		data, _ := json.MarshalIndent(o.Object, "", "  ") // it has come from JSON
		fmt.Fprintf(&text, "---\n# %s\n%s\n", manifest.Name(o), replacer.Replace(string(data)))
	}
	return text.String()
}
