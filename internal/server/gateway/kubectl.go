package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload"
)

// upstreamLife is how long a cluster's address and credential are used, before they are read and checked again.
const upstreamLife = time.Minute

// A Visit is a caller's right to use a cluster.
type Visit struct {
	Cluster postgres.Cluster
	Caller  string
	// Role is viewer, editor or admin.
	Role resource.Access
}

// An upstream is a cluster's API, with Slipway's own credential.
type upstream struct {
	url       *url.URL
	transport http.RoundTripper
	made      time.Time
}

// Forward passes on one of kubectl's requests, whose path is that in the cluster's API, in the caller's name. It ends
// with the request's context, even if it is a shell.
func (g *Gateway) Forward(w http.ResponseWriter, r *http.Request, v Visit) {
	for name := range r.Header {
		if strings.HasPrefix(name, "Impersonate-") {
			WriteStatus(w, Status(http.StatusForbidden,
				"the gateway acts only in your own name, so --as and its like do not work through it"))
			return
		}
	}
	if climbs(r.URL.Path) {
		WriteStatus(w, Status(http.StatusBadRequest, "a path cannot have .. in it"))
		return
	}
	release, err := g.takeStream("kubectl", v.Cluster.ID+" "+v.Caller)
	if err != nil {
		WriteStatus(w, Status(http.StatusTooManyRequests, "%v", err))
		return
	}
	defer release()
	unanswered := func(w http.ResponseWriter, r *http.Request, err error) {
		if r.Context().Err() == nil {
			g.upstreams.Remove(v.Cluster.ID)
		}
		if down, is := errors.AsType[registry.DownError](err); is {
			err = errors.New(down.Summary())
		}
		WriteStatus(w, Status(http.StatusServiceUnavailable, "Slipway cannot reach %s: %.500s", v.Cluster.Name, redact.Text(err.Error())))
	}
	to, err := g.upstreamOf(r.Context(), v.Cluster)
	if err != nil {
		unanswered(w, r, err)
		return
	}
	(&httputil.ReverseProxy{
		Transport: to.transport, BufferPool: largeBuffers, ErrorHandler: unanswered, ErrorLog: quiet, ModifyResponse: confine,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(to.url)
			r.SetXForwarded()
			r.Out.Header.Del("Authorization")
			r.Out.Header.Del("Cookie")
			r.Out.Header.Set(transport.ImpersonateUserHeader, workload.UserOf(v.Caller))
			r.Out.Header.Set(transport.ImpersonateGroupHeader, workload.GroupOf(v.Role))
		},
	}).ServeHTTP(w, r)
}

// confine keeps a page that a cluster serves from acting as one of Slipway's own, and has nginx pass a watch on as it comes.
func confine(answer *http.Response) error {
	answer.Header.Del("Set-Cookie")
	answer.Header.Set("Content-Security-Policy", "sandbox")
	answer.Header.Set("X-Accel-Buffering", "no")
	return nil
}

func (g *Gateway) upstreamOf(ctx context.Context, c postgres.Cluster) (upstream, error) {
	if known, found := g.upstreams.Get(c.ID); found && time.Since(known.(upstream).made) < upstreamLife {
		return known.(upstream), nil
	}
	made, err, _ := g.connecting.Do(c.ID, func() (any, error) {
		// The others still want the answer if the first of them hangs up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
		defer cancel()
		to, err := g.newUpstream(ctx, c)
		if err == nil {
			g.upstreams.Add(c.ID, to)
		}
		return to, err
	})
	return made.(upstream), err
}

func (g *Gateway) newUpstream(ctx context.Context, c postgres.Cluster) (upstream, error) {
	to := upstream{made: time.Now()}
	cluster, err := g.Inspector.Reach(ctx, c)
	if err != nil {
		return to, err
	}
	defer cluster.Close()
	if err := cluster.PrepareImpersonation(ctx, c.ID); err != nil {
		return to, err
	}
	config := cluster.Config.REST()
	secure, err := rest.TLSConfigFor(config)
	if err != nil {
		return to, err
	}
	// It speaks only HTTP/1.1, which exec and port-forward need.
	base := &http.Transport{
		DialContext: cluster.Guard.Dial, Proxy: cluster.REST.Proxy, TLSClientConfig: secure, TLSHandshakeTimeout: dialTimeout,
		DisableCompression: true, MaxIdleConnsPerHost: 25, IdleConnTimeout: upstreamLife,
	}
	if proxy, err := url.Parse(cluster.Config.Cluster.ProxyURL); err == nil && cluster.Tunnelled && g.running != nil {
		base.Proxy = nil
		base.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return g.dial(ctx, c.ID, proxy.User) }
	}
	if to.transport, err = rest.HTTPWrappersForConfig(config, base); err != nil {
		return to, err
	}
	to.url, err = url.Parse(config.Host)
	return to, err
}
