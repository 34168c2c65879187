package api_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// leastRoles says who may call each route. It is written out here, so that a route that is added or
// opened up fails the walk until someone has decided that.
var leastRoles = map[client.Access]string{
	"anyone": "getVersion getLoginSettings",
	"caller": "getCaller listOrganizations listTemplates getTemplate listVersions createSignInLink",
	client.Viewer: `getOrganization listClusters getCluster planCluster planDelete getKubeconfig getSiteValues diagnoseCluster
		listHosts getHostSettings listOperations getOperation listSecrets listCloudAccounts getCloudAccount
		listBackupLocations getBackupLocation listBackups listPoolHosts getFleet listFreezes listRollouts getRollout
		listRolloutMembers planRollout listOvertaken`,
	client.Editor: `createCluster importCluster updateCluster patchCluster deleteCluster retryCluster installCluster pauseCluster
		resumeCluster cancelOperation getSupportBundle getBootstrapKubeconfig getJoinCommand issueBootstrapToken
		removeHost replaceHost reinstateHost drainHost uncordonHost rebootHost rebootRole backupCluster planRestore restoreCluster
		issuePoolJoinCommand labelPoolHost removePoolHost assignHost getImportManifest
		startRollout approveRollout pauseRollout resumeRollout cancelRollout skipRollout retryRollout`,
	client.Admin: `listTokens createToken revokeToken setSecret deleteSecret setCloudAccount deleteCloudAccount
		setBackupLocation deleteBackupLocation getBackupKey deleteBackup setFreeze deleteFreeze listAuditEvents exportAuditEvents
		listWebhooks setWebhook deleteWebhook testWebhook listDeliveries`,
	client.Operator: `listAllClusters setOrganization deleteOrganization listOperatorTokens createOperatorToken revokeOperatorToken
		listSharedSecrets setSharedSecret deleteSharedSecret allowSharedSecret disallowSharedSecret setTemplate deleteTemplate
		getWholeFleet listAllAuditEvents exportAllAuditEvents listManagementClusters getManagementCluster setManagementCluster
		removeManagementCluster drainManagementCluster uncordonManagementCluster moveCluster adoptCluster planAdoption releaseCluster`,
}

func TestEveryRouteWithEveryRole(t *testing.T) {
	t.Parallel()
	u, b := serve(t)
	backendtest.AddOperation(t, b.DB, "made", operation.CreateCluster,
		backendtest.AddCluster(t, b.DB, "thing", func(c *postgres.Cluster) { c.LastOperation = "made" }))
	require.NoError(t, b.DB.Operations.End(t.Context(), postgres.Operation{ID: "made", State: resource.Succeeded}))
	require.NoError(t, b.DB.Organizations.Save(t.Context(), resource.Organization{Name: "outsiders"}))
	callers := map[client.Access]caller{
		"anyone": u.with("wrong"), "caller": u.as("outsiders", client.Admin),
		client.Viewer: u.as("default", client.Viewer), client.Editor: u.as("default", client.Editor),
		client.Admin: u.as("default", client.Admin), client.Operator: u.as("default", client.Operator),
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

	var asking sync.WaitGroup
	fill := strings.NewReplacer("{org}", "default", "{name}", "thing", "{host}", "host", "{id}", "made", "{backup}", "none")
	for path, methods := range description.Paths {
		for method, route := range methods {
			needed, listed := least[route.OperationID]
			require.True(t, listed, "nobody has said who may call %s", route.OperationID)
			delete(least, route.OperationID)
			for role, caller := range callers {
				// Those who start an operation wait five seconds for a worker, so all ask at once.
				asking.Go(func() {
					// The body is fit for no route, so those who are let in change next to nothing.
					got := caller.request(strings.ToUpper(method), fill.Replace(path)+"?role=viewer", `{"no": 1}`)
					checkAccess(t, got, path, role, needed, fmt.Sprintf("%s as %s: %s", route.OperationID, role, got.body))
				})
			}
		}
	}
	asking.Wait()
	assert.Empty(t, least, "routes that are gone")
}

func checkAccess(t *testing.T, got answer, path string, role, needed client.Access, what string) {
	t.Helper()
	ranks := []client.Access{"anyone", "caller", client.Viewer, client.Editor, client.Admin, client.Operator}
	switch theirs := strings.Contains(path, "{org}") || strings.Contains(path, "{id}"); {
	case slices.Index(ranks, role) >= slices.Index(ranks, needed):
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

func TestBadTokensAreLimitedBeforeTheyCostAQuery(t *testing.T) {
	t.Parallel()
	u, b := serve(t, "--api-rate=0.001", "--api-burst=100")
	viewer := u.as("default", client.Viewer)
	whoami := func(c caller) int { return c.request(http.MethodGet, "/v1/whoami", "").status }
	require.Equal(t, http.StatusOK, whoami(viewer))
	for n := range 100 {
		require.Equal(t, http.StatusUnauthorized, whoami(u.with(fmt.Sprint("slw_", n))))
	}
	assert.Equal(t, http.StatusOK, whoami(viewer), "a good token from the same address still works")
	b.DB.Close()
	assert.Equal(t, http.StatusTooManyRequests, whoami(u.with("slw_100")), "with a query, it would be 503")
	assert.Equal(t, http.StatusServiceUnavailable, whoami(viewer))
}

func TestANewTokenMayAskManyThingsAtOnce(t *testing.T) {
	t.Parallel()
	u, _ := serve(t)
	viewer := u.as("default", client.Viewer)
	var asking sync.WaitGroup
	for range 600 {
		asking.Go(func() { assert.Equal(t, http.StatusOK, viewer.request(http.MethodGet, "/v1/whoami", "").status) })
	}
	asking.Wait()
}

func TestTextThatNoStoreTakes(t *testing.T) {
	t.Parallel()
	u, _ := serve(t)
	for path, status := range map[string]int{
		"/v1/operations/a%00b":                            http.StatusNotFound,
		"/v1/operations/a%ffb":                            http.StatusNotFound,
		"/v1/operations/" + strings.Repeat("%C3%A4", 600): http.StatusNotFound,
		"/v1/templates/a%00b":                             http.StatusNotFound,
		"/v1/orgs/default/clusters?label=a%00=b":          http.StatusUnprocessableEntity,
	} {
		assert.Equal(t, status, u.request(http.MethodGet, path, "").status, "%.40s", path)
	}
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

	u, b := serve(t, "--oidc-issuer", server.URL, "--oidc-audience", "slipway",
		"--oidc-roles", "staff=default:viewer,cn=devs=default:editor,root=operator")
	backendtest.AddCluster(t, b.DB, "made")
	as := func(signer crypto.PrivateKey, claims string) caller {
		claims = fmt.Sprintf(`{"iss": %q, "aud": "slipway", "sub": "u1", "email": "dev@example.com", "exp": %d, %s}`,
			server.URL, time.Now().Add(time.Hour).Unix(), claims)
		return u.with(oidctest.SignIDToken(signer, "k", oidc.RS256, claims))
	}
	const clusters = "/v1/orgs/default/clusters"
	started, err := as(key, `"groups": ["staff", "cn=devs"]`).Pause(t.Context(), "made")
	require.NoError(t, err)
	assert.Equal(t, "oidc:dev@example.com", started.Requester)
	viewer := as(key, `"groups": "staff"`)
	assert.Equal(t, http.StatusOK, viewer.request(http.MethodGet, clusters, "").status)
	assert.Contains(t, viewer.request(http.MethodDelete, clusters+"/made", "").body, "needs the role editor")
	assert.Contains(t, as(key, `"groups": ["other"]`).request(http.MethodGet, clusters, "").body, "there is no organization")
	assert.JSONEq(t, `{"name": "oidc:u1", "operator": true}`,
		as(key, `"groups": ["root"], "email_verified": false`).request(http.MethodGet, "/v1/whoami", "").body)
	const overage = `"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://127.0.0.1:1"}}`
	assert.Contains(t, as(key, overage).request(http.MethodGet, clusters, "").body, "left your groups out")
	for claim, claims := range map[string]string{
		"realm_access.roles":           `"realm_access": {"roles": ["root"]}`,
		"resource_access.my.app.roles": `"resource_access": {"my.app": {"roles": ["root"]}}`,
		"https://example.com/groups":   `"https://example.com/groups": ["root"]`,
		"hd":                           `"hd": "root"`,
		"email":                        `"email": "root"`,
	} {
		other, _ := serve(t, "--oidc-issuer", server.URL, "--oidc-audience",
			"slipway", "--oidc-roles", "root=operator", "--oidc-groups-claim", claim)
		assert.Contains(t, other.with(as(key, claims).Token).request(http.MethodGet, "/v1/whoami", "").body, `"operator":true`, claim)
		assert.NotContains(t,
			other.with(as(key, `"email": "root", "email_verified": false`).Token).request(http.MethodGet, "/v1/whoami", "").body,
			`"operator":true`, claim)
	}
	for _, forged := range []caller{
		as(stranger, `"groups": ["root"]`), as(key, `"exp": 1`), as(key, `"aud": "other"`), as(key, `"iss": "http://127.0.0.1"`),
	} {
		assert.Contains(t, forged.request(http.MethodGet, "/v1/whoami", "").body, "the token is not valid")
	}
}
