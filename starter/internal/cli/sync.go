package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/rollout"
)

// synced is what sync has done to one file.
type synced struct {
	File      string             `json:"file"`
	Overtaken []client.Overtaken `json:"overtaken,omitempty"`
}

func (a *app) sync() *cobra.Command {
	var from source
	cmd := from.addFlags(a.command("sync", "Write into cluster files what rollouts and automatic patches have changed since",
		func(ctx context.Context, c *client.Client, _ []string) error {
			if from.path == "-" {
				return errors.New("sync rewrites files, so it cannot read standard input")
			}
			files, err := a.load(from)
			if err != nil {
				return err
			}
			var results []synced
			var errs []error
			for _, f := range files {
				if overtaken, err := a.syncFile(ctx, c, f); err != nil {
					errs = append(errs, fmt.Errorf("%s: %w", f.path, err))
				} else {
					results = append(results, synced{f.path, overtaken})
				}
			}
			return errors.Join(append(errs, show(a, results, func(w io.Writer) {
				for _, r := range results {
					if len(r.Overtaken) == 0 {
						fmt.Fprintf(w, "%s: up to date\n", r.File)
					}
					for _, o := range r.Overtaken {
						fmt.Fprintf(w, "%s: changed %s (%s)\n", r.File, o.Edit, o.By)
					}
				}
			}))...)
		}))
	cmd.Flag("file").Usage = "A cluster file, or a folder of them."
	return cmd
}

func (a *app) syncFile(ctx context.Context, c *client.Client, f clusterFile) ([]client.Overtaken, error) {
	overtaken, err := c.Overtaken(ctx, f.spec)
	if err != nil || len(overtaken) == 0 {
		return nil, err
	}
	var edits []document.Edit
	for _, o := range overtaken {
		edits = append(edits, o.Edit)
	}
	data, err := document.Rewrite(f.data, edits)
	wanted, _ := rollout.Edited(f.spec, edits)
	rewritten := a.parseClusterFile(f.path, data)
	got, _ := rollout.Edited(rewritten.spec, nil)
	if err != nil || len(rewritten.problems) > 0 || !cluster.Same(got, wanted) {
		return nil, fmt.Errorf("it takes a field from an anchor or from another file, so change it by hand: %v", edits)
	}
	// This keeps the file's mode and links.
	return overtaken, os.WriteFile(f.path, data, 0o600)
}
