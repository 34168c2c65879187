package simulated

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

// leastRoles says who may call each route. It is written out here, so that a route that is added or
// opened up fails the walk until someone has decided that.
var leastRoles = map[client.Access]string{
	"anyone": "getVersion",
	"caller": "getCaller listOrganizations listTemplates getTemplate",
	client.Viewer: `getOrganization listClusters getCluster planCluster planDelete getKubeconfig getSiteValues diagnoseCluster
		listHosts getHostSettings listOperations getOperation listSecrets listCloudAccounts getCloudAccount`,
	client.Editor: `createCluster importCluster updateCluster patchCluster deleteCluster retryCluster installCluster pauseCluster
		resumeCluster cancelOperation getSupportBundle getBootstrapKubeconfig getJoinCommand issueBootstrapToken removeHost replaceHost reinstateHost`,
	client.Admin: "listTokens createToken revokeToken setSecret deleteSecret setCloudAccount deleteCloudAccount",
	client.Operator: `listAllClusters setOrganization deleteOrganization listOperatorTokens createOperatorToken revokeOperatorToken
		listSharedSecrets setSharedSecret deleteSharedSecret allowSharedSecret disallowSharedSecret setTemplate deleteTemplate`,
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	operation := u.apply("thing", "deletionProtection: true\n").ID
	ranks := map[client.Access]int{"anyone": 0, "caller": 1, client.Viewer: 2, client.Editor: 3, client.Admin: 4, client.Operator: 5}
	callers := map[client.Access]*stacktest.User{
		"anyone": u.With("SLIPWAY_TOKEN=wrong"), "caller": u.In("outsiders").As(client.Admin),
		client.Viewer: u.As(client.Viewer), client.Editor: u.As(client.Editor), client.Admin: u.As(client.Admin), client.Operator: u.As(client.Operator),
	}
	least := map[string]client.Access{}
	for role, routes := range leastRoles {
		for route := range strings.FieldsSeq(routes) {
			least[route] = role
		}
	}
	var description struct {
		OpenAPI string
		Paths   map[string]map[string]struct{ OperationID string }
	}
	require.NoError(t, json.Unmarshal([]byte(u.request(http.MethodGet, "/openapi.json", "").body), &description))
	assert.Equal(t, "3.1.0", description.OpenAPI)

	fill := strings.NewReplacer("{org}", u.organization, "{name}", "thing", "{host}", "host", "{id}", operation)
	for path, methods := range description.Paths {
		for method, route := range methods {
			needed, listed := least[route.OperationID]
			require.True(t, listed, "nobody has said who may call %s", route.OperationID)
			delete(least, route.OperationID)
			for role, caller := range callers {
				// The body is fit for no route, so those who are let in change next to nothing.
				got := (&user{User: caller}).request(strings.ToUpper(method), fill.Replace(path)+"?role=viewer", `{"no": 1}`)
				what := fmt.Sprintf("%s as %s: %s", route.OperationID, role, got.body)
				switch theirs := strings.Contains(path, "{org}") || strings.Contains(path, "{id}"); {
				case ranks[role] >= ranks[needed]:
					assert.NotContains(t, []int{401, 403, 500, 503}, got.status, what)
					assert.NotRegexp(t, "there is no (organization|operation)", got.body, what)
				case role == "anyone":
					assert.Equal(t, http.StatusUnauthorized, got.status, what)
				case role == "caller" && theirs:
					assert.Equal(t, http.StatusNotFound, got.status, what)
					assert.Regexp(t, "there is no (organization|operation)", got.body, what)
				default:
					assert.Equal(t, http.StatusForbidden, got.status, what)
					assert.Equal(t, "application/problem+json", got.header.Get("Content-Type"), what)
				}
			}
		}
	}
	assert.Empty(t, least, "routes that are gone")
}

func TestTokens(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	token := stacktest.JSON[client.IssuedToken](u.User, `slipway token create ci --role editor -o json`)
	ci := &user{User: u.With("SLIPWAY_SERVER=", "SLIPWAY_TOKEN=", "SLIPWAY_ORG=")}
	assert.Contains(t, ci.Run(`echo "$2" | slipway login "$1"`, u.Stack.Server(), token.Secret), "editor in "+u.organization)
	assert.Equal(t, "600", ci.Run(`stat -c %a .config/slipway/login.yaml`))
	assert.Equal(t, "token:ci/"+token.ID, ci.apply("made", "install: manual\n", "--no-wait").Requester)
	assert.Contains(t, ci.Fail(`slipway --server "$1/" token list`, u.Stack.Server()), "needs the role admin")
	assert.NotContains(t, u.Run(`slipway token list -o json; pg_dump -t tokens "$1"`, u.Stack.DatabaseURL("postgres")), token.Secret)

	u.Run(`slipway token revoke "$1"`, token.ID)
	assert.Contains(t, ci.Fail(`slipway list`), "has been revoked")
	brief := u.With("SLIPWAY_TOKEN=" + u.Run(`slipway token create brief --role viewer --ttl 1s`))
	brief.Await(patience, `! slipway list 2>&1`, "the token expired at")

	assert.Contains(t, u.Fail(`slipway org delete "$SLIPWAY_ORG"`), "in use by clusters, such as made")
	admin := u.As(client.Admin)
	u.Run(`echo "$1" | slipway secret set kept && slipway delete made --yes && slipway org delete "$SLIPWAY_ORG" && slipway org set "$SLIPWAY_ORG"`, password)
	assert.Contains(t, admin.Fail(`slipway list`), "not valid", "a new organization of the name inherits nothing")
	assert.Equal(t, "[]", u.Run(`slipway secret list -o json`))
	assert.Contains(t, u.Fail(`slipway history made`), "has no cluster")
}

// anotherAPI starts a second replica with more flags, and returns a user of it.
func (u *user) anotherAPI(flags ...string) *user {
	u.T.Helper()
	address := u.FreeAddress()
	u.Background("api.log", `slipway serve "$@"`, append([]string{"--config", u.Stack.Path("slipway.yaml"), "--api-listen", address}, flags...)...)
	other := &user{u.With("SLIPWAY_SERVER=http://" + address), u.organization}
	u.Await(patience, `grep serving api.log`)
	return other
}

func TestOIDC(t *testing.T) {
	t.Parallel()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	stranger, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	issuer := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	server := httptest.NewServer(issuer)
	defer server.Close()
	issuer.SetIssuer(server.URL)

	u := newUser(t)
	u = u.anotherAPI("--oidc-issuer", server.URL, "--oidc-audience", "slipway", "--oidc-roles", "staff=oidc:viewer,cn=devs=oidc:editor,root=operator")
	as := func(signer crypto.PrivateKey, claims string) *user {
		claims = fmt.Sprintf(`{"iss": %q, "aud": "slipway", "sub": "u1", "email": "dev@example.com", "exp": %d, %s}`, server.URL, time.Now().Add(time.Hour).Unix(), claims)
		return &user{u.With("SLIPWAY_TOKEN=" + oidctest.SignIDToken(signer, "k", oidc.RS256, claims)), u.organization}
	}
	assert.Equal(t, "oidc:dev@example.com", as(key, `"groups": ["staff", "cn=devs"]`).apply("made", "install: manual\n", "--no-wait").Requester)
	assert.Contains(t, as(key, `"groups": "staff"`).Fail(`slipway list && slipway delete made --yes`), "needs the role editor")
	assert.Contains(t, as(key, `"groups": ["other"]`).Fail(`slipway list`), "there is no organization")
	assert.Regexp(t, `(?s)oidc:u1.*operator`, as(key, `"groups": ["root"], "email_verified": false`).Run(`slipway whoami`))
	for _, forged := range []*user{as(stranger, `"groups": ["root"]`), as(key, `"exp": 1`), as(key, `"aud": "other"`), as(key, `"iss": "http://127.0.0.1"`)} {
		assert.Contains(t, forged.Fail(`slipway whoami`), "the token is not valid")
	}
	u.Run(`slipway delete made --yes`)
}
