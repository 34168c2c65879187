package client

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/resource"
)

// Operation returns one.
func (c *Client) Operation(ctx context.Context, id string) (Operation, error) {
	return get[Operation](ctx, c, "v1", "operations", id)
}

// Operations lists those on a name, newest first, also of clusters that have been deleted.
func (c *Client) Operations(ctx context.Context, name string) iter.Seq2[Operation, error] {
	return list[Operation](ctx, c, nil, c.inCluster(name, "operations")...)
}

// QueuedOperations returns the requests for a name that no worker has accepted yet, newest first.
func (c *Client) QueuedOperations(ctx context.Context, name string) ([]Operation, error) {
	query := url.Values{"queued": {"true"}, "limit": {"1"}}
	page, err := call[resource.Page[Operation]](ctx, c, request{
		method: http.MethodGet, path: c.inCluster(name, "operations"), query: query,
	})
	return slices.DeleteFunc(page.Items, func(op Operation) bool { return op.State != Queued }), err
}

// Cancel asks an operation to stop. It keeps what it has built.
func (c *Client) Cancel(ctx context.Context, id string) (Operation, error) {
	return call[Operation](ctx, c, request{method: http.MethodPost, path: []string{"v1", "operations", id, "cancel"}})
}

// Wait follows an operation until it ends or ctx does, and outlasts restarts of the server. If the
// operation did not succeed, the error is its *Error. progress may be nil. It is called after each
// look, with the error if the server did not answer.
func (c *Client) Wait(ctx context.Context, id string, progress func(Operation, error)) (Operation, error) {
	op := Operation{ID: id, State: Queued}
	if id == "" {
		return op, errors.New("there is no operation to wait for")
	}
	op, err := poll(ctx, op, func() (Operation, error) { return c.Operation(ctx, id) }, progress,
		func(op Operation) bool { return op.Error != nil || op.Ended() })
	if err == nil && op.Error != nil {
		return op, op.Error
	}
	return op, err
}

// isFinal reports whether asking again is of no use. A proxy may answer anything while the server restarts, but it gives no reason.
func isFinal(err error) bool {
	refusal, answered := errors.AsType[*Error](err)
	return answered && refusal.Reason != "" && refusal.Status < http.StatusInternalServerError &&
		refusal.Status != http.StatusTooManyRequests
}

// poll reads until what it has read is done, and outlasts restarts of the server.
func poll[T any](ctx context.Context, known T, read func() (T, error), progress func(T, error), done func(T) bool) (T, error) {
	for began := time.Now(); ; {
		latest, err := read()
		switch {
		case ctx.Err() != nil:
			return known, ctx.Err()
		case isFinal(err):
			return known, err
		case err == nil:
			known = latest
		}
		if progress != nil {
			progress(known, err)
		}
		if err == nil && done(known) {
			return known, nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(100*time.Millisecond+time.Since(began)/100, 2*time.Second)):
		}
	}
}
