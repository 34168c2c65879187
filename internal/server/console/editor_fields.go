package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

// An editor keeps a cluster's file and a form of its main fields in step. The file is what counts: a field only edits it.
type editor struct {
	*visit

	// cluster has no ID if it is yet to be made.
	cluster resource.Cluster
	text    string
	spec    cluster.Spec
	// problem is set while the file cannot be read. The fields then stay as they were last shown.
	problem error
	// shown is the file that the fields show, which tells the fields that have been changed from the others.
	shown string

	// The fields are made twice, to read the form and to show it. What they offer is asked for once.
	templates map[string]resource.Template
	accounts  func() ([]resource.CloudAccount, error)
	locations func() ([]string, error)
}

// A fileSetting is a field of the form, and its place in the file.
type fileSetting struct {
	field

	path document.Path
	// read turns what was typed into JSON, and write does the reverse. Without them, the value is text.
	read  func(string) (json.RawMessage, error)
	write func(json.RawMessage) string
}

// editor reads the form, and puts each field that has been changed into the file. Where the file has been changed too, it wins.
func (v *visit) editor(initial string, c resource.Cluster) *editor {
	e := &editor{visit: v, cluster: c, shown: v.filled(field{kind: hiddenField, name: "shown", value: initial}).value}
	e.text = v.filled(field{kind: fileField, name: "file", value: initial}).value
	e.templates, e.locations = map[string]resource.Template{}, sync.OnceValues(v.locationNames)
	e.accounts = sync.OnceValues(func() ([]resource.CloudAccount, error) { return all[resource.CloudAccount](v, "listCloudAccounts") })
	var edits []document.Edit
	shown, file := treeOf(e.shown), treeOf(e.text)
	for _, s := range e.settings() {
		was, _ := shown.Get(s.path)
		typed := strings.TrimSpace(v.filled(s.field).value)
		if is, _ := file.Get(s.path); typed == strings.TrimSpace(s.value) || !bytes.Equal(was, is) {
			continue
		}
		if after, err := s.encode(typed); err != nil || !bytes.Equal(was, after) {
			edits, e.problem = append(edits, document.Edit{Path: s.path, After: after}), cmp.Or(e.problem, err)
		}
	}
	if e.problem == nil {
		e.problem = e.edit(edits)
	}
	return e
}

// treeOf has as much of a file as can be read.
func treeOf(text string) document.Tree {
	spec, _ := document.Decode[cluster.Spec]([]byte(text))
	return document.TreeOf(spec)
}

var hasContent = regexp.MustCompile(`(?m)^\s*[^#\s-]`)

func (e *editor) edit(edits []document.Edit) error {
	text := e.text
	if empty := !hasContent.MatchString(text); empty && len(edits) == 0 {
		e.read(text)
		return nil
	} else if empty {
		text = strings.TrimSpace(text+"\nname: \"\"") + "\n"
	}
	if _, problems := document.Decode[cluster.Spec]([]byte(text)); len(problems) > 0 {
		return failure.Refuse(problems)
	}
	edited, err := document.Rewrite([]byte(text), edits)
	if err != nil {
		return invalid("file", err.Error())
	}
	// A value that the file cannot take stays in its field.
	if _, problems := document.Decode[cluster.Spec](edited); len(problems) > 0 {
		return failure.Refuse(problems)
	}
	e.read(string(edited))
	return nil
}

func (e *editor) read(text string) {
	e.text, e.shown = text, text
	e.spec, _ = document.Decode[cluster.Spec]([]byte(text))
}

func (s fileSetting) encode(typed string) (json.RawMessage, error) {
	switch {
	case typed == "" && s.name != "name":
		return nil, nil
	case s.read != nil:
		return s.read(typed)
	}
	return encode(typed), nil
}

func (e *editor) form() form {
	f := form{
		file: field{kind: fileField, name: "file", label: "The cluster's file", value: e.text}, subject: e.text, refusal: e.problem,
		fields: []field{{kind: hiddenField, name: "shown", value: e.shown}},
	}
	f.file.help = "The fields edit this file. It can have all that the manual's reference lists."
	for _, s := range e.settings() {
		if e.problem != nil {
			s.field = e.filled(s.field)
		}
		f.fields = append(f.fields, s.field)
	}
	return f
}

// settings returns the fields for the file that is shown, with its values.
func (e *editor) settings() []fileSetting {
	spec, _ := document.Decode[cluster.Spec]([]byte(e.shown))
	creating := e.cluster.ID == ""
	var settings []fileSetting
	if creating {
		settings = append(settings, textSetting("Name", nameHelp, "name"))
	}
	labels := textSetting("Labels", labelsHelp, "labels")
	labels.read, labels.write = readLabels, writeLabels
	if settings = append(settings, textSetting("Display name", "", "displayName"), labels); !e.cluster.Imported {
		settings = append(settings, e.templateSettings(spec, creating)...)
	}
	tree := document.TreeOf(spec)
	for i, s := range settings {
		value, _ := tree.Get(s.path)
		if s.write != nil && len(value) > 0 {
			settings[i].value = s.write(value)
		} else {
			_ = json.Unmarshal(value, &settings[i].value)
		}
	}
	// A line cannot hold a text of several, so such a value is left to the file.
	return slices.DeleteFunc(settings, func(s fileSetting) bool { return strings.ContainsAny(s.value, "\r\n") })
}

func (e *editor) template(name string) resource.Template {
	if _, asked := e.templates[name]; !asked {
		e.templates[name] = getPart[resource.Template](e.visit, request{route: "getTemplate", name: name}).value
	}
	return e.templates[name]
}

// templateSettings does without the lists that cannot be had now. The file can still say anything.
func (e *editor) templateSettings(spec cluster.Spec, creating bool) []fileSetting {
	t := e.template(cmp.Or(spec.Template, cluster.HostsProvider))
	var settings []fileSetting
	if creating {
		templates := getPart[resource.Page[resource.Template]](e.visit, request{route: "listTemplates", slow: true}).value.Items
		template := choiceSetting("Template", "The default",
			namesOf(templates, func(t resource.Template) string { return t.Name }), "template")
		template.help, template.options = t.Description, template.options[1:]
		accounts, _ := e.accounts()
		accounts = slices.DeleteFunc(slices.Clone(accounts), func(a resource.CloudAccount) bool { return a.Provider != t.Provider })
		if settings = append(settings, template); len(accounts) > 0 || t.RequiresAccount {
			names := namesOf(accounts, func(a resource.CloudAccount) string { return a.Name })
			settings = append(settings, choiceSetting("Cloud account", "", names, "cloudAccount"))
		}
	}
	versions := slices.Concat(slices.Collect(maps.Values(t.Channels))...)
	slices.SortFunc(versions, func(a, b string) int { return cluster.CompareVersions(b, a) })
	unset := "The newest"
	if !creating {
		unset = "Not named; it stays at " + e.cluster.Version
		versions = slices.DeleteFunc(versions, func(version string) bool { return cluster.CompareVersions(version, e.cluster.Version) < 0 })
	}
	settings = append(settings, choiceSetting("Version", unset, slices.Compact(versions), "version"),
		numberSetting("Control planes", "1, 3 or 5.", "controlPlane", "count"))
	for _, pool := range spec.Pools {
		if pool.Min == nil && cluster.ValidateName("", pool.Name) == nil {
			settings = append(settings, numberSetting("Machines in the pool "+pool.Name, "", "pools", "["+pool.Name+"]", "count"))
		}
	}
	if t.Provider == cluster.HostsProvider || spec.Connection != "" {
		settings = append(settings, choiceSetting("Connection", "The default", []string{cluster.ConnectDirect, cluster.ConnectGateway},
			"connection"))
	}
	if locations, _ := e.locations(); len(locations) > 0 {
		settings = append(settings, choiceSetting("Backup location", "", locations, "backup", "location"),
			textSetting("Backup schedule", "In cron's form, such as 0 */6 * * *.", "backup", "schedule"))
	}
	return append(settings, variableSettings(t, spec)...)
}

// variableSettings has the required variables first, and last those that only the file has, so that they can be emptied.
func variableSettings(t resource.Template, spec cluster.Spec) []fileSetting {
	var required, others []fileSetting
	add := func(to *[]fileSetting, name, help, unset string) {
		s := textSetting(name, help, "variables", name)
		s.unset, s.read, s.write = unset, readVariable, writeVariable
		*to = append(*to, s)
	}
	for _, variable := range t.Variables {
		if variable.Required {
			add(&required, variable.Name, "Required, unless the cloud account gives it.", "")
		} else {
			add(&others, variable.Name, "", when(variable.Default != "null" && !strings.Contains(variable.Default, "${"), variable.Default))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Variables)) {
		if !slices.ContainsFunc(t.Variables, func(v resource.Variable) bool { return v.Name == name }) && !strings.HasPrefix(name, "[") {
			add(&others, name, "The template does not list this variable.", "")
		}
	}
	return append(required, others...)
}

func textSetting(label, help string, path ...string) fileSetting {
	return fileSetting{field: field{name: document.Path(path).String(), label: label, help: help}, path: path}
}

func choiceSetting(label, unset string, options []string, path ...string) fileSetting {
	s := textSetting(label, "", path...)
	s.kind, s.unset, s.options = choiceField, unset, append([]string{""}, options...)
	return s
}

func numberSetting(label, help string, path ...string) fileSetting {
	s := textSetting(label, help, path...)
	s.unset, s.write = "1", func(value json.RawMessage) string { return string(value) }
	s.read = func(typed string) (json.RawMessage, error) {
		number, err := strconv.Atoi(typed)
		if err != nil {
			return nil, invalid(s.name, "must be a whole number")
		}
		return encode(number), nil
	}
	return s
}

func readLabels(typed string) (json.RawMessage, error) {
	labels, err := parseLabels(typed)
	return encode(labels), err
}

func writeLabels(value json.RawMessage) string {
	var labels map[string]string
	_ = json.Unmarshal(value, &labels)
	return strings.Join(labelList(labels), ", ")
}

// readVariable takes a list, a mapping, a number or a truth value as YAML would, and all else as text.
func readVariable(typed string) (json.RawMessage, error) {
	if !strings.ContainsAny(typed[:1], "[{") && (!json.Valid([]byte(typed)) || typed == "null") {
		return encode(typed), nil
	}
	value, problems := document.Decode[json.RawMessage]([]byte(typed))
	return value, failure.Refuse(problems)
}

func writeVariable(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil && text != "" {
		if back, _ := readVariable(text); string(back) == string(encode(text)) && text == strings.TrimSpace(text) {
			return text
		}
	}
	return string(value)
}
