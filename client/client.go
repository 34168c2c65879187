// Package client calls Slipway's REST API.
//
// A call that changes a cluster returns its Operation as soon as that has been accepted. Wait
// follows one to its end:
//
//	op, err := c.CreateCluster(ctx, client.Spec{Name: "edge-1"})
//	if err == nil {
//		op, err = c.Wait(ctx, op.ID, nil)
//	}
//
// Every error that the server gave is an *Error.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/version"
)

const (
	maxAnswer = 256 << 20
	// attempts is how often a request is made that the server, or a proxy, turns away for now.
	attempts = 4
)

// standard gives up later than the server does. It follows no redirect, which would make a GET of a change.
var standard = &http.Client{
	Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		TLSHandshakeTimeout: 30 * time.Second, ResponseHeaderTimeout: 90 * time.Second,
	},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// A Client is safe for use by several goroutines. Only Server and Token are required.
type Client struct {
	// Server is the API's address, such as https://slipway.example.
	Server string
	Token  string
	// Organization is the one that calls are about, unless a Spec names its own. Default: default.
	Organization string
	// HTTP defaults to one that waits 90 seconds for an answer, and follows no redirect.
	HTTP *http.Client
	// TokenSource, if set, gives the token of each request, in place of Token.
	TokenSource TokenSource
}

// A TokenSource has a token that may change, such as one that is renewed at an OIDC issuer.
type TokenSource interface {
	Token(ctx context.Context) (string, error)
}

// In returns a client for another organization.
func (c *Client) In(organization string) *Client {
	other := *c
	other.Organization = cmp.Or(organization, c.Organization)
	return &other
}

// An Option puts a condition on a change.
type Option func(http.Header)

// IfMatch refuses the change unless the cluster still has this ETag.
func IfMatch(etag string) Option { return func(h http.Header) { h.Set("If-Match", etag) } }

// IdempotencyKey makes a call that is repeated return the first one's operation.
func IdempotencyKey(key string) Option { return func(h http.Header) { h.Set("Idempotency-Key", key) } }

// InWindow has an update begin each disruptive step only in the cluster's maintenance window, and outside freezes.
func InWindow() Option { return func(h http.Header) { h.Set("Slipway-In-Window", "true") } }

// RevertRollouts lets an update's file undo what a rollout or an automatic patch has done.
func RevertRollouts() Option { return func(h http.Header) { h.Set("Slipway-Revert-Rollouts", "true") } }

// Reason returns the stable type of an error from the server, such as ReasonNotFound, or else nothing.
func Reason(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}

// A request is a method, a path's segments, and what else goes with them.
type request struct {
	method  string
	path    []string
	query   url.Values
	body    any
	options []Option
}

// inOrganization returns a path below the client's organization.
func (c *Client) inOrganization(segments ...string) []string {
	return append([]string{"v1", "orgs", cmp.Or(c.Organization, cluster.DefaultOrganization)}, segments...)
}

func (c *Client) inCluster(name string, segments ...string) []string {
	return c.inOrganization(append([]string{"clusters", name}, segments...)...)
}

// send asks again after a 429, and after a 502, 503 or 504 where that cannot do anything twice.
func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
	token := c.Token
	if c.TokenSource != nil {
		var err error
		if token, err = c.TokenSource.Token(ctx); err != nil {
			return nil, err
		}
	}
	header := http.Header{
		"Authorization": {"Bearer " + strings.TrimSpace(token)},
		"Content-Type":  {"application/json"}, "User-Agent": {"slipway/" + version.Version},
	}
	for _, option := range r.options {
		option(header)
	}
	repeatable := r.method == http.MethodGet || header.Get("Idempotency-Key") != ""
	for attempt := 1; ; attempt++ {
		answer, err := c.sendOnce(ctx, r, header)
		refusal, refused := errors.AsType[*Error](err)
		if !refused || attempt == attempts ||
			refusal.Status != http.StatusTooManyRequests && (!repeatable || refusal.Status < http.StatusBadGateway) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(time.Duration(attempt) * 250 * time.Millisecond):
		}
	}
}

func (c *Client) sendOnce(ctx context.Context, r request, header http.Header) ([]byte, error) {
	address := strings.TrimSuffix(c.Server, "/")
	for _, segment := range r.path {
		if strings.Trim(segment, ".") == "" {
			return nil, fmt.Errorf("%q is not a name", segment)
		}
		address += "/" + url.PathEscape(segment)
	}
	var body bytes.Buffer
	if r.body != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(r.body); err != nil {
			return nil, err
		}
	}
	out, err := http.NewRequestWithContext(ctx, r.method, address, &body)
	if err != nil {
		return nil, err
	}
	out.URL.RawQuery, out.Header = r.query.Encode(), header
	response, err := cmp.Or(c.HTTP, standard).Do(out)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return answer, err
	}
	var refusal Error
	if json.Unmarshal(answer, &refusal) != nil || refusal.Detail == "" {
		// A proxy may have answered in Slipway's place.
		refusal = Error{Detail: fmt.Sprintf("%s answered %s; is that Slipway's API?", c.Server, response.Status)}
		if elsewhere := response.Header.Get("Location"); elsewhere != "" {
			refusal.Detail += " It redirects to " + elsewhere
		}
	}
	refusal.Status = response.StatusCode
	return nil, &refusal
}

func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var value T
	answer, err := c.send(ctx, r)
	if err == nil && json.Unmarshal(answer, &value) != nil {
		err = fmt.Errorf("%s did not answer in JSON; is that Slipway's API?", c.Server)
	}
	return value, err
}

func get[T any](ctx context.Context, c *Client, path ...string) (T, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: path})
}

func (c *Client) remove(ctx context.Context, path ...string) error {
	_, err := c.send(ctx, request{method: http.MethodDelete, path: path})
	return err
}

// list yields the items of every page, and ends with an error if there is one.
func list[T any](ctx context.Context, c *Client, query url.Values, path ...string) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for cursor := ""; ; {
			paged := url.Values{"cursor": {cursor}}
			maps.Copy(paged, query)
			page, err := call[resource.Page[T]](ctx, c, request{method: http.MethodGet, path: path, query: paged})
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

// All collects a list.
func All[T any](items iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// ServerVersion returns the server's version.
func (c *Client) ServerVersion(ctx context.Context) (string, error) {
	answer, err := get[resource.Version](ctx, c, "version")
	return answer.Version, err
}
