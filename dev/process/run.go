// Package process runs the programs of the development stack, in the foreground or as daemons
// that outlive their starter.
package process

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Run runs a program to its end. A failure carries the end of what it printed.
func Run(ctx context.Context, program string, args ...string) error {
	_, err := Output(exec.CommandContext(ctx, program, args...))
	return err
}

// Output runs cmd and returns its standard output. A failure carries the end of what it printed.
func Output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s", cmd, err, tail(stdout.String()+stderr.String()))
	}
	return stdout.String(), nil
}

// AsRoot returns a command that runs as root, through sudo if this process is not root already.
func AsRoot(ctx context.Context, program string, args ...string) *exec.Cmd {
	if os.Geteuid() == 0 {
		return exec.CommandContext(ctx, program, args...)
	}
	return exec.CommandContext(ctx, "sudo", append([]string{program}, args...)...)
}

// CanBeRoot reports whether AsRoot will work. On a terminal, sudo may ask for a password.
func CanBeRoot(ctx context.Context) bool {
	return AsRoot(ctx, "true").Run() == nil
}

func tail(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-25):], "\n")
}
