package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/document"
)

func (a *app) adopt() *cobra.Command {
	var request client.Adoption
	var dryRun bool
	var f following
	cmd := a.command("adopt NAME", "Take over a cluster that plain Cluster API has made",
		func(ctx context.Context, c *client.Client, args []string) error {
			if request.Name = args[0]; dryRun {
				return a.planAdoption(ctx, c, request)
			}
			op, err := c.AdoptCluster(ctx, request, f.options()...)
			if err != nil {
				return err
			}
			op, err = a.follow(ctx, c, op, f.noWait, "")
			return errors.Join(err, a.report(ctx, op))
		})
	flags := cmd.Flags()
	flags.StringVarP(&request.Namespace, "namespace", "n", "", "The namespace of its Cluster, in the management cluster.")
	flags.StringVar(&request.ManagementCluster, "management-cluster", "", "Where to look for it. Default: in each.")
	flags.BoolVar(&dryRun, "dry-run", false, "Change nothing, and print the file that it would get, and what that cannot express.")
	utilruntime.Must(cmd.MarkFlagRequired("namespace"))
	return f.addFlags(cmd)
}

// planAdoption prints the file on standard output, so that it can be saved.
func (a *app) planAdoption(ctx context.Context, c *client.Client, request client.Adoption) error {
	plan, err := c.PlanAdoption(ctx, request)
	if err != nil {
		return err
	}
	if len(plan.Obstacles) > 0 {
		err = fmt.Errorf("%s cannot be adopted:\n  %s", request.Name, strings.Join(plan.Obstacles, "\n  "))
	}
	if a.output != "" {
		return errors.Join(err, show(a, plan, nil))
	} else if err != nil {
		return err
	}
	file, err := document.YAML(plan.Spec)
	if err == nil {
		_, err = a.out.Write(file)
	}
	fmt.Fprintf(a.log, "\nIt is in the management cluster %s.\n", plan.ManagementCluster)
	fmt.Fprintf(a.log, "This stays as it is, and no field of the file shows it:\n  %s\n", strings.Join(plan.Kept, "\n  "))
	for _, warning := range plan.Warnings {
		fmt.Fprintln(a.log, "Warning:", warning)
	}
	return err
}

func (a *app) release() *cobra.Command {
	return a.changing("release CLUSTER", "Let a cluster go. It runs on under plain Cluster API, and Slipway forgets it",
		onCluster((*client.Client).ReleaseCluster))
}
