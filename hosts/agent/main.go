// Command slipway-agent runs on each of a cluster's own hosts. It enrols the host, and then
// installs, bootstraps and wipes it as the host's SlipwayHost says. It only ever dials out.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/hosts/internal/balancer"
	"github.com/slipway/slipway/hosts/internal/dnsrelay"
	"github.com/slipway/slipway/hosts/internal/node"
	"github.com/slipway/slipway/hosts/internal/preflight"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/platform/readyz"
	"github.com/slipway/slipway/internal/platform/version"
)

func main() {
	root := &cobra.Command{
		Use: "slipway-agent", Short: "Make this host part of a Slipway cluster", Version: version.Version,
		SilenceUsage: true, SilenceErrors: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	leaveCommand := command("leave", "Wipe this host and remove the agent, without telling Slipway", leaveByHand)
	leaveCommand.Flags().Bool("yes", false, "confirm that this host's node is to be destroyed")
	_ = leaveCommand.MarkFlagRequired("yes")
	var labels string
	joinCommand := command("join", "Enrol with the bootstrap kubeconfig on standard input, and install the service",
		func(ctx context.Context) error { return join(ctx, labels) })
	joinCommand.Flags().StringVar(&labels, "labels", "", "the host's labels in a pool, as KEY=VALUE,KEY=VALUE")
	root.AddCommand(
		joinCommand,
		command("run", "Run the service", run),
		command("preflight", "Check this host against the request on standard input, and print JSON", check),
		command("probe", "Succeed if this host's Kubernetes API is ready", probe),
		leaveCommand,
		&cobra.Command{
			Use: "balance", Short: "Run the node-local balancer", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error { return balance(cmd.Context()) },
		},
		&cobra.Command{
			Use:   "relay-dns ADDRESS RESOLVER",
			Short: "Pass the DNS queries that come to one address on to another", Args: cobra.ExactArgs(2),
			RunE: func(cmd *cobra.Command, args []string) error { return relayDNS(cmd.Context(), args[0], args[1]) },
		},
	)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "slipway-agent:", err)
		os.Exit(1)
	}
}

func command(name, summary string, action func(context.Context) error) *cobra.Command {
	return &cobra.Command{Use: name, Short: summary, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		if os.Geteuid() != 0 {
			return errors.New("run this as root")
		}
		return action(cmd.Context())
	}}
}

func check(ctx context.Context) error {
	var request enrolment.CheckRequest
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	host := preflight.Host{
		Role: request.Role, Settings: request.Settings, ClockSkew: time.Since(request.Now),
		Client: node.Node{Settings: request.Settings}.HTTPClient(),
	}
	return json.NewEncoder(os.Stdout).Encode(preflight.Run(ctx, host, nil))
}

// probe is keepalived's health check.
func probe(ctx context.Context) error { return readyz.Check(ctx, ownAPIServer) }

func balance(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(enrolment.BalancerPort)))
	if err != nil {
		return err
	}
	return (&balancer.Balancer{Servers: node.ControlPlanes, Interval: time.Second}).Serve(ctx, listener)
}

func relayDNS(ctx context.Context, address, resolver string) error {
	udp, udpErr := new(net.ListenConfig).ListenPacket(ctx, "udp", net.JoinHostPort(address, "53"))
	tcp, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address, "53"))
	if err := cmp.Or(udpErr, err); err != nil {
		return err
	}
	return dnsrelay.Serve(ctx, udp, tcp, net.JoinHostPort(resolver, "53"))
}
