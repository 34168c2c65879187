package api

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeversion"
	"github.com/slipway/slipway/internal/model/resource"
)

const (
	maxFreezes      = 100
	maxFreezeReason = 200
)

func (s *Server) fleetRoutes() {
	handle(s, route{
		method: http.MethodGet, path: organizationPath + "/fleet", id: "getFleet", role: resource.Viewer,
		summary: "Count the clusters by version, and those that need attention",
	}, func(ctx context.Context, in *InOrganization) (*body[resource.Fleet], error) {
		return ok(s.fleet(ctx, in.Org))
	})
	handle(s, route{
		method: http.MethodGet, path: "/v1/fleet", id: "getWholeFleet", role: resource.Operator,
		summary: "Count the clusters of all organizations",
	}, func(ctx context.Context, _ *struct{}) (*body[resource.Fleet], error) { return ok(s.fleet(ctx, "")) })

	const freezes = organizationPath + "/freezes"
	handle(s, route{method: http.MethodGet, path: freezes, id: "listFreezes", role: resource.Viewer, summary: "List freezes"},
		func(ctx context.Context, in *InOrganization) (*body[resource.Page[resource.Freeze]], error) {
			return whole(s.DB.Freezes.List(ctx, in.Org))
		})
	handle(s, route{
		method: http.MethodPut, path: freezes + "/{name}", id: "setFreeze", role: resource.Admin,
		summary: "Declare or change a freeze", takes: reflect.TypeFor[resource.Freeze](),
	}, s.setFreeze)
	handle(s, route{
		method: http.MethodDelete, path: freezes + "/{name}", id: "deleteFreeze", role: resource.Admin, summary: "Lift a freeze",
	}, func(ctx context.Context, in *Named) (*struct{}, error) {
		return nil, orNotFound(s.DB.Freezes.Delete(ctx, in.Org, in.Name), "freeze", in.Name)
	})
}

func (s *Server) fleet(ctx context.Context, organization string) (resource.Fleet, error) {
	counts, err := s.DB.Clusters.CountFleet(ctx, organization)
	f := resource.Fleet{Versions: []resource.FleetVersion{}}
	for _, c := range counts {
		f.Clusters, f.Unhealthy, f.Disconnected = f.Clusters+c.Clusters, f.Unhealthy+c.Unhealthy, f.Disconnected+c.Disconnected
		f.Drifted, f.WithoutRecentBackup = f.Drifted+c.Drifted, f.WithoutRecentBackup+c.WithoutRecentBackup
		version := resource.FleetVersion{Version: c.Version, Clusters: c.Clusters}
		if minor, _ := kubeversion.Of(c.Version); c.Version != "" {
			version.EndOfLife, version.Support = minor.Date(), kubeversion.SupportOf(c.Version, time.Now())
		}
		if f.Versions = append(f.Versions, version); version.Support == kubeversion.Ending {
			f.NearEndOfLife += c.Clusters
		} else if version.Support == kubeversion.Ended {
			f.PastEndOfLife += c.Clusters
		}
	}
	slices.SortFunc(f.Versions, func(a, b resource.FleetVersion) int { return cluster.CompareVersions(b.Version, a.Version) })
	return f, err
}

func (s *Server) setFreeze(ctx context.Context, in *namedBody) (*body[resource.Freeze], error) {
	f, problems := document.Decode[resource.Freeze](in.RawBody)
	nameFromPath(&problems, in.Name, &f.Name)
	from, until := time.Now(), parseMoment("until", f.Until, &problems)
	if f.From != "" {
		from = parseMoment("from", f.From, &problems)
	}
	if len(problems) == 0 && (!until.After(from) || until.Before(time.Now())) {
		problems.Add("until", "must be in the future, and after from. A date means the start of that day, in UTC")
	}
	if len(f.Reason) > maxFreezeReason || strings.ContainsFunc(f.Reason, cluster.BreaksLine) {
		problems.Add("reason", "must be one line of up to %d bytes", maxFreezeReason)
	}
	others, err := s.DB.Freezes.List(ctx, in.Org)
	if err != nil {
		return nil, err
	} else if len(slices.DeleteFunc(others, func(other resource.Freeze) bool { return other.Name == f.Name })) >= maxFreezes {
		problems.Add("name", "an organization can have %d freezes; delete those that are over", maxFreezes)
	}
	if len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	note(ctx, "from "+from.UTC().Format(time.RFC3339)+" until "+until.UTC().Format(time.RFC3339))
	return ok(f, s.DB.Freezes.Save(ctx, in.Org, f, from, until))
}

func parseMoment(field, text string, problems *document.Problems) time.Time {
	moment, err := resource.ParseMoment(text)
	if err != nil {
		problems.Add(field, "%.40q must be a date such as 2027-12-20, or a time such as 2027-12-20T18:00:00+01:00", text)
	}
	return moment
}
