package client_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
)

// answering returns a client whose server gives these answers in turn, each a status and a body, and
// the requests that it has had. The tests in e2e use the client on the real API.
func answering(t *testing.T, answers ...string) (*client.Client, *[]string) {
	t.Helper()
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body, _ := strings.Cut(answers[min(len(asked), len(answers)-1)], " ")
		asked = append(asked, r.Method+" "+r.URL.RequestURI())
		code, _ := strconv.Atoi(status)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return &client.Client{Server: server.URL}, &asked
}

func TestAListReadsEveryPage(t *testing.T) {
	c, asked := answering(t, `200 {"items": [{"name": "a"}], "next": "x"}`, `200 {"items": [{"name": "b"}]}`)
	all, err := client.All(c.Organizations(t.Context()))
	require.NoError(t, err)
	assert.Equal(t, []client.Organization{{Name: "a"}, {Name: "b"}}, all)
	assert.Equal(t, []string{"GET /v1/orgs?cursor=", "GET /v1/orgs?cursor=x"}, *asked)
}

func TestOnlyWhatIsSafeIsRepeated(t *testing.T) {
	for _, test := range []struct {
		first    string
		options  []client.Option
		requests int
	}{
		{"429", nil, 2},
		{"503", nil, 1},
		{"503", []client.Option{client.IdempotencyKey("k")}, 2},
		{"409", []client.Option{client.IdempotencyKey("k")}, 1},
	} {
		c, asked := answering(t, test.first, `202 {}`)
		_, err := c.PatchCluster(t.Context(), "a", []byte(`{}`), test.options...)
		assert.Len(t, *asked, test.requests, test)
		assert.Equal(t, test.requests == 1, err != nil, test)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	c, _ := answering(t, "301", "200 {}")
	assert.ErrorContains(t, c.DeleteOrganization(t.Context(), "a"), "It redirects to /elsewhere")
}

func TestWaitOutlastsAProxy(t *testing.T) {
	c, _ := answering(t, `200 {"state": "running"}`, "404 no backend", `200 {"state": "failed", "error": {"reason": "Rejected"}}`)
	_, err := c.Wait(t.Context(), "a", nil)
	assert.Equal(t, "Rejected", client.Reason(err))

	c, _ = answering(t, `404 {"reason": "NotFound", "detail": "there is no operation"}`)
	_, err = c.Wait(t.Context(), "a", nil)
	assert.Equal(t, "NotFound", client.Reason(err))
}

func TestANameStaysInItsPlace(t *testing.T) {
	c, asked := answering(t, "200 {}")
	_, err := c.Cluster(t.Context(), "..")
	assert.ErrorContains(t, err, "is not a name")
	_, err = c.Cluster(t.Context(), "a/b?c")
	assert.NoError(t, err)
	assert.Equal(t, []string{"GET /v1/orgs/default/clusters/a%2Fb%3Fc"}, *asked)
}

func Example() {
	ctx, c := context.Background(), &client.Client{Server: "https://slipway.example", Token: "the token"}
	op, err := c.CreateCluster(ctx, client.Spec{Name: "edge-1"}, client.IdempotencyKey("ticket-1234"))
	if err == nil {
		op, err = c.Wait(ctx, op.ID, nil)
	}
	fmt.Println(op.State, err)
}
