package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/dev/mirror"
	"github.com/slipway/slipway/dev/process"
)

// Images is where tests put images of their own, beside those of the mirror.
func (s *Stack) Images() mirror.Registry { return mirror.Registry(s.Path("images")) }

// Replicas are the components that are the API. Only the first is started unless a test asks for more.
var Replicas = []string{"api", "api-2"}

// GatewayURL is where hosts and kubectl reach the API by HTTPS.
func (s *Stack) GatewayURL() string { return "https://" + s.Outside("https") }

// ServeIngress is all of the stack that is not on loopback. At the addresses that hosts know, it serves the mirror, and passes
// connections on to the API and the management cluster. It also stands in for an Ingress and a Service in front of the replicas.
func (s *Stack) ServeIngress(ctx context.Context) error {
	listen := func(address netip.Addr, port string) (net.Listener, error) {
		return new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(address.String(), strconv.Itoa(s.Port(port))))
	}
	forwarded := []string{"apiserver", "api"}
	if s.Extra {
		forwarded = forwarded[:1]
	}
	for _, address := range s.outsideAddresses() {
		for _, port := range forwarded {
			listener, err := listen(address, port)
			if err != nil {
				return err
			}
			go Forward(ctx, listener, s.Address(port))
		}
	}
	if s.Extra {
		<-ctx.Done()
		return nil
	}
	loopback := netip.MustParseAddr("127.0.0.1")
	service, err := listen(loopback, "gateway")
	if err != nil {
		return err
	}
	go Forward(ctx, service, s.replicaAddresses("-gateway")...)
	ingress := &http.Server{Handler: s.replicaProxy(), ReadHeaderTimeout: time.Minute}
	folder := cmp.Or(s.Paths["mirror"], s.Path("images"))
	server := &http.Server{Handler: mirror.Handler(folder, s.Images()), ReadHeaderTimeout: time.Minute}
	for _, address := range append(s.outsideAddresses(), loopback) {
		secure, secureErr := listen(address, "https")
		plain, err := listen(address, "mirror")
		if err := errors.Join(secureErr, err); err != nil {
			return err
		}
		go func() { _ = ingress.ServeTLS(secure, s.Path("pki", "tls.crt"), s.Path("pki", "tls.key")) }()
		go func() { _ = server.Serve(plain) }()
	}
	wait.UntilWithContext(ctx, s.rebootHosts, time.Second)
	return errors.Join(ingress.Close(), server.Close())
}

// replicaAddresses returns one of each replica's ports, which has the replica's name and a suffix.
func (s *Stack) replicaAddresses(suffix string) []string {
	var addresses []string
	for _, name := range Replicas {
		addresses = append(addresses, s.Address(name+suffix))
	}
	return addresses
}

// replicaProxy gives each new connection to any replica that is running.
func (s *Stack) replicaProxy() http.Handler {
	replicas := s.replicaAddresses("")
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "replicas" },
		Transport: &http.Transport{DisableCompression: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			first := rand.N(len(replicas))
			return dialFirst(ctx, slices.Concat(replicas[first:], replicas[:first]))
		}},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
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
			if far, err := dialFirst(ctx, to); err == nil {
				splice(near, far)
			}
		}()
	}
}

func dialFirst(ctx context.Context, addresses []string) (far net.Conn, err error) {
	for _, address := range addresses {
		if far, err = new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			break
		}
	}
	return far, err
}

func splice(near, far net.Conn) {
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near)
	}()
	_, _ = io.Copy(near, far)
}
