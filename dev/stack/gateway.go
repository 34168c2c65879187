package stack

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/dev/mirror"
	"github.com/slipway/slipway/dev/process"
)

// Images is where tests put images of their own, beside those of the mirror.
func (s *Stack) Images() mirror.Registry { return mirror.Registry(s.Path("images")) }

// ServeGateway is all of the stack that is not on loopback. At the addresses that hosts know, it
// serves the mirror, and passes connections on to the API and the management cluster.
func (s *Stack) ServeGateway(ctx context.Context) error {
	listen := func(address netip.Addr, port string) (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address.String(), strconv.Itoa(s.Port(port))))
	}
	for _, address := range s.outsideAddresses() {
		for _, port := range []string{"api", "apiserver"} {
			listener, err := listen(address, port)
			if err != nil {
				return err
			}
			go Forward(ctx, listener, s.Address(port))
		}
	}
	folder := cmp.Or(s.Paths["mirror"], s.Path("images"))
	server := &http.Server{Handler: mirror.Handler(folder, s.Images()), ReadHeaderTimeout: time.Minute}
	for _, address := range append(s.outsideAddresses(), netip.MustParseAddr("127.0.0.1")) {
		listener, err := listen(address, "mirror")
		if err != nil {
			return err
		}
		go func() { _ = server.Serve(listener) }()
	}
	wait.UntilWithContext(ctx, s.rebootHosts, time.Second)
	return server.Close()
}

// rebootHosts cycles the power of the test hosts that have shut down to reboot.
func (s *Stack) rebootHosts(ctx context.Context) {
	if !s.HasHosts() {
		return
	}
	for _, name := range s.Testbed.Rebooting() {
		for _, verb := range []string{"stop", "start"} {
			if err := process.Run(ctx, filepath.Join(s.Source, "bin", "slipway-dev"), "--dir", s.Dir, "host", verb, name); err != nil {
				fmt.Fprintln(os.Stderr, "could not reboot", name+":", err)
			}
		}
	}
}

// Forward passes each connection on to the first of the addresses that takes it, until the listener is closed.
func Forward(ctx context.Context, listener net.Listener, to ...string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer near.Close()
			for _, address := range to {
				if far, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
					splice(near, far)
					return
				}
			}
		}()
	}
}

func splice(near, far net.Conn) {
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near)
	}()
	_, _ = io.Copy(near, far)
}
