package rollouts

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Start records a valid rollout, and starts its workflow. The same request again returns the first one's rollout while that runs.
func (m Manager) Start(ctx context.Context, spec resource.RolloutSpec, origin contract.Origin) (postgres.Rollout, error) {
	id := newID()
	r, err := m.add(ctx, postgres.Rollout{ID: id, Spec: spec, WorkflowID: "rollout-" + spec.Name + "-" + id}, origin,
		func(taken postgres.Rollout) bool { return taken.EndedAt == nil && cluster.Same(taken.Spec, spec) })
	if err == nil && r.FirstRunID == "" {
		// If Temporal is away, the sweep starts it.
		bounded, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		_ = m.startWorkflow(bounded, r)
	}
	return r, err
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }

func (m Manager) startWorkflow(ctx context.Context, r postgres.Rollout) error {
	target := contract.Target{Name: r.Name, Organization: r.Organization}
	origin := contract.Origin{Target: target, Requester: r.Requester, Rollout: r.ID}
	_, err := temporalclient.StartOnce(ctx, m.Temporal, r.WorkflowID, "rollout", origin, operation.Rollout, target)
	return err
}

// Accept returns the rollout of a workflow: the one that Start has recorded for it, or else a new one from its input.
func (m Manager) Accept(ctx context.Context, in operation.Request) (postgres.Rollout, error) {
	if in.Origin.Rollout != "" {
		return m.change(ctx, in.Origin.Rollout, func(_ *postgres.DB, r *postgres.Rollout) error {
			r.FirstRunID = in.FirstRunID
			return nil
		})
	}
	spec, problems := rollout.Parse(in.Input)
	spec.Organization = cmp.Or(spec.Organization, cluster.DefaultOrganization)
	origin, err := m.OriginOf(ctx, in.Origin, in.WorkflowID, in.RunID)
	if err != nil {
		return postgres.Rollout{}, err
	}
	r := postgres.Rollout{ID: newID(), Spec: spec, WorkflowID: in.WorkflowID, FirstRunID: in.FirstRunID}
	if err = failure.Refuse(problems); err == nil {
		r, err = m.add(ctx, r, origin, func(taken postgres.Rollout) bool { return taken.FirstRunID == in.FirstRunID })
	}
	if failure.ReasonOf(err) != "" {
		refused := eventOf(postgres.Rollout{Organization: spec.Organization, Name: spec.Name},
			resource.RolloutEnded, "refused", err.Error())
		refused.Actor, refused.Source = origin.Requester, origin.Source
		err = cmp.Or(m.DB.Audit.AddOnce(ctx, in.FirstRunID, refused), err)
	}
	return r, err
}

// add plans and records a rollout, unless its name is taken. isRepeat reports whether the one that has it is this one.
func (m Manager) add(
	ctx context.Context, r postgres.Rollout, origin contract.Origin, isRepeat func(postgres.Rollout) bool,
) (postgres.Rollout, error) {
	spec := r.Spec
	if taken, err := m.DB.Rollouts.Named(ctx, spec.Organization, spec.Name); !errors.Is(err, postgres.ErrNotFound) {
		if err == nil && !isRepeat(taken) {
			err = failure.New(failure.NameTaken, "the organization %s already has a rollout %s (%s); choose another name",
				spec.Organization, spec.Name, taken.State)
		}
		return taken, err
	}
	plan, err := m.Plan(ctx, spec)
	if err != nil {
		return r, err
	} else if len(plan.Waves) == 0 {
		return r, nothingToDo(plan)
	}
	plan.ID, plan.WorkflowID, plan.FirstRunID = r.ID, r.WorkflowID, r.FirstRunID
	plan.Requester, plan.State = origin.Requester, resource.RolloutRunning
	members := make([]postgres.Member, len(plan.Members))
	for i, member := range plan.Members {
		members[i], members[i].RolloutID = member.Member, r.ID
	}
	started := eventOf(plan.Rollout, resource.RolloutStarted, "started", describeChange(plan))
	started.Actor, started.Source = origin.Requester, origin.Source
	return plan.Rollout, m.DB.Transact(ctx, func(tx *postgres.DB) error {
		return cmp.Or(tx.Rollouts.Add(ctx, plan.Rollout), tx.Members.Add(ctx, members), tx.Audit.Add(ctx, started))
	})
}

func nothingToDo(plan Plan) error {
	member := plan.Members[max(0, slices.IndexFunc(plan.Members, func(m Member) bool { return m.State == resource.MemberRefused }))]
	return failure.New(failure.Invalid, "the rollout would change none of the clusters that it selects, and --dry-run says why for "+
		"each. %s is %s: %s", member.Name, member.State, member.Reason)
}

// describeChange names a patch's fields, and not their values.
func describeChange(plan Plan) string {
	var fields []string
	changing := 0
	for _, m := range plan.Members {
		if m.Wave > 0 {
			changing++
		}
		for _, edit := range m.Edits {
			if field := edit.Path.String(); len(fields) < 6 && field != "version" && !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	}
	if plan.Spec.Version != "" {
		fields = slices.Insert(fields, 0, "version to "+plan.Spec.Version)
	}
	return fmt.Sprintf("it changes %s in %d of the clusters that match %s", some(fields), changing,
		cmp.Or(labels.Set(plan.Spec.Selector).String(), "anything"))
}

func eventOf(r postgres.Rollout, t resource.EventType, outcome, message string) resource.AuditEvent {
	return resource.AuditEvent{
		Type: t, Organization: r.Organization, Rollout: r.Name, Actor: contract.RolloutRequester + r.Name, Action: operation.Rollout,
		Outcome: outcome, Message: message,
	}
}

// change runs do on a rollout under its lock, and saves what that has made of it.
func (m Manager) change(ctx context.Context, id string, do func(*postgres.DB, *postgres.Rollout) error) (postgres.Rollout, error) {
	var r postgres.Rollout
	err := m.DB.Transact(ctx, func(tx *postgres.DB) (err error) {
		if r, err = tx.Rollouts.Lock(ctx, id); errors.Is(err, postgres.ErrNotFound) {
			return failure.New(failure.NotFound, "the database has no record of the rollout; was its organization deleted?")
		} else if err != nil {
			return err
		}
		if err := do(tx, &r); err != nil {
			return err
		}
		return tx.Rollouts.Save(ctx, r)
	})
	return r, err
}

// Sweep starts the workflows that Start could not, and cancels the rollouts whose workflows have been terminated.
func (m Manager) Sweep(ctx context.Context) error {
	open, err := m.DB.Rollouts.Open(ctx)
	errs := []error{err}
	for _, r := range open {
		run, err := m.Temporal.LatestRun(ctx, r.WorkflowID, r.FirstRunID)
		switch {
		case err != nil || temporalclient.IsOpen(run):
		case run == nil && r.FirstRunID == "":
			err = m.startWorkflow(ctx, r)
		default:
			err = m.abandon(ctx, r.ID, temporalclient.AbandonedFailure(run).Message)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// abandon does without the workflow what a cancel does. Updates that are under way go on, and a later sweep sees them end.
func (m Manager) abandon(ctx context.Context, id, why string) error {
	_, err := m.change(ctx, id, func(tx *postgres.DB, r *postgres.Rollout) error {
		if r.EndedAt != nil {
			return nil
		} else if r.State != resource.Cancelling {
			r.State, r.Message = resource.Cancelling, why
		}
		return (&pass{Manager: m, tx: tx, r: r, now: time.Now(), abandoned: true}).advance(ctx)
	})
	return err
}
