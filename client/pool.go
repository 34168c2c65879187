package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/slipway/slipway/internal/model/resource"
)

// PoolHosts lists the hosts of the organization's pool, by name.
func (c *Client) PoolHosts(ctx context.Context) iter.Seq2[PoolHost, error] {
	return list[PoolHost](ctx, c, nil, c.inOrganization("pool", "hosts")...)
}

// PoolJoinCommand issues or extends the pool's token, and returns the shell line that enrols a host with it.
func (c *Client) PoolJoinCommand(ctx context.Context, r PoolJoinRequest) (JoinCommand, error) {
	return call[JoinCommand](ctx, c, request{method: http.MethodPost, path: c.inOrganization("pool", "join-command"), body: r})
}

// LabelPoolHost sets and removes labels of a host in the pool.
func (c *Client) LabelPoolHost(ctx context.Context, host string, change LabelChange) (PoolHost, error) {
	return call[PoolHost](ctx, c, request{method: http.MethodPatch, path: c.inOrganization("pool", "hosts", host, "labels"), body: change})
}

// RemovePoolHost has a host that is not assigned leave the pool, and remove its agent.
func (c *Client) RemovePoolHost(ctx context.Context, host string) error {
	return c.remove(ctx, c.inOrganization("pool", "hosts", host)...)
}

// AssignHost starts to give a cluster a host from the pool. RemoveHost takes it back.
func (c *Client) AssignHost(ctx context.Context, name, host, role string, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{
		method: http.MethodPost, path: c.inCluster(name, "hosts", host, "assign"),
		body: resource.HostAssignment{Role: role}, options: options,
	})
}
