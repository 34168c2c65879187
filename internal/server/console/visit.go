package console

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/a-h/templ"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/server/auth"
)

// A visit is one request, and who has made it.
type visit struct {
	*Console

	r       *http.Request
	session auth.Session
	caller  resource.Caller
	// org is the organization in the address, if the visitor has a role there.
	org string
	// streamingSince is set for a live stream, which shares the API's answers with the others.
	streamingSince time.Time
}

// A view is what a page shows inside the frame that all have.
type view struct {
	title string
	body  templ.Component
	// within is an address in the section that the page belongs to, if its own is not.
	within string
	// livePart is the ID of an element to keep up to date, and liveFrom the address of the page that has it.
	livePart, liveFrom string
}

// A page reads from the API, and changes nothing.
type page func(*visit) (view, error)

// page registers one with its live stream.
func (c *Console) page(path string, show page) {
	c.mux.Handle("GET "+path, c.signedIn(func(w http.ResponseWriter, v *visit) {
		shown, err := show(v)
		if err != nil {
			v.fail(w, err)
			return
		}
		shown.livePart, shown.liveFrom = "main", v.r.URL.RequestURI()
		v.render(w, http.StatusOK, shown)
	}))
	c.mux.HandleFunc("GET "+livePrefix+path, func(w http.ResponseWriter, r *http.Request) { c.serveStream(w, r, show) })
}

// signedIn sends a stranger to sign in, whether or not the address leads anywhere.
func (c *Console) signedIn(serve func(http.ResponseWriter, *visit)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v, err := c.identify(r)
		switch {
		case err == nil:
			serve(w, v)
		case !isSignedOut(err):
			v.fail(w, err)
		case fromScript(r):
			w.WriteHeader(http.StatusUnauthorized)
		default:
			http.Redirect(w, r, withQuery(signInPath, "next", r.URL.RequestURI()), http.StatusSeeOther)
		}
	}
}

// sessionTimeout leaves time to renew a session at the issuer.
const sessionTimeout = 30 * time.Second

// identify returns the visit even with an error, so that a page can show that.
func (c *Console) identify(r *http.Request) (*visit, error) {
	v := &visit{Console: c, r: r}
	ctx, cancel := context.WithTimeout(r.Context(), sessionTimeout)
	defer cancel()
	var err error
	if v.session, err = c.Sessions.Open(ctx, v.cookie(sessionCookie)); err != nil {
		return v, err
	}
	if v.caller, err = get[resource.Caller](v, "getCaller"); isSignedOut(err) {
		// Otherwise each request of an open page would be one more refusal in the audit log.
		_ = c.Sessions.End(ctx, v.cookie(sessionCookie))
	}
	if err != nil || r.PathValue("org") == "" {
		return v, err
	}
	if auth.RoleIn(v.caller, r.PathValue("org")) == "" {
		// The API words the refusal, and records it.
		_, err = get[resource.Organization](v, "getOrganization")
		return v, err
	}
	v.org = r.PathValue("org")
	return v, nil
}

// fromScript reports whether the console's script has made a request, and not the browser.
func fromScript(r *http.Request) bool { return r.Header.Get("X-Requested-With") != "" }

func isSignedOut(err error) bool { return hasReason(err, failure.Unauthenticated) }

func hasReason(err error, reason failure.Reason) bool {
	refusal, refused := errors.AsType[*resource.Error](err)
	return refused && refusal.Reason == string(reason) || failure.ReasonOf(err) == reason
}

// explain returns an error as a visitor may see it. What a dependency has said goes only to the log.
func (v *visit) explain(err error) *resource.Error {
	if refusal, refused := errors.AsType[*resource.Error](err); refused {
		return refusal
	} else if failed, known := errors.AsType[*failure.Error](err); known {
		return &resource.Error{Status: http.StatusUnprocessableEntity, Detail: failed.Message, Errors: failed.Problems}
	}
	if v.r.Context().Err() == nil {
		slog.ErrorContext(v.r.Context(), "a request of the console failed", "reason", redact.Text(err.Error()))
	}
	return &resource.Error{Status: http.StatusServiceUnavailable, Detail: "Something that Slipway depends on is not answering. Try again."}
}

func (v *visit) fail(w http.ResponseWriter, err error) {
	problem := v.explain(err)
	title := cmp.Or(map[int]string{
		http.StatusNotFound: "Not found", http.StatusForbidden: "Your role does not allow this",
	}[problem.Status], "This page could not be shown")
	v.render(w, problem.Status, view{title: title, body: errorPage(v, title, problem)})
}

func (v *visit) render(w http.ResponseWriter, status int, shown view) {
	templ.Handler(frame(v, shown), templ.WithStatus(status)).ServeHTTP(w, v.r)
}

// redirect lets the script go there itself, so that the page is loaded once and enters the browser's history.
func (v *visit) redirect(w http.ResponseWriter, address string) {
	w.Header().Set("Location", address)
	if fromScript(v.r) {
		w.WriteHeader(http.StatusNoContent)
	} else {
		w.WriteHeader(http.StatusSeeOther)
	}
}

func (v *visit) role() resource.Access { return auth.RoleIn(v.caller, v.org) }

// may reports whether the visitor's role is enough for a route.
func (v *visit) may(route string) bool { return auth.Rank(v.role()) >= auth.Rank(v.route(route).Role) }

// name is that of the thing in the address.
func (v *visit) name() string { return v.r.PathValue("name") }

func (v *visit) query(key string) string { return strings.TrimSpace(v.r.URL.Query().Get(key)) }

// at returns an address in the organization.
func (v *visit) at(segments ...string) string {
	address := "/orgs/" + url.PathEscape(v.org)
	for _, segment := range segments {
		address += "/" + url.PathEscape(segment)
	}
	return address
}

func (v *visit) home() string { return cmp.Or(when(v.org != "", v.at()), "/") }

// inCluster returns an address below the cluster of this one.
func (v *visit) inCluster(segments ...string) string {
	return v.at(append([]string{"clusters", v.name()}, segments...)...)
}

func withQuery(path, key, value string) string { return path + "?" + url.Values{key: {value}}.Encode() }

// withCursor returns this page's address for another part of its list.
func (v *visit) withCursor(cursor string) string {
	query := v.r.URL.Query()
	if query.Set("cursor", cursor); cursor == "" {
		query.Del("cursor")
	}
	return (&url.URL{Path: strings.TrimPrefix(v.r.URL.Path, livePrefix), RawQuery: query.Encode()}).String()
}

// command returns a line of the CLI for the organization. It leaves out empty words, and flags that end at their equals sign.
func (v *visit) command(words ...string) string {
	line := []string{"slipway"}
	for _, word := range append(words, "--org="+v.org) {
		if flag, value, _ := strings.Cut(word, "="); strings.HasPrefix(word, "--") && value != "" {
			line = append(line, flag, value)
		} else if word != "" && word != flag+"=" {
			line = append(line, word)
		}
	}
	return shellescape.QuoteCommand(line)
}
