package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
)

const (
	definitionFile = "template.yaml"
	manifestFile   = "cluster-template.yaml"
)

// ErrNotFound means that there is no template of a name.
var ErrNotFound = errors.New("no such template")

// A BrokenError means that a template's files have an error.
type BrokenError struct{ error }

// A definition is template.yaml.
type definition struct {
	cluster.Releases

	Description     string           `json:"description"`
	Provider        string           `json:"provider"`
	RequiresAccount bool             `json:"requiresAccount"`
	Defaults        cluster.Defaults `json:"defaults"`
	// Base names a built-in template that supplies whatever this one leaves out.
	Base string `json:"base"`
	// Manifests lists the files of objects. The default is cluster-template.yaml.
	Manifests []string `json:"manifests"`
	// Overlays lists more files. An object there is merged into the earlier one of its kind and name.
	Overlays        []string `json:"overlays"`
	PublicVariables []string `json:"publicVariables"`
}

// Load reads the template at a path, which is a folder or one file in clusterctl's format, and gives
// it a name.
func Load(name string, files fs.FS, at string, builtIn fs.FS) (Template, error) {
	t, err := load(files, at, builtIn)
	t.Name, t.Provider = name, cmp.Or(t.Provider, ProviderOf(t.Manifest))
	if err == nil {
		err = t.Validate().Err()
	}
	if err != nil {
		return t, BrokenError{fmt.Errorf("the template %s: %w", t.Name, err)}
	}
	return t, nil
}

func load(files fs.FS, at string, builtIn fs.FS) (Template, error) {
	var t Template
	if info, err := fs.Stat(files, at); err != nil || !info.IsDir() {
		manifest, err := ReadText(files, at)
		return Template{Manifest: manifest}, err
	}
	var d definition
	if data, err := fs.ReadFile(files, path.Join(at, definitionFile)); err == nil {
		var problems document.Problems
		if d, problems = document.Decode[definition](data); problems != nil {
			return t, fmt.Errorf("%s: %w", definitionFile, problems)
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return t, err
	}
	if d.Base != "" {
		var err error
		if t, err = Load(d.Base, builtIn, d.Base, builtIn); err != nil {
			return t, fmt.Errorf("base: %w", err)
		}
	} else if d.Manifests == nil {
		d.Manifests = []string{manifestFile}
	}
	manifests, manifestsErr := readAll(files, at, d.Manifests)
	overlays, err := readAll(files, at, d.Overlays)
	if err := cmp.Or(manifestsErr, err); err != nil {
		return t, err
	}
	if len(d.Channels) > 0 {
		t.Releases = d.Releases
	} else if len(d.Deprecated) > 0 {
		t.Deprecated = d.Deprecated
	}
	t.Description, t.Provider = cmp.Or(d.Description, t.Description), cmp.Or(d.Provider, t.Provider)
	t.RequiresAccount = t.RequiresAccount || d.RequiresAccount
	t.PublicVariables = append(t.PublicVariables, d.PublicVariables...)
	if t.Manifest = cmp.Or(manifests, t.Manifest); overlays != "" {
		t.Manifest += separator + overlays
	}
	err = InlineAddons(d.Defaults.Addons, func(file string) (string, error) { return ReadText(files, path.Join(at, file)) })
	t.Defaults = t.Defaults.Overlay(d.Defaults)
	return t, err
}

const separator = "\n---\n"

// readAll returns a folder's files as one stream of documents.
func readAll(files fs.FS, folder string, names []string) (string, error) {
	var texts []string
	for _, name := range names {
		text, err := ReadText(files, path.Join(folder, name))
		if err != nil {
			return "", err
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, separator), nil
}

// InlineAddons replaces each add-on's file with its text.
func InlineAddons(addons []cluster.Addon, read func(file string) (string, error)) error {
	var problems document.Problems
	for i, addon := range addons {
		if addon.File == "" {
			continue
		}
		text, err := read(addon.File)
		if addon.Manifest != "" {
			err = errors.New("cannot be given with manifest")
		}
		if err != nil {
			problems.Add(fmt.Sprintf("addons[%d].file", i), "%v", err)
		}
		addons[i].File, addons[i].Manifest = "", text
	}
	return problems.Err()
}

// ReadText reads a text file the same whichever byte-order mark and line ends it was saved with.
func ReadText(files fs.FS, name string) (string, error) {
	data, err := fs.ReadFile(files, name)
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}
