package webhooks

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// maxAttempts come to a little over three days.
	maxAttempts = 24
	// lease is when an attempt whose worker has died is made again.
	lease = 2 * timeout
)

// pause returns how long a delivery waits after so many attempts.
func pause(attempts int) time.Duration { return min(5*time.Second<<(attempts-1), 7*time.Hour) }

// Run delivers what is due until ctx ends. Every worker runs it. Each webhook gets one request at a time from each
// worker, so a slow receiver holds up only itself.
func (s Sender) Run(ctx context.Context) {
	var busy sync.Map
	complaints := rate.Sometimes{Interval: time.Minute}
	complain := func(err error) {
		if err != nil && ctx.Err() == nil {
			complaints.Do(func() { slog.WarnContext(ctx, "could not deliver to webhooks", "reason", err) })
		}
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		due, err := s.DB.Webhooks.Due(ctx)
		complain(err)
		for _, name := range due {
			if _, taken := busy.LoadOrStore(name, true); !taken {
				go func() {
					defer busy.Delete(name)
					complain(s.drain(ctx, name))
				}()
			}
		}
	}, time.Second)
}

func (s Sender) drain(ctx context.Context, name postgres.WebhookName) error {
	for {
		if err := s.deliverNext(ctx, name); errors.Is(err, postgres.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s Sender) deliverNext(ctx context.Context, name postgres.WebhookName) error {
	ctx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	d, err := s.DB.Webhooks.Claim(ctx, name, lease)
	if err != nil {
		return err
	}
	w, err := s.DB.Webhooks.Get(ctx, name.Organization, name.Name)
	if err != nil {
		return err
	}
	if d.Result, err = s.Send(ctx, name.Organization, w, d); err == nil {
		d.State = resource.Delivered
		return s.DB.Webhooks.Settle(ctx, name, d, 0)
	}
	if d.Result = err.Error(); failure.ReasonOf(err) == "" {
		d.Result = "Slipway could not read the webhook's secrets"
	}
	if d.Attempts >= maxAttempts {
		d.State = resource.DeliveryFailed
	}
	return s.DB.Webhooks.Settle(ctx, name, d, pause(min(d.Attempts, maxAttempts)))
}
