package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/platform/tunnel"
)

// ownAPIServer is the only address that a tunnel leads to.
const ownAPIServer = "127.0.0.1:6443"

// openTunnel keeps one open until ctx ends, and returns the transport to the management cluster through it.
func openTunnel(ctx context.Context, s state) http.RoundTripper {
	client := &tunnel.Client{
		URL: s.Server.URL, CA: s.Server.CA, Proxy: s.proxyFor, Hello: tunnel.Hello{Host: s.Identity.User()}, Key: s.Key,
	}
	if s.Scope.Role == hosts.ControlPlaneRole {
		client.API = ownAPIServer
	}
	go client.Run(ctx)
	return &http.Transport{DialContext: client.Dial, IdleConnTimeout: time.Minute}
}

// proxyFor prefers the service's own environment to that of the join command.
func (s state) proxyFor(r *http.Request) (*url.URL, error) {
	if proxy, err := http.ProxyFromEnvironment(r); proxy != nil || err != nil || s.Proxy == "" {
		return proxy, err
	}
	return url.Parse(s.Proxy)
}

// proxyOfJoin returns the proxy that this process's environment has for the gateway, or nothing.
func proxyOfJoin(s server) string {
	address, err := url.Parse(s.URL)
	if err != nil || !s.isGateway() {
		return ""
	}
	if proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: address}); proxy != nil {
		return proxy.String()
	}
	return ""
}

func serverOf(s hosts.Server) server {
	if s.CA == "" {
		return server{URL: s.URL, Name: s.Name}
	}
	return server{URL: s.URL, Name: s.Name, CA: []byte(s.CA)}
}

func (s server) String() string {
	if s.isGateway() {
		return "the gateway at " + s.URL
	}
	return "the management cluster at " + s.URL
}

func (s server) unreachable(err error) error {
	if s.isGateway() {
		return fmt.Errorf("this host cannot reach %s: %w", s, err)
	}
	return fmt.Errorf("this host cannot reach %s: %w; if it is behind NAT, its cluster needs connection: gateway", s, err)
}

// followServer moves the host to the server that its spec names. It gives up the connection that it has only for one that works.
func (a *agent) followServer(ctx context.Context, host *hosts.SlipwayHost) error {
	wanted, next := host.Spec.Server, a.state
	if wanted == nil {
		return nil
	}
	if next.Server = serverOf(*wanted); reflect.DeepEqual(next.Server, a.state.Server) {
		return nil
	}
	// A certificate from before may be that of another management cluster.
	if !next.Server.isGateway() && (a.certifiedBy != *wanted || next.needsCertificate()) {
		var err error
		if next.Certificate, err = a.connection.Load().requestCertificate(ctx, next, directRequest); err != nil {
			return fmt.Errorf("get a certificate for a direct connection: %w", err)
		}
		a.state.Certificate, a.certifiedBy = next.Certificate, *wanted
	}
	moved, _, err := tryServer(ctx, a.lifetime, next)
	if err != nil {
		return err
	}
	a.log.Printf("connects to %s from now on", next.Server)
	return a.switchTo(next, moved)
}

// tryServer returns a connection that has been seen to work, and lasts as long as lifetime, with the host as it is there.
func tryServer(ctx, lifetime context.Context, s state) (*connection, *hosts.SlipwayHost, error) {
	c, err := connect(lifetime, s, "")
	if err != nil {
		return nil, nil, err
	}
	host := &hosts.SlipwayHost{}
	if err := get(ctx, c.hosts, "slipwayhosts", s.Identity.Namespace, s.Identity.Name, host); err != nil {
		c.close()
		return nil, nil, s.Server.unreachable(err)
	}
	return c, host, nil
}

// switchTo saves a state, and takes the connection that is made with it.
func (a *agent) switchTo(next state, c *connection) error {
	if err := next.save(); err != nil {
		c.close()
		return err
	}
	a.state = next
	a.connection.Swap(c).close()
	return nil
}
