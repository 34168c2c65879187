package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/redact"
)

const (
	probeInterval = 2 * time.Second
	// A cluster that takes slowAfter to answer a probe is slow. After hangsAfter it is down, and no request waits for it.
	slowAfter, hangsAfter = 2 * time.Second, 10 * time.Second
	// reloadInterval is how soon a new credential is used while the old one still works.
	reloadInterval = 30 * time.Second
)

// A Status is how a management cluster has answered its latest probe.
type Status struct {
	State   resource.ManagementState
	Message string
	// Server is where it was asked.
	Server string

	at time.Time
}

// Probe keeps each one's Status and credential current, until ctx ends. A lone one is left alone, as there is nothing to
// protect from it.
func (r *Registry) Probe(ctx context.Context) {
	r.Run(ctx, func(ctx context.Context, c *Connection) {
		var reloaded time.Time
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			before := c.LastStatus()
			if !r.Several(ctx) && before.State == resource.ManagementUp {
				return
			}
			if before.State == resource.ManagementDown || time.Since(reloaded) > reloadInterval {
				// While the home does not answer, the credential in memory stays.
				bounded, cancel := context.WithTimeout(ctx, slowAfter)
				_, _ = c.reload(bounded)
				cancel()
				reloaded = time.Now()
			}
			if now := c.Probe(ctx); now.State != before.State && ctx.Err() == nil {
				slog.WarnContext(ctx, "a management cluster is "+string(now.State), "name", c.Name, "reason", now.Message)
			}
		}, probeInterval)
	})
}

// LastStatus asks nothing. One that has not been probed is taken to be up.
func (c *Connection) LastStatus() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status.at.IsZero() {
		return Status{State: resource.ManagementUp}
	}
	return c.status
}

// Status probes the cluster, unless it is known to hang.
func (c *Connection) Status(ctx context.Context) Status {
	c.mu.Lock()
	known, hangs := c.status, c.answering.Err() != nil
	c.mu.Unlock()
	if hangs && time.Since(known.at) < 2*hangsAfter {
		return known
	}
	return c.Probe(ctx)
}

// Probe asks whether the cluster is ready, and notes the answer.
func (c *Connection) Probe(ctx context.Context) Status {
	bounded, cancel := context.WithTimeout(ctx, hangsAfter)
	defer cancel()
	began := time.Now()
	err := c.ready(bounded)
	status := Status{State: resource.ManagementUp, at: time.Now()}
	if took := time.Since(began); err != nil {
		status.State, status.Message = resource.ManagementDown, fmt.Sprintf("%.500s", redact.Text(err.Error()))
	} else if took > slowAfter {
		status.State, status.Message = resource.ManagementSlow, fmt.Sprintf("it took %.0f s to answer", took.Seconds())
	}
	if to := c.endpoint.Load(); to != nil {
		status.Server = to.config.Host
	}
	hangs := err != nil && bounded.Err() != nil && c.registry.Several(ctx)
	if ctx.Err() != nil {
		return status
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.status = status; hangs {
		c.status.Message = fmt.Sprintf("it has been silent for %s", hangsAfter)
		c.hangs(errors.New(c.status.Message))
	} else if c.answering.Err() != nil {
		c.answering, c.hangs = context.WithCancelCause(context.Background())
	}
	return c.status
}

func (c *Connection) ready(ctx context.Context) error {
	to, err := c.resolve(ctx)
	if err != nil {
		return err
	}
	return to.checkReady(ctx)
}
