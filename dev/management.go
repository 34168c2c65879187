package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/internal/model/cluster"
)

func (a *app) management() *cobra.Command {
	operator := func(s *stack.Stack) *client.Client { return &client.Client{Server: s.Server(), Token: s.Token} }
	add := a.onStack("add NAME", "Start one more management cluster, register it, and print the path of its kubeconfig",
		cobra.ExactArgs(1), func(ctx context.Context, s *stack.Stack, args []string) error {
			if args[0] == cluster.DefaultManagement {
				return errors.New("the stack's own management cluster has that name; choose another")
			}
			extra, err := s.StartExtra(ctx, args[0])
			if err != nil {
				return err
			}
			registration, err := extra.Registration()
			if err == nil {
				_, err = operator(s).SetManagementCluster(ctx, args[0], registration)
			}
			if err == nil {
				fmt.Println(extra.Kubeconfig("admin"))
			}
			return err
		})
	byName := func(use, short string, do func(ctx context.Context, s, management *stack.Stack, name string) error) *cobra.Command {
		return a.onStack(use, short, cobra.ExactArgs(1), func(ctx context.Context, s *stack.Stack, args []string) error {
			all := s.Extras()
			if all[cluster.DefaultManagement] = s; all[args[0]] == nil {
				return fmt.Errorf("the stack has no management cluster %q; it has %s",
					args[0], strings.Join(slices.Sorted(maps.Keys(all)), ", "))
			}
			return do(ctx, s, all[args[0]], args[0])
		})
	}
	cmd := &cobra.Command{Use: "management", Short: "Manage the stack's management clusters", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(add,
		byName("stop NAME", "Switch a management cluster off", func(_ context.Context, _, m *stack.Stack, _ string) error {
			return m.KillManagement()
		}),
		byName("start NAME", "Switch a management cluster on again", func(ctx context.Context, _, m *stack.Stack, _ string) error {
			return m.ReviveManagement(ctx)
		}),
		byName("rm NAME", "Remove an added one that has no clusters", func(ctx context.Context, s, m *stack.Stack, name string) error {
			if !m.Extra {
				return errors.New("that is the stack's own management cluster; make down removes it")
			}
			if err := operator(s).RemoveManagementCluster(ctx, name); err != nil && client.Reason(err) != client.ReasonNotFound {
				return err
			}
			return m.Down(ctx)
		}))
	return cmd
}
