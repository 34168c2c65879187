package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/client"
)

func (a *app) hostsPool() *cobra.Command {
	list := func(use string) *cobra.Command {
		var checks bool
		cmd := a.command(use, "Show the hosts of the organization's pool", func(ctx context.Context, c *client.Client, _ []string) error {
			all, err := client.All(c.PoolHosts(ctx))
			if err != nil {
				return err
			}
			return show(a, all, func(w io.Writer) { printPool(w, all, checks) })
		})
		cmd.Flags().BoolVar(&checks, "checks", false, checksUsage)
		return cmd
	}
	label := a.command("label HOST LABEL...", "Give a host of the pool labels as KEY=VALUE, and remove those given as KEY-",
		func(ctx context.Context, c *client.Client, args []string) error {
			change := client.LabelChange{Set: map[string]string{}}
			for _, word := range strings.Split(strings.Join(args[1:], ","), ",") {
				if key, value, set := strings.Cut(word, "="); set {
					change.Set[key] = value
				} else if key, removed := strings.CutSuffix(word, "-"); removed {
					change.Remove = append(change.Remove, key)
				} else {
					return fmt.Errorf("%q must be KEY=VALUE, or KEY- to remove a label", word)
				}
			}
			host, err := c.LabelPoolHost(ctx, args[0], change)
			if err != nil {
				return err
			}
			return show(a, host, func(w io.Writer) { row(w, host.Name, labels.Set(host.Labels).String()) })
		})
	remove := a.command("remove HOST", "Have a host that is not assigned leave the pool, and remove its agent",
		func(ctx context.Context, c *client.Client, args []string) error {
			err := c.RemovePoolHost(ctx, args[0])
			if err == nil {
				fmt.Fprintln(a.log, args[0], "leaves the pool. If it is off, it removes its agent when it comes back.")
			}
			return err
		})
	cmd := list("pool")
	cmd.AddCommand(list("list"), label, remove)
	return cmd
}

func (a *app) hostsAssign() *cobra.Command {
	var role string
	cmd := a.changing("assign HOST CLUSTER", "Give a cluster a host from the organization's pool",
		func(ctx context.Context, c *client.Client, args []string, options ...client.Option) (client.Operation, error) {
			return c.AssignHost(ctx, args[1], args[0], role, options...)
		})
	roleFlag(cmd, &role)
	return cmd
}

func printPool(w io.Writer, all []client.PoolHost, allChecks bool) {
	row(w, "HOST", "PHASE", "CLUSTER", "ADDRESS", "ARCH", "CPUS", "MEMORY", "DISK", "GPUS", "MODEL", "LABELS", "MESSAGE")
	var free []client.Host
	for _, h := range all {
		made := h.Hardware
		row(w, h.Name, h.Phase, yesIf(h.Cluster != "", h.Cluster+"/"+h.Role), h.Address, made.Architecture, strconv.Itoa(made.CPUs),
			fmt.Sprintf("%.1f GiB", float64(made.MemoryMiB)/1024), fmt.Sprintf("%d GiB", made.DiskGiB), strconv.Itoa(made.GPUs),
			made.Model, labels.Set(h.Labels).String(), h.Message)
		if h.Cluster == "" {
			free = append(free, client.Host{Name: h.Name, Preflight: h.Preflight})
		}
	}
	printChecks(w, free, allChecks)
}
