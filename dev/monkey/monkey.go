// Package monkey does harm to a stack at random, and always undoes it.
package monkey

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/dev/stack"
)

// A Fault lasts until the function that it is given returns.
type Fault struct {
	Name string
	Do   func(last func()) error
}

// Components returns three faults for each: SIGKILL, a freeze, and a restart in good order.
func Components(s *stack.Stack, names ...string) []Fault {
	var faults []Fault
	for _, name := range names {
		faults = append(faults, Kill(s, name),
			Fault{"freeze " + name, func(last func()) error {
				s.Daemon(name).Signal(syscall.SIGSTOP)
				defer s.Daemon(name).Signal(syscall.SIGCONT)
				// This is often longer than Temporal waits for a heartbeat, so attempts come back late.
				for range 4 {
					last()
				}
				return nil
			}},
			Fault{"restart " + name, func(func()) error { return errors.Join(s.Stop(name), s.Start(context.Background(), name)) }})
	}
	return faults
}

// Kill returns the fault that ends a component with SIGKILL, and starts it again later.
func Kill(s *stack.Stack, name string) Fault {
	return Fault{"kill " + name, func(last func()) error {
		err := s.Kill(name)
		last()
		return errors.Join(err, s.Start(context.Background(), name))
	}}
}

// Start does one fault after another, every one before any comes again, until stop is called.
func Start(t testing.TB, seed uint64, faults []Fault) (stop func()) {
	t.Helper()
	random, count := rand.New(rand.NewPCG(seed, 1)), 0
	ctx, cancel := context.WithCancel(t.Context())
	pause := func() {
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(1000+random.IntN(5000)) * time.Millisecond):
		}
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			for _, i := range random.Perm(len(faults)) {
				if pause(); ctx.Err() != nil {
					return
				}
				count++
				t.Log(time.Now().Format(time.TimeOnly), faults[i].Name)
				assert.NoError(t, faults[i].Do(pause), faults[i].Name)
			}
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		running.Wait()
		t.Logf("%d faults", count)
	})
	t.Cleanup(stop)
	return stop
}
