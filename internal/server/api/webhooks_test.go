package api_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/model/resource"
)

func TestWebhooksGetEachEventWhateverTheOthersDo(t *testing.T) {
	t.Parallel()
	u, b := serve(t, "--dial-allow=127.0.0.1/32")
	slow := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(slow.Close)
	_, err := u.SetWebhook(t.Context(), client.Webhook{Name: "a-slow-one", URL: slow.URL, Events: []client.EventType{"*"}})
	require.NoError(t, err)
	receiver := stacktest.Receive(t, u.Client, "flaky", 1)
	for range 20 {
		u.as("default", client.Viewer)
	}
	go b.Webhooks.Run(t.Context())

	events, err := client.All(u.AuditEvents(t.Context(), client.AuditFilter{}))
	require.NoError(t, err)
	stacktest.Eventually(t, 2*time.Minute, func(c require.TestingT) {
		receiver.Has(c, events[:len(events)-1])
		deliveries, err := client.All(u.Deliveries(t.Context(), "flaky"))
		require.NoError(c, err)
		retried := deliveries[len(deliveries)-1]
		require.Equal(c, []any{resource.Delivered, 2, "200 OK"}, []any{retried.State, retried.Attempts, retried.Result})
	})
	waiting, err := client.All(u.Deliveries(t.Context(), "a-slow-one"))
	require.NoError(t, err)
	assert.Zero(t, waiting[0].Attempts)

	// What waits for a receiver outlasts the log's retention.
	require.NoError(t, b.DB.Audit.Prune(t.Context(), time.Microsecond))
	assert.Len(t, u.story(client.AuditFilter{}), len(events))

	assert.Equal(t, client.ReasonInUse, client.Reason(u.DeleteSecret(t.Context(), client.OfOrganization, "webhook-flaky")))
	require.NoError(t, u.DeleteWebhook(t.Context(), "flaky"))
	assert.NotContains(t, u.request(http.MethodGet, "/v1/orgs/default/secrets", "").body, "webhook-flaky")
}

func TestWhereAWebhookMayPoint(t *testing.T) {
	t.Parallel()
	u, _ := serve(t, "--dial-allow=127.0.0.1/32")
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	defer server.Close()
	forbidden := strings.Replace(server.URL, "127.0.0.1", "127.0.0.2", 1)
	mux.Handle("/hidden-out", http.RedirectHandler(forbidden, http.StatusTemporaryRedirect))
	mux.Handle("/hidden-get", http.RedirectHandler("/end", http.StatusFound))
	mux.Handle("/hidden-post", http.RedirectHandler("/end", http.StatusPermanentRedirect))
	mux.HandleFunc("/end", func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Contains(t, string(body), `{"text":"default: testWebhook`)
		assert.Empty(t, r.Referer())
	})

	_, err := u.SetWebhook(t.Context(), client.Webhook{Name: "pointed", URL: forbidden})
	assert.ErrorContains(t, err, "dial.allow")
	for path, want := range map[string]string{"out": "may not connect to 127.0.0.2", "get": "302 Found", "none": "404", "post": ""} {
		require.NoError(t, u.SetSecret(t.Context(), client.OfOrganization, "pointed", server.URL+"/hidden-"+path))
		_, err := u.SetWebhook(t.Context(), client.Webhook{Name: "pointed", SecretURL: client.SecretRef{Name: "pointed"}, Format: "slack"})
		require.NoError(t, err)
		if _, err = u.TestWebhook(t.Context(), "pointed"); want == "" {
			assert.NoError(t, err)
		} else if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "hidden")
		}
	}
	_, err = u.SetWebhook(t.Context(), client.Webhook{Name: "pointed", URL: server.URL, Secret: client.SecretRef{Name: "pointed"}})
	assert.ErrorContains(t, err, "must be whsec_")
}
