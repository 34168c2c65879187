package tunnel

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway/slipway/internal/model/enrolment"
)

// connect runs a far end against a gateway that admits it, or refuses it with an error. It returns the gateway's ends.
func connect(t *testing.T, far *Client, refusal error) <-chan *Tunnel {
	t.Helper()
	opened := make(chan *Tunnel, 10)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if near, err := Accept(t.Context(), w, r, func(context.Context, Hello) error { return refusal }); err == nil {
			opened <- near
		}
	}))
	t.Cleanup(gateway.Close)
	far.URL, far.Hello.Host = gateway.URL, "host"
	far.Key, _ = keyutil.MakeEllipticPrivateKeyPEM()
	go far.Run(t.Context())
	return opened
}

func get(t *testing.T, dial func() (net.Conn, error)) string {
	t.Helper()
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return dial() }}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:1", nil)
	require.NoError(t, err)
	answer, err := transport.RoundTrip(request)
	require.NoError(t, err)
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	return string(text)
}

func says(text string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
}

func TestStreamsGoBothWaysAndComeBackAfterALoss(t *testing.T) {
	api := httptest.NewServer(says("the cluster"))
	defer api.Close()
	changes := make(chan error, 10)
	far := &Client{API: api.Listener.Addr().String(), Changed: func(err error) { changes <- err }}
	opened := connect(t, far, nil)
	for range 2 {
		near := <-opened
		require.NoError(t, <-changes)
		go func() { _ = http.Serve(near, says("the management cluster")) }()
		assert.Equal(t, "the cluster", get(t, func() (net.Conn, error) { return near.Open(t.Context(), false) }))
		assert.Equal(t, "the management cluster", get(t, func() (net.Conn, error) { return far.Dial(t.Context(), "", "") }))
		_, err := near.Open(t.Context(), true)
		assert.ErrorContains(t, err, "/readyz", "this server speaks no TLS, so it is not ready")
		require.NoError(t, near.Close())
		assert.ErrorContains(t, <-changes, "was lost")
	}
}

func TestAWorkerConnectsNoStream(t *testing.T) {
	_, err := (<-connect(t, new(Client), nil)).Open(t.Context(), false)
	assert.ErrorContains(t, err, "this host is not a control plane")
}

func TestWhatAFarEndIsToldOfARefusal(t *testing.T) {
	for want, refusal := range map[string]error{
		"the gateway refuses the tunnel: unknown":                                            apierrors.NewUnauthorized("unknown"),
		"the gateway refuses the tunnel: something that Slipway depends on is not answering": errors.New("a password"),
	} {
		far := new(Client)
		connect(t, far, refusal)
		_, err := far.Dial(t.Context(), "", "")
		assert.EqualError(t, err, want)
	}
}

// FuzzHello checks that a signature holds only for the challenge and the host that it was made for.
func FuzzHello(f *testing.F) {
	pem, _ := keyutil.MakeEllipticPrivateKeyPEM()
	key, public, err := enrolment.ParseKey(pem)
	require.NoError(f, err)
	digest := sha256.Sum256(signed("nonce", "host"))
	signature, err := key.Sign(rand.Reader, digest[:], crypto.SHA256)
	require.NoError(f, err)
	require.True(f, Hello{Host: "host", PublicKey: public, Signature: signature}.signs("nonce"))
	for _, seed := range []Hello{{Host: "host"}, {Host: "other", PublicKey: public, Signature: signature}, {PublicKey: pem}} {
		text, _ := json.Marshal(seed)
		f.Add(text, "nonce")
	}
	replayed, _ := json.Marshal(Hello{Host: "host", PublicKey: public, Signature: signature})
	f.Add(replayed, "another nonce")
	f.Fuzz(func(t *testing.T, text []byte, nonce string) {
		var hello Hello
		if json.Unmarshal(text, &hello) == nil && hello.signs(nonce) {
			assert.Equal(t, []string{"host", "nonce"}, []string{hello.Host, nonce})
		}
	})
}
