// Package tunnel is the link between a site and the gateway: one outbound WebSocket that carries many streams.
// The gateway opens streams to the cluster's API, and a host opens streams to the management cluster's.
package tunnel

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/coder/websocket"
	"github.com/hashicorp/yamux"
)

const (
	// Path is below the gateway's URL.
	Path = "/tunnel"
	// protocol names this version of the handshake and of the streams.
	protocol = "v1.tunnel.slipway.dev"

	handshakeTimeout = 30 * time.Second
	maxHello         = 64 << 10
	// pingInterval is well within the minute after which Ingresses and NATs tend to drop an idle connection.
	pingInterval = 15 * time.Second
	// stallTimeout is how long a link may carry nothing before both ends give it up.
	stallTimeout = 25 * time.Second
	// window is how much of one stream may be on its way at once. It bounds memory, and over a long link, speed.
	window = 4 << 20
)

// A challenge is the gateway's first message. TLS may end at an Ingress, so a host proves its key by signing that.
type challenge struct {
	Nonce string `json:"nonce"`
}

// A Hello says who opens a tunnel: a host, or an imported cluster.
type Hello struct {
	// Host is a host's user name, and PublicKey is its key in PKIX form.
	Host      string `json:"host,omitempty"`
	PublicKey []byte `json:"publicKey,omitempty"`
	Signature []byte `json:"signature,omitempty"`

	Import Import `json:"import,omitzero"`
}

// An Import is what an imported cluster says of itself.
type Import struct {
	ClusterID string `json:"clusterID"`
	Token     string `json:"token"`
	// UID is that of the cluster's kube-system namespace.
	UID string `json:"uid,omitempty"`
	// Kubeconfig has Slipway's credential for the cluster.
	Kubeconfig []byte `json:"kubeconfig,omitempty"`
}

// An answer ends the handshake. It is zero if the tunnel is open.
type answer struct {
	Status  int    `json:"status,omitempty"`
	Message string `json:"message,omitempty"`
}

func signed(nonce, host string) []byte { return []byte(protocol + "\n" + nonce + "\n" + host) }

// multiplex turns a WebSocket whose handshake is done into streams. backlog is how many may wait to be accepted.
func multiplex(ctx context.Context, socket *websocket.Conn, side func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error),
	backlog int,
) (*yamux.Session, error) {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout, config.StreamCloseTimeout = pingInterval, stallTimeout, time.Minute
	config.MaxStreamWindowSize, config.AcceptBacklog, config.LogOutput = window, backlog, io.Discard
	return side(link{websocket.NetConn(ctx, socket, websocket.MessageBinary), socket}, config)
}

// A link closes without the WebSocket's closing handshake, which a link that has stalled would hold up.
type link struct {
	net.Conn
	socket *websocket.Conn
}

func (l link) Close() error { return l.socket.CloseNow() }

// Splice copies in both directions until one of them ends, and closes both.
func Splice(a, b io.ReadWriteCloser) {
	pass := func(to, from io.ReadWriteCloser) {
		defer from.Close()
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go pass(a, b)
	pass(b, a)
}
