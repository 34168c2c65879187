package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/deploy"
	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/render"
)

// A clusterFile is one file as it was read, with the add-ons' files in it.
type clusterFile struct {
	path     string
	spec     cluster.Spec
	data     []byte
	problems document.Problems
	// parts are the files that it refers to.
	parts []string
}

func fileFlag(cmd *cobra.Command, path *string, usage string) *cobra.Command {
	cmd.Flags().StringVarP(path, "file", "f", "", usage+" - is standard input.")
	_ = cmd.MarkFlagRequired("file")
	return cmd
}

// read returns a file's content, up to a little more than a document may have.
func (a *app) read(path string) ([]byte, error) {
	source := a.in
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source = file
	}
	return io.ReadAll(io.LimitReader(source, document.MaxEncodedSize+1))
}

func readText(path string) (string, error) {
	return catalog.ReadText(os.DirFS(filepath.Dir(path)), filepath.Base(path))
}

func (a *app) readClusterFile(path string) (clusterFile, error) {
	data, err := a.read(path)
	if err != nil {
		return clusterFile{}, err
	}
	return a.parseClusterFile(path, data), nil
}

func (a *app) parseClusterFile(path string, data []byte) clusterFile {
	f := clusterFile{path: path, data: data}
	f.spec, f.problems = document.Decode[cluster.Spec](data)
	missing, _ := errors.AsType[document.Problems](catalog.InlineAddons(f.spec.Addons, func(name string) (string, error) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(filepath.Dir(path), name)
		}
		f.parts = append(f.parts, name)
		return readText(name)
	}))
	f.problems.Merge(missing)
	if named := f.spec.Organization; named != "" && a.organization != "" && named != a.organization {
		f.problems.Add("organization", "is %q, but --org is %q", named, a.organization)
	}
	f.problems.Merge(cluster.Validate(f.spec))
	return f
}

// A source is the flags that say where cluster files are.
type source struct {
	path      string
	recursive bool
}

func (s *source) addFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVarP(&s.recursive, "recursive", "R", false, "Read the folder's subfolders too.")
	return fileFlag(cmd, &s.path, "A cluster file, or a folder of them.")
}

// list returns the one file, or a folder's YAML and JSON files, and those of its subfolders that are left out.
func (s source) list() (paths, below []string, err error) {
	if info, err := os.Stat(s.path); err != nil || !info.IsDir() {
		return []string{s.path}, nil, nil //nolint:nilerr // reading it says what is wrong
	}
	err = fs.WalkDir(os.DirFS(s.path), ".", func(name string, entry fs.DirEntry, err error) error {
		nested := strings.Contains(name, "/")
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil && (s.recursive || name == "."):
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
		case nested && !s.recursive:
			below = append(below, filepath.Join(s.path, name))
		default:
			paths = append(paths, filepath.Join(s.path, name))
		}
		return nil
	})
	return paths, below, err
}

// readClusterFiles reads one file, or each file of a folder but the add-ons' own.
func (a *app) readClusterFiles(from source) ([]clusterFile, error) {
	paths, below, err := from.list()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", from.path, err)
	}
	var files []clusterFile
	var parts []string
	for _, path := range paths {
		f, err := a.readClusterFile(path)
		if err != nil {
			return nil, err
		}
		twin := slices.IndexFunc(files, func(other clusterFile) bool {
			return f.spec.Name != "" && other.spec.Name == f.spec.Name && other.spec.Organization == f.spec.Organization
		})
		if twin >= 0 {
			f.problems.Add("name", "%s describes the same cluster", files[twin].path)
		}
		files, parts = append(files, f), append(parts, f.parts...)
	}
	if below = slices.DeleteFunc(below, func(path string) bool { return slices.Contains(parts, path) }); len(below) > 0 {
		fmt.Fprintf(a.log, "Warning: Files in subfolders, such as %s, are not read (%d in all). Give --recursive to read them.\n",
			below[0], len(below))
	}
	if files = slices.DeleteFunc(files, func(f clusterFile) bool { return slices.Contains(parts, f.path) }); len(files) == 0 {
		return nil, fmt.Errorf("%s has no .yaml, .yml or .json files", from.path)
	}
	return files, nil
}

// evaluate adds what the file's template finds wrong, if this machine has that template. It returns
// the warnings, and whether it had.
func (f *clusterFile) evaluate(templates *catalog.Catalog) ([]string, bool) {
	t, err := templates.Get(cmp.Or(f.spec.Template, cluster.HostsProvider))
	if err != nil {
		return nil, false
	}
	facts := planner.Facts{ID: "cluster-id", Template: t}
	// Only the server knows the mirror. Here, each minor version stands for itself.
	if f.spec.Version != "" {
		facts.Now = time.Now()
		for _, minor := range kubeversion.Minors {
			facts.Offer.Published.Versions = append(facts.Offer.Published.Versions, minor.Name+".0")
		}
	}
	if f.spec.CloudAccount != "" {
		facts.Offer.Account = &cluster.Account{Provider: t.Provider}
	}
	plan, problems := planner.Evaluate(f.spec, f.problems, facts)
	// The account, which only the server knows, may set the variables that are missing.
	f.problems = slices.DeleteFunc(problems, func(p document.Problem) bool {
		return f.spec.CloudAccount != "" && p.Message == render.Required
	})
	return plan.Warnings, true
}

// refusal returns every problem of every file.
func refusal(files []clusterFile) error {
	var errs []error
	for _, f := range files {
		if len(f.problems) > 0 {
			errs = append(errs, fmt.Errorf("%s:\n%w", f.path, f.problems))
		}
	}
	return errors.Join(errs...)
}

// load reads files to send. Those that cannot be sent are checked further here, so that the user
// still learns of all that is wrong at once.
func (a *app) load(from source) ([]clusterFile, error) {
	files, err := a.readClusterFiles(from)
	if err != nil || refusal(files) == nil {
		return files, err
	}
	templates, err := catalog.Open(deploy.Templates(), "", "")
	for i := range files {
		if err == nil && len(files[i].problems) > 0 {
			files[i].evaluate(templates)
		}
	}
	return nil, refusal(files)
}

// A validation is the result of validate for one file.
type validation struct {
	File     string            `json:"file"`
	Valid    bool              `json:"valid"`
	Problems document.Problems `json:"problems,omitempty"`
	Warnings []string          `json:"warnings,omitempty"`
	Spec     *cluster.Spec     `json:"spec,omitempty"`
}

func (a *app) validate() *cobra.Command {
	var from source
	var folder string
	cmd := a.local("validate", "Check cluster files without a server, and name every problem", func(context.Context, []string) error {
		files, err := a.readClusterFiles(from)
		if err != nil {
			return err
		}
		templates, err := catalog.Open(deploy.Templates(), cmp.Or(folder, os.Getenv("SLIPWAY_TEMPLATES")), "")
		if err != nil {
			return err
		}
		results := make([]validation, len(files))
		for i := range files {
			f := &files[i]
			warnings, evaluated := f.evaluate(templates)
			if !evaluated && len(f.problems) == 0 {
				warnings = []string{
					"The template " + f.spec.Template +
						" is not on this machine, so its versions and variables were not checked; give --templates, or use slipway plan.",
				}
			}
			results[i] = (validation{File: f.path, Valid: len(f.problems) == 0, Problems: f.problems, Warnings: warnings})
			if results[i].Valid {
				results[i].Spec = &f.spec
			}
		}
		return errors.Join(refusal(files), show(a, results, func(w io.Writer) {
			for _, r := range results {
				if r.Valid {
					fmt.Fprintf(w, "%s: valid\n", r.File)
					field(w, "Warning", r.Warnings...)
				}
			}
		}))
	})
	cmd.Flags().StringVar(&folder, "templates", "", "A folder of stack templates, besides the built-in ones. Default: $SLIPWAY_TEMPLATES.")
	return from.addFlags(cmd)
}

// savePrivate replaces a file with one that only its owner can read, whatever mode it had.
func savePrivate(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
