package activities

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
)

// Adoptions takes clusters over from plain Cluster API, and gives them back.
type Adoptions struct {
	manager   *operation.Manager
	checkouts *checkouts
}

// KeepFoundSecrets stores what has been taken out of the cluster's objects. It reads those again, since no secret may pass
// through a workflow, and fails if they have changed since the adoption was accepted.
func (a *Adoptions) KeepFoundSecrets(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	found, err := a.manager.Describe(ctx, j.cluster.Management, j.ref)
	if err := cmp.Or(err, operation.RefuseAdoption(j.cluster.Name, found)); err != nil {
		return err
	} else if !cluster.Same(found.Plan.Resolved, j.cluster.Resolved) {
		return failure.New(failure.PreconditionFailed, "%s has changed since it was read; run slipway retry %[1]s", j.cluster.Name)
	}
	for name, value := range found.Secrets {
		if err := j.registry.Home.Secrets.Set(ctx, j.cluster.Organization, name, []byte(value)); err != nil {
			return err
		}
	}
	return nil
}

// ClaimObjects gives the cluster's objects the owner label, without which Slipway changes none.
func (a *Adoptions) ClaimObjects(ctx context.Context, in RevisionInput) error {
	j := jobOf(ctx)
	out, err := a.checkouts.checkOut(ctx, j, in.Revision)
	if err != nil {
		return err
	}
	return j.mgmt.Manifests.Claim(ctx, out.ManifestSet)
}

// DisownObjects revokes the cluster's bootstrap tokens, and takes the owner label off all else.
func (a *Adoptions) DisownObjects(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	kinds, kindsErr := j.db.Revisions.Kinds(ctx, j.cluster.ID)
	revokeErr := j.mgmt.Enrolment.RevokeTokens(ctx, j.ref)
	found, err := a.manager.Side(j.cluster.Management).Collect(ctx, j.ref, kinds...)
	if err := cmp.Or(kindsErr, revokeErr, err); err != nil {
		return err
	}
	return j.mgmt.Manifests.Disown(ctx, j.ref, slices.Concat(found.Own, found.Shared))
}
