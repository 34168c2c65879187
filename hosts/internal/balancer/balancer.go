// Package balancer is the node-local balancer, through which a node reaches a control plane that is ready.
package balancer

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/platform/readyz"
)

const (
	dialTimeout = 2 * time.Second
	// maxMisses is how many checks in a row a server may fail before its connections are cut. A host that has
	// lost power closes none, and their clients would wait for minutes.
	maxMisses = 3
)

// A Balancer passes each connection on to one of the API servers. It does not end TLS, so it holds no secret.
type Balancer struct {
	// Servers returns the API servers as they are now, each as HOST:PORT.
	Servers func() []string
	// Interval is the time between checks.
	Interval time.Duration

	mu       sync.Mutex
	backends map[string]*backend
}

type backend struct {
	address string
	misses  int
	// open ends when the backend's connections are to be cut.
	open context.Context
	cut  context.CancelFunc
}

// Serve works until ctx ends.
func (b *Balancer) Serve(ctx context.Context, listener net.Listener) error {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	b.refresh(ctx)
	go wait.UntilWithContext(ctx, b.check, b.Interval)
	for {
		near, err := listener.Accept()
		if ctx.Err() != nil {
			return nil //nolint:nilerr // the listener was closed for that
		} else if err != nil {
			return err
		}
		go b.forward(near)
	}
}

// refresh follows the list of servers, and returns it.
func (b *Balancer) refresh(ctx context.Context) []string {
	servers := b.Servers()
	b.mu.Lock()
	defer b.mu.Unlock()
	next := map[string]*backend{}
	for _, address := range servers {
		if next[address] = b.backends[address]; next[address] == nil {
			// A new one is tried last, until it has passed a check.
			added := &backend{address: address, misses: 1}
			added.open, added.cut = context.WithCancel(ctx)
			next[address] = added
		}
	}
	for address, old := range b.backends {
		if next[address] == nil {
			old.cut()
		}
	}
	b.backends = next
	return servers
}

func (b *Balancer) check(ctx context.Context) {
	servers := b.refresh(ctx)
	if len(servers) < 2 {
		return
	}
	ready := make([]bool, len(servers))
	var checks sync.WaitGroup
	for i, address := range servers {
		checks.Go(func() { ready[i] = readyz.Check(ctx, address) == nil })
	}
	checks.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, address := range servers {
		server := b.backends[address]
		if server.misses++; ready[i] {
			server.misses = 0
		}
		// With none ready, a connection has nowhere better to go.
		if server.misses >= maxMisses && slices.Contains(ready, true) {
			server.cut()
			server.open, server.cut = context.WithCancel(ctx)
		}
	}
}

// candidates returns the backends in the order to try them: those that are ready first, and in random order.
func (b *Balancer) candidates() []backend {
	b.mu.Lock()
	defer b.mu.Unlock()
	var all []backend
	for _, server := range b.backends {
		all = append(all, *server)
	}
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	slices.SortStableFunc(all, func(x, y backend) int { return x.misses - y.misses })
	return all
}

func (b *Balancer) forward(near net.Conn) {
	defer near.Close()
	for _, server := range b.candidates() {
		if far, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(server.open, "tcp", server.address); err == nil {
			splice(server.open, near, far)
			return
		}
	}
}

// splice copies both ways until either end closes, or ctx ends.
func splice(ctx context.Context, near, far net.Conn) {
	defer far.Close()
	ctx, end := context.WithCancel(ctx)
	defer end()
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			end()
		}()
	}
	<-ctx.Done()
}
