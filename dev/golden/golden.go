// Package golden keeps files that are made from the code up to date.
package golden

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "Write the generated files, as make generate does.")

// Check fails unless the file has this content. With -update, it writes it.
func Check(t *testing.T, path, content string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	}
	have, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, content, string(have), "%s is out of date; run make generate", path)
}

// Row returns a line of a Markdown table.
func Row(cells ...string) string {
	var row strings.Builder
	for _, cell := range cells {
		row.WriteString("| " + strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`).Replace(cell) + " ")
	}
	return row.String() + "|\n"
}
