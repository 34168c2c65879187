package gateway

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/client-go/transport"

	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
)

// maxHostRequest is far above a host's report, which is the largest that it sends.
const maxHostRequest = 1 << 20

// serveToken checks a bootstrap token itself, since a managed management cluster takes none.
func (g *Gateway) serveToken(w http.ResponseWriter, r *http.Request, path string) {
	m, groups, err := g.findToken(r.Context(), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	switch {
	case err != nil:
		managementDown(w, r, err)
	case len(groups) == 0:
		WriteStatus(w, apierrors.NewUnauthorized("this needs a live bootstrap token"))
	default:
		r.URL.Path = path
		actFor(func() *registry.Connection { return m }, enrolment.TokenAccount, groups).ServeHTTP(w, r)
	}
}

// findToken returns a live token's groups, and the management cluster that has its cluster. A token does not say which that is,
// so all are asked, and the first that knows it is enough.
func (g *Gateway) findToken(ctx context.Context, token string) (*registry.Connection, []string, error) {
	type answer struct {
		at     *registry.Connection
		groups []string
		err    error
	}
	all, err := g.Management.All(ctx)
	answers := make(chan answer, len(all))
	for _, m := range all {
		go func() {
			groups, err := m.Enrolment.GroupsOf(ctx, token)
			answers <- answer{m, groups, err}
		}()
	}
	for range all {
		a := <-answers
		if scope, scoped := enrolment.ScopeOf(a.groups); scoped {
			// In the middle of a move, two have it.
			var owners []*registry.Connection
			if owners, a.err = g.Management.OfNamespace(ctx, scope.Namespace); slices.Contains(owners, a.at) {
				return a.at, a.groups, nil
			}
		}
		err = cmp.Or(err, a.err)
	}
	return nil, nil, err
}

// actFor passes requests on to the management cluster as an account, whose roles there decide what it may do.
// tokenGroups are those of the bootstrap token that the account stands for, if it does.
func actFor(management func() *registry.Connection, account string, tokenGroups []string) http.Handler {
	proxy := &httputil.ReverseProxy{
		BufferPool: smallBuffers, ErrorHandler: managementDown, ErrorLog: quiet,
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) { return management().RoundTrip(r) }),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawPath = ""
			r.Out.Header = http.Header{
				"Accept": r.In.Header["Accept"], "Content-Type": r.In.Header["Content-Type"], "User-Agent": r.In.Header["User-Agent"],
				// With a group given, the account does not get those of all ServiceAccounts.
				transport.ImpersonateUserHeader: {account}, transport.ImpersonateGroupHeader: {user.AllAuthenticated},
			}
			if len(tokenGroups) > 0 {
				r.Out.Header.Add(transport.ImpersonateGroupHeader, enrolment.TokenGroup)
				r.Out.Header[transport.ImpersonateUserExtraHeaderPrefix+url.PathEscape(enrolment.TokenGroupsExtra)] = tokenGroups
			}
		},
	}
	return http.MaxBytesHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if climbs(r.URL.Path) {
			WriteStatus(w, apierrors.NewBadRequest("a path cannot have .. in it"))
			return
		}
		proxy.ServeHTTP(w, r)
	}), maxHostRequest)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func managementDown(w http.ResponseWriter, r *http.Request, err error) {
	slog.DebugContext(r.Context(), "a host's request failed", "reason", redact.Text(err.Error()))
	WriteStatus(w, apierrors.NewServiceUnavailable("the gateway cannot reach the management cluster"))
}

// quiet takes what a proxy has to say each time that a client hangs up on a watch.
var quiet = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)

// Each host has a watch open at all times, and that holds a buffer. kubectl's answers can be large.
var smallBuffers, largeBuffers = &buffers{size: 4 << 10}, &buffers{size: 64 << 10}

// buffers implements httputil.BufferPool.
type buffers struct {
	size int
	pool sync.Pool
}

func (b *buffers) Get() []byte {
	if kept, ok := b.pool.Get().(*[]byte); ok {
		return *kept
	}
	return make([]byte, b.size)
}

func (b *buffers) Put(buffer []byte) { b.pool.Put(&buffer) }
