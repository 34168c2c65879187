package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// A Filter selects clusters. The zero filter selects all of the organization's but the deleted.
type Filter struct {
	Status            Status
	Labels            map[string]string
	CloudAccount      string
	ManagementCluster string
	// Health is a HealthState, or unhealthy, disconnected, drifted or attention. Version is an exact or a minor one.
	Health, Version string
	// Search is part of a name, a display name or a label. Sort is name, health, version or age.
	Search, Sort string
	// AllOrganizations is for operators.
	AllOrganizations bool
}

// Clusters lists clusters, by name unless the filter says.
func (c *Client) Clusters(ctx context.Context, f Filter) iter.Seq2[Cluster, error] {
	query := url.Values{"status": {string(f.Status)}, "cloudAccount": {f.CloudAccount}, "limit": {"500"}}
	query["health"], query["version"] = []string{f.Health}, []string{f.Version}
	query["search"], query["sort"] = []string{f.Search}, []string{f.Sort}
	if f.ManagementCluster != "" {
		query.Set("managementCluster", f.ManagementCluster)
	}
	for key, value := range f.Labels {
		query.Add("label", key+"="+value)
	}
	if f.AllOrganizations {
		return list[Cluster](ctx, c, query, "v1", "clusters")
	}
	return list[Cluster](ctx, c, query, c.inOrganization("clusters")...)
}

// Cluster returns one, with its latest operation.
func (c *Client) Cluster(ctx context.Context, name string) (Cluster, error) {
	return get[Cluster](ctx, c, c.inCluster(name)...)
}

// CreateCluster starts to build a cluster.
func (c *Client) CreateCluster(ctx context.Context, spec Spec, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{
		method: http.MethodPost, path: c.In(spec.Organization).inOrganization("clusters"), body: spec, options: options,
	})
}

// UpdateCluster gives a cluster a new file. With the file that it has, it resumes an operation that
// failed, or corrects drift.
func (c *Client) UpdateCluster(ctx context.Context, spec Spec, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{
		method: http.MethodPut, path: c.In(spec.Organization).inCluster(spec.Name), body: spec, options: options,
	})
}

// PatchCluster changes a cluster's file with a JSON merge patch.
func (c *Client) PatchCluster(ctx context.Context, name string, patch json.RawMessage, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{method: http.MethodPatch, path: c.inCluster(name), body: patch, options: options})
}

// Plan says what creating or updating a cluster with this file would do, and changes nothing.
func (c *Client) Plan(ctx context.Context, spec Spec) (Plan, error) {
	return call[Plan](ctx, c, request{method: http.MethodPost, path: c.In(spec.Organization).inOrganization("clusters:plan"), body: spec})
}

// ImportCluster starts to take on a cluster that exists.
func (c *Client) ImportCluster(ctx context.Context, in Import, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{method: http.MethodPost, path: c.inOrganization("clusters:import"), body: in, options: options})
}

// Deletion says how a cluster is deleted.
type Deletion struct {
	// Force gets past what is stuck, and never past a protection.
	Force bool
	// DeleteWorkloads allows the delete while Helm releases remain that Slipway did not install.
	DeleteWorkloads bool
}

func (d Deletion) query() url.Values {
	return url.Values{"force": {strconv.FormatBool(d.Force)}, "deleteWorkloads": {strconv.FormatBool(d.DeleteWorkloads)}}
}

// DeleteCluster starts to delete a cluster, or to forget an imported one.
func (c *Client) DeleteCluster(ctx context.Context, name string, d Deletion, options ...Option) (Operation, error) {
	return call[Operation](ctx, c, request{method: http.MethodDelete, path: c.inCluster(name), query: d.query(), options: options})
}

// PlanDelete says what DeleteCluster would remove, or why it would be refused.
func (c *Client) PlanDelete(ctx context.Context, name string, d Deletion) (DeletePlan, error) {
	return call[DeletePlan](ctx, c, request{method: http.MethodGet, path: c.inCluster(name, "delete-plan"), query: d.query()})
}

func (c *Client) command(ctx context.Context, options []Option, name string, segments ...string) (Operation, error) {
	return call[Operation](ctx, c, request{method: http.MethodPost, path: c.inCluster(name, segments...), options: options})
}

// Retry starts again the kind of operation that left the cluster in an error.
func (c *Client) Retry(ctx context.Context, name string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "retry")
}

// Install lets a create with install: manual go on, and returns that create.
func (c *Client) Install(ctx context.Context, name string) (Operation, error) {
	return c.command(ctx, nil, name, "install")
}

// Pause stops Cluster API from reconciling a cluster.
func (c *Client) Pause(ctx context.Context, name string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "pause")
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, name string, options ...Option) (Operation, error) {
	return c.command(ctx, options, name, "resume")
}

// Kubeconfig returns a short-lived one. With no role it has the caller's, and with no ttl the server's default.
func (c *Client) Kubeconfig(ctx context.Context, name string, role Access, ttl time.Duration) ([]byte, error) {
	query := url.Values{"role": {string(role)}}
	if ttl != 0 {
		query.Set("ttl", ttl.String())
	}
	return c.send(ctx, request{method: http.MethodGet, path: c.inCluster(name, "kubeconfig"), query: query})
}

// GatewayKubeconfig returns one that has no secret. It goes through Slipway, and runs the CLI for its user's own token.
func (c *Client) GatewayKubeconfig(ctx context.Context, name string) ([]byte, error) {
	return c.send(ctx, request{method: http.MethodGet, path: c.inCluster(name, "kubeconfig"), query: url.Values{"gateway": {"true"}}})
}

// ImportManifest returns what to apply in a cluster that is imported through the gateway. It holds a credential.
func (c *Client) ImportManifest(ctx context.Context, name string) ([]byte, error) {
	return c.send(ctx, request{method: http.MethodGet, path: c.inCluster(name, "import-manifest")})
}

// SiteValues returns the resolved values of the cluster's revision, in YAML.
func (c *Client) SiteValues(ctx context.Context, name string) ([]byte, error) {
	return c.send(ctx, request{method: http.MethodGet, path: c.inCluster(name, "site-values")})
}

// Diagnose returns the cluster's machines and hosts as a tree, and what blocks it.
func (c *Client) Diagnose(ctx context.Context, name string) (Diagnosis, error) {
	return get[Diagnosis](ctx, c, c.inCluster(name, "diagnosis")...)
}

// SupportBundle returns a tar.gz of conditions, events, logs and histories, with no secret in it.
func (c *Client) SupportBundle(ctx context.Context, name string) ([]byte, error) {
	return c.send(ctx, request{method: http.MethodGet, path: c.inCluster(name, "support-bundle")})
}
