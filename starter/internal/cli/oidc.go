package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/kubeconfig"
)

const (
	signInTimeout = 10 * time.Minute
	// renewalMargin is how long before an ID token expires it is renewed.
	renewalMargin = 30 * time.Second
)

// A session is what renews an ID token.
type session struct {
	client.LoginSettings

	TokenURL     string `json:"tokenURL"`
	RefreshToken string `json:"refreshToken,omitempty"`
}

// context returns one whose requests trust the issuer.
func (s *session) context(ctx context.Context) (context.Context, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if s.CA != "" {
		roots, err := cert.NewPoolFromBytes([]byte(s.CA))
		if err != nil {
			return ctx, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return oidc.ClientContext(ctx, &http.Client{Transport: transport, Timeout: 30 * time.Second}), nil
}

func (s *session) config(endpoint oauth2.Endpoint) *oauth2.Config {
	// A public client names itself in the request's body. Trying a header first could use up a code.
	endpoint.AuthStyle = oauth2.AuthStyleInParams
	return &oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Scopes: s.Scopes, Endpoint: endpoint}
}

// take keeps an answer's refresh token, and returns its ID token.
func (s *session) take(answer *oauth2.Token) (string, error) {
	s.RefreshToken = cmp.Or(answer.RefreshToken, s.RefreshToken)
	if token, _ := answer.Extra("id_token").(string); token != "" {
		return token, nil
	}
	return "", errors.New("the issuer gave no ID token; the server's setting oidc.scopes must have openid")
}

// signIn returns an ID token from the server's issuer. The server checks that, so nothing here does.
func (a *app) signIn(ctx context.Context, server string, device bool) (string, *session, error) {
	ctx, cancel := context.WithTimeout(ctx, signInTimeout)
	defer cancel()
	settings, err := (&client.Client{Server: server}).LoginSettings(ctx)
	if err != nil {
		return "", nil, err
	}
	s := &session{LoginSettings: settings}
	if ctx, err = s.context(ctx); err != nil {
		return "", nil, err
	}
	issuer, err := oidc.NewProvider(ctx, s.Issuer)
	if err != nil {
		return "", nil, fmt.Errorf("the issuer %s: %w", s.Issuer, err)
	}
	s.TokenURL = issuer.Endpoint().TokenURL
	flow := a.signInWithBrowser
	if device {
		flow = a.signInWithCode
	}
	answer, err := flow(ctx, s.config(issuer.Endpoint()))
	if err != nil {
		return "", nil, fmt.Errorf("sign in at %s: %w", s.Issuer, err)
	}
	token, err := s.take(answer)
	if err == nil && s.RefreshToken == "" {
		fmt.Fprintln(a.log, "The issuer gave no refresh token, so you will have to sign in again when this one expires.")
	}
	return token, s, err
}

func (a *app) signInWithCode(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
	if config.Endpoint.DeviceAuthURL == "" {
		return nil, errors.New("the issuer offers no device codes; use --browser")
	}
	// Keycloak wants a proof key here too, if the client has them turned on.
	verifier := oauth2.GenerateVerifier()
	code, err := config.DeviceAuth(ctx, oauth2.S256ChallengeOption(verifier))
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(a.log, "Open %s in any browser, and give the code %s\n",
		cmp.Or(code.VerificationURIComplete, code.VerificationURI), code.UserCode)
	return config.DeviceAccessToken(ctx, code, oauth2.VerifierOption(verifier))
}

// signInWithBrowser is the flow of RFC 8252, which has the issuer send the browser back to a port on loopback.
func (a *app) signInWithBrowser(ctx context.Context, config *oauth2.Config) (*oauth2.Token, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	config.RedirectURL = "http://" + listener.Addr().String() + "/callback"
	state, verifier, answers := rand.Text(), oauth2.GenerateVerifier(), make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the sign-in that slipway login has begun.", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(backToTerminal)))
		fmt.Fprint(w, backToTerminal)
		_ = http.NewResponseController(w).Flush()
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	defer server.Close()
	go func() { _ = server.Serve(listener) }()

	address := config.AuthCodeURL(state, oauth2.AccessTypeOffline, oauth2.S256ChallengeOption(verifier))
	fmt.Fprintf(a.log, "If no browser opens, open this on the same machine, or use --device:\n%s\n", address)
	openBrowser(address)
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("nobody has signed in within %s", signInTimeout)
	case answer := <-answers:
		if answer.Get("code") == "" {
			return nil, fmt.Errorf("the issuer refused: %s", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
		}
		return config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(verifier))
	}
}

const backToTerminal = "You can close this page, and go back to your terminal.\n"

// openBrowser opens only a web address, since the issuer has chosen it.
func openBrowser(address string) {
	program := cmp.Or(os.Getenv("BROWSER"), map[string]string{"darwin": "open"}[runtime.GOOS], "xdg-open")
	if strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://") {
		_ = exec.Command(program, address).Start() //nolint:noctx // the browser outlives this command
	}
}

// renewing gives the saved ID token for a server, and renews that before it expires.
type renewing struct{ server string }

// Token holds a lock, because an issuer may take each refresh token only once, and kubectl runs several commands at a time.
func (r renewing) Token(ctx context.Context) (string, error) {
	path, err := loginPath()
	if err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	saved, err := loadLogin()
	switch {
	case err != nil || saved.Server != r.server:
		return "", cmp.Or(err, errors.New("you have logged out meanwhile; run slipway login again"))
	case saved.OIDC == nil || time.Until(kubeconfig.TokenExpires(saved.Token)) > renewalMargin:
		return saved.Token, nil
	}
	renewed, err := saved.OIDC.renew(ctx)
	if err != nil && time.Now().Before(kubeconfig.TokenExpires(saved.Token)) {
		return saved.Token, nil
	} else if err != nil {
		return "", fmt.Errorf("your sign-in has expired, and could not be renewed: %w; run slipway login --browser, or --device", err)
	}
	saved.Token = renewed
	_, err = saved.save()
	return renewed, err
}

func (s *session) renew(ctx context.Context) (string, error) {
	ctx, err := s.context(ctx)
	if err != nil {
		return "", err
	}
	answer, err := s.config(oauth2.Endpoint{TokenURL: s.TokenURL}).TokenSource(ctx, &oauth2.Token{RefreshToken: s.RefreshToken}).Token()
	if err != nil {
		return "", err
	}
	return s.take(answer)
}
