package backend

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slipway/slipway/internal/redact"
)

// Probes serves /healthz, /readyz and /metrics.
type Probes struct {
	Backend *Backend
	// Started is set once the process has all that it waited for, and unset when it begins to stop.
	Started atomic.Bool
}

// Register adds the routes.
func (p *Probes) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", p.ready)
	mux.Handle("GET /metrics", p.Backend.Telemetry.Handler())
}

// ready needs no token, so it names what is down and leaves the reason to the log.
func (p *Probes) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
	defer cancel()
	var down []string
	for _, check := range p.Backend.Checks() {
		if err := check.Run(ctx); err != nil {
			down = append(down, check.Name)
			slog.WarnContext(ctx, "not ready", "dependency", check.Name, "reason", redact.Text(err.Error()))
		}
	}
	switch {
	case len(down) > 0:
		http.Error(w, "waiting for: "+strings.Join(down, ", "), http.StatusServiceUnavailable)
	case !p.Started.Load():
		http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ok")
	}
}
