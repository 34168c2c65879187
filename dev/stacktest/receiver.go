package stacktest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/internal/model/webhook"
)

// A Receiver is a webhook that takes every type of event. It checks each signature, and drops what comes twice.
type Receiver struct {
	mu     sync.Mutex
	events map[string]client.AuditEvent
	key    *standardwebhooks.Webhook
	// refusals is how many more requests it answers with an error.
	refusals int
}

// Receive sets a webhook of a name, whose receiver refuses its first few requests.
func Receive(t testing.TB, c *client.Client, name string, refusals int) *Receiver {
	t.Helper()
	r := &Receiver{events: map[string]client.AuditEvent{}, refusals: refusals}
	r.mu.Lock()
	defer r.mu.Unlock()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		var payload webhook.Payload
		if r.refusals--; r.refusals >= 0 || err != nil || r.key == nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if assert.NoError(t, r.key.Verify(body, request.Header)) && assert.NoError(t, json.Unmarshal(body, &payload)) {
			r.events[request.Header.Get("Webhook-Id")] = payload.Data
		}
	}))
	t.Cleanup(server.Close)
	saved, err := c.SetWebhook(t.Context(), client.Webhook{Name: name, URL: server.URL, Events: []client.EventType{"*"}})
	require.NoError(t, err)
	r.key, err = standardwebhooks.NewWebhook(saved.SigningSecret)
	require.NoError(t, err)
	return r
}

// IDs returns those of the events that it has taken, in order.
func (r *Receiver) IDs() []int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	var ids []int64
	for _, event := range r.events {
		ids = append(ids, event.ID)
	}
	slices.Sort(ids)
	return ids
}

// Has fails unless it has taken each of the events.
func (r *Receiver) Has(t require.TestingT, events []client.AuditEvent) {
	require.NotEmpty(t, events)
	ids := r.IDs()
	for _, event := range events {
		require.Contains(t, ids, event.ID, "%+v", event)
	}
}
