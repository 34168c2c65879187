package activities

import (
	"context"
	"time"

	"github.com/slipway/slipway/internal/capi"
	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/store"
)

// MakeNamespace makes the cluster's namespace in the management cluster. No other step does.
func (a *Activities) MakeNamespace(ctx context.Context, t Ticket) error {
	j, err := a.begin(ctx, t)
	if err != nil {
		return err
	}
	return a.capi.EnsureNamespace(ctx, j.ref, j.cluster.Organization)
}

// Apply applies a revision's commit to the management cluster.
func (a *Activities) Apply(ctx context.Context, in RevisionInput) error {
	j, err := a.begin(ctx, in.Ticket)
	if err != nil || j.passed(in.Revision) {
		return err
	}
	out, err := a.checkOut(ctx, j, in.Revision)
	if err != nil {
		return err
	}
	// Noted first, so that the record never says "not installed" of a cluster that is.
	if err := a.store.MarkInstalled(ctx, j.cluster.ID, j.op.ID); err != nil {
		return err
	}
	if err := a.capi.Apply(ctx, out.Manifests); err != nil {
		return err
	}
	if err := a.store.UseTurn(ctx, j.op.ID); err != nil {
		return err
	}
	if j.cluster.Installed {
		if err := a.clearTheWay(ctx, j, out.Manifests); err != nil {
			return err
		}
	}
	j.cluster.Installed = true
	a.announce(ctx, j, false, j.op.Kind, in.Step)
	return nil
}

// clearTheWay removes the pools that the revision drops, and restarts rollouts that a cancel halted.
func (a *Activities) clearTheWay(ctx context.Context, j job, set capi.Manifests) error {
	view, err := a.capi.Look(ctx, a.capi, j.ref)
	if err != nil {
		return err
	}
	if err := a.capi.Unhalt(ctx, view, false); err != nil {
		return err
	}
	return a.capi.Prune(ctx, set, capi.Groups)
}

// A MachinesInput is the input of a wait for machines.
type MachinesInput struct {
	WaitInput

	Revision int      `json:"revision"`
	Roles    []string `json:"roles,omitempty"`
}

// AwaitControlPlane waits until the cluster's API answers.
func (a *Activities) AwaitControlPlane(ctx context.Context, in MachinesInput) error {
	return a.awaitRevision(ctx, in, func(view capi.View, r store.Revision) contract.Look { return view.ControlPlaneAnswers(r.Revision) })
}

// AwaitMachines waits until the roles are as the revision wants them, each machine with a Ready node.
func (a *Activities) AwaitMachines(ctx context.Context, in MachinesInput) error {
	return a.awaitRevision(ctx, in, func(view capi.View, r store.Revision) contract.Look {
		return view.MachinesReady(r.Revision, r.State, in.Roles)
	})
}

func (a *Activities) awaitRevision(ctx context.Context, in MachinesInput, look func(capi.View, store.Revision) contract.Look) error {
	j, err := a.begin(ctx, in.Ticket)
	if err != nil || j.passed(in.Revision) {
		return err
	}
	revision, err := a.store.Revision(ctx, j.cluster.ID, in.Revision)
	if err != nil {
		return err
	}
	return a.watch(ctx, j, in.Deadline, func(ctx context.Context, view capi.View) (contract.Look, error) {
		if view.Hopeless() != nil {
			// The informers may not show yet that a retry has reinstated the host.
			if view, err = a.capi.Look(ctx, a.capi, j.ref); err != nil {
				return contract.Look{}, err
			}
		}
		return look(view, revision), view.Hopeless()
	})
}

// Prune removes what earlier revisions applied and this one does not: templates that no machine is
// made from any more, and the tokens of roles that are gone.
func (a *Activities) Prune(ctx context.Context, in RevisionInput) error {
	j, err := a.begin(ctx, in.Ticket)
	if err != nil {
		return err
	}
	out, err := a.checkOut(ctx, j, in.Revision)
	if err != nil {
		return err
	}
	kinds, err := a.store.Kinds(ctx, j.cluster.ID)
	if err != nil {
		return err
	}
	if err := a.capi.Prune(ctx, out.Manifests, kinds); err != nil || !out.state.OwnHosts() {
		return err
	}
	return a.capi.RevokeTokens(ctx, j.ref, out.state.Roles()...)
}

// FindDrift reports whether the management cluster differs from a revision's commit. What differs in
// git itself, it puts right at once.
func (a *Activities) FindDrift(ctx context.Context, in RevisionInput) (bool, error) {
	j, err := a.begin(ctx, in.Ticket)
	if err != nil {
		return false, err
	}
	if err := a.mendRepository(ctx, j, in.Revision); err != nil {
		return false, err
	}
	out, err := a.checkOut(ctx, j, in.Revision)
	if err != nil {
		return false, err
	}
	drift, err := a.capi.Drift(ctx, out.Manifests)
	return len(drift) > 0, err
}

// Halt keeps Cluster API from replacing any more of the roles' machines, until the next apply.
func (a *Activities) Halt(ctx context.Context, in MachinesInput) error {
	j, err := a.begin(ctx, in.Ticket)
	if err != nil {
		return err
	}
	return a.watch(ctx, j, in.Deadline, func(ctx context.Context, _ capi.View) (contract.Look, error) {
		// The informers may not show the rollout yet.
		view, err := a.capi.Look(ctx, a.capi, j.ref)
		if err != nil {
			return contract.Look{}, err
		}
		return a.capi.Halt(ctx, view, in.Roles, time.Now().After(in.Deadline))
	})
}

// SetPaused pauses or resumes Cluster API as the record says. Of two that race, each ends by making
// sure that the record still says so.
func (a *Activities) SetPaused(ctx context.Context, t Ticket) error {
	j, err := a.begin(ctx, t)
	for err == nil {
		paused := j.cluster.Paused
		if err := a.capi.SetPaused(ctx, j.ref, paused); err != nil {
			return err
		}
		if j, err = a.check(ctx, t); err == nil && j.cluster.Paused == paused {
			a.announce(ctx, j, false, j.op.Kind, t.Step)
			break
		}
	}
	return err
}
