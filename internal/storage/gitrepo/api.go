package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/slipway/slipway/internal/model/failure"
)

// An apiClient calls a git host's REST API within its rate limits.
type apiClient struct {
	web, api, owner, token string
	client                 *http.Client
	// writes paces the requests that change something.
	writes *rate.Limiter

	mu sync.Mutex
	// blocked is when the rate limit ends. GitHub bans clients that keep asking before then.
	blocked time.Time
}

func newAPIClient(web, api, owner, token string) *apiClient {
	return &apiClient{
		web: web, api: api, owner: owner, token: token, client: &http.Client{Timeout: time.Minute}, writes: rate.NewLimiter(rate.Inf, 1),
	}
}

// forgeObject holds the fields of a repository, a user or a group that are read or written.
type forgeObject struct {
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Private     bool   `json:"private,omitempty"`
	Archived    bool   `json:"archived,omitempty"`
	Login       string `json:"login,omitempty"`
	// These are GitLab's.
	ID          int64  `json:"id,omitempty"`
	Path        string `json:"path,omitempty"`
	NamespaceID int64  `json:"namespace_id,omitempty"`
	Visibility  string `json:"visibility,omitempty"`
}

var errMissing = errors.New("not found")

func (f *apiClient) call(ctx context.Context, method, path string, body *forgeObject) (forgeObject, error) {
	var answer forgeObject
	var payload bytes.Buffer
	if body != nil {
		if err := errors.Join(f.writes.Wait(ctx), json.NewEncoder(&payload).Encode(body)); err != nil {
			return answer, err
		}
	}
	if err := f.limited(nil, ""); err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, method, f.api+path, &payload)
	if err != nil {
		return answer, err
	}
	request.Header.Set("Authorization", "Bearer "+f.token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/vnd.github+json, application/json")
	request.Header.Set("X-Github-Api-Version", "2022-11-28")
	response, err := f.client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	content := json.NewDecoder(io.LimitReader(response.Body, 1<<20))
	if response.StatusCode < http.StatusMultipleChoices {
		return answer, content.Decode(&answer)
	}
	var why refusal
	_ = content.Decode(&why)
	switch status := response.StatusCode; {
	case status == http.StatusNotFound && body == nil:
		return answer, errMissing
	case f.limited(response, why.String()) != nil:
		return answer, f.limited(nil, "")
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound:
		return answer, failure.New(failure.Rejected, "%s refused %s %s: %s %s; check git.token and its rights, then retry",
			f.web, method, path, response.Status, why)
	case (status == http.StatusBadRequest || status == http.StatusUnprocessableEntity) && !nameTaken.MatchString(why.String()):
		return answer, failure.New(failure.Rejected, "%s refused %s %s: %s %s; correct that there, then retry",
			f.web, method, path, response.Status, why)
	}
	// That the name is taken is among these. The next attempt finds out by whom.
	return answer, fmt.Errorf("%s answered %s %s with %s %s", f.web, method, path, response.Status, why)
}

// active is Host.Active for the repository at a path of the API.
func (f *apiClient) active(ctx context.Context, r Repo, path string) (bool, error) {
	found, err := f.call(ctx, http.MethodGet, path, nil)
	if errors.Is(err, errMissing) {
		return false, nil
	}
	return found.Description == r.description() && !found.Archived, err
}

// limited notes the rate limit that a response speaks of, and returns an error while one holds.
func (f *apiClient) limited(response *http.Response, message string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if response != nil && (response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusTooManyRequests) {
		seconds, noDelay := strconv.Atoi(response.Header.Get("Retry-After"))
		reset, noReset := strconv.ParseInt(response.Header.Get("X-Ratelimit-Reset"), 10, 64)
		switch {
		case noDelay == nil:
			f.blocked = time.Now().Add(time.Duration(max(seconds, 1)) * time.Second)
		case noReset == nil && response.Header.Get("X-Ratelimit-Remaining") == "0":
			f.blocked = time.Now().Add(max(time.Until(time.Unix(reset, 0)), 0) + time.Second)
		case response.StatusCode == http.StatusTooManyRequests || strings.Contains(message, "rate limit"):
			f.blocked = time.Now().Add(time.Minute)
		}
	}
	if wait := time.Until(f.blocked); wait > 0 {
		return failure.RetryLater{
			After: wait, Message: fmt.Sprintf("the rate limit of %s, until %s", f.web, f.blocked.UTC().Format(time.TimeOnly+" MST")),
		}
	}
	return nil
}

// A refusal is the body of an error. Each host has its own shapes of message and errors.
type refusal struct {
	Message     json.RawMessage   `json:"message"`
	Errors      []json.RawMessage `json:"errors"`
	Error       string            `json:"error"`
	Description string            `json:"error_description"`
}

func (r refusal) String() string {
	parts := []string{r.Error, r.Description}
	for _, raw := range append([]json.RawMessage{r.Message}, r.Errors...) {
		var item struct{ Field, Code, Message string }
		text := string(raw)
		if json.Unmarshal(raw, &text) != nil && json.Unmarshal(raw, &item) == nil {
			text = cmp.Or(item.Message, strings.TrimSpace(item.Field+" "+item.Code), text)
		}
		parts = append(parts, strings.TrimSuffix(text, "."))
	}
	return fmt.Sprintf("%.500s", strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": "))
}

// nameTaken matches how GitHub and GitLab say that a repository exists.
var nameTaken = regexp.MustCompile(`already exists|already been taken`)
