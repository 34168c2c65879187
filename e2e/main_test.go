// Package e2e drives the built binaries as a user would, on real hosts. Its tests share the stack
// that `make demo` starts, and most of them run side by side on hosts of their own.
package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
)

var (
	fixture = stacktest.Fixture{Name: "e2e", Start: makeDemo, Stop: makeDown}
	// demoOutput is what make demo printed.
	demoOutput string
	// settingsBefore are those of this machine that a node would like to change.
	settingsBefore = machineSettings()
)

func TestMain(m *testing.M) { fixture.Main(m) }

func makeDemo(ctx context.Context, s *stack.Stack) error {
	var err error
	demoOutput, err = stacktest.Make(ctx, "demo", "GITEA=1", "DIR="+s.Dir,
		"SLIPWAY_DEADLINES_RELEASE=20s", "SLIPWAY_WORKER_HEALTH_INTERVAL=20s")
	if err != nil {
		return errors.Join(err, s.Reload())
	}
	if err := s.Reload(); err != nil {
		return err
	}
	return runFromTheArchive(ctx, s)
}

// makeDown also checks that nothing of the stack remains on this machine.
func makeDown(s *stack.Stack) error {
	if _, err := stacktest.Make(context.Background(), "down", "DIR="+s.Dir); err != nil || !s.HasHosts() {
		return err
	}
	var left []string
	if _, err := net.InterfaceByName(s.Testbed.Link()); err == nil {
		left = append(left, "the link "+s.Testbed.Link())
	}
	if _, err := os.Stat(s.Dir); err == nil {
		left = append(left, "the folder "+s.Dir)
	}
	for _, pattern := range []string{"/proc/self/mountinfo", "/proc/[0-9]*/cmdline", "/proc/[0-9]*/cgroup", "/proc/[0-9]*/environ"} {
		files, _ := filepath.Glob(pattern)
		for _, file := range files {
			// A process that has ended keeps its cgroup until this machine's init has reaped it.
			if status, _ := os.ReadFile(filepath.Join(filepath.Dir(file), "status")); strings.Contains(string(status), "(zombie)") {
				continue
			}
			if content, _ := os.ReadFile(file); strings.Contains(string(content), s.Dir) ||
				strings.Contains(string(content), s.Testbed.Link()) {
				left = append(left, "what "+file+" shows")
			}
		}
	}
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ os.DirEntry, _ error) error {
		if strings.HasPrefix(filepath.Base(path), s.Testbed.Link()) {
			left = append(left, "the cgroup "+path)
		}
		return nil
	})
	if now := machineSettings(); now != settingsBefore {
		left = append(left, fmt.Sprintf("other kernel settings: %s, where they were %s", now, settingsBefore))
	}
	if len(left) > 0 {
		return errors.New("make down left " + strings.Join(left, "; "))
	}
	return nil
}

func machineSettings() string {
	var values []string
	for _, file := range []string{
		"/proc/sys/net/ipv4/ip_forward", "/proc/sys/vm/overcommit_memory", "/proc/sys/kernel/panic", "/proc/sys/kernel/panic_on_oops",
		"/proc/sys/net/netfilter/nf_conntrack_max", "/sys/module/nf_conntrack/parameters/hashsize", "/proc/sys/kernel/hostname",
	} {
		value, _ := os.ReadFile(file)
		values = append(values, filepath.Base(file)+"="+strings.TrimSpace(string(value)))
	}
	return strings.Join(values, " ")
}

// slots lets two tests run at once. More real clusters than that starve each other on two cores.
var slots = make(chan struct{}, 2)

// inParallel is t.Parallel with a slot. A test must not hold one while it is paused, or the rest could wait for ever.
func inParallel(t *testing.T) {
	t.Helper()
	t.Parallel()
	slots <- struct{}{}
	t.Cleanup(func() { <-slots })
}

// onHosts returns a user of the stack, for a test that needs test hosts.
func onHosts(t *testing.T) *user {
	t.Helper()
	stacktest.Need(t, testing.Short() || process.CanBeRoot(t.Context()), "root or sudo, for test hosts")
	require.True(t, fixture.Stack(t).HasHosts(), "this test needs a stack with test hosts, which make dev starts only as root")
	return &user{User: stacktest.NewUser(t, fixture.Stack(t))}
}
