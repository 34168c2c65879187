package readyz

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestChooseKeepsTheServerInUseWhileThatIsReady(t *testing.T) {
	answering := func(status int) string {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }))
		t.Cleanup(server.Close)
		return server.Listener.Addr().String()
	}
	// Nothing listens at port 1.
	const off = "127.0.0.1:1"
	ready, strict, starting := answering(http.StatusOK), answering(http.StatusUnauthorized), answering(http.StatusInternalServerError)
	assert.Equal(t, strict, Choose(t.Context(), strict, []string{ready, strict}))
	assert.Equal(t, ready, Choose(t.Context(), off, []string{off, starting, ready}))
	assert.Equal(t, strict, Choose(t.Context(), ready, []string{starting, strict}), "one that has left is not kept")
	assert.Equal(t, starting, Choose(t.Context(), starting, []string{off, starting}), "none is ready")
}
