package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Rewrite returns a person's file with edits made, and with its comments and line endings. Where each edit puts one word
// for another, as a new version does, no other byte changes. Otherwise the file is laid out anew.
func Rewrite(data []byte, edits []Edit) ([]byte, error) {
	text, marked := bytes.CutPrefix(data, []byte("\ufeff"))
	crlf := bytes.Contains(text, []byte("\r\n"))
	text, err := rewrite(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), edits)
	if crlf {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	if marked {
		text = append([]byte("\ufeff"), text...)
	}
	return text, err
}

func rewrite(data []byte, edits []Edit) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil || len(document.Content) == 0 {
		return nil, errors.Join(errors.New("the file cannot be read"), err)
	}
	tree := Tree{document.Content[0]}
	if len(edits) == 0 {
		return data, nil
	} else if rewritten, done := replaceWord(data, tree.root, edits[0]); done {
		return rewrite(rewritten, edits[1:])
	}
	tree.Apply(edits)
	var out bytes.Buffer
	if json.Valid(data) {
		err := json.Indent(&out, tree.JSON(), "", "  ")
		return append(out.Bytes(), '\n'), err
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := encoder.Encode(&document)
	return out.Bytes(), err
}

var oneWord = regexp.MustCompile(`^"?\w[\w.+-]*"?$`)

func replaceWord(data []byte, node *yaml.Node, edit Edit) ([]byte, bool) {
	for _, step := range edit.Path {
		node = child(node, step)
	}
	if node == nil || node.Kind != yaml.ScalarNode || !oneWord.Match(edit.After) || !oneWord.MatchString(node.Value) {
		return nil, false
	}
	lines := strings.SplitAfter(string(data), "\n")
	if node.Line > len(lines) {
		return nil, false
	}
	line := []rune(lines[node.Line-1])
	start := min(node.Column-1, len(line))
	before, after, found := strings.Cut(string(line[start:]), node.Value)
	word, quoted := strings.Trim(string(edit.After), `"`), node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0
	isText := edit.After[0] == '"'
	if plain := (&yaml.Node{Kind: yaml.ScalarNode, Value: word}); isText && !quoted && plain.ShortTag() != "!!str" {
		word = string(edit.After)
	}
	lines[node.Line-1] = string(line[:start]) + before + word + after
	return []byte(strings.Join(lines, "")), found && (isText || !quoted)
}
