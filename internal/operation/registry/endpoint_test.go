package registry

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// A real API server is in this state for a second or so, which make chaos meets. This one stays in it.
func TestAServerThatIsStartingIsNotBelieved(t *testing.T) {
	var ready atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/readyz" && !ready.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		} else if strings.HasSuffix(r.URL.Path, "/secrets") {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	to, err := newEndpoint(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	get := func(path string) (int, error) {
		response, err := to.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
	for path, wanted := range map[string]int{"/api": 200, "/apis": 200, "/apis/cluster.x-k8s.io/v1beta2": 200, "/api/v1/secrets": 403} {
		ready.Store(false)
		_, err := get(path)
		require.ErrorContains(t, err, "not ready", path)
		ready.Store(true)
		status, err := get(path)
		assert.Equal(t, wanted, status, err)
	}
	ready.Store(false)
	status, err := get("/api/v1/namespaces")
	assert.Equal(t, http.StatusOK, status, err)
}
