// Package deploy embeds the files that the binaries carry with them.
package deploy

import (
	"embed"
	"io/fs"
)

//go:embed templates
var files embed.FS

// Templates returns the built-in stack templates.
func Templates() fs.FS {
	templates, _ := fs.Sub(files, "templates")
	return templates
}
