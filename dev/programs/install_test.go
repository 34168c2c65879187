package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withoutConda leaves only what unpacking needs on PATH.
func withoutConda(t *testing.T) Cache {
	t.Helper()
	bin := t.TempDir()
	for _, name := range []string{"tar", "gzip"} {
		path, err := exec.LookPath(name)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	t.Setenv("PATH", bin)
	return Cache{Dir: t.TempDir(), Progress: io.Discard}
}

func archiveOf(t *testing.T, name, content string) string {
	t.Helper()
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	archive := tar.NewWriter(compressor)
	require.NoError(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
	_, err := io.WriteString(archive, content)
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	require.NoError(t, compressor.Close())
	return out.String()
}

func TestInstallFromTheMakersDownloads(t *testing.T) {
	cache := withoutConda(t)
	archive := archiveOf(t, "linux/packed", "from the archive")
	files := map[string]string{
		"/plain":        "by itself",
		"/plain.sha256": fmt.Sprintf("%x", sha256.Sum256([]byte("by itself"))),
		"/packed.tgz":   archive,
		"/SUMS":         fmt.Sprintf("%x  other.tgz\r\n%x *packed.tgz\r\n", sha256.Sum256(nil), sha256.Sum256([]byte(archive))),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, files[r.URL.Path]) }))
	defer server.Close()
	program := Program{Name: "tool", Version: "1", Downloads: []Download{
		{Binary: "plain", URL: server.URL + "/plain", Checksums: server.URL + "/plain.sha256"},
		{Binary: "packed", URL: server.URL + "/packed.tgz", Checksums: server.URL + "/SUMS", Member: "linux/packed"},
	}}

	files["/plain"] = "tampered"
	bin, err := cache.Install(t.Context(), program)
	require.ErrorContains(t, err, "was published")
	assert.NoFileExists(t, filepath.Join(bin, "plain"))

	files["/plain"] = "by itself"
	_, err = cache.Install(t.Context(), program)
	require.NoError(t, err)
	server.Close()
	bin, err = cache.Install(t.Context(), program)
	require.NoError(t, err, "a second run needs no server")
	for name, want := range map[string]string{"plain": "by itself", "packed": "from the archive"} {
		got, err := os.ReadFile(filepath.Join(bin, name))
		require.NoError(t, err)
		assert.Equal(t, want, string(got))
		info, _ := os.Stat(filepath.Join(bin, name))
		assert.NotZero(t, info.Mode()&0o100, "%s is executable", name)
	}
}

func TestInstallFromTheSystem(t *testing.T) {
	cache, system := withoutConda(t), t.TempDir()
	program := Program{Name: "db", Version: "1", System: SystemPackage{Name: "db", Patterns: []string{system + "/*/initdb"}}}
	_, err := cache.Install(t.Context(), program)
	require.ErrorContains(t, err, "install [db] with your system's package manager")

	for _, version := range []string{"15", "17"} {
		require.NoError(t, os.Mkdir(filepath.Join(system, version), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(system, version, "initdb"), []byte(version), 0o755))
	}
	bin, err := cache.Install(t.Context(), program)
	require.NoError(t, err)
	newest, err := os.ReadFile(filepath.Join(bin, "initdb"))
	require.NoError(t, err)
	assert.Equal(t, "17", string(newest))
}
