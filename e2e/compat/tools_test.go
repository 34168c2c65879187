package compat

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/stacktest"
)

// compare runs one of the tools of dev/tools/compat in a folder. Each exits with 1, and says why, if it finds a break.
func compare(t *testing.T, folder, tool string, args ...string) []string {
	t.Helper()
	module := filepath.Join(stacktest.Source(), "dev", "tools", "compat")
	program, err := process.Output(exec.CommandContext(t.Context(), "go", "-C", module, "tool", "-n", tool))
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), strings.TrimSpace(program), args...)
	cmd.Dir = folder
	report, err := process.Output(cmd)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 && report != "" {
		return []string{report}
	}
	require.NoError(t, err)
	return nil
}

func oasdiff(t *testing.T, released, today string) []string {
	t.Helper()
	folder := t.TempDir()
	write(t, folder+"/released.json", released)
	write(t, folder+"/today.json", today)
	// oasdiff lets an answer lose an optional field. Programs that read that field would break all the same.
	write(t, folder+"/levels", "response-optional-property-removed err\n")
	return compare(t, folder, "oasdiff", "breaking", "--fail-on=WARN", "--severity-levels=levels", "released.json", "today.json")
}

// goAPIDiff makes a commit of each side, since commits are what go-apidiff compares.
func goAPIDiff(t *testing.T, released, today string) []string {
	t.Helper()
	repository := t.TempDir()
	git := func(args ...string) string {
		identity := []string{"-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}
		output, err := process.Output(exec.CommandContext(t.Context(), "git", append(identity, args...)...))
		require.NoError(t, err)
		return strings.TrimSpace(output)
	}
	git("init")
	var commits []string
	for _, side := range []string{released, today} {
		git("rm", "-r", "--ignore-unmatch", ".")
		for _, name := range []string{"go.mod", "go.sum"} {
			write(t, filepath.Join(repository, name), read(t, stacktest.Source(), name))
		}
		for _, file := range txtar.Parse([]byte(side)).Files {
			write(t, filepath.Join(repository, file.Name), string(file.Data))
		}
		// go-apidiff says nothing of a package that does not compile.
		require.NoError(t, process.Run(t.Context(), "go", "-C", repository, "build", "./..."))
		git("add", ".")
		git("commit", "--allow-empty", "--message=-")
		commits = append(commits, git("rev-parse", "HEAD"))
	}
	return compare(t, repository, "go-apidiff", commits...)
}
