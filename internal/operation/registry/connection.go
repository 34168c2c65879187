package registry

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
)

// A Connection is one management cluster. It finds its address and its credential when they are first needed, and keeps them
// in memory, so that it goes on working while the home is down. As an http.RoundTripper, it sends any request there.
type Connection struct {
	*management.Client

	Name    string
	Watcher *management.Watcher

	registry *Registry
	lifetime context.Context
	close    context.CancelFunc
	endpoint atomic.Pointer[endpoint]

	mu     sync.Mutex
	status Status
	// answering is cancelled when the cluster is found to hang, which ends the requests that wait for it.
	answering context.Context
	hangs     context.CancelCauseFunc
}

func (r *Registry) connect(name string) *Connection {
	c := &Connection{Name: name, registry: r}
	c.lifetime, c.close = context.WithCancel(r.lifetime)
	c.answering, c.hangs = context.WithCancelCause(context.Background())
	c.Client = r.client(name, c, c.hostsServer)
	var err error
	c.Watcher, err = c.Watch(c.lifetime)
	utilruntime.Must(err)
	return c
}

// client cannot fail, since all that could is left to the transport.
func (r *Registry) client(name string, transport http.RoundTripper, server func(context.Context) (hosts.Server, error)) *management.Client {
	m, err := management.Connect(&rest.Config{Host: "https://" + url.PathEscape(name), Transport: transport},
		management.Settings{Namespace: r.settings.Namespace, Gateway: r.settings.Gateway, Server: server})
	utilruntime.Must(err)
	return m
}

// A DownError is that of a request that a management cluster has not answered.
type DownError struct {
	// Name is empty where the installation has only one.
	Name  string
	Cause error
}

// Summary leaves out the cause, which has the installation's addresses.
func (e DownError) Summary() string {
	if e.Name == "" {
		return "the management cluster does not answer"
	}
	return "the management cluster " + e.Name + " does not answer"
}

func (e DownError) Error() string { return e.Summary() + ": " + e.Cause.Error() }
func (e DownError) Unwrap() error { return e.Cause }

// IsDown reports whether an error is or wraps a DownError.
func IsDown(err error) bool {
	_, down := errors.AsType[DownError](err)
	return down
}

// Message returns an error's text without the URL of a request that was not answered, whose host is only the management cluster's name.
func Message(err error) string {
	if request, is := errors.AsType[*url.Error](err); is && IsDown(request) {
		return strings.ReplaceAll(err.Error(), request.Error(), request.Err.Error())
	}
	return err.Error()
}

// Down returns an error of the cluster's client as a DownError.
func (c *Connection) Down(ctx context.Context, err error) error {
	if down, is := errors.AsType[DownError](err); is {
		return down
	}
	if !c.registry.Several(ctx) {
		return DownError{Cause: err}
	}
	return DownError{Name: c.Name, Cause: err}
}

// RoundTrip implements http.RoundTripper.
func (c *Connection) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	answering := c.answering
	c.mu.Unlock()
	if answering.Err() != nil {
		return nil, c.Down(request.Context(), context.Cause(answering))
	}
	ctx, cancel := context.WithCancel(request.Context())
	stop := context.AfterFunc(answering, cancel)
	release := func() { stop(); cancel() }
	response, err := c.send(request.WithContext(ctx))
	if err == nil {
		response.Body = releasing{response.Body, release}
		return response, nil
	}
	if release(); errors.Is(request.Context().Err(), context.Canceled) {
		return nil, err
	}
	return nil, c.Down(ctx, cmp.Or(context.Cause(answering), err))
}

type releasing struct {
	io.ReadCloser
	release func()
}

func (r releasing) Close() error {
	defer r.release()
	return r.ReadCloser.Close()
}

func (c *Connection) send(request *http.Request) (*http.Response, error) {
	to, err := c.resolve(request.Context())
	if err != nil {
		return nil, err
	}
	return to.RoundTrip(request)
}

func (c *Connection) resolve(ctx context.Context) (*endpoint, error) {
	if known := c.endpoint.Load(); known != nil {
		return known, nil
	}
	return c.reload(ctx)
}

// reload reads the credential again. That of the home itself is in the configured cluster, which was the home before it.
func (c *Connection) reload(ctx context.Context) (*endpoint, error) {
	r := c.registry
	m, err := r.record(ctx, c.Name)
	if err != nil {
		return nil, err
	}
	if configured, err := r.IsConfigured(ctx, m); err != nil {
		return nil, err
	} else if configured {
		c.endpoint.Store(r.configured)
		return r.configured, nil
	}
	stored := r.Home.Registrations
	if m.Home {
		stored = r.Configured.AsHome().Registrations
	}
	data, err := stored.Get(ctx, c.Name)
	switch known := c.endpoint.Load(); {
	case err != nil:
		return nil, err
	case data == nil:
		return nil, errors.New("there is no kubeconfig for it; give it one with slipway management add, or remove it")
	case known != nil && bytes.Equal(known.kubeconfig, data):
		return known, nil
	}
	to, err := endpointOf(data)
	if err == nil {
		c.endpoint.Store(to)
	}
	return to, err
}

func (c *Connection) hostsServer(ctx context.Context) (hosts.Server, error) {
	m, recordErr := c.registry.record(ctx, c.Name)
	to, err := c.resolve(ctx)
	if err := cmp.Or(recordErr, err); err != nil {
		return hosts.Server{}, err
	}
	if to == c.registry.configured {
		m.HostsURL = cmp.Or(m.HostsURL, c.registry.settings.API.ManagementURL)
	}
	return to.server(m.HostsURL)(ctx)
}
