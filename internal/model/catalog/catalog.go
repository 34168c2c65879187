package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
)

// A Catalog is the templates that are files: those in the configured folder, then the built-in ones.
// The folder is read at each use, so a template can be added without a restart.
type Catalog struct {
	builtIn  fs.FS
	sources  []fs.FS
	defaults cluster.Defaults
}

// Open checks every template. folder and defaultsFile may be empty.
func Open(builtIn fs.FS, folder, defaultsFile string) (*Catalog, error) {
	c := &Catalog{builtIn: builtIn, sources: []fs.FS{builtIn}}
	if folder != "" {
		if _, err := os.ReadDir(folder); err != nil {
			return nil, fmt.Errorf("the templates' folder: %w", err)
		}
		c.sources = []fs.FS{os.DirFS(folder), builtIn}
	}
	if defaultsFile != "" {
		var err error
		if c.defaults, err = loadDefaults(defaultsFile); err != nil {
			return nil, fmt.Errorf("%s: %w", defaultsFile, err)
		}
	}
	var errs []error
	for _, name := range c.Names() {
		_, err := c.Get(name)
		errs = append(errs, err)
	}
	return c, errors.Join(errs...)
}

func loadDefaults(file string) (cluster.Defaults, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return cluster.Defaults{}, err
	}
	defaults, problems := document.Decode[cluster.Defaults](data)
	if err := InlineAddons(defaults.Addons, func(name string) (string, error) {
		return ReadText(os.DirFS(filepath.Dir(file)), name)
	}); err != nil {
		return defaults, err
	}
	problems.Merge(defaults.Validate())
	return defaults, problems.Err()
}

// Names lists the templates.
func (c *Catalog) Names() []string {
	var names []string
	for _, source := range c.sources {
		entries, _ := fs.ReadDir(source, ".")
		for _, entry := range entries {
			if name := strings.TrimSuffix(entry.Name(), ".yaml"); locate(source, name) != "" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Get returns a template with the installation's defaults in it.
func (c *Catalog) Get(name string) (Template, error) {
	for _, source := range c.sources {
		if at := locate(source, name); at != "" {
			t, err := Load(name, source, at, c.builtIn)
			return c.WithDefaults(t), err
		}
	}
	return Template{}, ErrNotFound
}

// WithDefaults lays the installation's defaults over a template's.
func (c *Catalog) WithDefaults(t Template) Template {
	t.Defaults = t.Defaults.Overlay(c.defaults)
	if t.Provider != cluster.HostsProvider {
		t.Defaults.Hosts = cluster.Hosts{}
	}
	return t
}

// Mirror returns where the installation gets Kubernetes, for clusters that name no mirror of their own.
func (c *Catalog) Mirror() string { return cmp.Or(c.defaults.Hosts.Mirror, cluster.OfficialMirror) }

// Preflight returns the installation's defaults for that.
func (c *Catalog) Preflight() cluster.Preflight { return c.defaults.Hosts.Preflight }

// locate returns the path of a template in source, or nothing.
func locate(source fs.FS, name string) string {
	if cluster.ValidateName("", name) != nil {
		return ""
	}
	for _, file := range []string{name + "/" + definitionFile, name + "/" + manifestFile, name + ".yaml"} {
		if _, err := fs.Stat(source, file); err == nil {
			at, _, _ := strings.Cut(file, "/")
			return at
		}
	}
	return ""
}
