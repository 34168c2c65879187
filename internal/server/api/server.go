// Package api is the REST API. It checks who is asking, reads the record, and starts workflows. Only
// those change a cluster.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"

	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/version"
	"github.com/slipway/slipway/internal/server/auth"
	"github.com/slipway/slipway/internal/server/console"
	"github.com/slipway/slipway/internal/server/gateway"
)

// requestTimeout ends a request whose dependency hangs.
const requestTimeout = time.Minute

// A Server is the API of one installation.
type Server struct {
	*backend.Backend

	Probes  *backend.Probes
	traced  http.Handler
	mux     *http.ServeMux
	api     huma.API
	auth    *auth.Authenticator
	limits  *lru.Cache
	watched *lru.Cache
	// recognized has the digests of the credentials that were good when they were last seen.
	recognized  *lru.Cache
	firstChecks singleflight.Group

	// routes has each by its operation ID, for the console.
	routes  map[string]console.Route
	console *console.Console

	gateway *gateway.Gateway
	// visits has the latest checks of kubectl's callers.
	visits *lru.Cache
	// sessions has when each caller's use of each cluster was last put into the audit log.
	sessions *lru.Cache
	// stopping ends kubectl's watches and shells, which would hold up a shutdown.
	stopping context.Context
}

// New returns a server with all of its routes.
func New(b *backend.Backend) (*Server, error) {
	s := &Server{
		Backend: b, Probes: &backend.Probes{Backend: b}, mux: http.NewServeMux(),
		limits: lru.New(10_000), watched: lru.New(10_000), recognized: lru.New(10_000), visits: lru.New(1000),
		sessions: lru.New(10_000), stopping: context.Background(), routes: map[string]console.Route{},
	}
	var err error
	if s.auth, err = auth.New(b.DB, b.Config); err != nil {
		return nil, err
	}
	if s.gateway, err = gateway.New(b); err != nil {
		return nil, err
	}
	settings := huma.DefaultConfig("Slipway", version.Version)
	settings.CreateHooks, settings.DocsPath, settings.SchemasPath = nil, "", ""
	settings.Components.Schemas = newRegistry()
	settings.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"bearer": {Type: "http", Scheme: "bearer"}}
	s.api = humago.New(s.mux, settings)
	s.api.UseMiddleware(s.observe, s.guard)

	// Probes and downloads get no span.
	s.traced = otelhttp.NewHandler(s.mux, "", otelhttp.WithFilter(func(r *http.Request) bool {
		return strings.HasPrefix(r.URL.Path, "/v1/")
	}))

	s.Probes.Register(s.mux)
	s.mux.HandleFunc("GET /agent/{arch}", s.serveAgent)
	s.mux.Handle(enrolment.GatewayPath+"/", s.gateway)
	s.mux.HandleFunc("/", s.noRoute)
	handle(s, route{method: http.MethodGet, path: "/version", id: "getVersion", summary: "The server's version", public: true},
		func(context.Context, *struct{}) (*body[resource.Version], error) {
			return ok(resource.Version{Version: version.Version}, nil)
		})
	s.clusterRoutes()
	s.changeRoutes()
	s.operationRoutes()
	s.hostRoutes()
	s.poolRoutes()
	s.backupRoutes()
	s.backupLocationRoutes()
	s.inspectionRoutes()
	s.organizationRoutes()
	s.tokenRoutes()
	s.secretRoutes()
	s.templateRoutes()
	s.versionRoutes()
	s.fleetRoutes()
	s.rolloutRoutes()
	s.auditRoutes()
	s.webhookRoutes()
	s.managementRoutes()
	s.adoptionRoutes()
	s.addConsole()
	s.gauges()
	return s, nil
}

// newRegistry returns a registry of the schemas of the API's types.
func newRegistry() huma.Registry {
	registry := huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		name := huma.DefaultSchemaNamer(t, hint)
		switch {
		case name == "Problem" && strings.HasSuffix(t.PkgPath(), "/document"):
			return "FieldProblem"
		case name == "Template" && strings.HasSuffix(t.PkgPath(), "/catalog"):
			return "TemplateSource"
		case name == "Backup" && strings.HasSuffix(t.PkgPath(), "/cluster"):
			return "BackupSettings"
		case name == "Hosts" && strings.HasSuffix(t.PkgPath(), "/cluster"):
			return "HostSettings"
		}
		return name
	})
	registry.RegisterTypeAlias(reflect.TypeFor[cluster.Value](), reflect.TypeFor[json.RawMessage]())
	return registry
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if k, forCluster := asKubectl(r); forCluster {
		s.serveKubectl(w, r, k)
	} else {
		s.serveOwn(w, r)
	}
}

// serveOwn answers for Slipway itself, and never passes a request on to a cluster.
func (s *Server) serveOwn(w http.ResponseWriter, r *http.Request) {
	scheme := map[bool]string{false: "http://", true: "https://"}[r.TLS != nil]
	ctx, cancel := context.WithTimeout(context.WithValue(r.Context(), addressKey{}, scheme+r.Host), requestTimeout)
	defer cancel()
	ctx = context.WithValue(ctx, sourceKey{}, sourceOf(r))
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	// guard limits those that have a token by who they are. Probes come from an address of their own.
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	forConsole := !strings.HasPrefix(r.URL.Path, "/v1/") && s.console.Serves(r)
	if strings.HasPrefix(r.URL.Path, enrolment.GatewayPath+"/") {
		// Behind an Ingress all have one address, and the hosts must not wait for the rest.
		address += enrolment.GatewayPath
	} else if forConsole {
		address += " console"
	}
	if !strings.HasPrefix(r.URL.Path, "/v1/") && !s.limiter(address, s.Config.API.Rate, s.Config.API.Burst).Allow() {
		w.Header().Set("Retry-After", "1")
		writeProblem(w, explain(ctx, s.tooFast()))
		return
	}
	switch query, _ := url.QueryUnescape(r.URL.RawQuery); {
	case !isText(r.URL.Path):
		writeProblem(w, newProblem(http.StatusNotFound, failure.NotFound, "nothing has a name with a NUL, or one that is not UTF-8"))
	case !isText(query):
		writeProblem(w, newProblem(http.StatusUnprocessableEntity, failure.Invalid, "the query must be UTF-8, with no NUL"))
	case forConsole:
		// A page's stream has no time limit. Each call that the console makes of the API has its own.
		s.console.ServeHTTP(w, r)
	default:
		s.traced.ServeHTTP(w, r.WithContext(ctx))
	}
}

type addressKey struct{}

// address returns where hosts reach the API. Unless the settings say, that is where the request came to.
func (s *Server) address(ctx context.Context) string { return cmp.Or(s.Config.API.URL, cameTo(ctx)) }

func cameTo(ctx context.Context) string {
	came, _ := ctx.Value(addressKey{}).(string)
	return came
}

// isText reports whether PostgreSQL and Temporal can take a string.
func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

func (s *Server) noRoute(w http.ResponseWriter, r *http.Request) {
	p := newProblem(http.StatusNotFound, failure.NotFound, "there is no such route; /openapi.json lists them")
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" && pattern != "" {
			w.Header().Add("Allow", method)
			p = newProblem(http.StatusMethodNotAllowed, failure.Invalid, "the route does not take this method; see the Allow header")
		}
	}
	writeProblem(w, p)
}

func writeProblem(w http.ResponseWriter, p *problem) {
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p)
}

// observe counts each request by its route.
func (s *Server) observe(c huma.Context, next func(huma.Context)) {
	began := time.Now()
	next(c)
	s.Telemetry.Requests.WithLabelValues(c.Method()+" "+c.Operation().Path, strconv.Itoa(c.Status())).Observe(time.Since(began).Seconds())
}

// A route is one method and path, and who may call it.
type route struct {
	method, path, id, summary string
	// role is the least that the caller must have in the path's organization. Where the path has none,
	// it is operator, or else any caller will do and the handler checks the rest.
	role   resource.Access
	public bool
	status int
	// takes is the type of the body, which handlers decode themselves so that every route reads YAML
	// and JSON alike and names every problem.
	takes reflect.Type
	// gives is the media type of an answer that is not JSON.
	gives string
	// audit is the type of the route's events in the audit log, where that is not the usual one for its method.
	audit resource.EventType
}

const roleKey = "x-role"

func handle[In, Out any](s *Server, r route, handler func(context.Context, *In) (*Out, error)) {
	s.routes[r.id] = console.Route{Method: r.method, Path: r.path, Role: r.role}
	op := huma.Operation{
		Method: r.method, Path: r.path, OperationID: r.id, Summary: r.summary, DefaultStatus: r.status,
		MaxBodyBytes: document.MaxEncodedSize + 1, BodyReadTimeout: 30 * time.Second, SkipValidateBody: true,
	}
	if !r.public {
		op.Security, op.Extensions = []map[string][]string{{"bearer": {}}}, map[string]any{roleKey: r.role}
	}
	if r.gives != "" {
		op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{r.gives: {}}}}
	}
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*Out, error) {
		if body := reflect.ValueOf(in).Elem().FieldByName("RawBody"); body.IsValid() && document.TooLarge(body.Bytes()) {
			return nil, tooLarge()
		}
		var out *Out
		err := s.audited(ctx, r, func() (err error) {
			out, err = handler(ctx, in)
			return err
		})
		if err != nil {
			return nil, explain(ctx, err)
		}
		return out, nil
	})
	if r.takes != nil {
		item := s.api.OpenAPI().Paths[r.path]
		described := map[string]*huma.Operation{
			http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodPatch: item.Patch,
		}[r.method]
		media := &huma.MediaType{Schema: s.api.OpenAPI().Components.Schemas.Schema(r.takes, true, "")}
		described.RequestBody.Content = map[string]*huma.MediaType{"application/json": media, "application/yaml": media}
	}
}

// body is an answer in JSON.
type body[T any] struct{ Body T }

func ok[T any](value T, err error) (*body[T], error) { return &body[T]{value}, err }

// file is an answer that is not JSON.
type file struct {
	ContentType string `header:"Content-Type"`
	Expires     string `header:"Expires" doc:"When a credential in the answer does."`
	Body        []byte
}

// decode reads a request's body.
func decode[T any](raw []byte) (T, error) {
	value, problems := document.Decode[T](raw)
	return value, failure.Refuse(problems)
}

func invalid(field, format string, args ...any) error {
	var problems document.Problems
	problems.Add(field, format, args...)
	return failure.Refuse(problems)
}
