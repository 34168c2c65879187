package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/cluster"
)

func (a *app) fleet() *cobra.Command {
	var everyones bool
	cmd := a.command("fleet", "Count the clusters on each version, and those that need attention",
		func(ctx context.Context, c *client.Client, _ []string) error {
			f, err := c.Fleet(ctx, client.Scope(everyones))
			if err != nil {
				return err
			}
			return show(a, f, func(w io.Writer) { printFleet(w, f) })
		})
	cmd.Flags().BoolVarP(&everyones, "all-orgs", "A", false, "Count the clusters of every organization. Only operators can.")
	return cmd
}

func printFleet(w io.Writer, f client.Fleet) {
	field(w, "Clusters", fmt.Sprint(f.Clusters))
	field(w, "Unhealthy", fmt.Sprint(f.Unhealthy, yesIf(f.Disconnected > 0, fmt.Sprintf(" (%d disconnected)", f.Disconnected))))
	field(w, "Drifted", fmt.Sprint(f.Drifted))
	field(w, "Near end of life", fmt.Sprint(f.NearEndOfLife))
	field(w, "Past end of life", fmt.Sprint(f.PastEndOfLife))
	field(w, "No recent backup", fmt.Sprint(f.WithoutRecentBackup))
	if len(f.Versions) > 0 {
		fmt.Fprintln(w, "\nVERSION\tCLUSTERS\tEND OF LIFE\tSUPPORT")
	}
	for _, v := range f.Versions {
		row(w, cmp.Or(v.Version, "unknown"), fmt.Sprint(v.Clusters), v.EndOfLife, string(v.Support))
	}
}

func maintenanceOf(spec client.Spec) string {
	m, text := spec.Maintenance, "at any time"
	if m == (client.Maintenance{}) {
		return ""
	}
	if window := cluster.WindowOf(spec); m.Window != "" {
		now := time.Now()
		text = m.Window + " " + cmp.Or(m.TimeZone, "UTC") +
			cmp.Or(yesIf(window.Open(now), ", open now"), ", opens in "+left(window.Next(now)))
	}
	return text + yesIf(m.AutoPatch, "; patched automatically")
}

func (a *app) freezes() *cobra.Command {
	var f client.Freeze
	set := a.command("set NAME", "Declare a freeze, or replace one", func(ctx context.Context, c *client.Client, args []string) error {
		f.Name = args[0]
		declared, err := c.SetFreeze(ctx, f)
		return showAll(a, declared, err)
	})
	set.Aliases = []string{"create"}
	set.Flags().StringVar(&f.From, "from", "",
		"A time such as 2027-12-20T18:00:00+01:00, or a date, which means its start in UTC. Default: now.")
	set.Flags().StringVar(&f.Until, "until", "", "When it ends, in the same form.")
	set.Flags().StringVar(&f.Reason, "reason", "", "Shown wherever something waits for the freeze.")
	_ = set.MarkFlagRequired("until")
	return group("freeze", "Hold all rollouts and automatic patches of the organization for a time", set,
		a.command("list", "List freezes", func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := client.All(c.Freezes(ctx))
			return table(a, all, err, "NAME,FROM,UNTIL,REASON", func(f client.Freeze) []string {
				return []string{f.Name, f.From, f.Until, f.Reason}
			})
		}),
		a.deleting("Lift a freeze", (*client.Client).DeleteFreeze))
}
