// Package readyz asks Kubernetes API servers whether they are ready.
package readyz

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/platform/dialguard"
)

// timeout is all that a server that is switched off costs.
const timeout = 2 * time.Second

// client verifies no certificate, since it sends nothing and trusts the answer with nothing.
var client = &http.Client{
	Timeout:       timeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{
		DialContext: dialguard.Anywhere.Dial, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, IdleConnTimeout: 30 * time.Second,
	},
}

// Check fails unless the API server at HOST:PORT is ready.
func Check(ctx context.Context, server string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+server+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// Only a connection whose answer has been read is used again.
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, 1<<16))
	// An API that refuses anonymous requests is up all the same.
	if response.StatusCode >= http.StatusInternalServerError {
		return errors.New(response.Status)
	}
	return err
}

// Choose returns the server in use while that is among the servers and ready, and else one that is ready. If none
// is, it returns the one in use or the first. There must be at least one.
func Choose(ctx context.Context, inUse string, servers []string) string {
	if !slices.Contains(servers, inUse) {
		inUse = servers[0]
	}
	if len(servers) == 1 || Check(ctx, inUse) == nil {
		return inUse
	}
	for _, server := range servers {
		if server != inUse && Check(ctx, server) == nil {
			return server
		}
	}
	return inUse
}
