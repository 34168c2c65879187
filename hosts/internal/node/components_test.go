package node

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLastWords(t *testing.T) {
	for output, want := range map[string]string{
		"flag provided but not defined: -x\nUsage:\n  etcd [flags]\n":                    "flag provided but not defined: -x",
		"2026-01-01T00:00:00Z stderr F Error: unknown flag: --x\n":                       "Error: unknown flag: --x",
		"E0101 00:00:00.000000       1 run.go:72] \"command failed\" err=\"no\"\nmore\n": `"command failed" err="no"`,
		"first\nlast\n\n": "last",
		"":                "it printed nothing",
	} {
		assert.Equal(t, want, lastWords(output))
	}
}
