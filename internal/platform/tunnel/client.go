package tunnel

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/hashicorp/yamux"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/platform/readyz"
)

// maxPause, with its jitter, has all of a site's hosts back well within the time for which the provider gives a silent one.
const firstPause, maxPause = 500 * time.Millisecond, 5 * time.Second

// A Client is the far end of a tunnel.
type Client struct {
	// URL is the gateway's, and CA has the certificates to trust for it, in place of the system's.
	URL string
	CA  []byte
	// Proxy chooses an HTTP proxy. With none, the gateway is dialled directly.
	Proxy func(*http.Request) (*url.URL, error)
	// Hello has either Host, which needs Key in PEM, or Import.
	Hello Hello
	Key   []byte
	// API is the HOST:PORT of the cluster's API, which is all that streams are connected to. With none, they are refused.
	API string
	// Changed, if set, is told why the tunnel is down, and is told nil once it is up.
	Changed func(error)

	mu sync.Mutex
	// next is the attempt that is under way or still to come, or else the one that has opened the tunnel.
	next *attempt
}

type attempt struct {
	done    chan struct{}
	session *yamux.Session
	err     error
}

// upcoming returns the attempt that a stream can count on. If that is the one that is over, it makes another.
func (c *Client) upcoming(over *attempt) *attempt {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == over || c.next == nil {
		c.next = &attempt{done: make(chan struct{})}
	}
	return c.next
}

// Run keeps the tunnel open until ctx ends.
func (c *Client) Run(ctx context.Context) {
	var try *attempt
	for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, maxPause) {
		try = c.upcoming(nil)
		try.session, try.err = c.open(ctx)
		close(try.done)
		if c.report(ctx, try.err); try.err == nil {
			pause = firstPause
			c.report(ctx, fmt.Errorf("the link to %s was lost: %w", c.URL, c.serve(ctx, try.session)))
		}
		c.upcoming(try)
		select {
		case <-ctx.Done():
		case <-time.After(wait.Jitter(pause, 1)):
		}
	}
}

func (c *Client) report(ctx context.Context, err error) {
	if c.Changed != nil && ctx.Err() == nil {
		c.Changed(err)
	}
}

// Dial opens a stream to the management cluster's API, whatever the address. If the tunnel is down, it waits for the next
// attempt. A refusal by the gateway is an *apierrors.StatusError.
func (c *Client) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	try := c.upcoming(nil)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-try.done:
	}
	if try.err != nil {
		return nil, try.err
	}
	return try.session.Open()
}

func (c *Client) open(ctx context.Context) (*yamux.Session, error) {
	transport := &http.Transport{Proxy: c.Proxy, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}, DisableKeepAlives: true}
	if len(c.CA) > 0 {
		var err error
		if transport.TLSClientConfig.RootCAs, err = cert.NewPoolFromBytes(c.CA); err != nil {
			return nil, err
		}
	}
	bounded, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	// A redirect could lead to plain HTTP.
	client := &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	//nolint:bodyclose // the library closes it
	socket, response, err := websocket.Dial(bounded, c.URL+Path,
		&websocket.DialOptions{HTTPClient: client, Subprotocols: []string{protocol}})
	switch {
	case err == nil:
	case response == nil:
		return nil, err
	case response.StatusCode >= http.StatusTooManyRequests:
		return nil, fmt.Errorf("%s answers %s", c.URL+Path, response.Status)
	default:
		return nil, fmt.Errorf("%s answers %s, and opens no WebSocket; if an Ingress or a proxy is in between, it must pass those on",
			c.URL+Path, response.Status)
	}
	if err := c.introduce(bounded, socket); err != nil {
		_ = socket.CloseNow()
		return nil, err
	}
	return multiplex(ctx, socket, yamux.Client, yamux.DefaultConfig().AcceptBacklog)
}

func (c *Client) introduce(ctx context.Context, socket *websocket.Conn) error {
	var asked challenge
	if err := wsjson.Read(ctx, socket, &asked); err != nil {
		return err
	}
	hello := c.Hello
	if hello.Host != "" {
		key, public, err := enrolment.ParseKey(c.Key)
		if err != nil {
			return err
		}
		digest := sha256.Sum256(signed(asked.Nonce, hello.Host))
		hello.PublicKey = public
		if hello.Signature, err = key.Sign(rand.Reader, digest[:], crypto.SHA256); err != nil {
			return err
		}
	}
	if err := wsjson.Write(ctx, socket, hello); err != nil {
		return err
	}
	var reply answer
	if err := wsjson.Read(ctx, socket, &reply); err != nil || reply.Status == 0 {
		return err
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: int32(reply.Status), Message: "the gateway refuses the tunnel: " + reply.Message,
	}}
}

// serve connects the gateway's streams until the tunnel ends, and says why it has.
func (c *Client) serve(ctx context.Context, session *yamux.Session) error {
	defer session.Close()
	for {
		stream, err := session.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer stream.Close()
			api, err := c.connect(ctx, stream)
			if err != nil {
				reason := err.Error()[:min(len(err.Error()), math.MaxUint8)]
				_, _ = stream.Write(append([]byte{byte(len(reason))}, reason...))
				return
			}
			// If this fails, so does the splice, which then closes both.
			_, _ = stream.Write([]byte{0})
			Splice(stream, api)
		}()
	}
}

func (c *Client) connect(ctx context.Context, stream net.Conn) (net.Conn, error) {
	kind := []byte{0}
	if _, err := io.ReadFull(stream, kind); err != nil {
		return nil, err
	}
	if c.API == "" {
		return nil, errors.New("this host is not a control plane")
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if kind[0] == readyServer {
		if err := readyz.Check(ctx, c.API); err != nil {
			return nil, err
		}
	}
	return new(net.Dialer).DialContext(ctx, "tcp", c.API)
}
