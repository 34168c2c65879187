package activities

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
)

// slowDeletion is how long a deletion may take before its wait looks for finalizers to name.
const slowDeletion = 20 * time.Second

// handleFinalizers names the finalizer that a slow deletion waits for. Once a forced delete has waited long
// enough, it removes that finalizer, after noting what may be left because of it.
func (j job) handleFinalizers(ctx context.Context, status *contract.WaitStatus) error {
	accepted, waited := j.op.Acceptance, time.Since(j.stepBegan())
	if status.Done || waited < min(slowDeletion, accepted.Deadlines.Delete/2, accepted.Deadlines.Release) {
		return nil
	}
	stuck, err := j.mgmt.Namespaces.FindStuck(ctx, j.ref)
	if err != nil || len(stuck) == 0 {
		return err
	}
	status.Message += "; held by " + stuck[0].String()
	if !accepted.Force {
		return nil
	}
	// Innermost first, so that what only waits for that gets the chance to finish by itself.
	for _, s := range stuck {
		timeout := accepted.Deadlines.Release
		// A cloud takes many minutes over a network or a control plane, and would go on billing for them.
		if !accepted.OwnHosts && strings.Contains(strings.Join(s.Finalizers, " "), "cluster.x-k8s.io") {
			timeout = accepted.Deadlines.Delete * 2 / 3
		}
		if s.DeletionTimestamp.Equal(stuck[0].DeletionTimestamp) && time.Since(s.DeletionTimestamp.Time) > timeout {
			err = errors.Join(err, j.removeFinalizers(ctx, s))
		}
	}
	return err
}

// removeFinalizers notes what an object stands for before it removes the object's finalizers.
func (j job) removeFinalizers(ctx context.Context, s management.Stuck) error {
	ids, err := j.mgmt.Namespaces.ProviderIDs(ctx, s)
	if err != nil {
		return err
	}
	leftover := "whatever " + s.String() + " stood for, since force removed the finalizer"
	if len(ids) > 0 {
		leftover += "; its provider knows it as " + strings.Join(ids, ", ")
	}
	if err := j.addLeftovers(ctx, leftover); err != nil {
		return err
	}
	return j.mgmt.Namespaces.RemoveFinalizers(ctx, s)
}
