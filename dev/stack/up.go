package stack

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/slipway/slipway/dev/mirror"
	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/testhost"
)

// Up starts whatever is not running. With hosts, which needs root or sudo, test hosts can be added
// afterwards, and those that there were are booted.
func (s *Stack) Up(ctx context.Context, hosts bool) error {
	if hosts || s.HasHosts() {
		if err := s.prepareTestbed(ctx); err != nil {
			return err
		}
	}
	starts := []func(context.Context) error{s.StartPostgres, s.StartTemporal, s.StartManagement, s.startExtras, s.StartSlipway}
	if s.Gitea {
		starts = append([]func(context.Context) error{s.StartGitea}, starts...)
	}
	s.say("Starting PostgreSQL, Temporal, the management cluster and Slipway")
	for _, start := range starts {
		if err := start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stack) prepareTestbed(ctx context.Context) error {
	cache, err := programs.UserCache(s.Progress)
	if err != nil {
		return err
	}
	if err := s.Install(ctx, programs.Runc); err != nil {
		return err
	}
	bed := s.Testbed
	if bed.Image, err = testhost.Image(ctx, cache); err != nil {
		return err
	}
	if s.Paths["mirror"], err = mirror.Build(ctx, cache, s.Source, testhost.BaseLayer(bed.Image)); err != nil {
		return err
	}
	if !s.HasHosts() {
		bed.ID, bed.Dir = strings.ToLower(rand.Text()[:6]), s.Path("testbed")
		if bed.Subnet, err = testhost.FreeSubnet(); err != nil {
			return err
		}
	}
	bed.Runc, bed.Advertise, bed.ManagementPort = s.Program("runc", "runc"), s.Advertise, s.Port("apiserver")
	s.Testbed = bed
	if err := s.Save(); err != nil {
		return err
	}
	_, err = process.Output(s.Dev(ctx, "testbed", "up"))
	return err
}

// Dev returns a command of slipway-dev for this stack.
func (s *Stack) Dev(ctx context.Context, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, filepath.Join(s.Source, "bin", "slipway-dev"), append([]string{"--dir", s.Dir}, args...)...)
}

// Down removes the stack, and all of its data. The processes go before the network does, or
// controllers would dial the hosts' addresses through this machine's default route.
func (s *Stack) Down(ctx context.Context) error {
	var errs []error
	for _, extra := range s.Extras() {
		errs = append(errs, extra.Down(ctx))
	}
	for _, name := range Components() {
		if name != "postgres" {
			errs = append(errs, s.Kill(name))
		}
	}
	// Killed, it would leave its shared memory behind.
	errs = append(errs, s.Stop("postgres"))
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if s.removeS3Sockets(); s.HasHosts() {
		if _, err := process.Output(s.Dev(ctx, "testbed", "down")); err != nil {
			return err
		}
	}
	return os.RemoveAll(s.Dir)
}
