package activities

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/platform/config"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/workload/addons"
)

// Addons installs and removes a cluster's add-ons.
type Addons struct {
	checkouts       *checkouts
	inspector       inspect.Inspector
	guard           dialguard.Guard
	limits          config.Helm
	perOrganization *admission.Slots // with processes, keeps one organization from taking all of the worker
	processes       *semaphore.Weighted
}

// An AddonInput names one add-on of a revision.
type AddonInput struct {
	WaitInput

	Revision int    `json:"revision"`
	Name     string `json:"name"`
	// Await waits until it is healthy, which one that comes before the nodes cannot be yet.
	Await bool `json:"await,omitempty"`
}

func (in AddonInput) revision() int { return in.Revision }

// InstallAddon installs an add-on, or finds it installed.
func (a *Addons) InstallAddon(ctx context.Context, in AddonInput) error {
	j := jobOf(ctx)
	err := a.withInstaller(ctx, j, in.Revision, func(installer *addons.Installer) error {
		addon := installer.Wanted[slices.IndexFunc(installer.Wanted, func(addon cluster.Addon) bool { return addon.Name == in.Name })]
		var objects []*manifest.Object
		err := a.changeAddons(ctx, j, addon.Helm != nil, func(ctx context.Context) (err error) {
			objects, err = installer.Install(ctx, addon)
			return err
		})
		if err != nil || !in.Await {
			return err
		}
		return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
			return installer.Status(ctx, objects)
		})
	})
	if err != nil && failure.ReasonOf(err) == "" && time.Now().After(in.Deadline) && !j.excused(ctx, in.Deadline) {
		return j.overdue(in.Deadline, redact.Text(err.Error()))
	}
	return err
}

// PruneAddons uninstalls the add-ons that a revision no longer has.
func (a *Addons) PruneAddons(ctx context.Context, in RevisionInput) error {
	j := jobOf(ctx)
	return a.withInstaller(ctx, j, in.Revision, func(installer *addons.Installer) error {
		return a.changeAddons(ctx, j, false, installer.Prune)
	})
}

// changeAddons stops a change as soon as its operation has ended. One that renders a chart first
// takes one of the organization's slots.
func (a *Addons) changeAddons(ctx context.Context, j job, renders bool, change func(context.Context) error) error {
	ctx, stop := j.whileHeld(ctx)
	defer stop()
	if renders {
		release, taken := a.perOrganization.TryTake(j.op.Organization)
		if !taken {
			return failure.RetryLater{
				After: 2 * time.Second, Message: "the organization is installing as many charts at once as worker.helm.concurrency allows",
			}
		}
		defer release()
		if !a.processes.TryAcquire(1) {
			return failure.RetryLater{
				After: 2 * time.Second, Message: "the worker is installing as many charts at once as worker.helm.processes allows",
			}
		}
		defer a.processes.Release(1)
	}
	err := change(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// AddonDrift is what FindAddonDrift found.
type AddonDrift struct {
	Addons []string `json:"addons,omitempty"`
	// Warning is set if not every add-on could be checked.
	Warning string `json:"warning,omitempty"`
}

// FindAddonDrift names the add-ons that are no longer as a revision has them. A cluster that does not
// answer is only warned of, so that the rest of a file can still be applied.
func (a *Addons) FindAddonDrift(ctx context.Context, in RevisionInput) (AddonDrift, error) {
	var found AddonDrift
	j := jobOf(ctx)
	out, err := a.checkouts.checkOut(ctx, j, in.Revision)
	if err != nil {
		return found, err
	}
	drift, err := a.inspector.AddonDrift(ctx, j.cluster, out.addons, out.Secrets)
	if err != nil {
		found.Warning = addons.DriftUnknownWarning(out.Secrets, err)
	}
	for _, d := range drift {
		found.Addons = slices.Compact(append(found.Addons, d.Addon))
	}
	return found, nil
}

func (a *Addons) withInstaller(ctx context.Context, j job, revision int, use func(*addons.Installer) error) error {
	out, err := a.checkouts.checkOut(ctx, j, revision)
	if err != nil {
		return err
	}
	w, err := a.inspector.Reach(ctx, j.cluster)
	if err != nil {
		return err
	}
	defer w.Close()
	installer, err := addons.New(j.cluster.ID, w, out.Revision, out.Secrets)
	if err != nil {
		return err
	}
	installer.Charts, installer.Limits, installer.Wanted = a.guard, a.limits, out.addons
	return use(installer)
}
