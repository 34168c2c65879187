package activities

import (
	"context"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/redact"
)

// An AddonInput names one add-on of a revision.
type AddonInput struct {
	WaitInput

	Revision int    `json:"revision"`
	Name     string `json:"name"`
	// Await waits until it is healthy, which one that comes before the nodes cannot be yet.
	Await bool `json:"await,omitempty"`
}

// InstallAddon installs an add-on, or finds it installed.
func (a *Activities) InstallAddon(ctx context.Context, in AddonInput) error {
	j, err := a.begin(ctx, in.Ticket)
	if err != nil || j.passed(in.Revision) {
		return err
	}
	err = a.withInstaller(ctx, j, in.Revision, func(installer *addons.Installer, all []cluster.Addon) error {
		objects, err := installer.Install(ctx, all[slices.IndexFunc(all, func(addon cluster.Addon) bool { return addon.Name == in.Name })])
		if err != nil || !in.Await {
			return err
		}
		return a.await(ctx, j, in.Deadline, nil, func(ctx context.Context) (contract.Look, error) { return installer.Look(ctx, objects) })
	})
	if err != nil && contract.ReasonOf(err) == "" && time.Now().After(in.Deadline) {
		return j.overdue(in.Deadline, redact.Text(err.Error()))
	}
	return err
}

// PruneAddons uninstalls the add-ons that a revision no longer has.
func (a *Activities) PruneAddons(ctx context.Context, in RevisionInput) error {
	j, err := a.begin(ctx, in.Ticket)
	if err != nil || j.passed(in.Revision) {
		return err
	}
	return a.withInstaller(ctx, j, in.Revision, func(installer *addons.Installer, all []cluster.Addon) error { return installer.Prune(ctx, all) })
}

func (a *Activities) withInstaller(ctx context.Context, j job, revision int, use func(*addons.Installer, []cluster.Addon) error) error {
	out, err := a.checkOut(ctx, j, revision)
	if err != nil {
		return err
	}
	w, err := a.backend.Reach(ctx, j.cluster)
	if err != nil {
		return err
	}
	defer w.Close()
	installer, err := addons.New(j.cluster.ID, w, a.backend.Guard, out.Revision, out.Secrets)
	if err != nil {
		return err
	}
	return use(installer, out.addons)
}
