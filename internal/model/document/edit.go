package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Path leads to a field. A step in brackets is the item of a list that has that name.
type Path []string

func (p Path) String() string { return strings.ReplaceAll(strings.Join(p, "."), ".[", "[") }

// An Edit is the change of one field. A value is empty where the field is not there.
type Edit struct {
	Path   Path            `json:"path" doc:"The keys that lead to the field. One in brackets is the name of a list's item."`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

func (e Edit) String() string {
	brief := func(value json.RawMessage) string {
		if len(value) > 60 {
			return "a long value"
		} else if len(value) == 0 {
			return "nothing"
		}
		return strings.Trim(string(value), `"`)
	}
	return fmt.Sprintf("%s from %s to %s", e.Path, brief(e.Before), brief(e.After))
}

// A Tree is a value whose fields can be read and edited by their paths.
type Tree struct{ root *yaml.Node }

// TreeOf returns a value by its json tags. It must be a struct that encodes.
func TreeOf[T any](value T) Tree {
	data, _ := json.Marshal(value)
	return Tree{nodeOf(data)}
}

func nodeOf(data []byte) *yaml.Node {
	node, _ := parseJSON(json.NewDecoder(bytes.NewReader(data)), -maxDepth)
	return node
}

// JSON returns the tree with sorted keys.
func (t Tree) JSON() json.RawMessage { return jsonOf(t.root) }

func jsonOf(node *yaml.Node) json.RawMessage {
	if node == nil {
		return nil
	}
	return new(decoder).appendJSON(nil, node, "")
}

// Diff returns the smallest edits that turn one tree into another.
func (t Tree) Diff(to Tree) []Edit { return diff(nil, t.root, to.root) }

func diff(path Path, from, to *yaml.Node) []Edit {
	before, after := jsonOf(from), jsonOf(to)
	if bytes.Equal(before, after) {
		return nil
	}
	steps, divisible := stepsOf(from, to)
	if !divisible {
		return []Edit{{Path: path, Before: before, After: after}}
	}
	var edits []Edit
	for _, step := range steps {
		below, was, is := append(slices.Clone(path), step), child(from, step), child(to, step)
		if isItem(step) && was == nil {
			edits = append(edits, Edit{Path: below, After: jsonOf(is)})
		} else {
			edits = append(edits, diff(below, was, is)...)
		}
	}
	return edits
}

// stepsOf returns the steps into either node, unless edits of those could not turn the one into the other.
func stepsOf(from, to *yaml.Node) ([]string, bool) {
	if to == nil || from == nil && (to.Kind != yaml.MappingNode || len(to.Content) == 0) || from != nil && from.Kind != to.Kind {
		return nil, false
	}
	old, oldNamed := stepsInto(from)
	wanted, named := stepsInto(to)
	added := slices.DeleteFunc(slices.Clone(wanted), func(step string) bool { return slices.Contains(old, step) })
	kept := slices.DeleteFunc(slices.Clone(old), func(step string) bool { return !slices.Contains(wanted, step) })
	inOrder := to.Kind == yaml.MappingNode || slices.Equal(append(kept, added...), wanted)
	return append(old, added...), oldNamed && named && inOrder
}

// stepsInto reports false for a scalar, and for a node whose parts have no step of their own.
func stepsInto(node *yaml.Node) (steps []string, named bool) {
	if node == nil {
		return nil, true
	}
	if node.Kind == yaml.MappingNode {
		for key := range pairs(node.Content) {
			steps = append(steps, key.Value)
		}
		return steps, !slices.ContainsFunc(steps, isItem)
	}
	for _, item := range node.Content {
		step := stepOf(item)
		if step == "" || slices.Contains(steps, step) {
			return nil, false
		}
		steps = append(steps, step)
	}
	return steps, node.Kind == yaml.SequenceNode
}

func isItem(step string) bool { return strings.HasPrefix(step, "[") }

func stepOf(item *yaml.Node) string {
	if name := child(item, "name"); name != nil && name.Tag == "!!str" {
		return "[" + name.Value + "]"
	}
	return ""
}

// indexOf returns where a step leads among a node's content, or -1.
func indexOf(node *yaml.Node, step string) int {
	for i := 0; node != nil && i < len(node.Content); i++ {
		if node.Kind == yaml.MappingNode && i%2 == 1 && node.Content[i-1].Value == step ||
			node.Kind == yaml.SequenceNode && isItem(step) && stepOf(node.Content[i]) == step {
			return i
		}
	}
	return -1
}

func child(node *yaml.Node, step string) *yaml.Node {
	if i := indexOf(node, step); i >= 0 {
		return node.Content[i]
	}
	return nil
}

// Get returns a field's value, which is empty if it is not there. It reports false if the field could not be set either,
// because the list or the item that holds it is missing.
func (t Tree) Get(path Path) (json.RawMessage, bool) {
	node := t.root
	for _, step := range path {
		if node == nil && isItem(step) || node != nil && node.Kind != kindWith(step) {
			return nil, false
		}
		if node = child(node, step); node == nil && isItem(step) {
			return nil, step == path[len(path)-1]
		}
	}
	return jsonOf(node), true
}

func kindWith(step string) yaml.Kind {
	if isItem(step) {
		return yaml.SequenceNode
	}
	return yaml.MappingNode
}

// Apply gives each edit's field its new value.
// It makes the list for a new item, and leaves out any other edit that Get reports false for.
func (t Tree) Apply(edits []Edit) {
	for _, edit := range edits {
		if last := len(edit.Path) - 1; isItem(edit.Path[last]) && len(edit.After) > 0 {
			if list, settable := t.Get(edit.Path[:last]); settable && (list == nil || string(list) == "null") {
				set(t.root, edit.Path[:last], []byte("[]"))
			}
		}
		if value, settable := t.Get(edit.Path); settable && !bytes.Equal(value, edit.After) {
			set(t.root, edit.Path, edit.After)
		}
	}
}

func set(node *yaml.Node, path Path, value json.RawMessage) {
	step := path[0]
	i, width := indexOf(node, step), 1
	if i < 0 {
		if !isItem(step) {
			node.Content = append(node.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: step})
		}
		i, node.Content = len(node.Content), append(node.Content, &yaml.Node{Kind: yaml.MappingNode})
	}
	switch {
	case len(path) > 1:
		set(node.Content[i], path[1:], value)
	case len(value) > 0:
		replacement := nodeOf(value)
		quoteUnclear(replacement)
		replacement.LineComment, node.Content[i] = node.Content[i].LineComment, replacement
	default:
		if !isItem(step) {
			width = 2
		}
		node.Content = slices.Delete(node.Content, i+1-width, i+1)
	}
}
