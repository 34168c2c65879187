package console

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/utils/lru"
)

// slowAge is how old the answer to a slow request may be.
const slowAge = 10 * time.Second

// sharedAnswers lets visitors who have the same role in an organization share the API's answers.
type sharedAnswers struct {
	mu     sync.Mutex
	latest *lru.Cache
}

func newSharedAnswers() *sharedAnswers { return &sharedAnswers{latest: lru.New(1000)} }

// A sharedCall is one call of the API, which may still be under way.
type sharedCall struct {
	began  time.Time
	done   chan struct{}
	answer answer
	// previous, if set, has ended, and serves until this one has.
	previous *sharedCall
}

func (c *sharedCall) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// share returns an answer that other visitors may have had too. Only streams and slow requests get such a one. A stream
// gets none from before it began, since that could be older than its page.
func (v *visit) share(r request, address string) answer {
	ctx, streaming := v.r.Context(), !v.streamingSince.IsZero()
	if !streaming && !r.slow {
		return v.send(ctx, r, address)
	}
	usable, renew := time.Now().Add(-liveInterval), time.Now().Add(-liveInterval)
	if r.slow {
		usable, renew = time.Now().Add(-slowAge), time.Now().Add(-slowAge/2)
	}
	if usable.Before(v.streamingSince) {
		usable = v.streamingSince
	}
	asker := *v
	shared := v.answers.get(fmt.Sprint(v.org, " ", v.role(), " ", address), usable, renew, func() answer {
		// The others still want the answer if this visitor leaves.
		return asker.send(context.WithoutCancel(ctx), r, address)
	})
	select {
	case <-ctx.Done():
		return answer{status: http.StatusGatewayTimeout}
	case <-shared.done:
	}
	if status := shared.answer.status; status == http.StatusUnauthorized || status == http.StatusTooManyRequests {
		// That is about whoever asked.
		return v.send(ctx, r, address)
	}
	return shared.answer
}

// get returns a call that began after usable, or one that is under way. If the latest began before renew, it starts the
// next in the background.
func (s *sharedAnswers) get(key string, usable, renew time.Time, send func() answer) *sharedCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, _ := s.latest.Get(key)
	latest, _ := found.(*sharedCall)
	if latest == nil || latest.ended() && (latest.began.Before(renew) || latest.began.Before(usable)) {
		next := &sharedCall{began: time.Now(), done: make(chan struct{}), previous: latest}
		if latest != nil {
			latest.previous = nil
		}
		latest = next
		s.latest.Add(key, next)
		go func() {
			defer close(next.done)
			defer func() {
				// The HTTP server would do this for a request of its own.
				if cause := recover(); cause != nil {
					slog.Error("a call of the API has panicked", "cause", cause, "stack", string(debug.Stack()))
					next.answer.status = http.StatusInternalServerError
				}
			}()
			next.answer = send()
		}()
	}
	if previous := latest.previous; !latest.ended() && previous != nil && !previous.began.Before(usable) {
		return previous
	}
	return latest
}
