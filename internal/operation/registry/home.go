package registry

import (
	"context"
	"errors"
	"net/http"
	"slices"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// ErrHomeMoving is that of a change to the secrets or the pools while those are being copied to another management cluster.
var ErrHomeMoving = errors.New("the secrets and the pools of hosts are moving to another management cluster; try again in a minute")

func homeAmong(records []postgres.ManagementCluster) postgres.ManagementCluster {
	return records[max(slices.IndexFunc(records, func(m postgres.ManagementCluster) bool { return m.Home }), 0)]
}

// HomeNow returns the one that is the home.
func (r *Registry) HomeNow(ctx context.Context) (*Connection, error) {
	records, err := r.Records(ctx)
	if err != nil {
		return nil, err
	}
	return r.Named(homeAmong(records).Name), nil
}

// home is the transport of Registry.Home.
type home struct{ *Registry }

func (h home) server(ctx context.Context) (hosts.Server, error) {
	m, err := h.HomeNow(ctx)
	if err != nil {
		return hosts.Server{}, err
	}
	return m.hostsServer(ctx)
}

// RoundTrip fails a change that a move of the home may have missed, even if it has been made.
func (h home) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	m, err := h.HomeNow(ctx)
	if err != nil {
		return nil, err
	} else if request.Method == http.MethodGet || !h.Several(ctx) {
		return m.RoundTrip(request)
	}
	if err := h.checkWritable(ctx, m); err != nil {
		return nil, err
	}
	response, err := m.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if err := h.checkWritable(ctx, m); err != nil {
		return nil, errors.Join(err, response.Body.Close())
	}
	return response, nil
}

func (h home) checkWritable(ctx context.Context, m *Connection) error {
	// The caller may be in a transaction, and so must not wait long for a second connection.
	ctx, cancel := context.WithTimeout(ctx, recordsTimeout)
	defer cancel()
	records, err := h.Refresh(ctx)
	if err != nil {
		return err
	}
	if now := homeAmong(records); now.Name != m.Name || now.Frozen {
		return ErrHomeMoving
	}
	return nil
}
