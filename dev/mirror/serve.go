package mirror

import (
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// Handler serves the folder that Build made: release downloads under /release, and the pull half
// of the registry protocol under /v2, from that folder and then from more.
func Handler(dir string, more ...Registry) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /release/", http.FileServer(http.Dir(dir)))
	mux.HandleFunc("GET /v2/{$}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /v2/", func(w http.ResponseWriter, r *http.Request) {
		for _, registry := range append([]Registry{Registry(dir)}, more...) {
			if registry.serve(w, r) {
				return
			}
		}
		http.NotFound(w, r)
	})
	return mux
}

// serve answers a request for REPOSITORY/manifests/REFERENCE or REPOSITORY/blobs/DIGEST, and
// reports whether it could.
func (r Registry) serve(w http.ResponseWriter, request *http.Request) bool {
	rest, reference := path.Split(strings.TrimPrefix(path.Clean(request.URL.Path), "/v2/"))
	repository, kind := path.Split(path.Clean(rest))
	if tagged, err := os.ReadFile(filepath.Join(string(r), "tags", repository, reference)); err == nil {
		reference = string(tagged)
	}
	blob := filepath.Join(string(r), "blobs", reference)
	if _, err := os.Stat(blob); err != nil {
		return false
	}
	if kind == "manifests" {
		w.Header().Set("Content-Type", oci.MediaTypeImageManifest)
	}
	w.Header().Set("Docker-Content-Digest", reference)
	http.ServeFile(w, request, blob)
	return true
}
