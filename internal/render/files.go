package render

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/gitrepo"
	"github.com/slipway/slipway/internal/manifest"
)

// The layout of a cluster's repository.
const (
	clusterFile    = "cluster.yaml"
	siteValuesFile = "site-values.yaml"
	manifestsDir   = "manifests/"
	addonsDir      = "addons/"
)

// Files returns a revision as it is committed: the file as it was asked for, the values as they
// were resolved, and then the objects and add-ons in the order that they are applied.
func (o Output) Files(asked cluster.Spec) ([]gitrepo.File, error) {
	spec, specErr := document.YAML(asked)
	values, valuesErr := document.YAML(o.Values)
	files := []gitrepo.File{{Path: clusterFile, Content: spec}, {Path: siteValuesFile, Content: values}}
	for _, item := range o.Objects {
		name := strings.ToLower(item.GetKind()) + "-" + item.GetName()
		files = append(files, gitrepo.File{Path: manifestsDir + url.PathEscape(name) + ".yaml", Content: []byte(stream(objects{item}))})
	}
	for _, addon := range o.Addons {
		content, err := document.YAML(addon)
		if err != nil {
			return nil, err
		}
		files = append(files, gitrepo.File{Path: addonsDir + addon.Name + ".yaml", Content: content})
	}
	return files, errors.Join(specErr, valuesErr)
}

// ReadFiles returns the objects and the add-ons of what Files made.
func ReadFiles(files []gitrepo.File) (Output, error) {
	var o Output
	for _, file := range files {
		var err error
		switch {
		case strings.HasPrefix(file.Path, manifestsDir):
			var set objects
			set, err = manifest.Parse(string(file.Content))
			o.Objects = append(o.Objects, set...)
		case strings.HasPrefix(file.Path, addonsDir):
			addon, problems := document.Decode[cluster.Addon](file.Content)
			o.Addons, err = append(o.Addons, addon), problems.Err()
		}
		if err != nil {
			return o, fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return o, nil
}

// Secrets returns the names of the secrets that applying the output needs.
func (o Output) Secrets() []string {
	text := stream(o.Objects)
	names := cluster.SecretNames(o.Addons)
	for _, addon := range o.Addons {
		text += addon.Manifest
		if addon.Helm != nil {
			text += string(addon.Helm.Values)
		}
	}
	for _, match := range cluster.PlaceholderPattern.FindAllStringSubmatch(text, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return slices.Compact(names)
}
