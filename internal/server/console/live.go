package console

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/server/auth"
)

const (
	// livePrefix makes the address of a page's stream from that of the page.
	livePrefix   = "/live"
	liveInterval = 2 * time.Second
	// maxStreams is how many open pages one replica keeps live, and maxStreamsOfSession how many of one browser.
	maxStreams, maxStreamsOfSession = 5000, 250
)

// The events of a stream. A page that gets none for a while says that it is not live.
const (
	// changedEvent has the page's new body.
	changedEvent   = "changed"
	unchangedEvent = "unchanged"
	// failedEvent says why the page cannot be brought up to date now.
	failedEvent    = "failed"
	signedOutEvent = "signed-out"
	// refusedEvent says why trying again is of no use.
	refusedEvent = "refused"
	// openedEvent says nothing of the page yet.
	openedEvent = "opened"
	// renewEvent has the page connect again, which renews an OIDC token.
	renewEvent = "renew"
)

// serveStream sends a page again whenever it has changed, as server-sent events.
func (c *Console) serveStream(w http.ResponseWriter, r *http.Request, show page) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(c.stopped, cancel)()

	v, err := c.identify(r.WithContext(ctx))
	if err == nil {
		err = c.streams.add(v.session.ID)
	}
	if err == nil {
		defer c.streams.remove(v.session.ID)
		err = v.stream(w, show)
	}
	switch {
	case isSignedOut(err):
		sendEvent(w, signedOutEvent, "")
	case hasReason(err, failure.Forbidden) || hasReason(err, failure.NotFound):
		sendEvent(w, refusedEvent, v.explain(err).Detail)
	case err != nil:
		sendEvent(w, failedEvent, v.explain(err).Detail)
	}
}

// stream returns an error that waiting will not cure.
func (v *visit) stream(w http.ResponseWriter, show page) error {
	v.streamingSince = time.Now()
	var sent [sha256.Size]byte
	for connected := sendEvent(w, openedEvent, ""); connected; {
		select {
		case <-v.r.Context().Done():
			return nil
		case <-time.After(liveInterval):
		}
		if expires := v.session.TokenExpires(); !expires.IsZero() && time.Until(expires) < liveInterval {
			sendEvent(w, renewEvent, "")
			return nil
		}
		body, err := v.renderBody(show)
		switch digest := sha256.Sum256([]byte(body)); {
		case isSignedOut(err) || hasReason(err, failure.Forbidden):
			return err
		case err != nil:
			connected = sendEvent(w, failedEvent, v.explain(err).Detail)
		case digest == sent:
			connected = sendEvent(w, unchangedEvent, "")
		default:
			sent, connected = digest, sendEvent(w, changedEvent, body)
		}
	}
	return nil
}

func (v *visit) renderBody(show page) (string, error) {
	if err := v.streams.check(v.session.ID); err != nil {
		return "", err
	}
	shown, err := show(v)
	if err != nil {
		return "", err
	}
	var body strings.Builder
	err = mainPart(shown).Render(v.r.Context(), &body)
	return body.String(), err
}

// sendEvent reports whether the page is still there. As JSON, any text is one line.
func sendEvent(w http.ResponseWriter, event, text string) bool {
	connection := http.NewResponseController(w)
	_ = connection.SetWriteDeadline(time.Now().Add(time.Minute))
	_, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, encode(text))
	return err == nil && connection.Flush() == nil
}

// openStreams counts the streams, and checks all of their sessions with one query.
type openStreams struct {
	sessions *auth.Sessions

	mu        sync.Mutex
	open      map[string]*streamsOfSession
	count     int
	checkedAt time.Time
	checkErr  error
}

type streamsOfSession struct {
	count int
	ended bool
}

func (o *openStreams) add(session string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	own := o.open[session]
	if o.count >= maxStreams || own != nil && own.count >= maxStreamsOfSession {
		return failure.New(failure.RateLimited, "Too many pages are open: the limits are %d for a sign-in, and %d for a server.",
			maxStreamsOfSession, maxStreams)
	} else if own == nil {
		own = new(streamsOfSession)
		o.open[session] = own
	}
	own.count++
	o.count++
	return nil
}

func (o *openStreams) remove(session string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.count--
	if o.open[session].count--; o.open[session].count == 0 {
		delete(o.open, session)
	}
}

// check fails unless a session was still good within the last liveInterval.
func (o *openStreams) check(session string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.checkedAt) >= liveInterval {
		ctx, cancel := context.WithTimeout(context.Background(), partTimeout)
		defer cancel()
		var ended []string
		ended, o.checkErr = o.sessions.EndedAmong(ctx, slices.Collect(maps.Keys(o.open)))
		for _, id := range ended {
			o.open[id].ended = true
		}
		o.checkedAt = time.Now()
	}
	if o.open[session].ended {
		return auth.ErrSignedOut
	}
	return o.checkErr
}
