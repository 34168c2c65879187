package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
)

// Hosts returns a cluster's own hosts, and its roles.
func (c *Client) Hosts(ctx context.Context, name string) (Hosts, error) {
	return get[Hosts](ctx, c, c.inCluster(name, "hosts")...)
}

// IssueBootstrapToken starts to issue or renew a role's bootstrap token.
func (c *Client) IssueBootstrapToken(ctx context.Context, name string, r BootstrapTokenRequest, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{
		method: http.MethodPost, path: c.inCluster(name, "bootstrap-kubeconfig"), body: r, options: options,
	})
}

// JoinCommand returns the shell line that enrols a host with the role's live token.
func (c *Client) JoinCommand(ctx context.Context, name, role string) (JoinCommand, error) {
	return call[JoinCommand](ctx, c, request{
		method: http.MethodGet, path: c.inCluster(name, "join-command"), query: url.Values{"role": {role}},
	})
}

// RemoveHost starts to drain, wipe and forget a host. With force it does not wait for one that is dead.
func (c *Client) RemoveHost(ctx context.Context, name, host string, force bool, options ...Option) (Operation, error) {
	query := url.Values{"force": {strconv.FormatBool(force)}}
	return call[Operation](ctx, c, request{
		method: http.MethodDelete, path: c.inCluster(name, "hosts", host), query: query, options: options,
	})
}

// ReplaceHost starts to move a host's machine to a spare.
func (c *Client) ReplaceHost(ctx context.Context, name, host string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "hosts", host, "replace")
}

// ReinstateHost lets a host that was set aside be used again.
func (c *Client) ReinstateHost(ctx context.Context, name, host string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "hosts", host, "reinstate")
}

// DrainHost starts to evict a host's pods. The host is not repaired until UncordonHost.
func (c *Client) DrainHost(ctx context.Context, name, host string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "hosts", host, "drain")
}

// UncordonHost starts to put a drained host back into service.
func (c *Client) UncordonHost(ctx context.Context, name, host string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "hosts", host, "uncordon")
}

// RebootHost starts to drain and reboot a host. The operation ends when its node is Ready again.
func (c *Client) RebootHost(ctx context.Context, name, host string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "hosts", host, "reboot")
}

// RebootRole is RebootHost for each host of a pool or of the control plane, one after another.
func (c *Client) RebootRole(ctx context.Context, name, role string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "roles", role, "reboot")
}

// HostPolicy returns what the cluster's hosts are checked against: the spec of its
// SlipwayHostPolicy, in JSON.
func (c *Client) HostPolicy(ctx context.Context, name string) ([]byte, error) {
	return c.send(ctx, request{method: http.MethodGet, path: c.inCluster(name, "host-settings")})
}

// Agent returns the agent's binary for Linux on amd64 or arm64.
func (c *Client) Agent(ctx context.Context, architecture string) ([]byte, error) {
	return c.send(ctx, request{method: http.MethodGet, path: []string{"agent", architecture}})
}
