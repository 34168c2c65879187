package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/deploy"
	"github.com/slipway/slipway/internal/model/catalog"
)

func (a *app) templates() *cobra.Command {
	showTemplate := func(t client.Template, err error) error {
		if err != nil {
			return err
		}
		return show(a, t, func(w io.Writer) { printTemplate(w, t) })
	}
	var public []string
	set := a.command("set NAME PATH", "Store a template on the server, from its folder or from one clusterctl file",
		func(ctx context.Context, c *client.Client, args []string) error {
			path, err := filepath.Abs(args[1])
			if err != nil {
				return err
			}
			source, err := catalog.Load(args[0], os.DirFS(filepath.Dir(path)), filepath.Base(path), deploy.Templates())
			if err != nil {
				return err
			}
			source.PublicVariables = append(source.PublicVariables, public...)
			return showTemplate(c.SetTemplate(ctx, source))
		})
	set.Flags().StringSliceVar(&public, "public-variables", nil, "Variables that go into a Secret, but are not secret themselves.")
	return group("template", "Manage stack templates",
		a.command("list", "List stack templates", func(ctx context.Context, c *client.Client, _ []string) error {
			templates, err := client.All(c.Templates(ctx))
			return table(a, templates, err, "NAME,PROVIDER,REVISION,DESCRIPTION", func(t client.Template) []string {
				return []string{t.Name, t.Provider, t.Revision, t.Description}
			})
		}),
		a.command("get NAME", "Show a template's versions, variables and add-ons",
			func(ctx context.Context, c *client.Client, args []string) error {
				return showTemplate(c.Template(ctx, args[0]))
			}),
		set,
		a.deleting("Delete a stored template; clusters keep the revisions that they have", (*client.Client).DeleteTemplate))
}

func printTemplate(w io.Writer, t client.Template) {
	field(w, "Name", t.Name)
	field(w, "Description", t.Description)
	field(w, "Provider", t.Provider+yesIf(t.RequiresAccount, ", with a cloud account"))
	field(w, "Revision", t.Revision)
	for _, channel := range slices.Sorted(maps.Keys(t.Channels)) {
		field(w, "Channel "+channel, strings.Join(t.Channels[channel], ", ")+yesIf(channel == t.DefaultChannel, " (the default channel)"))
	}
	for _, version := range slices.Sorted(maps.Keys(t.Deprecated)) {
		field(w, "Deprecated", version+": "+t.Deprecated[version])
	}
	field(w, "Pools", strings.Join(t.Pools, ", "))
	field(w, "Add-ons", strings.Join(t.Addons, ", "))
	if len(t.Variables) > 0 {
		fmt.Fprintln(w, "\nVARIABLE\tDEFAULT")
	}
	for _, v := range t.Variables {
		row(w, v.Name, cmp.Or(yesIf(v.Required, "(required)"), v.Default))
	}
}
