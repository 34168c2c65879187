package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/stack"
)

func (a *app) demo() *cobra.Command {
	return &cobra.Command{Use: "demo", Short: "Start the stack, and build a cluster on two test hosts", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if !process.CanBeRoot(ctx) {
			return errors.New("test hosts need root or sudo")
		}
		s, err := a.bringUp(ctx, true, func(*stack.Stack) error { return nil })
		if err != nil {
			return err
		}
		if err := runDemo(ctx, s); err != nil {
			return err
		}
		welcome(s)
		return nil
	}}
}

// demoScript is what a user would type, and is shown as it runs. It can be run again.
const demoScript = `
show() { printf '\n$ %s\n' "$*"; eval "$*"; }
show slipway apply -f examples/demo.yaml --no-wait
for role in control-plane workers; do
	host=demo-${role%s}
	slipway-dev host list | grep -q "^$host " || show slipway-dev host add "$host"
	slipway-dev host start "$host"
	show "slipway join-command demo --role $role | slipway-dev host exec $host -- sh"
done
show slipway watch demo
show slipway kubeconfig demo -f '"$SLIPWAY_DEV_DIR/demo.kubeconfig"'
show kubectl --kubeconfig '"$SLIPWAY_DEV_DIR/demo.kubeconfig"' get nodes
`

func runDemo(ctx context.Context, s *stack.Stack) error {
	cmd := exec.CommandContext(ctx, "sh", "-ec", `. "$0"; unset SLIPWAY_ORG`+demoScript, s.Path("env"))
	cmd.Dir, cmd.Env = s.Source, append(os.Environ(), "KUBECACHEDIR="+filepath.Join(s.Dir, "kubectl"))
	if err := attach(cmd); err != nil {
		return fmt.Errorf("the demo stopped: %w; the logs are in %s", err, s.Path("logs"))
	}
	return nil
}
