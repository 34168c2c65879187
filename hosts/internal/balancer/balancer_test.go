package balancer

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// An apiServer says who it is, and keeps a watch open until its client goes.
type apiServer struct {
	address string
	unready atomic.Bool
}

func startAPIServer(t *testing.T) *apiServer {
	t.Helper()
	a := &apiServer{}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" && a.unready.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
		if w.Header().Set("Server", r.Context().Value(http.LocalAddrContextKey).(net.Addr).String()); r.URL.Path == "/watch" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	a.address = server.Listener.Addr().String()
	return a
}

func TestConnectionsFollowTheServersThatAreReady(t *testing.T) {
	first, second := startAPIServer(t), startAPIServer(t)
	var servers atomic.Pointer[[]string]
	// Nothing listens at port 1.
	servers.Store(&[]string{"127.0.0.1:1", first.address})
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	b := &Balancer{Servers: func() []string { return *servers.Load() }, Interval: 10 * time.Millisecond}
	go func() { _ = b.Serve(t.Context(), listener) }()
	unverified := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	get := func(path string) (*http.Response, error) {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+listener.Addr().String()+path, nil)
		return unverified.RoundTrip(request)
	}
	alwaysReaches := func(address string) {
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			for range 10 {
				response, err := get("/")
				require.NoError(t, err)
				require.NoError(t, response.Body.Close())
				require.Equal(t, address, response.Header.Get("Server"))
			}
		}, time.Minute, 10*time.Millisecond)
	}

	alwaysReaches(first.address)
	watch, err := get("/watch")
	require.NoError(t, err)
	defer watch.Body.Close()
	first.unready.Store(true)
	alwaysReaches(first.address) // since none is ready

	servers.Store(&[]string{first.address, second.address})
	alwaysReaches(second.address)
	_, err = io.ReadAll(watch.Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF, "a connection to a server that stays unready is cut")
}
