// Package gateway lets sites behind NAT, and kubectl, connect through the API. It holds the sites' tunnels, acts for
// their hosts in the management cluster, and passes connections and requests on to the clusters' APIs.
package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"

	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/platform/tunnel"
)

// A Gateway is one replica's.
type Gateway struct {
	*backend.Backend

	// running is nil until Start, and ends with the replica.
	running context.Context
	// address is where the other replicas reach this one.
	address string
	tunnels linkTable
	streams *admission.Slots

	upstreams  *lru.Cache
	connecting singleflight.Group

	openStreams *prometheus.GaugeVec
	refusals    *prometheus.CounterVec
}

// The reasons by which refusals are counted.
const (
	badCredential  = "credential"
	tooManyTunnels = "tunnels"
	tooManyStreams = "streams"
)

// New returns a gateway that takes no tunnel until it is started.
func New(b *backend.Backend) (*Gateway, error) {
	with := promauto.With(b.Telemetry.Registry)
	g := &Gateway{
		Backend: b, tunnels: newLinkTable(), streams: admission.NewSlots(b.Config.Gateway.Streams), upstreams: lru.New(1000),
		openStreams: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "slipway_gateway_streams", Help: "Connections and requests that this replica is passing on to clusters.",
		}, []string{"kind"}),
		refusals: with.NewCounterVec(prometheus.CounterOpts{
			Name: "slipway_gateway_refusals_total", Help: "Tunnels and streams that were refused, for their credential or at a limit.",
		}, []string{"reason"}),
	}
	for _, reason := range []string{badCredential, tooManyTunnels, tooManyStreams} {
		g.refusals.WithLabelValues(reason)
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "slipway_gateway_tunnels", Help: "Tunnels that this replica holds."},
		func() float64 { return float64(g.tunnels.open.Load()) })
	if _, err := b.Config.Gateway.CA(); err != nil {
		return nil, fmt.Errorf("gateway.ca-file: %w", err)
	}
	return g, nil
}

// Start has the gateway take tunnels until ctx ends, if the settings say so. It must come before the first request.
func (g *Gateway) Start(ctx context.Context) error {
	if !g.Config.Gateway.HasTunnels() {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", g.Config.Gateway.Listen)
	if err != nil {
		return fmt.Errorf("gateway.listen: %w", err)
	}
	server := &http.Server{Handler: http.HandlerFunc(g.serveProxy), ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 8 << 10}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return errors.Join(errors.New("gateway.listen: must name one address, at which the other replicas reach this one"),
			listener.Close())
	}
	if os.Getenv("GOGC") == "" {
		// Tunnels hold much memory and make little garbage, so Go's default, which lets the heap double, would only waste it.
		debug.SetGCPercent(40)
	}
	g.running, g.address = ctx, listener.Addr().String()
	go func() { _ = server.Serve(listener) }()
	go g.publish(ctx)
	slog.InfoContext(ctx, "taking tunnels", "url", g.Config.Gateway.URL, "address", g.address)
	return nil
}

// ServeHTTP serves what is below enrolment.GatewayPath: tunnels, and the requests of hosts that have yet to enrol.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch path := strings.TrimPrefix(r.URL.Path, enrolment.GatewayPath); {
	case g.running == nil:
		WriteStatus(w, apierrors.NewServiceUnavailable(management.ErrNoGateway.Error()))
	case path == tunnel.Path:
		g.serveTunnel(w, r)
	default:
		g.serveToken(w, r, path)
	}
}

// WriteStatus answers with an error in the form that Kubernetes' clients show.
func WriteStatus(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.ErrStatus
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}

// Status returns an error for WriteStatus.
func Status(code int, format string, args ...any) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: int32(code), Message: fmt.Sprintf(format, args...),
		Reason: metav1.StatusReason(strings.ReplaceAll(http.StatusText(code), " ", "")),
	}}
}

// climbs reports whether a path could lead out of the one that a server's address has, to another cluster behind the same proxy.
func climbs(path string) bool { return slices.Contains(strings.Split(path, "/"), "..") }
