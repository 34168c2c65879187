package activities

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// grantInterval is the longest that a slot stays free while somebody waits.
const grantInterval = time.Second

// An InstallQueue limits how many creates install at once. A management cluster that is given too many falls
// behind with its watches, and then spends its time on Cluster API's retries, so that none finishes.
type InstallQueue struct {
	queue    postgres.InstallQueue
	temporal *temporalclient.Client
	slots    int
	slotTime time.Duration
}

// AskForTurn says whether the cluster may install now. If not, the workflow parks until the InstallQueue
// signals it.
func (a *InstallQueue) AskForTurn(ctx context.Context, _ StepRef) (contract.WaitStatus, error) {
	j := jobOf(ctx)
	if err := a.queue.Join(ctx, j.op.ID); err != nil {
		return contract.WaitStatus{}, err
	}
	if err := a.grantSlots(ctx); err != nil {
		return contract.WaitStatus{}, err
	}
	if given, err := a.queue.Granted(ctx, j.op.ID); given || err != nil {
		return contract.WaitStatus{Done: given}, err
	}
	waiting, err := a.queue.LengthFor(ctx, j.op.ID)
	if err != nil {
		return contract.WaitStatus{}, err
	}
	message := fmt.Sprintf("an install slot: all are taken (worker.installs is %d), and this cluster joined the queue as number %d",
		a.slots, max(waiting, 1))
	status := contract.WaitStatus{
		Message: message, Hint: "An operator can let it skip the queue with the signal " + operation.InstallSlotSignal,
	}
	return status, j.setWaiting(ctx, status.String())
}

func (a *InstallQueue) grantSlots(ctx context.Context) error {
	return a.queue.Grant(ctx, a.slots, a.slotTime)
}

// run grants the slots that come free and wakes their workflows, until ctx ends. Every worker runs it.
// It keeps no state, and a signal too many does no harm.
func (a *InstallQueue) run(ctx context.Context) {
	complaints := rate.Sometimes{Interval: time.Minute}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		bounded, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if err := a.grantAndSignal(bounded); err != nil && ctx.Err() == nil {
			complaints.Do(func() { slog.WarnContext(ctx, "could not grant install slots", "reason", err) })
		}
	}, grantInterval)
}

func (a *InstallQueue) grantAndSignal(ctx context.Context) error {
	if err := a.grantSlots(ctx); err != nil {
		return err
	}
	unsignalled, err := a.queue.Unsignalled(ctx)
	errs := []error{err}
	for _, run := range unsignalled {
		err := a.temporal.Notify(ctx, run.WorkflowID, operation.InstallSlotSignal, contract.WaitStatus{Done: true})
		if err == nil {
			err = a.queue.MarkSignalled(ctx, run)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
