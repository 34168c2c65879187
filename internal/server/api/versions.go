package api

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/admission"
)

type versionsQuery struct {
	Template string `query:"template" default:"hosts" maxLength:"100"`
}

func (s *Server) versionRoutes() {
	handle(s, route{
		method: http.MethodGet, path: "/v1/versions", id: "listVersions", role: resource.Viewer,
		summary: "List the Kubernetes versions that a template offers, with their ends of life",
	}, func(ctx context.Context, in *versionsQuery) (*body[resource.Versions], error) {
		return ok(s.listVersions(ctx, in.Template))
	})
}

func (s *Server) listVersions(ctx context.Context, name string) (resource.Versions, error) {
	t, err := s.findTemplate(ctx, name)
	if err != nil {
		return resource.Versions{}, err
	}
	reading, err := s.published(ctx, t)
	offered := cluster.Offered(t.Releases, reading.Published)
	out := resource.Versions{Template: name, Source: reading.Source, CheckedAt: reading.CheckedAt, Default: cluster.NewestOf(offered, "")}
	if reading.Error != "" && len(reading.Versions) > 0 {
		out.Warning = "The mirror could not be read, so these are the versions that were last known: " + reading.Error
	} else if reading.Error != "" {
		out.Warning = "The mirror could not be read, so these versions are assumed. A file can name any exact version, " +
			"and an operator can list others in the setting versions. The cause: " + reading.Error
	}
	versions := slices.Concat(slices.Collect(maps.Values(offered.Channels))...)
	if len(t.Channels) == 0 {
		for _, m := range kubeversion.Minors {
			versions = append(versions, m.Name)
		}
	}
	for _, version := range versions {
		if m, _ := kubeversion.Of(version); !slices.ContainsFunc(out.Items, func(item resource.MinorVersion) bool {
			return item.Minor == m.Name
		}) {
			out.Items = append(out.Items, describeMinor(m, offered, t))
		}
	}
	slices.SortFunc(out.Items, func(a, b resource.MinorVersion) int { return cluster.CompareVersions(b.Minor, a.Minor) })
	return out, err
}

func describeMinor(m kubeversion.Minor, offered cluster.Releases, t catalog.Template) resource.MinorVersion {
	item := resource.MinorVersion{
		Minor: m.Name, Newest: cluster.NewestOf(offered, m.Name), EndOfLife: m.Date(), Support: kubeversion.SupportOf(m.Name, time.Now()),
	}
	if item.Deprecation = t.Deprecation(cmp.Or(item.Newest, m.Name)); t.Provider == cluster.HostsProvider {
		item.Containerd = m.Containerd
	}
	return item
}

// published reads the mirror of a template that lists no versions of its own.
func (s *Server) published(ctx context.Context, t catalog.Template) (admission.Reading, error) {
	if len(t.Channels) > 0 {
		return admission.Reading{Published: cluster.Published{Source: "the template " + t.Name}}, nil
	}
	return s.Reviewer.Versions.Current(ctx, s.DB, admission.MirrorOf(cluster.Spec{}, t))
}
