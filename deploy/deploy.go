// Package deploy embeds the files that the binaries carry with them.
package deploy

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// providerVersion is the own-hosts provider's, as clusterctl knows it. provider/metadata.yaml has its series.
const providerVersion = "v0.1.0"

//go:embed templates provider
var files embed.FS

// Templates returns the built-in stack templates.
func Templates() fs.FS {
	templates, _ := fs.Sub(files, "templates")
	return templates
}

// WriteProvider adds the own-hosts provider to a folder that is laid out as clusterctl's local repository.
func WriteProvider(repository string) error {
	folder := filepath.Join(repository, "infrastructure-slipway", providerVersion)
	kinds, err := fs.Glob(files, "provider/crds/*.yaml")
	errs := []error{err, os.MkdirAll(folder, 0o755)}
	for name, parts := range map[string][]string{
		"infrastructure-components.yaml": append(kinds, "provider/rbac.yaml", "provider/manager.yaml"),
		"metadata.yaml":                  {"provider/metadata.yaml"},
		"cluster-template.yaml":          {"templates/hosts/cluster-template.yaml"},
	} {
		var content []byte
		for _, part := range parts {
			text, err := files.ReadFile(part)
			content, errs = append(append(content, "---\n"...), text...), append(errs, err)
		}
		errs = append(errs, os.WriteFile(filepath.Join(folder, name), content, 0o644))
	}
	return errors.Join(errs...)
}
