package stack

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/dev/process"
)

const startTimeout = 3 * time.Minute

// A component is one process of the stack.
type component struct {
	command []string
	env     []string
	attr    *syscall.SysProcAttr
	// ready fails until the process does its job.
	ready func(context.Context) error
	// stop is the signal that ends it in good order. Default: SIGTERM.
	stop syscall.Signal
}

// components has each one's description by its name. Describing one chooses its ports.
var components = map[string]func(*Stack) component{
	"postgres": (*Stack).postgres, "temporal": (*Stack).temporal, "gitea": (*Stack).gitea, "s3": (*Stack).s3,
	"etcd": (*Stack).etcd, "apiserver": (*Stack).apiserver, "controller-manager": (*Stack).controllerManager,
	"capi": manager("capi"), "capi-bootstrap": manager("capi-bootstrap"), "capi-control-plane": manager("capi-control-plane"),
	"simulator": (*Stack).simulator, "ingress": (*Stack).ingress, "provider": (*Stack).provider,
	"api": api("api"), "api-2": api("api-2"), "worker": worker("worker"), "worker-2": worker("worker-2"),
}

// Components lists their names.
func Components() []string { return slices.Sorted(maps.Keys(components)) }

// Daemon returns the process of a component.
func (s *Stack) Daemon(name string) process.Daemon {
	return process.Daemon{PIDFile: s.Path("run", name+".pid"), LogFile: s.Path("logs", name+".log")}
}

// Start starts the components that are not running, and waits until all are ready.
func (s *Stack) Start(ctx context.Context, names ...string) error {
	described, err := s.Launch(names...)
	if err != nil {
		return err
	}
	var waits errgroup.Group
	for i, name := range names {
		waits.Go(func() error { return s.awaitReady(ctx, name, described[i]) })
	}
	return waits.Wait()
}

// Launch is Start without the wait.
func (s *Stack) Launch(names ...string) ([]func(context.Context) error, error) {
	var ready []func(context.Context) error
	for _, name := range names {
		describe, known := components[name]
		if !known {
			return nil, unknown(name)
		}
		c := describe(s)
		if err := s.Save(); err != nil {
			return nil, err
		}
		ready = append(ready, c.ready)
		if _, running := s.Daemon(name).PID(); running {
			continue
		}
		cmd := exec.Command(c.command[0], c.command[1:]...) //nolint:noctx // outlives this process
		// The user's own SLIPWAY_* variables and kubeconfig are not the stack's.
		cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir}, c.env...)
		cmd.Dir, cmd.SysProcAttr = s.Dir, c.attr
		if err := s.Daemon(name).Start(cmd); err != nil {
			return nil, fmt.Errorf("start %s: %w", name, err)
		}
	}
	return ready, nil
}

func unknown(name string) error {
	return fmt.Errorf("there is no component %q; there are: %s", name, strings.Join(Components(), ", "))
}

func (s *Stack) awaitReady(ctx context.Context, name string, ready func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if _, running := s.Daemon(name).PID(); !running {
			return false, errors.New("it has ended")
		}
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		last = ready(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s did not start: %w\nThe end of %s:\n%s", name,
			errors.Join(err, last), s.Daemon(name).LogFile, s.Daemon(name).LogTail())
	}
	return nil
}

// Kill ends a component with SIGKILL.
func (s *Stack) Kill(name string) error {
	if components[name] == nil {
		return unknown(name)
	}
	return s.Daemon(name).Stop(syscall.SIGKILL)
}

// Stop ends components in good order.
func (s *Stack) Stop(names ...string) error {
	var stops errgroup.Group
	for _, name := range names {
		signal := cmp.Or(components[name](s).stop, syscall.SIGTERM)
		stops.Go(func() error { return s.Daemon(name).Stop(signal) })
	}
	return stops.Wait()
}

// answers returns a check that a URL on loopback answers 200.
func answers(url string) func(context.Context) error {
	// a probe of a process of our own
	unverified := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := unverified.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answered %s", url, response.Status)
		}
		return nil
	}
}

// notRoot runs a program that refuses to be root. In a user namespace it has another ID, and still
// the access of root to its own files, such as the cache in root's home.
func notRoot() *syscall.SysProcAttr {
	if os.Geteuid() != 0 {
		return nil
	}
	ids := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
	return &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
}

// link puts a program on the PATH of those who source the stack's env.
func (s *Stack) link(program string, binaries ...string) error {
	if err := os.MkdirAll(s.Path("bin"), 0o700); err != nil {
		return err
	}
	for _, binary := range binaries {
		link := filepath.Join(s.Path("bin"), binary)
		if err := errors.Join(os.RemoveAll(link), os.Symlink(s.Program(program, binary), link)); err != nil {
			return err
		}
	}
	return nil
}
