package stack

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/slipway/slipway/dev/pki"
	"github.com/slipway/slipway/dev/simulator"
)

func (s *Stack) simulator() component {
	s.Port("stand-ins")
	return component{
		command: []string{filepath.Join(s.Source, "bin", "slipway-dev"), "--dir", s.Dir, "simulator"},
		ready:   answers("http://" + s.Address("simulator") + "/readyz"),
	}
}

// addSimulatedTemplates puts the simulator's templates beside any that the user has added.
func (s *Stack) addSimulatedTemplates() error {
	entries, err := fs.ReadDir(simulator.Templates(), ".")
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(s.Path("templates", entry.Name())))
	}
	return errors.Join(err, os.CopyFS(s.Path("templates"), simulator.Templates()))
}

// Simulate runs the simulated provider until ctx ends.
func (s *Stack) Simulate(ctx context.Context) error {
	ca, caErr := s.Authority()
	serving, _ := pki.Load(s.Path("pki", "tls"))
	certificate, err := serving.TLS()
	if err := errors.Join(caErr, err); err != nil {
		return err
	}
	return simulator.Run(ctx, simulator.Options{
		Address: s.Address("stand-ins"), Health: s.Address("simulator"), Certificate: certificate, CA: ca.Cert,
		Kubeconfigs: func() (all []string) {
			for _, management := range append(slices.Collect(maps.Values(s.Extras())), s) {
				_, running := management.Daemon("provider").PID()
				if config, err := os.ReadFile(management.Kubeconfig("admin")); err == nil && (running || management == s) {
					all = append(all, string(config))
				}
			}
			return all
		},
	})
}

// StandIn returns the kubeconfig of a simulated cluster that Slipway did not make. Each key is another.
func (s *Stack) StandIn(key string) string {
	ca, _ := s.Authority()
	config, _ := simulator.Kubeconfig(s.Address("stand-ins"), ca.Cert, key)
	return string(config)
}
