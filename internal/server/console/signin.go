package console

import (
	"crypto/rand"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/server/auth"
)

const (
	signInPath = "/sign-in"
	// LinkPath takes the code of a link that signs in once.
	LinkPath     = signInPath + "/link"
	issuerPath   = signInPath + "/oidc"
	callbackPath = signInPath + "/callback"

	sessionCookie = "slipway-session"
	// issuerCookie ties the issuer's answer to the browser that has asked for it.
	issuerCookie = "slipway-sign-in"
	// maxSignIn bounds what someone who is not signed in can send. It is far above any token.
	maxSignIn = 128 << 10
)

func (c *Console) signInRoutes() {
	public := func(pattern string, serve func(*visit, http.ResponseWriter) error) {
		c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			v := &visit{Console: c, r: r}
			r.Body = http.MaxBytesReader(w, r.Body, maxSignIn)
			limitReading(w)
			if err := serve(v, w); err != nil {
				problem := v.explain(err)
				// 401 would have to name a scheme that the browser knows.
				v.render(w, max(problem.Status, http.StatusForbidden), view{title: "Sign in", body: signInPage(v, problem)})
			}
		})
	}
	public("GET "+signInPath, func(v *visit, w http.ResponseWriter) error {
		v.render(w, http.StatusOK, view{title: "Sign in", body: signInPage(v, nil)})
		return nil
	})
	public("POST "+signInPath, (*visit).signInWithToken)
	public("GET "+LinkPath, (*visit).signInWithLink)
	public("POST "+LinkPath, (*visit).signInWithLink)
	public("GET "+issuerPath, (*visit).goToIssuer)
	public("GET "+callbackPath, (*visit).returnFromIssuer)
	public("POST /sign-out", (*visit).signOut)
}

// CameByHTTPS reports whether a proxy has ended TLS for a request: it says so, or the server is known by such an address.
func CameByHTTPS(forwardedProto, host string, known []string) bool {
	return strings.HasPrefix(forwardedProto, "https") ||
		slices.ContainsFunc(known, func(address string) bool { return strings.TrimSuffix(address, "/") == "https://"+host })
}

func (v *visit) secure() bool {
	return v.r.TLS != nil || CameByHTTPS(v.r.Header.Get("X-Forwarded-Proto"), v.r.Host, v.URLs)
}

// cookieName has the prefix with which browsers keep a neighbouring site from setting the cookie.
func (v *visit) cookieName(name string) string { return when(v.secure(), "__Host-") + name }

func (v *visit) cookie(name string) string {
	if cookie, err := v.r.Cookie(v.cookieName(name)); err == nil {
		return cookie.Value
	}
	return ""
}

func (v *visit) setCookie(w http.ResponseWriter, name, value string, life time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: v.cookieName(name), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.secure(), SameSite: http.SameSiteLaxMode,
	})
}

func (v *visit) dropCookie(w http.ResponseWriter, name string) {
	v.setCookie(w, name, "", -time.Second)
}

// afterSignIn returns an address of the console, whatever was asked for.
func afterSignIn(next string) string {
	if address, err := url.Parse(next); err == nil && strings.HasPrefix(next, "/orgs/") && !strings.Contains(address.Path, "..") {
		return address.RequestURI()
	}
	return "/"
}

// begin has the API check a credential, and gives the browser a session with it.
func (v *visit) begin(w http.ResponseWriter, credential auth.Credential, how, next string) error {
	v.session.Credential = credential
	caller, err := get[resource.Caller](v, "getCaller")
	if err != nil {
		return err
	} else if err := v.RecordSignIn(v.r, caller, how); err != nil {
		return err
	} else if err := v.Sessions.End(v.r.Context(), v.cookie(sessionCookie)); err != nil {
		return err
	}
	key, err := v.Sessions.Begin(v.r.Context(), credential)
	if err == nil {
		v.setCookie(w, sessionCookie, key, auth.SessionLife)
		v.redirect(w, afterSignIn(next))
	}
	return err
}

func (v *visit) signInWithToken(w http.ResponseWriter) error {
	token := strings.TrimSpace(v.r.PostFormValue("token"))
	if token == "" {
		return failure.New(failure.Invalid, "Paste an API token. An admin makes one with slipway token create.")
	}
	return v.begin(w, auth.Credential{Token: token}, "with a token", v.r.PostFormValue("next"))
}

// signInWithLink asks first if another site has sent the browser here, since that site may have made the link.
func (v *visit) signInWithLink(w http.ResponseWriter) error {
	if v.r.Method == http.MethodHead || v.r.Method == http.MethodGet && v.sentByAnotherSite() {
		v.render(w, http.StatusOK, view{title: "Sign in", body: linkPage(v)})
		return nil
	}
	credential, err := v.Sessions.UseLink(v.r.Context(), v.query("code"))
	if err != nil {
		return err
	}
	return v.begin(w, credential, "with a link", v.query("next"))
}

func (v *visit) sentByAnotherSite() bool {
	return strings.HasSuffix(v.r.Header.Get("Sec-Fetch-Site"), "-site") || v.r.Referer() != ""
}

func (v *visit) callbackURL() string {
	return "http" + when(v.secure(), "s") + "://" + v.r.Host + callbackPath
}

func (v *visit) goToIssuer(w http.ResponseWriter) error {
	state := rand.Text()
	address, verifier, err := v.Sessions.IssuerURL(v.r.Context(), v.callbackURL(), state)
	if err == nil {
		next := base64.RawURLEncoding.EncodeToString([]byte(afterSignIn(v.query("next"))))
		v.setCookie(w, issuerCookie, state+"."+verifier+"."+next, 10*time.Minute)
		v.redirect(w, address)
	}
	return err
}

func (v *visit) returnFromIssuer(w http.ResponseWriter) error {
	asked := strings.Split(v.cookie(issuerCookie), ".")
	if len(asked) != 3 || asked[0] == "" || asked[0] != v.query("state") {
		return failure.New(failure.Invalid, "This sign-in was not begun in this browser, or took over ten minutes. Sign in again.")
	}
	if v.dropCookie(w, issuerCookie); v.query("code") == "" {
		return failure.New(failure.Invalid, "The issuer refused: %.100s %.300s", v.query("error"), v.query("error_description"))
	}
	credential, err := v.Sessions.Exchange(v.r.Context(), v.callbackURL(), v.query("code"), asked[1])
	if err != nil {
		return err
	}
	next, _ := base64.RawURLEncoding.DecodeString(asked[2])
	return v.begin(w, credential, "at the OIDC issuer", string(next))
}

func (v *visit) signOut(w http.ResponseWriter) error {
	if err := v.Sessions.End(v.r.Context(), v.cookie(sessionCookie)); err != nil {
		return err
	}
	v.dropCookie(w, sessionCookie)
	v.redirect(w, signInPath)
	return nil
}
