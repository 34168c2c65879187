package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// DeleteCluster removes a cluster, whatever its status, or forgets one that was imported.
const DeleteCluster = "DeleteCluster"

// DeleteInput is the input of DeleteCluster.
type DeleteInput struct {
	contract.Target

	// Force gets past what is stuck, and never past a protection.
	Force bool `json:"force,omitempty"`
	// DeleteWorkloads allows the delete while Helm releases remain that Slipway did not install.
	DeleteWorkloads bool `json:"deleteWorkloads,omitempty"`
}

func init() {
	register(Kind{
		Name: DeleteCluster, Verb: "delete", Input: reflect.TypeFor[DeleteInput](), Role: resource.Editor,
		Exclusive: true, StartsFrom: cluster.Statuses, EndsIn: cluster.Deleted,
		// StopHolder cancels the operation that had the cluster. What that leaves is the other operation's to record.
		Preliminary: []string{"StopHolder"},
		admit:       admitDelete,
		retryInput: func(_ context.Context, _ *postgres.DB, _ postgres.Cluster, last postgres.Operation) (json.RawMessage, error) {
			return json.Marshal(DeleteInput{Target: last.Acceptance.Target, Force: last.Acceptance.Force})
		},
		advice: advice{
			stuck: func(op postgres.Operation) string {
				return "To get past this, run slipway delete " + op.ClusterName + " --force"
			},
			overdue: func(op postgres.Operation) string {
				return fmt.Sprintf("Run slipway retry %s to wait again, or slipway delete %[1]s --force to get past it", op.ClusterName)
			},
			interrupted: "a delete that has begun cannot be undone, and what it was removing still goes; " +
				"run slipway retry to finish it",
			afterPreliminary: "nothing was deleted, but the operation that was running has been cancelled",
		},
	})
}

// Options returns the part of the input that a review of the delete depends on.
func (in DeleteInput) Options() admission.DeleteOptions {
	return admission.DeleteOptions{Force: in.Force, DeleteWorkloads: in.DeleteWorkloads}
}

const (
	// createAttempts is how many attempts a delete waits for a create that came before it.
	createAttempts = 20
	// staleFailure is the age at which a create's failure no longer says anything about its cluster.
	staleFailure = 5 * time.Minute
)

// admitDelete takes the cluster from whichever operation has it. A second delete joins the first,
// unless only the second is forced.
func admitDelete(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[DeleteInput](r.Input)
	if r.setTarget(in.Target, &problems); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	seen, err := r.currentCluster(ctx)
	if err != nil {
		return nil, err
	}
	if seen == nil {
		err = r.awaitEarlierCreate(ctx)
	} else if !cluster.DeleteBegun(seen.Status) {
		plan, refusal := r.PlanDelete(ctx, *seen, in)
		r.op.Acceptance.HostCount = len(plan.Hosts)
		r.op.Acceptance.Warnings, err = plan.Warnings, cmp.Or(refusal, r.mayCleanUp(ctx, *seen))
	}
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		// A cluster that was asked for after this delete is not the one that it meant.
		if c.CreatedAt.After(r.op.RequestedAt) {
			return r.notFound()
		}
		if seen == nil || seen.ID != c.ID {
			return errors.New("the cluster has just been accepted")
		}
		if err := cmp.Or(admission.CheckProtection(*c), RefuseIfHalfAdopted(*c), r.checkManagesNothing(ctx, tx, *c)); err != nil {
			return err
		}
		return r.takeForDelete(ctx, tx, c, in.Force)
	}, err
}

// checkManagesNothing refuses the delete of a management cluster that is in use. No flag gets past it.
func (m *Manager) checkManagesNothing(ctx context.Context, tx *postgres.DB, c postgres.Cluster) error {
	registered, err := postgres.Optional(tx.ManagementClusters.LockOfCluster(ctx, c.ID))
	if registered == nil || cluster.DeleteBegun(c.Status) {
		return err
	}
	return m.Management.CheckDispensable(ctx, tx, *registered)
}

// PlanDelete says what a delete would remove, or why it would be refused.
func (m *Manager) PlanDelete(ctx context.Context, c postgres.Cluster, in DeleteInput) (resource.DeletePlan, error) {
	plan, refusal := m.Reviewer.ReviewDelete(ctx, c, in.Options())
	return plan, cmp.Or(m.checkManagesNothing(ctx, m.DB, c), RefuseIfHalfAdopted(c), refuseIfHalfReleased(ctx, m.DB, c), refusal)
}

// mayCleanUp refuses the delete of onFailure where the cluster may be in use. A restore brings back
// creates that had since succeeded, and those can fail the second time.
func (r *request) mayCleanUp(ctx context.Context, c postgres.Cluster) error {
	const kept = "%s was not deleted, because %s; run slipway retry %[1]s to go on with it, or slipway delete %[1]s to delete it"
	if r.Origin.FailedAt.IsZero() {
		return nil
	} else if r.op.RequestedAt.Sub(r.Origin.FailedAt) > staleFailure {
		return failure.New(failure.Protected, kept, c.Name, "its deadline passed while Slipway was not running")
	}
	built, err := r.Management.Of(c).Clusters.Built(ctx, c.Ref())
	if built {
		return failure.New(failure.Protected, kept, c.Name, "it has run before")
	}
	return err
}

func (r *request) takeForDelete(ctx context.Context, tx *postgres.DB, c *postgres.Cluster, force bool) error {
	accepted := &r.op.Acceptance
	if c.Status == cluster.Deleting {
		first, err := tx.Operations.Get(ctx, c.Holder)
		if err != nil {
			return err
		}
		if first.Acceptance.Force || !force {
			accepted.Joined = first.ID
			r.attach(c)
			return nil
		}
	}
	accepted.Displaced, accepted.Force, c.Status = c.Holder, force, cluster.Deleting
	r.hold(c)
	return tx.Clusters.Save(ctx, *c)
}

// awaitEarlierCreate asks for another attempt while a create or an import of the name, started
// before this delete, has yet to be accepted. Then there is a holder to cancel.
func (r *request) awaitEarlierCreate(ctx context.Context) error {
	query := fmt.Sprintf(
		"WorkflowType IN ('%s', '%s') AND ExecutionStatus = 'Running' AND (Phase IS NULL OR Phase = '%s' AND ClusterName = '%s')",
		CreateCluster, ImportCluster, cluster.Pending, r.op.ClusterName)
	open, err := temporalclient.ListRuns(ctx, r.Temporal, query)
	if err != nil || r.Attempt > createAttempts {
		return err
	}
	for _, run := range open {
		if run.GetTaskQueue() != r.Temporal.TaskQueue || run.GetStartTime().AsTime().After(r.op.RequestedAt) {
			continue
		}
		target := temporalclient.OriginOf(run).Target
		if target.Name == "" {
			started, err := r.Temporal.StartOf(ctx, run.GetExecution().GetWorkflowId(), run.GetExecution().GetRunId())
			if err != nil {
				return err
			}
			for _, payload := range started.GetInput().GetPayloads() {
				target, _ = document.Decode[contract.Target](payload.GetData())
			}
		}
		if target.Name == r.op.ClusterName && cmp.Or(target.Organization, cluster.DefaultOrganization) == r.op.Organization {
			return failure.RetryLater{
				After:   500 * time.Millisecond,
				Message: "the workflow " + run.GetExecution().GetWorkflowId() + " came first, and has yet to be accepted",
			}
		}
	}
	return nil
}
