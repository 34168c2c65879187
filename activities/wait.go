package activities

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
)

const (
	// settle lets a burst of changes pass before the next check.
	settle = 50 * time.Millisecond
	// checkTimeout bounds one check, so that a dependency that hangs cannot outlast a deadline.
	checkTimeout = 30 * time.Second
	// holdInterval is how often a wait makes sure that its operation still has the cluster.
	holdInterval = 10 * time.Second
	// A step that has waited for stuckAfter shows its hint, if it has one of its own. After longAfter, every step shows one.
	stuckAfter, longAfter = 15 * time.Second, 2 * time.Minute
)

// errStopping hands a wait to another worker at once.
var errStopping = failure.RetryLater{After: time.Millisecond, Message: "the worker is stopping"}

// A statusFunc says whether a wait is over. An error that is not a failure only becomes its message.
type statusFunc func(context.Context) (contract.WaitStatus, error)

// A snapshotFunc is a statusFunc that goes by the cluster's objects.
type snapshotFunc func(context.Context, management.Snapshot) (contract.WaitStatus, error)

// watch checks the cluster's objects each time that the shared informers see one change.
func (j job) watch(ctx context.Context, deadline time.Time, check snapshotFunc) error {
	changes, stop := j.mgmt.Watcher.Changes(j.ref)
	defer stop()
	cached := j.mgmt.Watcher.Snapshots(j.ref)
	return j.await(ctx, deadline, changes, func(ctx context.Context) (contract.WaitStatus, error) {
		snapshot, err := cached(ctx)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		return check(ctx, snapshot)
	})
}

// watchAndConfirm is watch for a wait whose end is a claim about the cluster. Each kind has an informer
// of its own, so what they show together may never have been so. Only the API server's answer ends the wait.
func (j job) watchAndConfirm(ctx context.Context, deadline time.Time, check snapshotFunc) error {
	return j.watch(ctx, deadline, func(ctx context.Context, snapshot management.Snapshot) (contract.WaitStatus, error) {
		if found, err := check(ctx, snapshot); !found.Done && failure.ReasonOf(err) == "" {
			return found, err
		}
		snapshot, err := j.mgmt.Watcher.LiveSnapshot(ctx, j.ref)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		return check(ctx, snapshot)
	})
}

// await checks until the wait is over: after each change, and also at intervals that grow with its
// age. It checks once more before it gives up, so a worker that was down past the deadline fails
// nothing that has meanwhile succeeded.
func (j job) await(ctx context.Context, deadline time.Time, changes <-chan struct{}, check statusFunc) error {
	began := time.Now()
	for checked, noted, notedAt := began, "", (time.Time{}); ; {
		found, err := checkOnce(ctx, check)
		if err == nil && !found.Done && time.Now().After(deadline) {
			err = j.overdue(deadline, found.String())
		}
		if failure.ReasonOf(err) == failure.DeadlineExceeded && j.excused(ctx, deadline) {
			found.Message = cmp.Or(found.Message, "the cluster to answer")
		} else if err != nil || found.Done {
			return err
		}
		if site := j.site(ctx); site.Disconnected() {
			found = contract.WaitStatus{Message: j.siteWait(site)}
		}
		found.Message = j.withHint(found)
		heartbeatOf(ctx).setMessage(found.Message)
		pause := min(max(time.Since(began)/20, 250*time.Millisecond), 5*time.Second)
		if changes != nil {
			pause = 5 * time.Second
		}
		if found.Message != noted && time.Since(notedAt) < time.Second {
			pause = min(pause, time.Second)
		} else if found.Message != noted && j.setWaiting(ctx, found.Message) == nil {
			noted, notedAt = found.Message, time.Now()
		}
		if time.Since(checked) > holdInterval {
			if _, err := j.check(ctx); failure.ReasonOf(err) != "" {
				return err
			}
			checked = time.Now()
		}
		if left := time.Until(deadline); left > 0 {
			pause = min(pause, left)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-activity.GetWorkerStopChannel(ctx):
			return errStopping
		case <-time.After(pause):
		case <-changes:
			time.Sleep(settle)
		}
	}
}

// persist repeats long work on a backup until it succeeds, or has kept failing for as long as patience. It then returns a
// failure. Each try has the deadline for backups. For a site that is disconnected, it asks for another attempt, which holds no slot.
func (j job) persist(ctx context.Context, patience time.Duration, work func(context.Context) error) error {
	limit := j.op.Acceptance.Deadlines.Backup
	for firstFailed := (time.Time{}); ; {
		bounded, cancel := context.WithTimeout(ctx, limit)
		err := work(bounded)
		late := bounded.Err() != nil
		cancel()
		site := j.site(ctx)
		if firstFailed.IsZero() || site.Disconnected() || site.BackAt.After(firstFailed) {
			firstFailed = time.Now()
		}
		switch {
		case err == nil || ctx.Err() != nil || registry.IsDown(err):
			return err
		case late:
			return failure.New(failure.DeadlineExceeded, "it took longer than the %s of the setting deadlines.backup", limit)
		case failure.ReasonOf(err) != "" || time.Since(firstFailed) >= patience:
			return failure.New(cmp.Or(failure.ReasonOf(err), failure.Unreachable), "%v", err)
		}
		if site.Disconnected() {
			return failure.RetryLater{After: 10 * time.Second, Message: site.String()}
		}
		j.showWait(ctx, "a retry, because "+redact.Text(err.Error()))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Second):
		}
	}
}

// showWait says what a step waits for, in the record and in Temporal.
func (j job) showWait(ctx context.Context, message string) {
	heartbeatOf(ctx).setMessage(message)
	_ = j.setWaiting(ctx, message)
}

func (j job) withHint(status contract.WaitStatus) string {
	switch waited := time.Since(j.stepBegan()); {
	case waited < stuckAfter:
		return status.Message
	case waited >= longAfter && status.Hint == "":
		status.Hint = operation.StuckHint(j.op)
	}
	return status.String()
}

func checkOnce(ctx context.Context, check statusFunc) (contract.WaitStatus, error) {
	bounded, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	found, err := check(bounded)
	if err != nil && failure.ReasonOf(err) == "" && ctx.Err() == nil {
		return contract.WaitStatus{Message: "a check to succeed; the last one failed: " + redact.Text(err.Error())}, nil
	}
	return found, err
}

func (j job) overdue(deadline time.Time, message string) error {
	return failure.New(failure.DeadlineExceeded, "%q was not done by %s: %s. %s",
		j.Step, deadline.UTC().Format(time.RFC3339), strings.TrimSuffix(message, "."), operation.OverdueHint(j.op))
}
