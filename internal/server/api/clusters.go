package api

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	organizationPath = "/v1/orgs/{org}"
	clustersPath     = organizationPath + "/clusters"
	clusterPath      = clustersPath + "/{name}"
)

// InOrganization is the path of an organization. Like the other parts of inputs, it is exported
// only so that huma can set its fields.
type InOrganization struct {
	Org string `path:"org"`
}

// Named is the path of something that an organization has.
type Named struct {
	Org  string `path:"org"`
	Name string `path:"name"`
}

func (n Named) target() contract.Target { return contract.Target{Name: n.Name, Organization: n.Org} }

// Paging asks for one page.
type Paging struct {
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	Cursor string `query:"cursor" maxLength:"400" doc:"The last page's next."`
}

// after returns the key that the page begins after.
func (p Paging) after() (string, error) {
	key, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil || strings.ContainsFunc(string(key), func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", invalid("cursor", "must be the value of next in an earlier page")
	}
	return string(key), nil
}

// paged makes a page of up to one item more than its limit.
func paged[T any](items []T, p Paging, key func(T) string) resource.Page[T] {
	page := resource.Page[T]{Items: append([]T{}, items[:min(len(items), p.Limit)]...)}
	if len(items) > p.Limit {
		page.Next = base64.RawURLEncoding.EncodeToString([]byte(key(items[p.Limit-1])))
	}
	return page
}

// Filter selects clusters.
type Filter struct {
	Paging

	Status            string   `query:"status" doc:"Default: all but DELETED."`
	Labels            []string `query:"label,explode" doc:"KEY=VALUE. All must match."`
	CloudAccount      string   `query:"cloudAccount" pattern:"^[a-z0-9-]*$"`
	Health            string   `query:"health" doc:"healthy, degraded, unreachable, unknown, unhealthy (degraded or unreachable), disconnected, drifted, or attention for all that need it."`
	Version           string   `query:"version" doc:"The oldest that the cluster runs: an exact version, or a minor one."`
	ManagementCluster string   `query:"managementCluster" pattern:"^[a-z0-9-]*$"`
	Search            string   `query:"search" maxLength:"200" doc:"Part of the name, of the display name or of a label, in either case."`
	Sort              string   `query:"sort" doc:"name, health (the worst first), version (the oldest first) or age (the newest first). Default: name."`
}

type clusterAnswer struct {
	ETag string `header:"ETag"`
	Body resource.Cluster
}

func (s *Server) clusterRoutes() {
	handle(s, route{
		method: http.MethodGet, path: "/v1/clusters", id: "listAllClusters", role: resource.Operator,
		summary: "List the clusters of all organizations",
	}, func(ctx context.Context, in *Filter) (*body[resource.Page[resource.Cluster]], error) {
		return ok(s.listClusters(ctx, "", *in))
	})
	handle(s, route{method: http.MethodGet, path: clustersPath, id: "listClusters", summary: "List clusters", role: resource.Viewer},
		func(ctx context.Context, in *struct {
			InOrganization
			Filter
		},
		) (*body[resource.Page[resource.Cluster]], error) {
			return ok(s.listClusters(ctx, in.Org, in.Filter))
		})
	handle(s, route{method: http.MethodGet, path: clusterPath, id: "getCluster", summary: "Get a cluster", role: resource.Viewer},
		s.getCluster)
}

// find returns the cluster that has a name now.
func (s *Server) find(ctx context.Context, in Named) (postgres.Cluster, error) {
	if cluster.ValidateName("", in.Name) == nil {
		if c, err := s.DB.Clusters.Named(ctx, in.Org, in.Name); !errors.Is(err, postgres.ErrNotFound) {
			return c, err
		}
	}
	return postgres.Cluster{}, failure.New(failure.NotFound, "the organization %s has no cluster %.60q; see slipway list", in.Org, in.Name)
}

func (s *Server) getCluster(ctx context.Context, in *Named) (*clusterAnswer, error) {
	c, err := s.find(ctx, *in)
	if err != nil {
		return nil, err
	}
	op, err := s.DB.Operations.Get(ctx, c.LastOperation)
	if err != nil {
		return nil, err
	}
	out := s.describeClusters(ctx, c)[0]
	out.Operation, out.Health.CA = new(s.describeOperation(ctx, op)), c.Health.CA
	for _, a := range c.Resolved.Addons {
		chart := cmp.Or(a.Helm, new(cluster.Chart))
		out.Addons = append(out.Addons, resource.ClusterAddon{
			Name: a.Name, Chart: chart.Chart, Version: chart.Version, FromTemplate: slices.Contains(c.Resolved.TemplateAddons, a.Name),
		})
	}
	return &clusterAnswer{ETag: out.ETag, Body: out}, nil
}

var versionNumbers = regexp.MustCompile(postgres.VersionNumbers)

func (s *Server) listClusters(ctx context.Context, organization string, in Filter) (resource.Page[resource.Cluster], error) {
	var none resource.Page[resource.Cluster]
	filter := postgres.ClusterFilter{
		Organization: organization, Status: cluster.Status(strings.ToUpper(in.Status)), CloudAccount: in.CloudAccount, Limit: in.Limit + 1,
		Health: strings.ToLower(in.Health), Version: in.Version, Search: in.Search, Sort: in.Sort, Management: in.ManagementCluster,
	}
	if _, known := postgres.ClusterOrders[in.Sort]; in.Sort != "" && !known {
		return none, invalid("sort", "%q is not an order%s", in.Sort,
			document.Suggest(in.Sort, slices.Sorted(maps.Keys(postgres.ClusterOrders))))
	}
	if filter.Health != "" && postgres.HealthFilters[filter.Health] == "" {
		return none, invalid("health", "%q is not a health%s", in.Health,
			document.Suggest(in.Health, slices.Sorted(maps.Keys(postgres.HealthFilters))))
	}
	if in.Version != "" && !cluster.IsVersion(in.Version) {
		return none, invalid("version", "%q is not a version such as v1.34.3 or 1.34", in.Version)
	}
	if filter.Status != "" && !slices.Contains(cluster.Statuses, filter.Status) {
		return none, invalid("status", "%q is not a status%s", in.Status,
			document.Suggest(in.Status, strings.Fields(strings.Trim(fmt.Sprint(cluster.Statuses), "[]"))))
	}
	var err error
	if filter.Labels, err = labels.ConvertSelectorToLabelsMap(strings.Join(in.Labels, ",")); err != nil {
		return none, invalid("label", "must be KEY=VALUE, as labels are spelled")
	}
	after, err := in.after()
	if err != nil {
		return none, err
	}
	place := strings.Split(after+"/////", "/")
	filter.After = postgres.Cursor{
		Organization: place[0], Name: place[1], ID: place[2], Status: place[3], Health: place[4], Version: place[5],
	}
	clusters, err := s.DB.Clusters.List(ctx, filter)
	if err == nil && len(clusters) == 0 && filter.Management != "" {
		// A mistyped name must not pass for a management cluster that is empty.
		_, err = s.findManagement(ctx, filter.Management)
	}
	return paged(s.describeClusters(ctx, clusters...), in.Paging, func(c resource.Cluster) string {
		version := versionNumbers.FindString(cmp.Or(c.RunningVersion, c.Version))
		return strings.Join([]string{c.Organization, c.Name, c.ID, string(c.Status), string(c.Health.State), version}, "/")
	}), err
}

func (s *Server) describeClusters(ctx context.Context, clusters ...postgres.Cluster) []resource.Cluster {
	releases := map[string]cluster.Releases{}
	described := make([]resource.Cluster, len(clusters))
	for i, c := range clusters {
		r := c.Resolved
		offer := r.Template + " " + r.Hosts.Mirror
		if _, known := releases[offer]; !known && !r.Imported {
			releases[offer] = s.Reviewer.ReleasesOf(ctx, s.DB, r)
		}
		running := cmp.Or(c.Health.OldestVersion, c.Health.Version)
		oldest := cmp.Or(running, r.Version)
		described[i] = resource.Cluster{
			ID: c.ID, Name: c.Name, Organization: c.Organization, Status: c.Status, Labels: c.Spec.Labels,
			Imported: r.Imported, Gateway: r.Gateway(), OwnHosts: r.OwnHosts(), Paused: c.Paused,
			Template: r.Template, Version: cmp.Or(r.Version, c.Health.Version),
			RunningVersion: running, DisplayName: c.Spec.DisplayName, NewerVersion: releases[offer].Newer(r.Version, r.Channel),
			Deprecation: cmp.Or(releases[offer].Deprecation(r.Version), kubeversion.Notice(oldest, time.Now())),
			Network:     r.Network, Interface: r.Hosts.Interface, Health: c.Health, Backup: c.BackupStatus(time.Now()),
			Spec: c.Spec, ETag: c.ETag(), Revision: c.Revision, Repository: c.Repository,
			ManagementCluster: c.Management, Namespace: c.Ref().Namespace(),
			CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt, DeletedAt: c.DeletedAt,
		}
		if minor, _ := kubeversion.Of(oldest); oldest != "" && c.DeletedAt == nil {
			described[i].EndOfLife, described[i].Support = minor.Date(), kubeversion.SupportOf(oldest, time.Now())
		}
		health := &described[i].Health
		if warning := backupWarning(described[i].Backup); warning != "" && !cluster.DeleteBegun(c.Status) {
			health.Warnings = append(health.Warnings, warning)
		}
		if health.CA = ""; cluster.DeleteBegun(c.Status) && health.State != resource.Unknown {
			health.State, health.Since, health.Drift = resource.Unknown, health.CheckedAt, nil
			health.Message = "a cluster is not checked once its delete has begun"
		}
	}
	return described
}
