package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnExportLosesNoKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key.txt")
	require.NoError(t, saveKeys(path, "first\n"))
	require.NoError(t, saveKeys(path, "second\nfirst\n"))
	require.ErrorContains(t, saveKeys(path, "first\n"), "name another file")
	saved, err := os.ReadFile(path)
	assert.Equal(t, "second\nfirst\n", string(saved), err)
}
