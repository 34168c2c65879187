package console

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slipway/slipway/dev/seeded"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
)

func TestAMergeLosesNeitherSidesChange(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		keys := []string{"a", "b", "c"}
		labels := rapid.MapOfN(rapid.SampledFrom(keys), rapid.SampledFrom([]string{"1", "x", "on"}), 1, 3)
		base, theirs, mine := labels.Draw(t, "base"), labels.Draw(t, "theirs"), labels.Draw(t, "mine")
		file := func(labels map[string]string) string { return asYAML(cluster.Spec{Name: "a", Labels: labels}) }
		text, notices, err := mergeEdits(file(base), file(theirs), "# mine\n"+file(mine))
		require.NoError(t, err)
		assert.Contains(t, text, "# mine")
		merged, problems := document.Decode[cluster.Spec]([]byte(text))
		require.Empty(t, problems)
		for _, key := range keys {
			if mine[key] == base[key] {
				assert.Equal(t, theirs[key], merged.Labels[key], key)
			} else if assert.Equal(t, mine[key], merged.Labels[key], key); theirs[key] != base[key] && theirs[key] != mine[key] {
				assert.Regexp(t, `labels.`+key+` from .* You changed it too`, strings.Join(notices, "\n"))
			}
		}
	})
}

func FuzzAVariablesField(f *testing.F) {
	for _, typed := range []string{"text", "1.30", "007", "true", "null", `"3"`, "a: b", "{secretRef: s}", "[1, two]", "{", `" "`} {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if typed = strings.TrimSpace(strings.ToValidUTF8(typed, "")); typed == "" {
			return
		}
		value, err := readVariable(typed)
		if err != nil {
			return
		}
		require.True(t, json.Valid(value), "%s", value)
		again, err := readVariable(writeVariable(value))
		require.NoError(t, err)
		assert.JSONEq(t, string(value), string(again))
	})
}

func FuzzLabels(f *testing.F) {
	for _, typed := range []string{"", "a=b, c=", "a=b a=c", "a", "=,=="} {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if labels, err := parseLabels(typed); err == nil {
			again, err := parseLabels(strings.Join(labelList(labels), ", "))
			require.NoError(t, err)
			assert.Equal(t, labels, again)
		}
	})
}

func FuzzASignInLeadsNowhereElse(f *testing.F) {
	for _, next := range []string{
		"/orgs/a?b=c", "//elsewhere", "https://elsewhere/orgs/", "/orgs/..//elsewhere", `/orgs/%2e%2e/\x`, "/orgs/\n",
	} {
		f.Add(next)
	}
	f.Fuzz(func(t *testing.T, next string) {
		address, err := (&url.URL{Scheme: "https", Host: "slipway", Path: signInPath}).Parse(afterSignIn(next))
		require.NoError(t, err)
		assert.Regexp(t, `^https://slipway/($|orgs/)`, address.String())
	})
}
