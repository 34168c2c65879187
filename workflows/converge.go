package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/activities"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
)

// trialLimit leaves a host the time to download a version and its images.
const trialLimit = 30 * time.Minute

// These are the steps that take a cluster to a revision. Create, update and retry share them.

func (o *execution) setUpRepository(ctx workflow.Context) error {
	return execute(ctx, o, git.SetUpRepository, o.begin(ctx, "Set up the git repository"))
}

func (o *execution) renderAndCommit(ctx workflow.Context) error {
	name := "Render and commit the manifests"
	if o.Status == cluster.Updating {
		name = "Commit: " + o.change.Summary
	}
	var err error
	o.commit, err = executeWithResult(ctx, o, git.Commit, o.beginRevision(ctx, name))
	return err
}

func (o *execution) makeNamespace(ctx workflow.Context) error {
	return execute(ctx, o, manifests.MakeNamespace, o.begin(ctx, "Create the cluster's namespace"))
}

// tryFlags has hosts try every change's flags, before any machine is made with them. prepareHosts tries the others.
func (o *execution) tryFlags(ctx workflow.Context) error {
	for _, change := range o.Changes {
		for _, role := range change.Trials {
			if slices.Contains(change.InPlace, role) {
				continue
			}
			if workflow.GetVersion(ctx, "try-flags", workflow.DefaultVersion, 1) == workflow.DefaultVersion {
				return nil
			}
			wait := o.beginWait(ctx, "Try the version and flags of "+role+" on a host", trialLimit)
			err := executeWait(ctx, o, machines.TryFlags, activities.TrialInput{WaitInput: wait, Revision: change.Revision, Role: role})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *execution) apply(ctx workflow.Context) error {
	name := fmt.Sprintf("Apply commit %.7s to the management cluster", o.commit)
	if o.commit == "" {
		name = "Apply the revision's commit to the management cluster"
	}
	return execute(ctx, o, manifests.Apply, o.beginRevision(ctx, name))
}

func (o *execution) awaitControlPlane(ctx workflow.Context) error {
	wait := o.beginWait(ctx, "Wait for the control plane to answer", o.Deadlines.ControlPlane)
	return executeWait(ctx, o, machines.AwaitControlPlane, activities.MachinesInput{WaitInput: wait, Revision: o.change.Revision})
}

func (o *execution) awaitMachines(ctx workflow.Context) error {
	name := "Wait until every machine has a Ready node"
	if len(o.change.Roles) == 1 && !o.Building {
		name = "Wait for the machines of " + o.change.Roles[0]
	}
	wait := o.beginWait(ctx, name, o.Deadlines.ForMachines(o.change.Machines))
	return executeWait(ctx, o, machines.AwaitMachines, activities.MachinesInput{
		WaitInput: wait, Revision: o.change.Revision, Roles: o.change.Roles,
	})
}

// installEarlyAddons installs the add-ons that nodes need. They can be healthy only once there are
// nodes, so installAddons awaits them.
func (o *execution) installEarlyAddons(ctx workflow.Context) error {
	for _, addon := range o.change.Addons {
		if !addon.BeforeNodes {
			continue
		}
		name := addonStep(addon)
		if addon.Name == cluster.PodNetworkAddon {
			name = "Install the pod network"
		}
		if err := o.installAddon(ctx, name, addon, false); err != nil {
			return err
		}
	}
	return nil
}

func (o *execution) installAddons(ctx workflow.Context) error {
	if o.change.DropsAddons {
		name := "Uninstall any add-on that the file no longer has"
		if dropped := o.change.Dropped; len(dropped) > 0 {
			name = "Uninstall the " + english.PluralWord(len(dropped), "add-on", "") + " " + strings.Join(dropped, ", ")
		}
		if err := execute(ctx, o, addons.PruneAddons, o.beginRevision(ctx, name)); err != nil {
			return err
		}
	}
	for _, addon := range o.change.Addons {
		name := addonStep(addon)
		if addon.BeforeNodes {
			name = "Wait until the add-on " + addon.Name + " is healthy"
		}
		if err := o.installAddon(ctx, name, addon, true); err != nil {
			return err
		}
	}
	return nil
}

// addonStep also serves operations that were accepted before add-ons had summaries.
func addonStep(addon contract.Addon) string {
	return cmp.Or(addon.Summary, "Install the add-on "+addon.Name)
}

func (o *execution) installAddon(ctx workflow.Context, name string, addon contract.Addon, healthy bool) error {
	wait := o.beginWait(ctx, name, o.Deadlines.Addon)
	return executeWait(ctx, o, addons.InstallAddon, activities.AddonInput{
		WaitInput: wait, Revision: o.change.Revision, Name: addon.Name, Await: healthy,
	})
}

func (o *execution) prune(ctx workflow.Context) error {
	return execute(ctx, o, manifests.Prune, o.beginRevision(ctx, "Delete the objects that the manifests no longer have"))
}
