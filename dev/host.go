package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/testhost"
)

// asRoot returns a command on the testbed. Run by another user, it runs itself again through sudo.
func (a *app) asRoot(
	use, short string, args cobra.PositionalArgs, run func(context.Context, testhost.Testbed, []string) error,
) *cobra.Command {
	return a.onStack(use, short, args, func(ctx context.Context, s *stack.Stack, args []string) error {
		if !s.HasHosts() {
			return errors.New("this stack has no network for test hosts; start it with make demo, or with make dev as root")
		}
		if os.Geteuid() == 0 {
			return run(ctx, s.Testbed, args)
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		return attach(process.AsRoot(ctx, self, append([]string{"--dir", s.Dir}, os.Args[1:]...)...))
	})
}

func (a *app) host() *cobra.Command {
	var hostname string
	var behindNAT bool
	add := a.asRoot("add NAME", "Boot a blank Debian host, and print its address",
		cobra.ExactArgs(1), func(ctx context.Context, bed testhost.Testbed, args []string) error {
			h, err := bed.Add(ctx, args[0], cmp.Or(hostname, args[0]), behindNAT)
			if err == nil {
				fmt.Println(h.Address)
			}
			return err
		})
	add.Flags().StringVar(&hostname, "hostname", "", "The host's own name. Default: NAME.")
	add.Flags().BoolVar(&behindNAT, "behind-nat", false,
		"Put it on a site that the stack cannot dial, with no way to the management cluster.")
	byName := func(use, short string, do func(testhost.Testbed, context.Context, string) error) *cobra.Command {
		return a.asRoot(use, short, cobra.ExactArgs(1), func(ctx context.Context, bed testhost.Testbed, args []string) error {
			if _, err := bed.Host(args[0]); err != nil {
				return err
			}
			return do(bed, ctx, args[0])
		})
	}
	cmd := &cobra.Command{Use: "host", Short: "Manage test hosts", Args: cobra.NoArgs}
	// Cobra checks the arguments only of a command that runs.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(add,
		byName("stop NAME", "Cut a host's power", testhost.Testbed.Stop),
		byName("start NAME", "Boot a host that was stopped", testhost.Testbed.Start),
		byName("rm NAME", "Remove a host and its disk", testhost.Testbed.Remove),
		a.asRoot("exec NAME -- COMMAND...", "Run a command as root on a host", cobra.MinimumNArgs(2),
			func(ctx context.Context, bed testhost.Testbed, args []string) error {
				if _, err := bed.Host(args[0]); err != nil {
					return err
				}
				return attach(bed.Command(ctx, args[0], args[1:]...))
			}),
		a.asRoot("list", "List the hosts", cobra.NoArgs, func(ctx context.Context, bed testhost.Testbed, _ []string) error {
			hosts, err := bed.Hosts()
			for _, h := range hosts {
				fmt.Printf("%-16s %-15s %s\n", h.Name, h.Address,
					map[bool]string{false: "stopped", true: "running"}[bed.Running(ctx, h.Name)])
			}
			return err
		}))
	return cmd
}

// testbed is the part of up and down that needs root.
func (a *app) testbed() *cobra.Command {
	cmd := &cobra.Command{Use: "testbed", Hidden: true}
	cmd.AddCommand(
		a.asRoot("up", "", cobra.NoArgs, func(ctx context.Context, bed testhost.Testbed, _ []string) error { return bed.Up(ctx) }),
		a.asRoot("down", "", cobra.NoArgs, func(ctx context.Context, bed testhost.Testbed, _ []string) error { return bed.Destroy(ctx) }))
	return cmd
}
