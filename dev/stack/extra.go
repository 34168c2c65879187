package stack

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
)

// Extras returns the stack's extra management clusters, by name. Each is a stack of its own, with its own authority.
func (s *Stack) Extras() map[string]*Stack {
	extras := map[string]*Stack{}
	entries, _ := os.ReadDir(s.Path("management"))
	for _, entry := range entries {
		if extra, err := Open(s.Path("management", entry.Name()), s.Progress); err == nil {
			extras[entry.Name()] = extra
		}
	}
	return extras
}

// StartExtra starts one more management cluster, or what of it is not running. It has Cluster API and both providers.
func (s *Stack) StartExtra(ctx context.Context, name string) (*Stack, error) {
	if problems := cluster.ValidateName("name", name); len(problems) > 0 {
		return nil, problems.Err()
	}
	extra, err := OpenOrCreate(s.Path("management", name), s.Source, s.Progress)
	if err != nil {
		return nil, err
	}
	extra.Extra, extra.Bin, extra.Paths = true, s.Bin, s.Paths
	extra.Advertise = netip.MustParseAddrPort(s.Outside("apiserver")).Addr()
	if err := extra.startManagement(ctx); err != nil {
		return nil, err
	}
	if err := extra.Stop("ingress", "provider"); err != nil {
		return nil, err
	}
	return extra, extra.Start(ctx, "ingress", "provider")
}

func (s *Stack) startExtras(ctx context.Context) error {
	for name := range s.Extras() {
		if _, err := s.StartExtra(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// Registration returns what registers the stack's management cluster.
func (s *Stack) Registration() (resource.Registration, error) {
	config, err := os.ReadFile(s.Kubeconfig("admin"))
	return resource.Registration{Kubeconfig: string(config), HostsURL: "https://" + s.Outside("apiserver")}, err
}

// ManagementComponents are all that a management cluster is, in the order in which they can start.
var ManagementComponents = slices.Concat([]string{"etcd", "apiserver", "controller-manager"}, Managers, []string{"provider"})

// KillManagement switches the stack's management cluster off.
func (s *Stack) KillManagement() error {
	var errs []error
	for _, name := range slices.Backward(ManagementComponents) {
		errs = append(errs, s.Kill(name))
	}
	return errors.Join(errs...)
}

// ReviveManagement undoes KillManagement.
func (s *Stack) ReviveManagement(ctx context.Context) error {
	if err := s.Start(ctx, ManagementComponents[:2]...); err != nil {
		return err
	}
	return s.Start(ctx, ManagementComponents[2:]...)
}
