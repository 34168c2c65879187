package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/resource"
)

func (a *app) joinCommand() *cobra.Command {
	var request client.BootstrapTokenRequest
	var rotate, pool bool
	var labels map[string]string
	cmd := a.command("join-command [CLUSTER]", "Print the shell line that enrols a host, in a cluster or in the pool",
		func(ctx context.Context, c *client.Client, args []string) (err error) {
			var line client.JoinCommand
			switch request.Renew = !rotate; {
			case pool && len(args) == 0 && request.Role == "":
				line, err = c.PoolJoinCommand(ctx, client.PoolJoinRequest{Labels: labels, TTL: request.TTL, Rotate: rotate})
			case pool || len(args) == 0 || request.Role == "":
				err = errors.New("give a cluster and --role, or give --pool alone")
			case len(labels) > 0:
				err = errors.New("--label is for --pool; a cluster's nodes get their labels from its file")
			default:
				line, err = a.joinLine(ctx, c, args[0], request)
			}
			if err != nil {
				return err
			}
			return show(a, line, func(w io.Writer) { fmt.Fprintln(w, line.Command) })
		})
	cmd.ValidArgsFunction = a.completeCluster
	cmd.Flags().StringVar(&request.Role, "role", "", roleUsage)
	cmd.Flags().BoolVar(&pool, "pool", false, "Enrol in the organization's pool of hosts, and not in a cluster.")
	cmd.Flags().StringToStringVarP(&labels, "label", "l", nil, "With --pool: a label for the hosts, as KEY=VALUE. Can be repeated.")
	cmd.Flags().StringVar(&request.TTL, "ttl", "", "How long from now the token lasts, such as 2h. Default: the server's, 30m.")
	cmd.Flags().BoolVar(&rotate, "rotate", false,
		"Issue a new token, and revoke the role's earlier one. Without this, a live token is renewed.")
	return cmd
}

const (
	roleUsage   = "control-plane, or the name of one of the cluster's pools."
	checksUsage = "Show every preflight check, and not only those that fail or warn."
)

func roleFlag(cmd *cobra.Command, role *string) {
	cmd.Flags().StringVar(role, "role", "", roleUsage)
	_ = cmd.MarkFlagRequired("role")
}

// joinLine issues or renews a role's token. While no worker is up, a token that is still live will do.
func (a *app) joinLine(
	ctx context.Context, c *client.Client, name string, request client.BootstrapTokenRequest,
) (client.JoinCommand, error) {
	op, err := c.IssueBootstrapToken(ctx, name, request)
	if err != nil {
		return client.JoinCommand{}, err
	}
	if op.State == client.Queued {
		if line, err := c.JoinCommand(ctx, name, request.Role); err == nil && request.Renew {
			fmt.Fprintf(a.log, "No worker has renewed the token yet. It has %s left.\n", left(line.Expires))
			return line, nil
		}
		fmt.Fprintln(a.log, "Waiting for a worker to issue the token.")
	}
	if _, err := c.Wait(ctx, op.ID, nil); err != nil {
		return client.JoinCommand{}, err
	}
	return c.JoinCommand(ctx, name, request.Role)
}

func (a *app) hosts() *cobra.Command {
	list := func(use string) *cobra.Command {
		var checks bool
		cmd := a.command(use, "Show a cluster's own hosts, by role", func(ctx context.Context, c *client.Client, args []string) error {
			hosts, err := c.Hosts(ctx, args[0])
			if err != nil {
				return err
			}
			return show(a, hosts, func(w io.Writer) { printHosts(w, hosts, checks) })
		})
		cmd.Flags().BoolVar(&checks, "checks", false, checksUsage)
		return cmd
	}
	var force, yes bool
	remove := a.changing("remove CLUSTER HOST", "Drain, wipe and forget a host",
		func(ctx context.Context, c *client.Client, args []string, options ...client.Option) (client.Operation, error) {
			if !yes {
				if err := a.confirmRemoval(ctx, c, args[0], strings.ToLower(args[1])); err != nil {
					return client.Operation{}, err
				}
			}
			return c.RemoveHost(ctx, args[0], args[1], force, options...)
		})
	remove.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask, although the host is the last node of its pool.")
	remove.Flags().BoolVar(&force, "force", false, "Skip the drain, and do not wait for a dead host. It wipes itself if it comes back.")
	cmd := list("hosts CLUSTER")
	cmd.AddCommand(list("list CLUSTER"), a.hostsCheck(), a.hostsAdd(), remove,
		a.changing("replace CLUSTER HOST", "Move a host's machine to a spare, and set the host aside",
			onHost((*client.Client).ReplaceHost)),
		a.changing("reinstate CLUSTER HOST", "Put a host that was set aside back into use", onHost((*client.Client).ReinstateHost)),
		a.changing("drain CLUSTER HOST", "Evict a host's pods, and keep repair away from it", onHost((*client.Client).DrainHost)),
		a.changing("uncordon CLUSTER HOST", "Put a drained host back into service", onHost((*client.Client).UncordonHost)),
		a.hostsReboot(), a.hostsPool(), a.hostsAssign())
	return cmd
}

func (a *app) hostsReboot() *cobra.Command {
	var role string
	cmd := a.changing("reboot CLUSTER [HOST]", "Drain and reboot a host, and wait until its node is Ready",
		func(ctx context.Context, c *client.Client, args []string, options ...client.Option) (client.Operation, error) {
			switch {
			case (len(args) == 2) == (role != ""):
				return client.Operation{}, errors.New("name one host, or give --role for all the hosts of a pool or of the control plane")
			case role != "":
				return c.RebootRole(ctx, args[0], role, options...)
			}
			return c.RebootHost(ctx, args[0], args[1], options...)
		})
	cmd.Flags().StringVar(&role, "role", "", "Reboot each host of control-plane, or of a pool, one after another.")
	return cmd
}

// confirmRemoval asks before a pool loses its last node.
func (a *app) confirmRemoval(ctx context.Context, c *client.Client, cluster, name string) error {
	all, err := c.Hosts(ctx, cluster)
	warning := resource.LastNodeWarning(all, name)
	if warning == "" {
		return err
	}
	fmt.Fprintln(a.log, warning)
	if a.ask("Type the host's name to go on: ") != name {
		return &client.Error{Reason: client.ReasonCancelled, Detail: "nothing was removed; type the host's name, or give --yes"}
	}
	return nil
}

func onHost(method func(*client.Client, context.Context, string, string, ...client.Option) (client.Operation, error)) starter {
	return func(ctx context.Context, c *client.Client, args []string, options ...client.Option) (client.Operation, error) {
		return method(c, ctx, args[0], args[1], options...)
	}
}

func printHosts(w io.Writer, hosts client.Hosts, allChecks bool) {
	row(w, "ROLE", "WANTED", "REGISTERING", "REGISTERED", "IN USE", "TOKEN")
	for _, r := range hosts.Roles {
		token := "none"
		if time.Now().Before(r.TokenExpires) {
			token = left(r.TokenExpires) + " left"
		}
		row(w, r.Name, strconv.Itoa(r.Wanted), strconv.Itoa(r.Registering), strconv.Itoa(r.Registered), strconv.Itoa(r.InUse), token)
	}
	if len(hosts.Hosts) > 0 {
		fmt.Fprintln(w, "\nHOST\tROLE\tPHASE\tADDRESS\tAGENT\tMACHINE\tMESSAGE")
	}
	for _, h := range hosts.Hosts {
		row(w, h.Name, h.Role, h.Phase, h.Address, h.AgentVersion, h.Machine, h.Message)
	}
	printChecks(w, hosts.Hosts, allChecks)
	for _, h := range hosts.Hosts {
		if h.Log != "" {
			fmt.Fprintf(w, "\nThe output of %s ended with:\n%s", h.Name, h.Log)
		}
	}
}

func printChecks(w io.Writer, hosts []client.Host, all bool) {
	header := "\nHOST\tCHECK\tRESULT\tFOUND\tNEEDED\tFIX\n"
	for _, h := range hosts {
		for _, c := range h.Preflight {
			if all || c.Outcome == "fail" || c.Outcome == "warn" {
				fmt.Fprint(w, header)
				header = ""
				row(w, h.Name, c.Name, c.Outcome, c.Found, c.Needed, c.Fix)
			}
		}
	}
}
