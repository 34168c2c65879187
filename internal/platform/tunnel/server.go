package tunnel

import (
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/hashicorp/yamux"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// MaxHostStreams is how many streams a host may have open to the management cluster. An agent needs three.
	MaxHostStreams = 16
	// openTimeout is how long a far end gets to connect a stream, before another tunnel is tried.
	openTimeout = 10 * time.Second
)

// A Tunnel is the gateway's end of one. As a net.Listener, it has the streams that the far end opens.
type Tunnel struct{ *yamux.Session }

// Accept takes a request for a tunnel, which lasts until ctx ends. admit decides on a Hello whose signature, if it is
// a host's, has been checked. The far end is told the message of an *apierrors.StatusError, and of no other error.
func Accept(ctx context.Context, w http.ResponseWriter, r *http.Request, admit func(context.Context, Hello) error) (*Tunnel, error) {
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{protocol}})
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(maxHello)
	if err := greet(ctx, socket, admit); err != nil {
		return nil, errors.Join(err, socket.CloseNow())
	}
	session, err := multiplex(ctx, socket, yamux.Server, 4*MaxHostStreams)
	return &Tunnel{session}, err
}

func greet(ctx context.Context, socket *websocket.Conn, admit func(context.Context, Hello) error) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	asked := challenge{Nonce: rand.Text()}
	if err := wsjson.Write(ctx, socket, asked); err != nil {
		return err
	}
	var hello Hello
	if err := wsjson.Read(ctx, socket, &hello); err != nil {
		return err
	}
	err := error(apierrors.NewUnauthorized("the signature is not that of the host's key"))
	if hello.Host == "" || hello.signs(asked.Nonce) {
		err = admit(ctx, hello)
	}
	var reply answer
	if refusal, refused := errors.AsType[*apierrors.StatusError](err); refused {
		reply = answer{Status: int(refusal.ErrStatus.Code), Message: refusal.ErrStatus.Message}
	} else if err != nil {
		reply = answer{Status: http.StatusServiceUnavailable, Message: "something that Slipway depends on is not answering"}
	}
	return errors.Join(err, wsjson.Write(ctx, socket, reply))
}

func (h Hello) signs(nonce string) bool {
	parsed, _ := x509.ParsePKIXPublicKey(h.PublicKey)
	key, isECDSA := parsed.(*ecdsa.PublicKey)
	digest := sha256.Sum256(signed(nonce, h.Host))
	return isECDSA && ecdsa.VerifyASN1(key, digest[:], h.Signature)
}

// A stream to the cluster's API begins with one of these bytes. It names no address, so the far end cannot be made to dial
// any other. The far end answers with the length of its reason for a refusal, in one byte, and that reason.
const (
	anyServer   = 'a'
	readyServer = 'r'
)

// Open returns a connection to the cluster's API. With onlyReady, it fails unless the far end's API server is ready.
func (t *Tunnel) Open(ctx context.Context, onlyReady bool) (net.Conn, error) {
	stream, err := t.OpenStream()
	if err != nil {
		return nil, err
	}
	_ = stream.SetDeadline(time.Now().Add(openTimeout))
	stop := context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })
	err = ask(stream, map[bool]byte{false: anyServer, true: readyServer}[onlyReady])
	if !stop() || err != nil {
		return nil, errors.Join(err, ctx.Err(), stream.Close())
	}
	return stream, stream.SetDeadline(time.Time{})
}

func ask(stream net.Conn, kind byte) error {
	length := []byte{0}
	if _, err := stream.Write([]byte{kind}); err != nil {
		return err
	}
	if _, err := io.ReadFull(stream, length); err != nil || length[0] == 0 {
		return err
	}
	reason := make([]byte, length[0])
	if _, err := io.ReadFull(stream, reason); err != nil {
		return err
	}
	return errors.New(string(reason))
}
