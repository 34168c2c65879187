package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
)

func (a *app) delete() *cobra.Command {
	var how client.Deletion
	var yes, dryRun bool
	var f following
	cmd := a.command("delete CLUSTER", "Delete a cluster, or forget an imported one",
		func(ctx context.Context, c *client.Client, args []string) error {
			name := args[0]
			if dryRun || !yes {
				plan, err := c.PlanDelete(ctx, name, how)
				if err != nil {
					return err
				}
				var refused error
				if plan.Refusal != "" {
					refused = &client.Error{Reason: cmp.Or(plan.Reason, client.ReasonProtected), Detail: plan.Refusal}
				}
				if dryRun {
					return errors.Join(refused, show(a, plan, func(w io.Writer) { printDeletePlan(w, name, plan) }))
				}
				if refused != nil {
					return refused
				}
				if err := a.confirmByName(name, "deleted", func(w io.Writer) { printDeletePlan(w, name, plan) }); err != nil {
					return err
				}
			}
			op, err := c.DeleteCluster(ctx, name, how, f.options()...)
			if err != nil {
				return err
			}
			op, err = a.follow(ctx, c, op, f.noWait, "")
			return errors.Join(err, a.report(ctx, op))
		})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask for confirmation.")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "List what would be removed, and remove nothing.")
	cmd.Flags().BoolVar(&how.Force, "force", false, "Get past dead hosts and stuck finalizers, and list what may be left. "+
		"It does not override deletionProtection or the check for Helm releases.")
	cmd.Flags().BoolVar(&how.DeleteWorkloads, "delete-workloads", false,
		"Delete the cluster although it has Helm releases that Slipway did not install.")
	return f.addFlags(cmd)
}

// confirmByName shows a plan, and has the user type the cluster's name. done is what the command does to that, such as deleted.
func (a *app) confirmByName(name, done string, describe func(io.Writer)) error {
	columns := tabwriter.NewWriter(a.log, 0, 0, 2, ' ', 0)
	describe(columns)
	_ = columns.Flush()
	if a.ask("Type the cluster's name to go on: ") != name {
		return &client.Error{Reason: client.ReasonCancelled, Detail: "nothing was " + done + "; type the cluster's name, or give --yes"}
	}
	return nil
}

func printDeletePlan(w io.Writer, name string, plan client.DeletePlan) {
	if plan.Imported {
		fmt.Fprintf(w, "%s was imported. Slipway forgets it, and removes only its own access; all else in it stays.\n", name)
		return
	}
	fmt.Fprintf(w, "Deleting %s destroys the cluster and all that is in it.\n", name)
	field(w, "Machines", plan.Machines...)
	field(w, "Hosts to wipe", plan.Hosts...)
	field(w, "Load balancers", plan.LoadBalancers...)
	field(w, "Volumes", plan.Volumes...)
	field(w, "Volumes that stay", plan.KeptVolumes...)
	field(w, "Helm releases", plan.Releases...)
	field(w, "Warning", plan.Warnings...)
}
