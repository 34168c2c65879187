package compat

import (
	"fmt"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/txtar"
)

const module = "github.com/slipway/slipway/"

// exportedGo returns the declarations of the packages that other programs can use, as Go source.
// The client's types are aliases of internal ones, into which go-apidiff does not look, so they are
// spelled out under their public names.
func exportedGo(t *testing.T) string {
	t.Helper()
	var archive txtar.Archive
	for _, folder := range []string{"client", "deploy", "hosts/api"} {
		loaded, err := packages.Load(&packages.Config{Context: t.Context(), Mode: packages.NeedName | packages.NeedTypes}, module+folder)
		require.NoError(t, err)
		require.Empty(t, loaded[0].Errors)
		archive.Files = append(archive.Files, txtar.File{Name: folder + "/exported.go", Data: []byte(declarationsOf(loaded[0].Types))})
	}
	return string(txtar.Format(&archive))
}

// A declarer writes one package's declarations.
type declarer struct {
	packages map[string]*types.Package
	// names has the public name of each of the module's types that the package leads to.
	names map[*types.TypeName]string
	// undeclared are those of them that have yet to be written.
	undeclared []*types.TypeName
	imports    map[string]string
}

func declarationsOf(pkg *types.Package) string {
	d := declarer{packages: map[string]*types.Package{}, names: map[*types.TypeName]string{}, imports: map[string]string{}}
	var values []types.Object
	for _, name := range pkg.Scope().Names() {
		object := pkg.Scope().Lookup(name)
		if _, isType := object.(*types.TypeName); isType && object.Exported() {
			d.note(types.Unalias(object.Type()).(*types.Named).Obj(), name)
		} else if object.Exported() {
			values = append(values, object)
		}
	}
	var body strings.Builder
	for _, object := range values {
		switch object := object.(type) {
		case *types.Func:
			body.WriteString(d.function("", object))
		case *types.Const:
			kind := d.spell(object.Type())
			if strings.HasPrefix(kind, "untyped ") {
				kind = ""
			}
			fmt.Fprintf(&body, "const %s %s = %s\n", object.Name(), kind, object.Val().ExactString())
		default:
			fmt.Fprintf(&body, "var %s %s\n", object.Name(), d.spell(object.Type()))
		}
	}
	for i := 0; i < len(d.undeclared); i++ { //nolint:intrange // declaring a type may add others
		body.WriteString(d.declare(d.undeclared[i]))
	}
	head := "package " + pkg.Name() + "\n"
	for _, name := range slices.Sorted(maps.Keys(d.imports)) {
		head += fmt.Sprintf("import %s %q\n", name, d.imports[name])
	}
	return head + body.String()
}

func (d *declarer) note(object *types.TypeName, name string) {
	if d.names[object] == "" {
		d.names[object], d.undeclared = name, append(d.undeclared, object)
	}
}

func (d *declarer) declare(object *types.TypeName) string {
	name, named := d.names[object], object.Type().(*types.Named)
	var text string
	if fields, isStruct := named.Underlying().(*types.Struct); isStruct {
		text = "type " + name + " struct {\n"
		for field := range fields.Fields() {
			if field.Embedded() {
				text += "\t" + d.spell(field.Type()) + "\n"
			} else if field.Exported() {
				text += "\t" + field.Name() + " " + d.spell(field.Type()) + "\n"
			}
		}
		text += "}\n"
	} else {
		text = "type " + name + " " + d.spell(named.Underlying()) + "\n"
	}
	for method := range named.Methods() {
		if method.Exported() {
			text += d.function("("+d.spell(method.Signature().Recv().Type())+") ", method)
		}
	}
	return text
}

func (d *declarer) function(receiver string, f *types.Func) string {
	signature := unnamedResult.ReplaceAllString(strings.TrimPrefix(d.spell(f.Type()), "func"), "")
	return "func " + receiver + f.Name() + signature + " { panic(0) }\n"
}

// unnamedResult matches what the compiler calls a result that has no name.
var unnamedResult = regexp.MustCompile(`#rv\d+ `)

var qualified = regexp.MustCompile(`«([^»]+)»\.(\w+)`)

// spell writes a type with the module's own types under their public names.
func (d *declarer) spell(t types.Type) string {
	text := types.TypeString(t, func(pkg *types.Package) string {
		d.packages[pkg.Path()] = pkg
		return "«" + pkg.Path() + "»"
	})
	return qualified.ReplaceAllStringFunc(text, func(match string) string {
		parts := qualified.FindStringSubmatch(match)
		from, name := parts[1], parts[2]
		if !strings.HasPrefix(from, module) {
			d.imports[path.Base(from)] = from
			return path.Base(from) + "." + name
		}
		object := types.Unalias(d.packages[from].Scope().Lookup(name).Type()).(*types.Named).Obj()
		d.note(object, name)
		return d.names[object]
	})
}
