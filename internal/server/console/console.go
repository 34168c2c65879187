// Package console is the web console. It is a client of the REST API in the same process: each page and each action calls
// a route with the visitor's own token. So roles, limits and the audit log are the API's, and the console has no rule of its own.
package console

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/server/auth"
)

// A Route is one of the REST API's.
type Route struct {
	Method, Path string
	Role         resource.Access
}

// Options are what the console needs of the server that it is part of.
type Options struct {
	// API serves Routes, which are listed by their operation IDs. Its answers are shared, so none may come from a cluster.
	API      http.Handler
	Routes   map[string]Route
	Sessions *auth.Sessions
	// URLs are addresses at which the server is known to be reached.
	URLs []string
	// RecordSignIn puts a sign-in into the audit log.
	RecordSignIn func(r *http.Request, caller resource.Caller, how string) error
}

// A Console serves the pages.
type Console struct {
	Options

	mux     *http.ServeMux
	origins *http.CrossOriginProtection
	answers *sharedAnswers
	streams *openStreams
	stopped context.Context
	// Stop ends the streams of the open pages, which would hold up a shutdown.
	Stop context.CancelFunc
}

const (
	organizationPath = "/orgs/{org}"
	clusterPath      = organizationPath + "/clusters/{name}"
)

// New returns a console with all of its pages.
func New(o Options) *Console {
	c := &Console{
		Options: o, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection(), answers: newSharedAnswers(),
		streams: &openStreams{sessions: o.Sessions, open: map[string]*streamsOfSession{}},
	}
	c.stopped, c.Stop = context.WithCancel(context.Background())
	c.mux.HandleFunc("GET /assets/{file}", serveAsset)
	c.signInRoutes()
	c.organizationRoutes()
	c.fleetRoutes()
	c.clusterRoutes()
	c.editorRoutes()
	c.hostRoutes()
	c.poolRoutes()
	c.backupRoutes()
	c.rolloutRoutes()
	c.auditRoutes()
	c.settingRoutes()
	c.managementRoutes()
	c.adoptionRoutes()
	c.mux.Handle("/orgs/", c.signedIn(func(w http.ResponseWriter, v *visit) {
		v.fail(w, notFound("The console has no page at this address."))
	}))
	return c
}

// Serves reports whether a request is for the console.
func (c *Console) Serves(r *http.Request) bool {
	_, pattern := c.mux.Handler(r)
	return pattern != ""
}

const securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// ServeHTTP implements http.Handler.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", securityPolicy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
	if c.origins.Check(r) != nil {
		http.Error(w, "This request came from another site, so it was refused.", http.StatusForbidden)
		return
	}
	c.mux.ServeHTTP(w, r)
}

//go:embed assets
var assets embed.FS

// assetVersion changes with any asset, so that browsers can keep them for good.
var assetVersion = sync.OnceValue(func() string {
	digest := sha256.New()
	files, _ := assets.ReadDir("assets")
	for _, file := range files {
		content, _ := assets.ReadFile("assets/" + file.Name())
		digest.Write(content)
	}
	return fmt.Sprintf("%.6x", digest.Sum(nil))
})

func asset(name string) string { return "/assets/" + name + "?v=" + assetVersion() }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	// During an upgrade, a page of another replica may ask for a version that this one does not have.
	if r.URL.Query().Get("v") == assetVersion() {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, assets, strings.TrimPrefix(r.URL.Path, "/"))
}
