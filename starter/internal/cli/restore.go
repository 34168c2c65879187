package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/resource"
)

func (a *app) restore() *cobra.Command {
	var request client.RestoreRequest
	var path string
	var yes, dryRun bool
	var f following
	cmd := a.command("restore CLUSTER", "Take a cluster on own hosts back to a backup, or make it again from one",
		func(ctx context.Context, c *client.Client, args []string) error {
			name, options := args[0], f.options()
			if request.From == "" {
				return errors.New("name the backup with --from ID or --from latest; slipway backup list " + name + " shows them")
			} else if path != "" {
				file, err := a.readClusterFile(path)
				if err := cmp.Or(err, refusal([]clusterFile{file})); err != nil {
					return err
				}
				request.File, c = &file.spec, c.In(file.spec.Organization)
			}
			if dryRun || !yes {
				plan, err := c.PlanRestore(ctx, name, request)
				describe := func(w io.Writer) { printRestorePlan(w, name, plan) }
				if err != nil {
					return err
				} else if dryRun {
					return show(a, plan, describe)
				} else if err := a.confirmByName(name, "restored", describe); err != nil {
					return err
				}
				request.From, request.Location, options = plan.Backup.ID, plan.Backup.Location, append(options, client.IfMatch(plan.ETag))
			}
			op, err := c.RestoreCluster(ctx, name, request, options...)
			if err != nil {
				return err
			}
			op, err = a.follow(ctx, c, op, f.noWait, "")
			return errors.Join(err, a.report(ctx, op))
		})
	flags := cmd.Flags()
	flags.StringVar(&request.From, "from", "", "The backup's ID, or latest, which passes over those that were taken before a restore.")
	flags.StringVar(&request.Location, "location", "", "Look only in this location. Default: in all of the organization's.")
	flags.StringVar(&request.Host, "host", "", "The control-plane host to restore on. Default: one that is alive, or else a spare.")
	flags.StringVarP(&path, "file", "f", "", "Another file, for a cluster that does not exist or has no control plane alive.")
	flags.BoolVarP(&yes, "yes", "y", false, "Do not ask for confirmation.")
	flags.BoolVar(&dryRun, "dry-run", false, "Say what would be lost, and change nothing.")
	return f.addFlags(cmd)
}

func printRestorePlan(w io.Writer, name string, plan client.RestorePlan) {
	b := plan.Backup
	when := b.CreatedAt.UTC().Format(time.RFC3339) + ", " + ago(b.CreatedAt) + " ago"
	fmt.Fprintln(w, strings.Join(resource.DescribeRestore(plan, name, when), "\n"))
	field(w, "Backup", b.ID+" in "+b.Location+", of Kubernetes "+b.Version)
	field(w, "Restored on", plan.Host)
	field(w, "Control planes to wipe", plan.Wipes...)
	field(w, "Newer workers, whose pods are lost", plan.Rejoins...)
	field(w, "Warning", plan.Warnings...)
}
