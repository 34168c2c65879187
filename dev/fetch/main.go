// Command fetch downloads and installs what the stack runs. It imports little, so that it is already
// at work while the rest of Slipway compiles.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/dev/process"
	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/testhost"
)

func main() {
	noHosts := flag.Bool("no-hosts", false, "Leave out what only test hosts need.")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := fetch(ctx, !*noHosts && process.CanBeRoot(ctx))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fetch:", err)
		os.Exit(1)
	}
}

func fetch(ctx context.Context, hosts bool) error {
	cache, err := programs.UserCache(os.Stdout)
	if err != nil {
		return err
	}
	wanted := []programs.Program{programs.PostgreSQL, programs.Temporal, programs.Kubernetes(programs.KubernetesVersions[0])}
	if programs.HasS3() {
		wanted = append(wanted, programs.SeaweedFS)
	}
	if hosts {
		wanted = append(wanted, programs.Runc, programs.CoreDNS)
		for _, version := range programs.KubernetesVersions[1:] {
			wanted = append(wanted, programs.Kubernetes(version))
		}
	}
	var group errgroup.Group
	group.Go(func() error { return cache.Download(ctx, ".", programs.ClusterAPI) })
	// These run one after another, because apt and conda each take a lock.
	group.Go(func() error {
		for _, p := range wanted {
			if _, err := cache.Install(ctx, p); err != nil {
				return err
			}
		}
		if hosts {
			_, err = testhost.Image(ctx, cache)
		}
		return err
	})
	return group.Wait()
}
