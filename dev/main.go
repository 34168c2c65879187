// Command slipway-dev runs the development stack and its test hosts. No shipped binary uses it.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/dev/stack"
)

// An app is one run of the command.
type app struct{ dir, source string }

func main() {
	a := &app{}
	root := &cobra.Command{
		Use: "slipway-dev", Short: "Run Slipway's development stack and test hosts", SilenceUsage: true, SilenceErrors: true,
	}
	// The binary is in the checkout's bin.
	if self, err := os.Executable(); err == nil {
		a.source = filepath.Dir(filepath.Dir(self))
	}
	root.PersistentFlags().StringVar(&a.dir, "dir",
		cmp.Or(os.Getenv("SLIPWAY_DEV_DIR"), filepath.Join(a.source, ".dev")), "The stack's folder.")
	root.AddCommand(a.up(), a.down(), a.demo(), a.status(), a.kill(), a.start(),
		a.host(), a.management(), a.prepare(), a.tool(), a.testbed(), a.ingress(), a.simulator())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if exit, passed := err.(*exec.ExitError); passed { //nolint:errorlint // only a bare one is a command's own exit
		os.Exit(max(exit.ExitCode(), 1))
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "slipway-dev:", err)
		os.Exit(1)
	}
}

// onStack returns a command that needs a stack to exist.
func (a *app) onStack(
	use, short string, args cobra.PositionalArgs, run func(context.Context, *stack.Stack, []string) error,
) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		s, err := stack.Open(a.dir, os.Stderr)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("there is no stack in %s; run make dev", a.dir)
		} else if err != nil {
			return err
		}
		return run(cmd.Context(), s, args)
	}}
}

// attach runs a command on this process's standard streams.
func attach(cmd *exec.Cmd) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
