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

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/resource"
	"github.com/slipway/slipway/internal/version"
)

const maxAnswer = 256 << 20

// A Client is safe for use by several goroutines. Only Server and Token are required.
type Client struct {
	// Server is the API's address, such as https://slipway.example.
	Server string
	Token  string
	// Organization is the one that calls are about, unless a Spec names its own. Default: default.
	Organization string
	// HTTP defaults to http.DefaultClient.
	HTTP *http.Client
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

// Reason returns the stable type of an error from the server, such as NotFound, or else nothing.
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

func (c *Client) send(ctx context.Context, r request) ([]byte, error) {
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
	out.URL.RawQuery = r.query.Encode()
	out.Header.Set("Authorization", "Bearer "+strings.TrimSpace(c.Token))
	out.Header.Set("Content-Type", "application/json")
	out.Header.Set("User-Agent", "slipway/"+version.Version)
	for _, option := range r.options {
		option(out.Header)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(out)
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
