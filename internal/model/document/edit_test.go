package document

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slipway/slipway/dev/seeded"
)

type edited struct {
	Name   string            `json:"name,omitempty"`
	Count  int               `json:"count,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Inner  *edited           `json:"inner,omitempty"`
	Items  []edited          `json:"items,omitzero"`
}

func someEdited(t *rapid.T, depth int) edited {
	word := rapid.SampledFrom([]string{"", "a", "b", "[a]", "1.30", "no", "<x>: y"})
	e := edited{Name: word.Draw(t, "name"), Count: rapid.IntRange(0, 1).Draw(t, "count")}
	e.Labels = rapid.MapOfN(word, word, 0, 2).Draw(t, "labels")
	if depth > 0 && rapid.Bool().Draw(t, "inner") {
		e.Inner = new(someEdited(t, depth-1))
	}
	for range rapid.IntRange(0, 3*depth).Draw(t, "items") {
		e.Items = append(e.Items, someEdited(t, 0))
	}
	return e
}

func TestTheEditsOfADiffLeadToItsEnd(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		from, to := someEdited(t, 2), someEdited(t, 2)
		from.Labels, to.Labels = map[string]string{}, map[string]string{"k": "v"}
		tree := TreeOf(from)
		edits := tree.Diff(TreeOf(to))
		for range 2 {
			tree.Apply(edits)
			require.JSONEq(t, string(TreeOf(to).JSON()), string(tree.JSON()))
		}
		file, err := YAML(from)
		require.NoError(t, err)
		file, err = Rewrite(file, edits)
		require.NoError(t, err)
		got, problems := Decode[edited](file)
		require.Empty(t, problems)
		require.JSONEq(t, string(tree.JSON()), string(TreeOf(got).JSON()), string(file))
	})
}

func TestEditsLeaveTheirNeighboursAlone(t *testing.T) {
	from := edited{Items: []edited{{Name: "a", Count: 1}, {Name: "b"}}}
	edits := TreeOf(from).Diff(TreeOf(edited{Labels: map[string]string{"k": "v"}, Items: []edited{{Name: "a", Count: 2}, {Name: "b"}}}))
	assert.Equal(t, "[items[a].count from 1 to 2 labels.k from nothing to v]", fmt.Sprint(edits))

	other := TreeOf(edited{Labels: map[string]string{"own": "x"}, Items: []edited{{Name: "new"}, {Name: "a", Count: 1}}})
	other.Apply(edits)
	assert.JSONEq(t, `{"labels": {"k": "v", "own": "x"}, "items": [{"name": "new"}, {"name": "a", "count": 2}]}`, string(other.JSON()))
	_, settable := TreeOf(edited{Items: []edited{{Name: "b"}}}).Get(edits[0].Path)
	assert.False(t, settable)
}

func TestRewriteKeepsWhatPeopleWrote(t *testing.T) {
	edit := func(key, value string) []Edit { return []Edit{{Path: Path{key}, After: json.RawMessage(value)}} }
	for _, c := range []struct {
		file, want string
		edits      []Edit
	}{
		{"\ufeff---\r\n# v1\r\n\r\nname:   'v1' # v1\r\n", "\ufeff---\r\n# v1\r\n\r\nname:   'v2' # v1\r\n", edit("name", `"v2"`)},
		{"\ufeffname: name\n", "\ufeffname: other\n", edit("name", `"other"`)},
		{"{ä: 1.29, name: 1.29}", `{ä: 1.29, name: "1.30"}`, edit("name", `"1.30"`)},
		{`{ "count": 1 }`, `{ "count": 2 }`, edit("count", `2`)},
		{"# top\nname: a # why\n", "# top\nname: a # why\ncount: 2\n", edit("count", `2`)},
		{"\ufeff# top\r\nname: a\r\n", "\ufeff# top\r\nname: a\r\ncount: 2\r\n", edit("count", `2`)},
		{"name: a # why\ncount: 2\n", "name: a # why\n", edit("count", ``)},
		{`{"name": "a"}`, "{\n  \"count\": 2,\n  \"name\": \"a\"\n}\n", edit("count", `2`)},
	} {
		got, err := Rewrite([]byte(c.file), c.edits)
		require.NoError(t, err)
		assert.Equal(t, c.want, string(got))
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add([]byte("a: &x {b: 1}\nitems: [{name: a, count: 1}, *x]\n"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		_, _ = Rewrite(data, []Edit{{Path: Path{"items", "[a]", "count"}, After: []byte("2")}, {Path: Path{"a", "b"}}})
	})
}
