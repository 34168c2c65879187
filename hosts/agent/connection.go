package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/platform/version"
)

const requestTimeout = 15 * time.Second

// A connection reaches the few API groups that a host uses. client-go's whole clientset would
// double the size of a binary that every host downloads.
type connection struct {
	core, hosts, leases, certificates, authentication *rest.RESTClient
	// skew is how far this host's clock was ahead of the server's at the last answer.
	skew atomic.Int64
	// open ends when the connection is closed.
	open  context.Context
	close context.CancelFunc
}

// connect authenticates with the token if there is one, and else with the state's key. The connection lasts until ctx ends.
func connect(ctx context.Context, s state, token string) (*connection, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, hosts.AddToScheme,
		coordinationv1.AddToScheme, certificatesv1.AddToScheme, authenticationv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	c := &connection{}
	c.open, c.close = context.WithCancel(ctx)
	config := rest.Config{
		Host: s.Server.URL, BearerToken: token, UserAgent: "slipway-agent/" + version.Version, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: s.Server.CA, ServerName: s.Server.Name},
		ContentConfig:   rest.ContentConfig{NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion()},
		WrapTransport:   func(next http.RoundTripper) http.RoundTripper { return clockReader{next, &c.skew} },
	}
	switch {
	case token != "":
	case s.Server.isGateway():
		config.Host, config.TLSClientConfig, config.Transport = "http://gateway", rest.TLSClientConfig{}, openTunnel(c.open, s)
	default:
		config.CertData, config.KeyData = s.Certificate, s.Key
	}
	for client, group := range map[**rest.RESTClient]schema.GroupVersion{
		&c.core:           corev1.SchemeGroupVersion,
		&c.hosts:          hosts.GroupVersion,
		&c.leases:         coordinationv1.SchemeGroupVersion,
		&c.certificates:   certificatesv1.SchemeGroupVersion,
		&c.authentication: authenticationv1.SchemeGroupVersion,
	} {
		config.GroupVersion, config.APIPath = &group, "/apis"
		if group.Group == "" {
			config.APIPath = "/api"
		}
		var err error
		if *client, err = rest.RESTClientFor(&config); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *connection) clockSkew() time.Duration { return time.Duration(c.skew.Load()) }

// serverTime is the present, whatever this host's clock says.
func (c *connection) serverTime() time.Time { return time.Now().Add(-c.clockSkew()) }

// get reads one namespaced object.
func get(ctx context.Context, client *rest.RESTClient, resource, namespace, name string, into runtime.Object) error {
	return client.Get().Namespace(namespace).Resource(resource).Name(name).Timeout(requestTimeout).Do(ctx).Into(into)
}

// A clockReader notes how each answer's Date header differs from this host's clock.
type clockReader struct {
	next http.RoundTripper
	skew *atomic.Int64
}

func (c clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			c.skew.Store(int64(time.Since(date).Truncate(time.Second)))
		}
	}
	return response, err
}

// measureSkew asks the server for the time. It verifies the server as of a moment at which its
// certificate is valid, so that a wrong clock can be named as the fault it is.
func measureSkew(ctx context.Context, s server) (time.Duration, error) {
	address, err := url.Parse(s.URL)
	if err != nil {
		return 0, err
	}
	options := x509.VerifyOptions{DNSName: address.Hostname(), Intermediates: x509.NewCertPool()}
	if s.Name != "" {
		options.DNSName = s.Name
	}
	if len(s.CA) > 0 {
		if options.Roots, err = cert.NewPoolFromBytes(s.CA); err != nil {
			return 0, err
		}
	}
	// verified here
	timeless := &tls.Config{ServerName: options.DNSName, InsecureSkipVerify: true, VerifyConnection: func(peer tls.ConnectionState) error {
		leaf := peer.PeerCertificates[0]
		for _, intermediate := range peer.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		options.CurrentTime = leaf.NotBefore.Add(min(24*time.Hour, leaf.NotAfter.Sub(leaf.NotBefore)/2))
		_, err := leaf.Verify(options)
		return err
	}}
	var skew atomic.Int64
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: timeless, DisableKeepAlives: true}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.JoinPath("livez").String(), nil)
	if err != nil {
		return 0, err
	}
	response, err := (&http.Client{Timeout: requestTimeout, Transport: clockReader{transport, &skew}}).Do(request)
	if err != nil {
		return 0, s.unreachable(err)
	}
	return time.Duration(skew.Load()), response.Body.Close()
}
