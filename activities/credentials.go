package activities

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/workload"
)

// Credentials keeps and withdraws Slipway's access to an imported cluster.
type Credentials struct {
	inspector inspect.Inspector
	guard     dialguard.Guard
}

// KeepCredential stores the imported cluster's credential, or the one that it is traded for.
func (a *Credentials) KeepCredential(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	in := j.op.Acceptance.Import
	config, err := operation.ImportKubeconfig(ctx, j.registry, in, &j.cluster)
	if err != nil {
		return err
	}
	w, err := workload.Connect(config, a.guard)
	if err != nil {
		return err
	}
	defer w.Close()
	// The user's credential is kept first, so that a delete can remove an account that was half made.
	if err := j.mgmt.Kubeconfigs.Save(ctx, j.ref, config); err != nil || !in.ServiceAccount {
		return err
	}
	if config, err = w.CreateOwnAccount(ctx, j.cluster.ID); err != nil {
		return err
	}
	return j.mgmt.Kubeconfigs.Save(ctx, j.ref, config)
}

// WithdrawAccess removes Slipway's own ServiceAccounts from an imported cluster, and nothing else.
// A cluster that does not answer can still be forgotten.
func (a *Credentials) WithdrawAccess(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	w, err := a.inspector.Reach(ctx, j.cluster)
	switch {
	case failure.ReasonOf(err) == failure.WrongStatus && j.site(ctx).SeenAt.IsZero():
		return nil
	case err != nil && failure.ReasonOf(err) == "":
		return err
	case err == nil:
		defer w.Close()
		bounded, cancel := context.WithTimeout(ctx, inspect.ReachTimeout)
		defer cancel()
		err = w.RemoveAccounts(bounded, j.cluster.ID)
	}
	// An attempt that has removed Slipway's account leaves the next one with no way in.
	if err == nil || apierrors.IsUnauthorized(err) && w.Config.Expires().IsZero() {
		return nil
	}
	kinds := map[bool]string{false: "ServiceAccounts and roles", true: "ServiceAccounts, roles and Deployments"}[j.op.Acceptance.Gateway]
	return j.addLeftovers(ctx,
		"any "+kinds+" named slipway-"+j.cluster.ID+"-* in the cluster, which did not let Slipway remove them")
}
