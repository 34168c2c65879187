package gateway

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/platform/tunnel"
)

const (
	// passedHeader is on a CONNECT from another replica, which is never passed on again. It says whether the API server must be ready.
	passedHeader = "Slipway-Only-Ready"
	// dialTimeout bounds the search for a tunnel that works.
	dialTimeout = 30 * time.Second
	// reconnectGrace is how long a connection waits for a site that has only just gone, as when a replica restarts.
	reconnectGrace = 8 * time.Second
)

// serveProxy is the HTTP proxy that kubeconfigs name. The credential decides which cluster a CONNECT leads to, and its
// address is ignored. What passes is the TLS between the client and the cluster's API.
func (g *Gateway) serveProxy(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		http.Error(w, "this is the gateway's proxy, which takes only CONNECT", http.StatusMethodNotAllowed)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), dialTimeout)
	defer cancel()
	far, status, err := g.connect(ctx, r)
	client, buffered, hijackErr := http.NewResponseController(w).Hijack()
	if err == nil {
		defer far.Close()
	}
	if hijackErr != nil {
		return
	}
	defer client.Close()
	if err != nil {
		// Go's clients, Cluster API among them, take the text of the status for their error.
		fmt.Fprintf(client, "HTTP/1.1 %d %.300s\r\nContent-Length: 0\r\n\r\n", status, printable(err.Error()))
		return
	}
	_ = client.SetDeadline(time.Time{})
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	tunnel.Splice(readAhead{client, buffered.Reader}, far)
}

// printable keeps what a far end says on one line, and in ASCII.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return ' '
		}
		return r
	}, text)
}

// connect returns the connection that a CONNECT asks for, or else the status of its refusal.
func (g *Gateway) connect(ctx context.Context, r *http.Request) (io.ReadWriteCloser, int, error) {
	var access management.Access
	namespace, password, _ := (&http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}).BasicAuth()
	if len(validation.IsDNS1123Label(namespace)) == 0 {
		var err error
		if access, err = g.accessOf(ctx, namespace); err != nil {
			return nil, http.StatusServiceUnavailable, errors.New("the gateway cannot reach the management cluster")
		}
	}
	if !matches(password, access.Password) {
		g.refusals.WithLabelValues(badCredential).Inc()
		return nil, http.StatusProxyAuthRequired, errors.New("the gateway does not know this cluster's credential")
	}
	if passed := r.Header.Get(passedHeader); passed != "" {
		far, err := g.dialHere(ctx, access.ClusterID, passed == "true")
		return far, map[bool]int{false: http.StatusBadGateway, true: http.StatusNotFound}[errors.Is(err, errNoTunnel)], err
	}
	release, err := g.takeStream("proxy", access.ClusterID)
	if err != nil {
		return nil, http.StatusTooManyRequests, err
	}
	far, err := g.dial(ctx, access.ClusterID, url.UserPassword(namespace, password))
	if err != nil {
		release()
		return nil, http.StatusBadGateway, err
	}
	context.AfterFunc(r.Context(), release)
	return far, http.StatusOK, nil
}

// accessOf returns the credentials of the cluster that has a namespace. They are zero if it has none.
func (g *Gateway) accessOf(ctx context.Context, namespace string) (management.Access, error) {
	candidates, err := g.Management.OfNamespace(ctx, namespace)
	for _, m := range candidates {
		access, accessErr := m.Gateway.Access(ctx, namespace)
		if access.ClusterID != "" {
			return access, nil
		}
		err = cmp.Or(err, accessErr)
	}
	return management.Access{}, err
}

// takeStream counts a stream against the limit of whoever key stands for. Unless it fails, release must be called.
func (g *Gateway) takeStream(kind, key string) (release func(), err error) {
	giveBack, taken := g.streams.TryTake(key)
	if !taken {
		g.refusals.WithLabelValues(tooManyStreams).Inc()
		return nil, fmt.Errorf("the gateway already has the %d streams open to this cluster that the setting gateway.streams allows",
			g.Config.Gateway.Streams)
	}
	g.openStreams.WithLabelValues(kind).Inc()
	return func() {
		giveBack()
		g.openStreams.WithLabelValues(kind).Dec()
	}, nil
}

var errNoTunnel = errors.New("no control plane of the cluster has a tunnel to the gateway")

// dial connects to a cluster's API, through a tunnel of any replica's. credential is the cluster's, for the other replicas.
func (g *Gateway) dial(ctx context.Context, clusterID string, credential *url.Userinfo) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	// Most connections need no query.
	far, failed := g.dialHere(ctx, clusterID, true)
	for began := time.Now(); failed != nil; time.Sleep(publishPause) {
		site, err := g.DB.Tunnels.Site(ctx, clusterID)
		others := slices.DeleteFunc(slices.Clone(site.Replicas), func(replica string) bool { return replica == g.address })
		far, failed = g.dialAny(ctx, clusterID, others, credential)
		switch justGone := time.Since(site.SeenAt) < 3*reconnectGrace && time.Since(began) < reconnectGrace; {
		case !errors.Is(failed, errNoTunnel):
			return far, failed
		case err != nil:
			return nil, errors.New("the gateway cannot reach its database")
		case justGone && ctx.Err() == nil:
		case site.Disconnected():
			return nil, errors.New(site.String())
		default:
			return nil, failed
		}
	}
	return far, nil
}

// dialAny prefers an API server that is ready, and then takes one that is not, which may still answer.
func (g *Gateway) dialAny(ctx context.Context, clusterID string, replicas []string, credential *url.Userinfo) (net.Conn, error) {
	var reason error
	for _, onlyReady := range []bool{true, false} {
		for _, replica := range append(replicas, g.address) {
			var far net.Conn
			var err error
			if replica == g.address {
				far, err = g.dialHere(ctx, clusterID, onlyReady)
			} else {
				far, err = dialReplica(ctx, replica, credential, onlyReady)
			}
			if err == nil {
				return far, nil
			} else if !errors.Is(err, errNoTunnel) {
				reason = err
			}
		}
	}
	return nil, cmp.Or(reason, errNoTunnel)
}

func (g *Gateway) dialHere(ctx context.Context, clusterID string, onlyReady bool) (net.Conn, error) {
	failed := errNoTunnel
	for _, l := range g.tunnels.toAPI(clusterID) {
		far, err := l.Open(ctx, onlyReady)
		if err == nil {
			return far, nil
		}
		failed = fmt.Errorf("the cluster's API does not answer through its tunnel: %w", err)
	}
	return nil, failed
}

// dialReplica takes a replica that does not answer for one that has no tunnel, as its tunnels have ended with it.
func dialReplica(ctx context.Context, replica string, credential *url.Userinfo, onlyReady bool) (net.Conn, error) {
	far, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(ctx, "tcp", replica)
	if err != nil {
		return nil, errNoTunnel
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: "cluster:443"}, Host: "cluster:443", Header: http.Header{}}
	password, _ := credential.Password()
	request.SetBasicAuth(credential.Username(), password)
	request.Header = http.Header{"Proxy-Authorization": request.Header["Authorization"], passedHeader: {fmt.Sprint(onlyReady)}}
	_ = far.SetDeadline(time.Now().Add(dialTimeout / 2))
	stop := context.AfterFunc(ctx, func() { _ = far.Close() })
	// If this fails, so does the read.
	_ = request.Write(far)
	reader := bufio.NewReader(far)
	answer, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the connection
	switch stopped := !stop(); {
	case err != nil || stopped || answer.StatusCode == http.StatusNotFound:
		err = errNoTunnel
	case answer.StatusCode != http.StatusOK:
		err = errors.New(strings.TrimPrefix(answer.Status, fmt.Sprint(answer.StatusCode, " ")))
	default:
		return readAhead{far, reader}, far.SetDeadline(time.Time{})
	}
	_ = far.Close()
	return nil, err
}

// readAhead is a connection from which a reader may already have taken some bytes.
type readAhead struct {
	net.Conn
	reader *bufio.Reader
}

func (c readAhead) Read(p []byte) (int, error) { return c.reader.Read(p) }
