package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/stack"
)

func (a *app) demo() *cobra.Command {
	var simulated, gitea bool
	cmd := &cobra.Command{Use: "demo", Short: "Start the stack, and build a cluster on two test hosts",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, script := cmd.Context(), onHosts
			if simulated = simulated || !process.CanBeRoot(ctx); simulated {
				script = onSimulator
				fmt.Println(simulatedNotice)
			}
			s, err := a.bringUp(ctx, !simulated, func(s *stack.Stack) error {
				s.Gitea = s.Gitea || gitea
				return nil
			})
			if err != nil {
				return err
			}
			if err := runDemo(ctx, s, script); err != nil {
				return err
			}
			if err = welcome(ctx, s); simulated {
				fmt.Println("\n" + simulatedNotice)
			}
			return err
		}}
	cmd.Flags().BoolVar(&simulated, "simulated", false, "Use simulated machines, as is done without root.")
	cmd.Flags().BoolVar(&gitea, "gitea", false, "Keep repositories in Gitea, and not in a folder.")
	return cmd
}

const simulatedNotice = "THE MACHINES OF THIS DEMO ARE SIMULATED, and run no pods. With root or sudo, make demo builds a real cluster."

// The scripts are what a user would type, and are shown as they run. They can be run again.
const (
	preamble = `. "$0"; unset SLIPWAY_ORG
show() { printf '\n$ %s\n' "$*"; eval "$*"; }
nodes() {
	show slipway kubeconfig demo -f '"$SLIPWAY_DEV_DIR/demo.kubeconfig"'
	show kubectl --kubeconfig '"$SLIPWAY_DEV_DIR/demo.kubeconfig"' get nodes "$@"
}`
	onHosts = `
show slipway apply -f examples/demo.yaml --no-wait
for role in control-plane workers; do
	host=demo-${role%s}
	slipway-dev host list | grep -q "^$host " || show slipway-dev host add "$host"
	slipway-dev host start "$host"
	show "slipway join-command demo --role $role | slipway-dev host exec $host -- sh"
done
show slipway watch demo
nodes`
	onSimulator = `
show slipway apply -f examples/demo-simulated.yaml
nodes -o "'custom-columns=NAME:.metadata.name,STATUS:.status.conditions[0].type,VERSION:.status.nodeInfo.kubeletVersion'"`
)

func runDemo(ctx context.Context, s *stack.Stack, script string) error {
	cmd := exec.CommandContext(ctx, "sh", "-ec", preamble+script, s.Path("env"))
	cmd.Dir, cmd.Env = s.Source, append(os.Environ(), "KUBECACHEDIR="+filepath.Join(s.Dir, "kubectl"))
	if err := attach(cmd); err != nil {
		return fmt.Errorf("the demo stopped: %w; the logs are in %s", err, s.Path("logs"))
	}
	return nil
}
