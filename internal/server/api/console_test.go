package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/resource"
)

// A visitor asks for the console's pages, and follows no redirect.
type visitor struct {
	caller

	cookie string
}

func (v visitor) open(method, path, form string, headers ...string) *http.Response {
	request, err := http.NewRequestWithContext(v.t.Context(), method, v.Server+path, strings.NewReader(form))
	require.NoError(v.t, err)
	for _, header := range append(headers, "Cookie: "+v.cookie, "Content-Type: application/x-www-form-urlencoded") {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(v.t, err)
	return response
}

func (v visitor) ask(method, path, form string, headers ...string) answer {
	response := v.open(method, path, form, headers...)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{response.StatusCode, response.Header, string(content)}
}

func (c caller) signIn() visitor {
	got := visitor{caller: c}.ask(http.MethodPost, "/sign-in", "token="+url.QueryEscape(c.Token))
	require.Equal(c.t, http.StatusSeeOther, got.status, got.body)
	cookie, _, _ := strings.Cut(got.header.Get("Set-Cookie"), ";")
	return visitor{c, cookie}
}

// stream returns the lines of a page's events.
func (v visitor) stream(path string) *bufio.Scanner {
	response := v.open(http.MethodGet, "/live"+path, "")
	v.t.Cleanup(func() { _ = response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, 1<<20)
	return lines
}

func awaitLine(t *testing.T, lines *bufio.Scanner, text string) {
	t.Helper()
	for lines.Scan() {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	t.Fatalf("the stream has ended without %q", text)
}

func TestAStrangerLearnsNothingFromTheConsole(t *testing.T) {
	t.Parallel()
	u, b := serve(t)
	backendtest.AddCluster(t, b.DB, "real")
	for _, stranger := range []visitor{{caller: u}, {u, "slipway-session=guessed"}} {
		for _, path := range []string{"/", "/orgs", "/orgs/default", "/orgs/none", "/orgs/default/clusters/real", "/orgs/default/no-page"} {
			got := stranger.ask(http.MethodGet, path, "")
			assert.Equal(t, "303 /sign-in?next="+url.QueryEscape(path), fmt.Sprint(got.status, " ", got.header.Get("Location")))
		}
		assert.Equal(t, "event: signed-out\ndata: \"\"\n\n", stranger.ask(http.MethodGet, "/live/orgs/default", "").body)
	}
	page := visitor{caller: u}.ask(http.MethodGet, "/sign-in", "")
	assert.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
	assert.NotContains(t, page.header.Get("Content-Security-Policy"), "unsafe")
	assert.Equal(t, "no-store", page.header.Get("Cache-Control"))

	require.NoError(t, b.DB.Organizations.Save(t.Context(), resource.Organization{Name: "other"}))
	u.signIn().ask(http.MethodGet, "/orgs/default", "")
	outsider := u.as("other", client.Admin).signIn()
	for _, path := range []string{"/orgs/default", "/live/orgs/default"} {
		assert.Equal(t, outsider.ask(http.MethodGet, strings.Replace(path, "default", "nothing", 1), "").body,
			strings.ReplaceAll(outsider.ask(http.MethodGet, path, "").body, `default`, "nothing"))
	}
}

func TestTheConsolesCookie(t *testing.T) {
	t.Parallel()
	u, _ := serve(t)
	assert.Regexp(t, `^__Host-slipway-session=\w+; Path=/; Max-Age=86400; HttpOnly; Secure; SameSite=Lax$`,
		visitor{caller: u}.ask(http.MethodPost, "/sign-in", "token="+u.Token, "X-Forwarded-Proto: https").header.Get("Set-Cookie"))
	admin := u.as("default", client.Admin).signIn()
	assert.Equal(t, http.StatusUnauthorized, admin.ask(http.MethodGet, "/v1/whoami", "").status, "the REST API takes no cookie")
	for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://127.0.0.1:1"} {
		for _, path := range []string{"/orgs/default/create-token", "/sign-out", "/sign-in"} {
			assert.Equal(t, http.StatusForbidden, admin.ask(http.MethodPost, path, "name=a&token="+u.Token, header).status, path, header)
		}
	}
	assert.NotContains(t, admin.ask(http.MethodGet, "/orgs/default/create-token?name=a&intent=send", "").body, "slw_")
	assert.Contains(t, admin.ask(http.MethodPost, "/orgs/default/create-token", "name=a", "Sec-Fetch-Site: same-origin").body, "slw_")

	events := admin.stream("/orgs/default/tokens")
	awaitLine(t, events, "event: changed")
	admin.ask(http.MethodPost, "/sign-out", "")
	awaitLine(t, events, "event: signed-out")
	assert.Equal(t, http.StatusSeeOther, admin.ask(http.MethodGet, "/orgs/default", "").status, "a copy of the cookie has ended too")
}

func TestASignInLink(t *testing.T) {
	t.Parallel()
	u, _ := serve(t)
	viewer, browser := u.as("default", client.Viewer), visitor{caller: u}
	link, err := viewer.SignInLink(t.Context())
	require.NoError(t, err)
	path := strings.TrimPrefix(link.URL, u.Server)
	_, code, _ := strings.Cut(path, "=")
	assert.Equal(t, http.StatusSeeOther, visitor{u, "slipway-session=" + code}.ask(http.MethodGet, "/orgs", "").status)
	assert.Contains(t, browser.ask(http.MethodGet, path, "", "Sec-Fetch-Site: cross-site").body, "Sign in with this link?")
	assert.Empty(t, browser.ask(http.MethodHead, path, "").header.Get("Set-Cookie"))
	assert.Contains(t, browser.ask(http.MethodPost, path, "").header.Get("Set-Cookie"), "HttpOnly")
	assert.Contains(t, browser.ask(http.MethodGet, path, "").body, "This link has been used")
	assert.Regexp(t, `(?s)"signIn".*"createSignInLink"`, u.request(http.MethodGet, "/v1/orgs/default/audit?actor=test", "").body)

	link, err = viewer.SignInLink(t.Context())
	require.NoError(t, err)
	tokens, err := client.All(u.Tokens(t.Context(), client.OfOrganization))
	require.NoError(t, err)
	require.NoError(t, u.RevokeToken(t.Context(), client.OfOrganization, tokens[0].ID))
	assert.Contains(t, browser.ask(http.MethodGet, strings.TrimPrefix(link.URL, u.Server), "").body, "has been revoked")
}

func TestOpenPagesShareTheirWork(t *testing.T) {
	t.Parallel()
	u, b := serve(t)
	backendtest.AddCluster(t, b.DB, "first")
	var streams []*bufio.Scanner
	for range 200 {
		streams = append(streams, u.as("default", client.Viewer).signIn().stream("/orgs/default"))
	}
	for _, events := range streams {
		awaitLine(t, events, "first")
	}
	calls := func() (sum int) {
		counts := regexp.MustCompile(`slipway_http_request_duration_seconds_count\{.*\} (\d+)`)
		for _, match := range counts.FindAllStringSubmatch(u.request(http.MethodGet, "/metrics", "").body, -1) {
			count, _ := strconv.Atoi(match[1])
			sum += count
		}
		return sum
	}
	began, before := time.Now(), calls()
	backendtest.AddCluster(t, b.DB, "second")
	for _, events := range streams {
		awaitLine(t, events, "second")
	}
	// The page makes four calls, at most once in two seconds.
	made := calls() - before
	assert.Positive(t, made)
	assert.LessOrEqual(t, made, 4*(2+int(time.Since(began)/(2*time.Second))))
}

func TestAStreamIsNotSharedWithALesserRole(t *testing.T) {
	t.Parallel()
	u, _ := serve(t)
	awaitLine(t, u.as("default", client.Admin).signIn().stream("/orgs/default/tokens"), "event: changed")
	got := u.as("default", client.Viewer).signIn().ask(http.MethodGet, "/live/orgs/default/tokens", "").body
	assert.Contains(t, got, "event: refused\ndata: \"this needs the role admin")
	assert.NotContains(t, got, "event: changed")
}

func TestATokenForKubectlDoesNotSignIn(t *testing.T) {
	t.Parallel()
	u, b := serve(t)
	backendtest.AddCluster(t, b.DB, "mine")
	got := visitor{caller: u}.ask(http.MethodPost, "/sign-in", "token="+url.QueryEscape(kubeconfig.ScopedToken("default", "mine", u.Token)))
	assert.Contains(t, got.body, "the token is not valid", "the cluster must not be asked who the visitor is")
}

func TestAFormSaysWhatItWouldReplace(t *testing.T) {
	t.Parallel()
	u, _ := serve(t)
	admin, form := u.signIn(), url.Values{"key": {"first"}, "file": {"{name: main, provider: mine}"}}
	_, err := u.SetCloudAccount(t.Context(), client.CloudAccount{Name: "main", Account: client.Account{Provider: "theirs"}})
	require.NoError(t, err)
	got := admin.ask(http.MethodPost, "/orgs/default/set-cloud-account", form.Encode())
	assert.Regexp(t, `(?s)name="key" value="first".*provider: theirs.*Nothing has been done`, got.body)
	form.Set("planned", regexp.MustCompile(`name="planned" value="(\w+)"`).FindStringSubmatch(got.body)[1])
	assert.Equal(t, http.StatusSeeOther, admin.ask(http.MethodPost, "/orgs/default/set-cloud-account", form.Encode()).status)
}
