package simulated

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

// An issuer stands in for a real one. It signs in whoever asks, checks proof keys, and takes each refresh token once.
type issuer struct {
	url  string
	key  *rsa.PrivateKey
	keys *oidctest.Server

	mu sync.Mutex
	// grants has the proof key's challenge for each code, and nothing for each refresh token.
	grants   map[string]string
	renewals int
}

func startIssuer(t *testing.T) *issuer {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	i := &issuer{key: key, grants: map[string]string{}}
	i.keys = &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	server := httptest.NewServer(i)
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	grant := rand.Text()
	switch r.URL.Path {
	case "/.well-known/openid-configuration":
		fmt.Fprintf(w, `{"issuer": "%s", "authorization_endpoint": "%[1]s/auth", "token_endpoint": "%[1]s/token",
			"device_authorization_endpoint": "%[1]s/device", "jwks_uri": "%[1]s/keys"}`, i.url)
	case "/auth":
		i.grants[grant] = r.FormValue("code_challenge")
		answer := url.Values{"code": {grant}, "state": {r.FormValue("state")}}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
	case "/device":
		i.grants[grant] = r.FormValue("code_challenge")
		fmt.Fprintf(w, `{"device_code": %q, "user_code": "ABCD", "verification_uri": "%s/enter", "interval": 1}`, grant, i.url)
	case "/token":
		given := r.FormValue("code") + r.FormValue("device_code") + r.FormValue("refresh_token")
		challenge, known := i.grants[given]
		if delete(i.grants, given); r.Form.Has("refresh_token") && known {
			i.renewals++
		} else if challenge != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
			return
		}
		i.grants[grant] = ""
		// The token is so near its end that each command renews it.
		claims := fmt.Sprintf(`{"iss": %q, "aud": %q, "sub": "1", "email": "ann@example.com", "email_verified": true,
			"groups": ["staff"], "exp": %d}`, i.url, r.FormValue("client_id"), time.Now().Add(29*time.Second).Unix())
		fmt.Fprintf(w, `{"access_token": "unused", "refresh_token": %q, "id_token": %q}`,
			grant, oidctest.SignIDToken(i.key, "k", oidc.RS256, claims))
	default:
		i.keys.ServeHTTP(w, r)
	}
}

func TestLoginAtTheIssuer(t *testing.T) {
	t.Parallel()
	u, i := newUser(t), startIssuer(t)
	assert.Contains(t, u.Fail(`slipway login --device`), "OIDC")
	replica := u.startAPI("--oidc-issuer=" + i.url + " --oidc-audience=slipway --oidc-roles=staff=" + u.organization + ":viewer")
	ann := u.With("SLIPWAY_SERVER=", "SLIPWAY_TOKEN=", "SLIPWAY_ORG=", "BROWSER="+u.Home+"/browser")
	ann.Write("browser", "#!/bin/sh\nexec curl -sL \"$1\"\n")
	ann.Run(`chmod +x browser`)
	for _, way := range []string{"--browser", "--device"} {
		assert.Regexp(t, `(?s)ann@example.com.*viewer in `+u.organization,
			ann.Run(`slipway logout && slipway login "$1" "$2"`, replica.Getenv("SLIPWAY_SERVER"), way))
	}
	ann.Run(`seq 4 | xargs -P 4 -I _ slipway whoami`)
	assert.Contains(t, ann.Run(`slipway credential a`), "expirationTimestamp")
	i.mu.Lock()
	defer i.mu.Unlock()
	assert.Equal(t, 5, i.renewals, "no command lost the race for a refresh token")
}
