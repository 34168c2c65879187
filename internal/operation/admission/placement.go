package admission

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// place fills in the plan's management cluster. A file chooses one only for a new cluster, so that no old copy of it moves one back.
func (r Reviewer) place(ctx context.Context, db *postgres.DB, c postgres.Cluster, v *planner.Plan) (err error) {
	asked := v.Asked.ManagementCluster
	switch v.Management = c.Management; {
	case c.Management == "":
		v.Management, err = r.Place(ctx, db, v.Resolved.Organization, asked, v.Final.Objects)
		if err == nil && r.Management.Named(v.Management).LastStatus().State == resource.ManagementDown {
			v.Warnings = append(v.Warnings, "The management cluster "+v.Management+" does not answer, so the create will wait for it.")
		}
	case asked == "" || asked == c.Management:
	case asked == c.Spec.ManagementCluster:
		v.Warnings = append(v.Warnings, fmt.Sprintf("%s has been moved to the management cluster %s, and stays there. "+
			"Change managementCluster in its file to match.", c.Name, c.Management))
	default:
		err = refusePlacement("%s is in %s, and a file cannot move it; an operator does that with: slipway move %[1]s --to %[3]s",
			c.Name, c.Management, asked)
	}
	return err
}

func refusePlacement(format string, args ...any) error {
	var problems document.Problems
	problems.Add("managementCluster", format, args...)
	return failure.Refuse(problems)
}

// Place chooses the management cluster of a new cluster: the one that is asked for, else its organization's, else the one
// with the most room among those that serve its objects.
func (r Reviewer) Place(ctx context.Context, db *postgres.DB, organization, asked string, objects []*manifest.Object) (string, error) {
	all, err := db.ManagementClusters.List(ctx)
	if err != nil || len(all) == 1 && cmp.Or(asked, all[0].Name) == all[0].Name {
		return first(all).Name, err
	}
	if asked != "" {
		m := named(all, asked)
		if m.Name == "" {
			var names []string
			for _, m := range all {
				names = append(names, m.Name)
			}
			return "", refusePlacement("there is no management cluster %q%s", asked, document.Suggest(asked, names))
		} else if err := m.CheckOpen(); err != nil {
			return "", refusePlacement("%v", err)
		}
		return asked, nil
	}
	o, err := postgres.Optional(db.Organizations.Get(ctx, organization))
	if err != nil {
		return "", err
	} else if o == nil || o.ManagementCluster == "" {
		return r.roomiest(ctx, db, all, objects)
	}
	m := named(all, o.ManagementCluster)
	if m.Drain != nil {
		m = cmp.Or(named(all, m.Drain.To), m)
	}
	return m.Name, m.CheckOpen()
}

func first(all []postgres.ManagementCluster) postgres.ManagementCluster {
	return append(all, postgres.ManagementCluster{})[0]
}

func named(all []postgres.ManagementCluster, name string) postgres.ManagementCluster {
	return first(slices.DeleteFunc(slices.Clone(all), func(m postgres.ManagementCluster) bool { return m.Name != name }))
}

func (r Reviewer) roomiest(
	ctx context.Context, db *postgres.DB, all []postgres.ManagementCluster, objects []*manifest.Object,
) (string, error) {
	counts, err := db.ManagementClusters.CountClusters(ctx)
	if err != nil {
		return "", err
	}
	trouble := func(m postgres.ManagementCluster) int {
		return slices.Index([]resource.ManagementState{resource.ManagementUp, resource.ManagementSlow, resource.ManagementDown},
			r.Management.Named(m.Name).LastStatus().State)
	}
	slices.SortStableFunc(all, func(a, b postgres.ManagementCluster) int {
		return cmp.Or(trouble(a)-trouble(b), (b.Capacity-counts[b.Name])-(a.Capacity-counts[a.Name]))
	})
	var reasons []string
	var unanswered error
	for _, m := range all {
		if m.CheckOpen() != nil {
			reasons = append(reasons, m.Name+" takes no clusters")
			continue
		}
		lacking, err := lacks(ctx, r.Management.Named(m.Name), objects)
		if err == nil && lacking == "" {
			return m.Name, nil
		}
		reasons, unanswered = append(reasons, m.Name+" does not serve "+lacking), cmp.Or(unanswered, err)
	}
	return "", cmp.Or(unanswered, refusePlacement("no management cluster can take it: %s; install its provider with slipway init",
		strings.Join(reasons, "; ")))
}

// lacks first asks whether it answers. Its kinds are remembered, and it may have gone down since its last probe.
func lacks(ctx context.Context, m *registry.Connection, objects []*manifest.Object) (string, error) {
	if err := m.Ping(ctx); err != nil {
		return "", m.Down(ctx, err)
	}
	return m.Providers.Lacks(objects)
}
