package e2e

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"

	"github.com/slipway/slipway/dev/mirror"
)

// serveToHosts serves HTTP where test hosts can reach it, until the test ends.
func serveToHosts(u *user, handler http.Handler) string {
	u.T.Helper()
	server := &httptest.Server{Listener: u.listenForHosts(), Config: &http.Server{Handler: handler}}
	server.Start()
	u.T.Cleanup(server.Close)
	return server.URL
}

type privateRegistry struct{ url, password string }

// startPrivateRegistry serves the mirror's images to the user puller alone.
func startPrivateRegistry(u *user) privateRegistry {
	u.T.Helper()
	password, images := `it's "`+rand.Text(), mirror.Handler(u.Stack.Paths["mirror"])
	return privateRegistry{password: password, url: serveToHosts(u, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, given, _ := r.BasicAuth(); user != "puller" || given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="private"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))}
}
