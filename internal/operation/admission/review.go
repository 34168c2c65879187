// Package admission checks a request against the running installation: its templates, secrets and clusters.
package admission

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/render"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/operation/locations"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A Reviewer checks requests against a running installation.
type Reviewer struct {
	Catalog    *catalog.Catalog
	Management *registry.Registry
	Inspector  inspect.Inspector
	Versions   Versions
	Locations  locations.Locations
	// Guard limits where imported clusters and charts may be.
	Guard dialguard.Guard
}

// Template returns the latest revision of a template. One that was stored through the API comes
// before a file of the same name.
func (r Reviewer) Template(ctx context.Context, db *postgres.DB, name string) (catalog.Template, error) {
	t, err := db.Templates.Get(ctx, name)
	if errors.Is(err, postgres.ErrNotFound) {
		return r.Catalog.Get(name)
	}
	return r.Catalog.WithDefaults(t), err
}

// TemplateNames lists every template.
func (r Reviewer) TemplateNames(ctx context.Context, db *postgres.DB) ([]string, error) {
	stored, err := db.Templates.Names(ctx)
	return slices.Compact(slices.Sorted(slices.Values(append(stored, r.Catalog.Names()...)))), err
}

// Review evaluates a file for a cluster. c has only its ID if the cluster is new. A file that cannot be
// taken gives a *failure.Error with every problem.
func (r Reviewer) Review(
	ctx context.Context, db *postgres.DB, spec cluster.Spec, known document.Problems, c postgres.Cluster,
) (planner.Plan, error) {
	return r.ReviewUpgrade(ctx, db, spec, known, c, "")
}

// ReviewUpgrade is Review, but takes the cluster to a version even where its file would allow the one that it has.
func (r Reviewer) ReviewUpgrade(
	ctx context.Context, db *postgres.DB, spec cluster.Spec, known document.Problems, c postgres.Cluster, version string,
) (planner.Plan, error) {
	if known.Concern("organization") || known.Concern("template") {
		return planner.Plan{}, failure.Refuse(known)
	}
	facts := planner.Facts{ID: c.ID, Status: c.Status, Imported: c.Resolved.Imported, Now: time.Now()}
	facts.Offer.AdoptedIn = c.Resolved.AdoptedIn
	if err := gatherHistory(ctx, db, c, &facts); err != nil {
		return planner.Plan{}, err
	}
	if before := facts.Offer.Before; before != nil && version != c.Resolved.Version {
		before.Upgrade = version
	}
	if !facts.Imported {
		err := errors.Join(r.gatherTemplate(ctx, db, spec, &facts, &known), gatherOrganization(ctx, db, spec, &facts, &known))
		if err == nil {
			err = r.gatherVersions(ctx, db, spec, &facts, known)
		}
		if err != nil {
			return planner.Plan{}, err
		}
	}
	plan, problems := planner.Evaluate(spec, known, facts)
	if len(problems) > 0 {
		return plan, failure.Refuse(problems)
	}
	return plan, r.place(ctx, db, c, &plan)
}

func gatherHistory(ctx context.Context, db *postgres.DB, c postgres.Cluster, f *planner.Facts) error {
	if c.Status == "" {
		return nil
	}
	f.Offer.Before = &cluster.History{Asked: c.Spec, Wanted: c.Resolved}
	if !c.Installed {
		return nil
	}
	current, err := db.Revisions.Get(ctx, c.ID, c.Revision)
	if err != nil {
		return err
	}
	f.Offer.Before.Current = &current.State
	if f.Earlier, err = db.Templates.Of(ctx, current.State); err != nil {
		return err
	}
	if c.Status == cluster.UpdateError && c.Resolved.OwnHosts() && c.Health.Version != current.State.Version {
		f.Offer.Before.Running, err = postgres.Optional(db.Revisions.LastStateAt(ctx, c.ID, c.Health.Version))
	}
	return err
}

// gatherTemplate picks the revision to render from: the one that the file pins; else, for a running
// cluster that keeps its version, the one that it has; else the latest.
func (r Reviewer) gatherTemplate(
	ctx context.Context, db *postgres.DB, spec cluster.Spec, f *planner.Facts, problems *document.Problems,
) error {
	name, before := cmp.Or(spec.Template, cluster.HostsProvider), f.Offer.Before
	if before != nil && name != before.Wanted.Template {
		advice := "make a new cluster for that"
		if f.Offer.AdoptedIn != "" {
			advice = "start from the file that slipway get " + spec.Name + " --spec prints"
		}
		problems.AddCoded(document.Fixed, "template", "cannot be changed from %q; %s", before.Wanted.Template, advice)
		return nil
	}
	if f.Offer.AdoptedIn != "" {
		return gatherAdoptedTemplate(ctx, db, spec, f, problems)
	}
	latest, err := r.Template(ctx, db, name)
	gone := errors.Is(err, catalog.ErrNotFound)
	if gone && before == nil && name == cluster.AdoptedTemplate {
		problems.Add("template",
			"only an adopted cluster has the template %q, and Slipway has no cluster %s; take it over with slipway adopt", name, spec.Name)
		return nil
	} else if gone && before == nil {
		names, err := r.TemplateNames(ctx, db)
		problems.Add("template", "there is no template %q%s", name, document.Suggest(name, names))
		return err
	} else if broken, ok := errors.AsType[catalog.BrokenError](err); ok {
		problems.Add("template", "%v", broken)
		return nil
	} else if err != nil && !gone {
		return err
	}
	revision := spec.TemplateRevision
	if kept := before.KeptVersion(spec); revision == "" && before != nil && (gone || kept != "" && before.Current != nil) {
		revision = before.Wanted.TemplateRevision
		if before.Current != nil && kept != before.Wanted.Version {
			revision = cmp.Or(before.StateAt(kept), before.Current).TemplateRevision
		}
	}
	if f.Template = latest; revision == "" || revision == latest.Revision() {
		return nil
	}
	pinned, err := db.Templates.Revision(ctx, revision)
	switch {
	case errors.Is(err, postgres.ErrNotFound) || err == nil && pinned.Name != name:
		problems.Add("templateRevision", "the template %s has no revision %q; its latest is %s", name, revision, latest.Revision())
	case err != nil:
		return err
	case gone:
		f.Template = pinned
	default:
		f.Template, f.Template.Releases = pinned, latest.Releases
	}
	return nil
}

// gatherAdoptedTemplate takes the cluster's own, since any other revision of that name is another cluster's.
func gatherAdoptedTemplate(
	ctx context.Context, db *postgres.DB, spec cluster.Spec, f *planner.Facts, problems *document.Problems,
) (err error) {
	own := f.Offer.Before.Wanted.TemplateRevision
	if cmp.Or(spec.TemplateRevision, own) != own {
		problems.Add("templateRevision", "cannot be set for an adopted cluster, whose template has one revision")
	}
	f.Template, err = db.Templates.Revision(ctx, own)
	return err
}

// gatherVersions reads the cluster's mirror, if a version has to be chosen from there.
func (r Reviewer) gatherVersions(
	ctx context.Context, db *postgres.DB, spec cluster.Spec, f *planner.Facts, problems document.Problems,
) error {
	read := r.Versions.Current
	if f.Offer.Before.KeptVersion(spec) != "" || len(f.Template.Channels) > 0 || len(problems) > 0 {
		read = r.Versions.Known
	}
	reading, err := read(ctx, db, MirrorOf(spec, f.Template))
	f.Offer.Published = reading.Published
	return err
}

func gatherOrganization(ctx context.Context, db *postgres.DB, spec cluster.Spec, f *planner.Facts, problems *document.Problems) error {
	name := cluster.Owner(spec)
	organization, err := db.Organizations.Get(ctx, name)
	if errors.Is(err, postgres.ErrNotFound) {
		problems.Add("organization", "there is no organization %q; an operator makes one with slipway org set", name)
		return nil
	} else if err != nil {
		return err
	}
	if f.Offer.AddressPools = organization.AddressPools; len(organization.AddressPools) > 0 {
		if f.Offer.Taken, err = db.Clusters.TakenRanges(ctx, name, f.ID); err != nil {
			return err
		}
	}
	if location := spec.Backup.Location; location != "" && !problems.Concern("backup.location") {
		if _, err := db.BackupLocations.Get(ctx, name, location); errors.Is(err, postgres.ErrNotFound) {
			problems.Add("backup.location", "%v", locations.NotFound(location))
		} else if err != nil {
			return err
		}
	}
	if spec.CloudAccount == "" {
		return nil
	}
	if f.Offer.Account, err = postgres.Optional(db.CloudAccounts.Get(ctx, name, spec.CloudAccount)); err == nil && f.Offer.Account == nil {
		problems.Add("cloudAccount", "the organization has no cloud account %q; see slipway cloud-account list", spec.CloudAccount)
	}
	return err
}

// Render renders a stored revision.
func Render(ctx context.Context, stored postgres.Templates, revision postgres.Revision) (render.Output, error) {
	templates, err := stored.Of(ctx, revision.State)
	if err != nil {
		return render.Output{}, err
	}
	output, problems := render.Render(render.Input{ID: revision.ClusterID, Cluster: revision.State, Templates: templates})
	return output, failure.Refuse(problems)
}
