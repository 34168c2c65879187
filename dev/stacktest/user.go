package stacktest

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stack"
)

// commandTimeout is far longer than any command takes, so that one that hangs fails with its output.
const commandTimeout = 10 * time.Minute

// A User has a shell that has sourced the stack's env, in an empty folder.
type User struct {
	T     testing.TB
	Stack *stack.Stack
	Home  string
	env   []string
}

// NewUser returns the stack's operator.
func NewUser(t testing.TB, s *stack.Stack) *User {
	t.Helper()
	u := &User{T: t, Stack: s, Home: t.TempDir(), env: s.Environment()}
	u.env[0] += ":" + os.Getenv("PATH")
	return u.With("HOME=" + u.Home)
}

// With returns the same user with more variables, each as NAME=VALUE.
func (u *User) With(variables ...string) *User {
	other := *u
	other.env = slices.Concat(u.env, variables)
	return &other
}

// Command returns a shell script that has yet to be started. Its arguments are $1 and on.
func (u *User) Command(ctx context.Context, script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "bash", append([]string{"-e", "-o", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.Home, u.env, time.Second
	return cmd
}

// Try runs a script, and returns what it printed on standard output and on standard error.
func (u *User) Try(script string, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	var out, log bytes.Buffer
	cmd := u.Command(ctx, script, args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	err = cmd.Run()
	return strings.TrimSpace(out.String()), log.String(), err
}

// Run runs a script that must succeed, and returns its standard output.
func (u *User) Run(script string, args ...string) string {
	u.T.Helper()
	return u.Check(u.T, script, args...)
}

// Check is Run, for use inside Eventually.
func (u *User) Check(t require.TestingT, script string, args ...string) string {
	u.T.Helper()
	stdout, stderr, err := u.Try(script, args...)
	require.NoError(t, err, "%s %q\n%s\n%s", script, args, stdout, stderr)
	return stdout
}

// Fail runs a script that must fail, and returns its standard error.
func (u *User) Fail(script string, args ...string) string {
	u.T.Helper()
	stdout, stderr, err := u.Try(script, args...)
	require.Error(u.T, err, "%s %q\n%s\n%s", script, args, stdout, stderr)
	return stderr
}

// Await runs a script until it succeeds and prints all of the texts, and returns what it printed.
func (u *User) Await(limit time.Duration, script string, texts ...string) string {
	u.T.Helper()
	var output string
	Eventually(u.T, limit, func(t require.TestingT) {
		output = u.Check(t, script)
		for _, text := range texts {
			require.Contains(t, output, text)
		}
	})
	return output
}

// Write saves a file in the user's folder.
func (u *User) Write(name, content string) {
	u.T.Helper()
	path := filepath.Join(u.Home, name)
	require.NoError(u.T, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(u.T, os.WriteFile(path, []byte(content), 0o600))
}

// Getenv returns one of the user's variables.
func (u *User) Getenv(name string) string {
	for _, variable := range slices.Backward(u.env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// Client returns the Go client that calls as the user's CLI does.
func (u *User) Client() *client.Client {
	return &client.Client{Server: u.Getenv("SLIPWAY_SERVER"), Token: u.Getenv("SLIPWAY_TOKEN"), Organization: u.Getenv("SLIPWAY_ORG")}
}

// In makes an organization, and returns the same user working in it.
func (u *User) In(organization string) *User {
	u.T.Helper()
	u.Run(`slipway org set "$1"`, organization)
	return u.With("SLIPWAY_ORG=" + organization)
}

// As returns a user who has a new token with a role in this one's organization.
func (u *User) As(role client.Access) *User {
	u.T.Helper()
	return u.With("SLIPWAY_TOKEN=" + u.Run(`slipway token create "$1" --role "$1"`, string(role)))
}

// Cluster returns what slipway get says.
func (u *User) Cluster(name string) client.Cluster {
	u.T.Helper()
	return JSON[client.Cluster](u, `slipway get "$1" -o json`, name)
}

// JSON runs a script that must succeed, and decodes what it prints.
func JSON[T any](u *User, script string, args ...string) T {
	u.T.Helper()
	var value T
	output := u.Run(script, args...)
	require.NoError(u.T, json.Unmarshal([]byte(output), &value), output)
	return value
}
