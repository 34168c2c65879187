package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Manifests applies a cluster's commits to the management cluster.
type Manifests struct {
	records   postgres.Clusters
	revisions postgres.Revisions
	queue     postgres.InstallQueue
	checkouts *checkouts
	inspector inspect.Inspector
}

// MakeNamespace makes the cluster's namespace in the management cluster. No other step does.
func (a *Manifests) MakeNamespace(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	return j.mgmt.Namespaces.Ensure(ctx, j.ref, j.cluster.Organization)
}

// Apply applies a revision's commit to the management cluster.
func (a *Manifests) Apply(ctx context.Context, in RevisionInput) error {
	j := jobOf(ctx)
	out, err := a.checkouts.checkOut(ctx, j, in.Revision)
	if err != nil {
		return err
	}
	if err := j.openGateway(ctx, out.state); err != nil {
		return err
	}
	// Noted first, so that the record never says "not installed" of a cluster that is.
	if err := a.records.MarkInstalled(ctx, j.cluster.ID, j.op.ID); err != nil {
		return err
	}
	if j.cluster.Installed && out.state.OwnHosts() {
		err = a.applyToHosts(ctx, j, out)
	} else {
		err = j.mgmt.Manifests.Apply(ctx, out.ManifestSet)
	}
	if err == nil && j.op.Kind == operation.AdoptCluster {
		err = j.mgmt.Manifests.TakeFields(ctx, out.ManifestSet)
	}
	if err != nil {
		return err
	}
	if err := a.queue.Use(ctx, j.op.ID); err != nil {
		return err
	}
	if j.cluster.Installed {
		if err := a.dropPoolsAndUnhalt(ctx, j, out.ManifestSet); err != nil {
			return err
		}
	}
	j.cluster.Installed = true
	j.recordEvent(ctx, corev1.EventTypeNormal, j.op.Kind, in.Step)
	return nil
}

// applyToHosts keeps the machines whose nodes have been taken to the revision in place. A management cluster that was restored
// from a backup has forgotten which those are, so a correction of drift also goes by what the hosts say.
func (a *Manifests) applyToHosts(ctx context.Context, j job, out checkout) error {
	if len(j.op.Acceptance.Changes) == 0 {
		output, renderErr := admission.Render(ctx, a.checkouts.templates, postgres.Revision{ClusterID: j.cluster.ID, State: out.state})
		snapshot, err := j.mgmt.Clusters.Snapshot(ctx, j.ref)
		for role, wanted := range output.Nodes {
			for _, n := range snapshot.NodesOf(role) {
				if !n.Differs("", wanted.Digest()) {
					err = errors.Join(err, j.mgmt.Clusters.Mark(ctx, n, out.Revision))
				}
			}
		}
		if err := cmp.Or(renderErr, err); err != nil {
			return err
		}
	}
	return j.mgmt.Clusters.RecordUpdate(ctx, out.ManifestSet)
}

// dropPoolsAndUnhalt removes the pools that the revision drops, and restarts rollouts that were halted.
func (a *Manifests) dropPoolsAndUnhalt(ctx context.Context, j job, set management.ManifestSet) error {
	snapshot, err := j.mgmt.Clusters.Snapshot(ctx, j.ref)
	if err != nil {
		return err
	}
	// A rollout that a later revision corrects would meanwhile go on with what it was halted for.
	var now, later []string
	for _, change := range j.op.Acceptance.Changes {
		if change.Revision == set.Revision.Number {
			now = change.Roles
		} else if change.Revision > set.Revision.Number && change.Replaces {
			later = append(later, change.Roles...)
		}
	}
	later = slices.DeleteFunc(later, func(role string) bool { return slices.Contains(now, role) })
	if err := j.mgmt.Clusters.Unhalt(ctx, snapshot, false, later...); err != nil {
		return err
	}
	return j.mgmt.Manifests.Prune(ctx, set, management.PoolKinds)
}

// Prune removes what earlier revisions applied and this one does not: templates that no machine is
// made from any more, the tokens of roles that are gone, and what a failed rollout left in kubeadm's ConfigMap.
func (a *Manifests) Prune(ctx context.Context, in RevisionInput) error {
	j := jobOf(ctx)
	out, err := a.checkouts.checkOut(ctx, j, in.Revision)
	if err != nil {
		return err
	}
	if j.op.Acceptance.Recovers {
		if err := a.resetKubeadmConfig(ctx, j); err != nil {
			return err
		}
	}
	kinds, err := a.revisions.Kinds(ctx, j.cluster.ID)
	if err != nil {
		return err
	}
	if err := j.mgmt.Manifests.Prune(ctx, out.ManifestSet, kinds); err != nil || !out.state.OwnHosts() {
		return err
	}
	return j.mgmt.Enrolment.RevokeTokens(ctx, j.ref, out.state.Roles()...)
}

func (a *Manifests) resetKubeadmConfig(ctx context.Context, j job) error {
	snapshot, err := j.mgmt.Clusters.Snapshot(ctx, j.ref)
	config, isKubeadm := snapshot.KubeadmConfig()
	if err != nil || !isKubeadm {
		return err
	}
	w, err := a.inspector.Reach(ctx, j.cluster)
	if err != nil {
		return err
	}
	defer w.Close()
	return w.SetKubeadmConfig(ctx, snapshot.ControlPlane.Spec.Version, config)
}

// FindDrift reports whether the management cluster differs from a revision's commit. What differs in
// git itself, it puts right at once.
func (a *Manifests) FindDrift(ctx context.Context, in RevisionInput) (bool, error) {
	j := jobOf(ctx)
	if err := a.checkouts.restoreRepository(ctx, j, in.Revision); err != nil {
		return false, err
	}
	out, err := a.checkouts.checkOut(ctx, j, in.Revision)
	if err != nil {
		return false, err
	}
	drift, err := j.mgmt.Manifests.Drift(ctx, out.ManifestSet)
	return len(drift) > 0, err
}
