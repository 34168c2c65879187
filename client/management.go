package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/slipway/slipway/internal/model/resource"
)

func inManagement(segments ...string) []string {
	return append([]string{"v1", "management-clusters"}, segments...)
}

// ManagementClusters lists them by name, with how each answers. It is for operators, as are all calls about management clusters.
func (c *Client) ManagementClusters(ctx context.Context) iter.Seq2[ManagementCluster, error] {
	return list[ManagementCluster](ctx, c, nil, inManagement()...)
}

// ManagementCluster returns one.
func (c *Client) ManagementCluster(ctx context.Context, name string) (ManagementCluster, error) {
	return get[ManagementCluster](ctx, c, inManagement(name)...)
}

// SetManagementCluster registers a Kubernetes cluster that has Cluster API, or changes its registration.
func (c *Client) SetManagementCluster(ctx context.Context, name string, r Registration) (ManagementCluster, error) {
	return call[ManagementCluster](ctx, c, request{method: http.MethodPut, path: inManagement(name), body: r})
}

// RemoveManagementCluster forgets one that has no clusters. What is installed in it stays.
func (c *Client) RemoveManagementCluster(ctx context.Context, name string) error {
	return c.remove(ctx, inManagement(name)...)
}

// DrainManagementCluster starts to move all that one has to another. It takes no new clusters until it is uncordoned.
func (c *Client) DrainManagementCluster(ctx context.Context, name, to string) (ManagementCluster, error) {
	return call[ManagementCluster](ctx, c, request{
		method: http.MethodPost, path: inManagement(name, "drain"), body: resource.MoveRequest{To: to},
	})
}

// WaitForDrain follows the drain that DrainManagementCluster has returned, until it has ended. The result has no Drain if the
// management cluster was uncordoned meanwhile. progress is as for Wait.
func (c *Client) WaitForDrain(
	ctx context.Context, m ManagementCluster, progress func(ManagementCluster, error),
) (ManagementCluster, error) {
	begun := false
	return poll(ctx, m, func() (ManagementCluster, error) {
		now, err := c.ManagementCluster(ctx, m.Name)
		// Until a worker has begun it, the record shows an earlier drain, or none.
		if begun = begun || m.Drain == nil || now.Drain != nil && now.Drain.RunID == m.Drain.RunID; !begun {
			now.Drain = m.Drain
		}
		return now, err
	}, progress, func(now ManagementCluster) bool { return now.Drain == nil || now.Drain.State != Running })
}

// UncordonManagementCluster stops any drain, and lets a management cluster take clusters again.
func (c *Client) UncordonManagementCluster(ctx context.Context, name string) error {
	return c.remove(ctx, inManagement(name, "drain")...)
}

// MoveCluster starts to take a cluster, with its secrets and its hosts, to another management cluster.
func (c *Client) MoveCluster(ctx context.Context, name, to string, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{
		method: http.MethodPost, path: c.inCluster(name, "move"), body: resource.MoveRequest{To: to}, options: options,
	})
}

// PlanAdoption says what AdoptCluster would make of a cluster, and changes nothing.
func (c *Client) PlanAdoption(ctx context.Context, a Adoption) (AdoptionPlan, error) {
	return call[AdoptionPlan](ctx, c, request{method: http.MethodPost, path: c.inOrganization("clusters:plan-adoption"), body: a})
}

// AdoptCluster starts to take over a cluster that plain Cluster API has made.
func (c *Client) AdoptCluster(ctx context.Context, a Adoption, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{method: http.MethodPost, path: c.inOrganization("clusters:adopt"), body: a, options: options})
}

// ReleaseCluster starts to let a cluster go. It runs on under plain Cluster API, and Slipway forgets it.
func (c *Client) ReleaseCluster(ctx context.Context, name string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "release")
}
