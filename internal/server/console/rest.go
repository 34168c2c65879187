package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
)

// A request is a call of a REST route. The parts of the route's path come from the page's own address, which names them alike.
type request struct {
	route string
	// name stands in for the {name} of the address.
	name   string
	query  url.Values
	header http.Header
	body   []byte
	// slow is for an answer that costs more the more there is, and that pages may therefore have some seconds late.
	slow bool
}

// An answer is the API's.
type answer struct {
	status int
	body   []byte
}

func (c *Console) route(id string) Route {
	route, known := c.Routes[id]
	if !known {
		panic("the API has no route " + id)
	}
	return route
}

var pathPart = regexp.MustCompile(`\{\w+\}`)

func (v *visit) address(r request) (string, error) {
	var err error
	path := pathPart.ReplaceAllStringFunc(v.route(r.route).Path, func(part string) string {
		value := v.r.PathValue(strings.Trim(part, "{}"))
		if part == "{name}" {
			value = cmp.Or(r.name, value)
		}
		if strings.Trim(value, ".") == "" {
			err = invalid("name", "is required, and must be lower-case letters, digits and dashes")
		}
		return url.PathEscape(value)
	})
	return path + "?" + r.query.Encode(), err
}

// send calls the API as if the visitor had, from the visitor's address.
func (v *visit) send(ctx context.Context, r request, address string) answer {
	out := httptest.NewRequestWithContext(ctx, v.route(r.route).Method, address, bytes.NewReader(r.body))
	out.Host, out.RemoteAddr, out.TLS = v.r.Host, v.r.RemoteAddr, v.r.TLS
	out.Header["X-Forwarded-For"] = v.r.Header.Values("X-Forwarded-For")
	out.Header.Set("Authorization", "Bearer "+v.session.Token)
	maps.Copy(out.Header, r.header)
	recorded := httptest.NewRecorder()
	v.API.ServeHTTP(recorded, out)
	return answer{recorded.Code, recorded.Body.Bytes()}
}

// fetch returns the body of an answer. A refusal is a *resource.Error.
func (v *visit) fetch(r request) ([]byte, error) {
	address, err := v.address(r)
	if err != nil {
		return nil, err
	}
	got := v.share(r, address)
	if got.status < http.StatusMultipleChoices {
		return got.body, nil
	}
	refusal := &resource.Error{Status: got.status}
	if err := json.Unmarshal(got.body, refusal); err != nil {
		return nil, fmt.Errorf("%s answered %d: %w", r.route, got.status, err)
	}
	return nil, refusal
}

func call[T any](v *visit, r request) (T, error) {
	var value T
	body, err := v.fetch(r)
	if err == nil {
		err = json.Unmarshal(body, &value)
	}
	return value, err
}

func get[T any](v *visit, route string) (T, error) { return call[T](v, request{route: route}) }

// all returns the items of a list that has one page.
func all[T any](v *visit, route string) ([]T, error) {
	page, err := get[resource.Page[T]](v, route)
	return page.Items, err
}

const pageSize = 50

// list returns the page that the address asks for. It passes on those of the address's filters that are named.
func list[T any](v *visit, route string, filters ...string) (resource.Page[T], error) {
	return call[resource.Page[T]](v, request{route: route, query: v.paging(filters...)})
}

func (v *visit) paging(filters ...string) url.Values {
	query := limit(pageSize)
	for _, key := range append(filters, "cursor") {
		if value := v.query(key); value != "" {
			query.Set(key, value)
		}
	}
	return query
}

func limit(count int) url.Values { return url.Values{"limit": {strconv.Itoa(count)}} }

// encode is for the API's own types, which always encode.
func encode[T any](value T) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes())
}

func invalid(field, message string) error {
	return failure.Refuse(document.Problems{{Field: field, Message: message}})
}

func notFound(sentence string) error {
	return &resource.Error{Status: http.StatusNotFound, Detail: sentence}
}

// A part is one piece of a page, which may be missing while the rest is shown.
type part[T any] struct {
	value   T
	problem *resource.Error
}

// partTimeout keeps one dependency that hangs from holding up a whole page.
const partTimeout = 8 * time.Second

func getPart[T any](v *visit, r request) part[T] {
	ctx, cancel := context.WithTimeout(v.r.Context(), partTimeout)
	defer cancel()
	bounded := *v
	bounded.r = v.r.WithContext(ctx)
	value, err := call[T](&bounded, r)
	if err != nil {
		return part[T]{value, v.explain(err)}
	}
	return part[T]{value: value}
}
