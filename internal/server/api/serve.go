package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"github.com/slipway/slipway/internal/platform/version"
)

// stopGrace is how long requests that are under way get to finish.
const stopGrace = 20 * time.Second

// Serve answers requests until ctx ends, and then lets those under way finish. It listens at once,
// so that probes can say what it is waiting for.
func (s *Server) Serve(ctx context.Context) error {
	settings := s.Config.API
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen)
	if err != nil {
		return fmt.Errorf("api.listen: %w", err)
	}
	defer listener.Close()
	if settings.CertFile != "" {
		certificate, err := certwatcher.New(settings.CertFile, settings.KeyFile)
		if err != nil {
			return fmt.Errorf("api.cert-file: %w", err)
		}
		go func() { _ = certificate.Start(ctx) }()
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: certificate.GetCertificate, MinVersion: tls.VersionTLS12})
	}
	if err := s.gateway.Start(ctx); err != nil {
		return err
	}
	s.stopping = ctx
	server := &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	server.RegisterOnShutdown(s.console.Stop)
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()

	if s.Prepare(ctx) == nil {
		s.Probes.Started.Store(true)
		slog.InfoContext(ctx, "serving", "version", version.Version, "address", listener.Addr().String())
	}
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.Probes.Started.Store(false)
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	return errors.Join(err, server.Shutdown(stopping))
}
