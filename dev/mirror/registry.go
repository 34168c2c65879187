// Package mirror stands in for the internet that test hosts do not have: it serves Kubernetes'
// release downloads, and container images built on this machine.
package mirror

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// A Registry is a folder of images: blobs/DIGEST, and tags/REPOSITORY/TAG with a manifest's digest.
type Registry string

// An Image is one layer of files over a base layer.
type Image struct {
	// Name is the full reference. The registry in it is dropped, as it is on the way to a mirror.
	Name string
	// Base is the path of a tar file.
	Base string
	// Files maps paths in the image to executable files on this machine.
	Files      map[string]string
	Entrypoint []string
	User       string
}

// Add builds the image. Layers are not compressed, which saves the hosts' time on every pull.
func (r Registry) Add(image Image) error {
	base, err := r.addBlob(oci.MediaTypeImageLayer, func(w io.Writer) error { return copyFile(w, image.Base) })
	if err != nil {
		return err
	}
	top, err := r.addBlob(oci.MediaTypeImageLayer, func(w io.Writer) error { return writeLayer(w, image.Files) })
	if err != nil {
		return err
	}
	config, err := r.addBlob(oci.MediaTypeImageConfig, encode(oci.Image{
		Platform: oci.Platform{OS: "linux", Architecture: runtime.GOARCH},
		Config:   oci.ImageConfig{Entrypoint: image.Entrypoint, User: image.User, Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}},
		RootFS:   oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{base.Digest, top.Digest}},
	}))
	if err != nil {
		return err
	}
	manifest, err := r.addBlob(oci.MediaTypeImageManifest, encode(oci.Manifest{
		Versioned: specs.Versioned{SchemaVersion: 2},
		MediaType: oci.MediaTypeImageManifest,
		Config:    config,
		Layers:    []oci.Descriptor{base, top},
	}))
	if err != nil {
		return err
	}
	_, name, _ := strings.Cut(image.Name, "/")
	repository, tag, _ := strings.Cut(name, ":")
	return writeFile(filepath.Join(string(r), "tags", repository, tag), []byte(manifest.Digest))
}

func (r Registry) addBlob(mediaType string, write func(io.Writer) error) (oci.Descriptor, error) {
	blobs := filepath.Join(string(r), "blobs")
	if err := os.MkdirAll(blobs, 0o755); err != nil {
		return oci.Descriptor{}, err
	}
	file, err := os.CreateTemp(blobs, "partial")
	if err != nil {
		return oci.Descriptor{}, err
	}
	defer file.Close()
	digester := digest.Canonical.Digester()
	if err := write(io.MultiWriter(file, digester.Hash())); err != nil {
		return oci.Descriptor{}, errors.Join(err, os.Remove(file.Name()))
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return oci.Descriptor{}, err
	}
	blob := oci.Descriptor{MediaType: mediaType, Digest: digester.Digest(), Size: size}
	return blob, os.Rename(file.Name(), filepath.Join(blobs, blob.Digest.String()))
}

func encode[T oci.Image | oci.Manifest](document T) func(io.Writer) error {
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(document) }
}

func writeLayer(w io.Writer, files map[string]string) error {
	layer := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content, err := os.ReadFile(files[name])
		if err != nil {
			return err
		}
		if err := layer.WriteHeader(&tar.Header{Name: strings.TrimPrefix(name, "/"), Mode: 0o755, Size: int64(len(content))}); err != nil {
			return err
		}
		if _, err := layer.Write(content); err != nil {
			return err
		}
	}
	return layer.Close()
}

func copyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
