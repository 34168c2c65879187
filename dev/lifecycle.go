package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/mirror"
	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/testhost"
	"github.com/slipway/slipway/internal/platform/config"
)

func (a *app) up() *cobra.Command {
	var advertise string
	var gitea bool
	cmd := &cobra.Command{Use: "up", Short: "Start the stack, or what of it is not running",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.bringUp(cmd.Context(), os.Geteuid() == 0, func(s *stack.Stack) (err error) {
				if s.Gitea = s.Gitea || gitea; advertise != "" {
					s.Advertise, err = netip.ParseAddr(advertise)
				}
				return err
			})
			if err != nil {
				return err
			}
			return welcome(cmd.Context(), s)
		}}
	cmd.Flags().StringVar(&advertise, "advertise", "", "An IP address of this machine where your own machines can join.")
	cmd.Flags().BoolVar(&gitea, "gitea", false, "Keep repositories in Gitea, and not in a folder.")
	return cmd
}

func (a *app) bringUp(ctx context.Context, hosts bool, configure func(*stack.Stack) error) (*stack.Stack, error) {
	if err := checkMachine(hosts); err != nil {
		return nil, err
	}
	s, err := stack.OpenOrCreate(a.dir, a.source, os.Stderr)
	if err != nil {
		return nil, err
	}
	s.Settings = nil
	for _, setting := range config.Settings() {
		if value := os.Getenv(setting.Variable()); value != "" {
			s.Settings = append(s.Settings, setting.Variable()+"="+value)
		}
	}
	if err := configure(s); err != nil {
		return nil, err
	}
	return s, s.UpWithBackups(ctx, hosts)
}

// checkMachine fails at once where something would be found missing only after a long build.
func checkMachine(hosts bool) error {
	needed := []string{"go", "git", "tar"}
	if hosts {
		needed = append(needed, "unshare", "nsenter")
	}
	missing := slices.DeleteFunc(needed, func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	})
	if len(missing) > 0 {
		return fmt.Errorf("this machine lacks %s; install that, and run this again", strings.Join(missing, " and "))
	}
	return nil
}

func welcome(ctx context.Context, s *stack.Stack) error {
	link, err := (&client.Client{Server: s.Server(), Token: s.Token}).SignInLink(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\nConsole      %s\n             This link signs in once. slipway console prints another.", link.URL)
	fmt.Printf("\nTemporal UI  %s\nAPI          %s\nLogs         %s\n", s.UI(), s.Server(), s.Path("logs"))
	fmt.Printf("\nUse it with:     . %s\nRemove it with:  make down\n", s.Path("env"))
	return nil
}

func (a *app) down() *cobra.Command {
	return &cobra.Command{Use: "down", Short: "Remove the stack, its hosts and all of its data",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := stack.Open(a.dir, os.Stderr)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			return s.Down(cmd.Context())
		}}
}

func (a *app) status() *cobra.Command {
	return a.onStack("status", "Say which components are running", cobra.NoArgs, func(_ context.Context, s *stack.Stack, _ []string) error {
		for _, name := range stack.Components() {
			if pid, running := s.Daemon(name).PID(); running {
				fmt.Printf("%-20s running as %d\n", name, pid)
			} else {
				fmt.Printf("%-20s not running\n", name)
			}
		}
		return nil
	})
}

func (a *app) kill() *cobra.Command {
	return a.onStack("kill COMPONENT", "End a component with SIGKILL",
		cobra.ExactArgs(1), func(_ context.Context, s *stack.Stack, args []string) error {
			return s.Kill(args[0])
		})
}

func (a *app) start() *cobra.Command {
	return a.onStack("start COMPONENT...", "Start components, and wait until they are ready",
		cobra.MinimumNArgs(1), func(ctx context.Context, s *stack.Stack, args []string) error {
			return s.Start(ctx, args...)
		})
}

func (a *app) ingress() *cobra.Command {
	cmd := a.onStack("ingress", "Serve the mirror, and the stack's ports for hosts",
		cobra.NoArgs, func(ctx context.Context, s *stack.Stack, _ []string) error {
			return s.ServeIngress(ctx)
		})
	cmd.Hidden = true
	return cmd
}

func (a *app) simulator() *cobra.Command {
	cmd := a.onStack("simulator", "Run the simulated provider", cobra.NoArgs, func(ctx context.Context, s *stack.Stack, _ []string) error {
		ctrl.SetLogger(klog.Background())
		return s.Simulate(ctx)
	})
	cmd.Hidden = true
	return cmd
}

// prepare does the slow set-up before the tests, where it can say what it is doing.
func (a *app) prepare() *cobra.Command {
	return &cobra.Command{Use: "prepare", Short: "Install and build all that the tests need",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			hosts := process.CanBeRoot(ctx)
			cache, err := programs.UserCache(os.Stderr)
			if err := errors.Join(err, checkMachine(hosts)); err != nil {
				return err
			}
			for _, p := range programs.All() {
				if _, err := cache.Install(ctx, p); err != nil {
					return err
				}
			}
			if _, err := cache.Build(ctx, a.source, programs.ClusterAPI); err != nil {
				return err
			}
			if programs.HasAxe() {
				if _, err := cache.Axe(ctx); err != nil {
					return err
				}
			}
			if !hosts {
				fmt.Fprintln(os.Stderr,
					"\nWithout root or sudo there are no test hosts. THE TESTS ON REAL HOSTS WILL BE SKIPPED; all others run.")
				return nil
			}
			image, err := testhost.Image(ctx, cache)
			if err == nil {
				_, err = mirror.Build(ctx, cache, a.source, testhost.BaseLayer(image))
			}
			return err
		}}
}

func (a *app) tool() *cobra.Command {
	return &cobra.Command{Use: "tool NAME", Short: "Install a pinned program, and print its path",
		Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
			all := append(programs.All(), programs.Linter)
			i := slices.IndexFunc(all, func(p programs.Program) bool { return p.Name == args[0] })
			if i < 0 {
				return fmt.Errorf("no program called %s is pinned", args[0])
			}
			cache, err := programs.UserCache(os.Stderr)
			if err != nil {
				return err
			}
			dir, err := cache.Install(cmd.Context(), all[i])
			if err == nil {
				fmt.Println(filepath.Join(dir, args[0]))
			}
			return err
		}}
}
