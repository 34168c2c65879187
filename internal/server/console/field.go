package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/resource"
)

// A field is one control of a form.
type field struct {
	kind                     fieldKind
	name, label, help, value string
	options                  []string
	// unset describes the option that is empty, or what an empty line of text means.
	unset string
}

type fieldKind int

const (
	lineField fieldKind = iota
	fileField
	choiceField
	checkField
	hiddenField
	// secretField is never sent back to the browser, and is left out of previews.
	secretField
)

// posted returns what was sent in a field, with the line breaks of a file.
func (v *visit) posted(name string) string {
	return strings.ReplaceAll(v.r.PostForm.Get(name), "\r\n", "\n")
}

// typed is posted, without the space around it.
func (v *visit) typed(name string) string { return strings.TrimSpace(v.posted(name)) }

// filled returns a field with what was sent in it, if anything was.
func (v *visit) filled(f field) field {
	switch {
	case f.kind == checkField && v.r.Method == http.MethodPost:
		f.value = v.typed(f.name)
	case !v.r.PostForm.Has(f.name):
	case f.kind == lineField || f.kind == choiceField:
		f.value = v.typed(f.name)
	default:
		f.value = v.posted(f.name)
	}
	return f
}

func (v *visit) line(name, label, help string) field {
	return v.filled(field{name: name, label: label, help: help})
}

func (v *visit) checkbox(name, label, help string) field {
	return v.filled(field{kind: checkField, name: name, label: label, help: help})
}

// choice has the first option chosen, unless the address names another.
func (v *visit) choice(name, label string, options ...string) field {
	f := field{kind: choiceField, name: name, label: label, options: options}
	if slices.Contains(options, v.query(name)) {
		f.value = v.query(name)
	} else if len(options) > 0 {
		f.value = options[0]
	}
	return v.filled(f)
}

func (f field) checked() bool { return f.value != "" }

// allOptions has the field's value even if that is not on offer, so that showing a form never changes it.
func (f field) allOptions() []string {
	if slices.Contains(f.options, f.value) {
		return f.options
	}
	return append([]string{f.value}, f.options...)
}

func (f field) describe(option string) string { return cmp.Or(option, f.unset, "None") }

// problemOf returns what the last answer has found wrong with a field, or nothing.
func (p progress) problemOf(f field) string {
	for _, problem := range cmp.Or(p.problem, new(resource.Error)).Errors {
		if problem.Field == f.name {
			return problem.Message
		}
	}
	return ""
}

// parseLabels reads KEY=VALUE, KEY=VALUE. The API checks how they are spelled.
func parseLabels(text string) (map[string]string, error) {
	labels := map[string]string{}
	for _, word := range strings.Fields(strings.ReplaceAll(text, ",", " ")) {
		key, value, paired := strings.Cut(word, "=")
		if _, repeated := labels[key]; !paired || repeated {
			return nil, invalid("labels", "must be KEY=VALUE with commas between them, and each key only once")
		}
		labels[key] = value
	}
	return labels, nil
}

const labelsHelp = "As in env=prod, site=berlin."
