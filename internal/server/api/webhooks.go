package api

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/webhook"
	"github.com/slipway/slipway/internal/operation/webhooks"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	maxWebhooks      = 20
	recentDeliveries = 100
	// keySecretPrefix begins the name of the secret in which Slipway keeps a key that it has made.
	keySecretPrefix = "webhook-"
)

func (s *Server) webhookRoutes() {
	const all, one = organizationPath + "/webhooks", organizationPath + "/webhooks/{name}"
	handle(s, route{method: http.MethodGet, path: all, id: "listWebhooks", role: resource.Admin, summary: "List webhooks"},
		func(ctx context.Context, in *InOrganization) (*body[resource.Page[resource.Webhook]], error) {
			return whole(s.DB.Webhooks.List(ctx, in.Org))
		})
	handle(s, route{
		method: http.MethodPut, path: one, id: "setWebhook", role: resource.Admin,
		summary: "Make or change a webhook", takes: reflect.TypeFor[resource.Webhook](),
	}, s.setWebhook)
	handle(s, route{
		method: http.MethodDelete, path: one, id: "deleteWebhook", role: resource.Admin,
		summary: "Delete a webhook, and what has yet to be delivered to it",
	}, s.deleteWebhook)
	handle(s, route{
		method: http.MethodPost, path: one + "/test", id: "testWebhook", role: resource.Admin, audit: notAudited,
		summary: "Send a webhook an event now, and fail unless it takes that",
	}, s.testWebhook)
	handle(s, route{
		method: http.MethodGet, path: one + "/deliveries", id: "listDeliveries", role: resource.Admin,
		summary: "List a webhook's last 100 deliveries, newest first",
	}, func(ctx context.Context, in *Named) (*body[resource.Page[resource.Delivery]], error) {
		if _, err := s.findWebhook(ctx, *in); err != nil {
			return nil, err
		}
		return whole(s.DB.Webhooks.Deliveries(ctx, postgres.WebhookName{Organization: in.Org, Name: in.Name}, recentDeliveries))
	})
}

func (s *Server) findWebhook(ctx context.Context, in Named) (resource.Webhook, error) {
	w, err := s.DB.Webhooks.Get(ctx, in.Org, in.Name)
	return w, orNotFound(err, "webhook", in.Name)
}

func (s *Server) setWebhook(ctx context.Context, in *namedBody) (*body[resource.SavedWebhook], error) {
	w, problems := document.Decode[resource.Webhook](in.RawBody)
	nameFromPath(&problems, in.Name, &w.Name)
	if problems.Merge(webhook.Validate(w)); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	others, err := s.DB.Webhooks.List(ctx, in.Org)
	if err != nil {
		return nil, err
	}
	count := 1
	for _, other := range others {
		if other.Name != w.Name {
			count++
		} else if w.Secret.Name == "" {
			w.Secret = other.Secret
		}
	}
	if count > maxWebhooks {
		return nil, invalid("name", "an organization can have %d webhooks; delete one first", maxWebhooks)
	} else if err := s.Webhooks.Check(ctx, in.Org, w); err != nil {
		return nil, err
	}
	saved := resource.SavedWebhook{Webhook: w}
	if w.Secret.Name == "" {
		if err := s.makeKey(ctx, in.Org, &saved); err != nil {
			return nil, err
		}
	}
	return ok(saved, s.DB.Webhooks.Save(ctx, in.Org, saved.Webhook))
}

// makeKey overwrites no secret. It takes one of its own name that is there, as that may be from a request that was cut off.
func (s *Server) makeKey(ctx context.Context, organization string, w *resource.SavedWebhook) error {
	w.Secret.Name = keySecretPrefix + w.Name
	if _, err := s.Management.Home.Secrets.Value(ctx, organization, w.Secret.Name); failure.ReasonOf(err) != failure.NotFound {
		return errors.Join(err, s.Webhooks.Check(ctx, organization, w.Webhook))
	}
	w.SigningSecret = webhooks.NewKey()
	note(ctx, "with a new signing secret")
	return s.Management.Home.Secrets.Set(ctx, organization, w.Secret.Name, []byte(w.SigningSecret))
}

func (s *Server) deleteWebhook(ctx context.Context, in *Named) (*struct{}, error) {
	w, err := s.findWebhook(ctx, *in)
	if err == nil {
		err = orNotFound(s.DB.Webhooks.Delete(ctx, in.Org, in.Name), "webhook", in.Name)
	}
	if err == nil && w.Secret.Name == keySecretPrefix+w.Name {
		// One that something else names stays.
		if err = s.deleteSecret(ctx, in.Org, w.Secret.Name); failure.ReasonOf(err) != "" {
			err = nil
		}
	}
	return nil, err
}

func (s *Server) testWebhook(ctx context.Context, in *Named) (*body[resource.Delivery], error) {
	w, err := s.findWebhook(ctx, *in)
	if err != nil {
		return nil, err
	}
	d := resource.Delivery{ID: rand.Text(), State: resource.Delivered, Attempts: 1, Event: *eventOf(ctx)}
	d.Event.Type, d.Event.Time, d.Event.Outcome = resource.WebhookTest, time.Now(), "succeeded"
	d.Event.Message = "This is a test of the webhook " + w.Name + "."
	d.Result, err = s.Webhooks.Send(ctx, in.Org, w, d)
	return ok(d, err)
}
