package registry

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"

	"k8s.io/client-go/rest"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/workload"
)

// An endpoint is an API server with a credential. As an http.RoundTripper, it sends any request there.
type endpoint struct {
	config     *rest.Config
	url        *url.URL
	transport  http.RoundTripper
	kubeconfig []byte
}

func newEndpoint(config *rest.Config) (*endpoint, error) {
	address, _, urlErr := rest.DefaultServerUrlFor(config)
	transport, err := rest.TransportFor(config)
	return &endpoint{config: config, url: address, transport: transport}, errors.Join(urlErr, err)
}

func endpointOf(data []byte) (*endpoint, error) {
	config, err := kubeconfig.Parse(data, "")
	if err != nil {
		// As a failure, it would end the operations that wait for the cluster.
		return nil, errors.New(err.Error())
	}
	w, err := workload.Connect(config, dialguard.Anywhere)
	if err != nil {
		return nil, errors.New(err.Error())
	}
	defer w.Close()
	to, err := newEndpoint(w.REST)
	to.kubeconfig = data
	return to, err
}

// discoveryPath matches the requests that ask which kinds are served.
var discoveryPath = regexp.MustCompile(`^/(api|apis(/[^/]+)?)(/[^/]+)?$`)

// RoundTrip believes only an API server that is ready, where an answer would otherwise end an operation. One that has just started
// forbids everything until it has read its roles, and leaves the custom resources out of its kinds.
func (e *endpoint) RoundTrip(request *http.Request) (*http.Response, error) {
	if discoveryPath.MatchString(request.URL.Path) {
		if err := e.checkReady(request.Context()); err != nil {
			return nil, err
		}
	}
	response, err := e.send(request)
	if err == nil && response.StatusCode == http.StatusForbidden {
		if err := e.checkReady(request.Context()); err != nil {
			return nil, errors.Join(err, response.Body.Close())
		}
	}
	return response, err
}

func (e *endpoint) checkReady(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/readyz", nil)
	if err != nil {
		return err
	}
	response, err := e.send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New("its API server is not ready: " + response.Status)
	}
	return nil
}

func (e *endpoint) send(request *http.Request) (*http.Response, error) {
	sent := *request
	sent.URL, sent.Host = new(*request.URL), ""
	sent.URL.Scheme, sent.URL.Host = e.url.Scheme, e.url.Host
	if e.url.Path != "" {
		sent.URL.Path, sent.URL.RawPath = e.url.JoinPath(request.URL.Path).Path, ""
	}
	return e.transport.RoundTrip(&sent)
}

func (e *endpoint) server(address string) func(context.Context) (hosts.Server, error) {
	return func(context.Context) (hosts.Server, error) { return management.ServerOf(e.config, address) }
}
