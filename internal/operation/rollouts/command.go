package rollouts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A Command is one of resource.RolloutCommands, and who has given it.
type Command struct {
	resource.RolloutCommand

	Name, Actor, Source string
	// Key, if set, is the same for each attempt at one command, which is then carried out once.
	Key string
}

// Steer carries a command out, or refuses it. The rollout's workflow must then be told.
func (m Manager) Steer(ctx context.Context, id string, c Command) (postgres.Rollout, error) {
	return m.change(ctx, id, func(tx *postgres.DB, r *postgres.Rollout) error {
		if repeated, err := tx.Audit.Has(ctx, c.Key); repeated || err != nil {
			return err
		}
		// To ask for the state that a rollout has is no error, and no event.
		if c.Name == resource.CancelRollout && (r.State == resource.Cancelling || r.State == resource.RolloutCancelled) ||
			c.Name == resource.PauseRollout && r.State == resource.Paused ||
			c.Name == resource.ResumeRollout && r.State == resource.RolloutRunning {
			return nil
		} else if r.EndedAt != nil || r.State == resource.Cancelling {
			return failure.New(failure.WrongStatus, "the rollout %s is already %s; start another", r.Name, r.State)
		}
		done, err := steering{tx: tx, r: r, Command: c}.steer(ctx)
		if err != nil {
			return err
		}
		return tx.Audit.AddOnce(ctx, c.Key, c.event(*r, "succeeded", done))
	})
}

func (c Command) event(r postgres.Rollout, outcome, message string) resource.AuditEvent {
	event := eventOf(r, resource.RolloutChanged, outcome, message)
	event.Actor, event.Source, event.Action, event.Cluster = c.Actor, c.Source, c.Name+"Rollout", c.Cluster
	return event
}

// RecordRefusal puts a command that came as a signal into the audit log, since its sender gets no answer.
func (m Manager) RecordRefusal(ctx context.Context, id string, c Command, why error) error {
	r, err := postgres.Optional(m.DB.Rollouts.Get(ctx, id))
	if r == nil {
		return err
	}
	return m.DB.Audit.AddOnce(ctx, c.Key, c.event(*r, "refused", why.Error()))
}

type steering struct {
	Command

	tx *postgres.DB
	r  *postgres.Rollout
}

// steer returns what it has done.
func (s steering) steer(ctx context.Context) (string, error) {
	switch s.Name {
	case resource.ApproveRollout:
		return s.approve()
	case resource.ResumeRollout:
		return s.resume(ctx)
	case resource.SkipMember:
		return s.skip(ctx)
	case resource.RetryMembers:
		return s.retry(ctx)
	case resource.CancelRollout:
		s.r.State, s.r.Message = resource.Cancelling, "cancelled by "+s.Actor
	case resource.PauseRollout:
		s.r.State, s.r.Message = resource.Paused, "paused by "+s.Actor+"; slipway rollout resume "+s.r.Name+" goes on"
	}
	return "", nil
}

func (s steering) approve() (string, error) {
	wave := &s.r.Waves[s.r.Wave-1]
	switch {
	case wave.State != resource.AwaitingApproval || s.Wave != 0 && s.Wave != wave.Number:
		return "", failure.New(failure.WrongStatus,
			"the rollout %s does not wait for that approval now: its wave %d is %s. A wave can be approved only once its turn has come",
			s.r.Name, wave.Number, wave.State)
	case !slices.ContainsFunc(wave.Approvers, func(name string) bool { return resource.Names(name, s.Actor) }):
		return "", failure.New(failure.Forbidden, "only %s can approve wave %d, and you are %s",
			strings.Join(wave.Approvers, " or "), wave.Number, s.Actor)
	}
	if wave.State, wave.ApprovedBy = resource.WavePending, s.Actor; s.r.State == resource.RolloutRunning {
		s.r.Message = ""
	}
	return fmt.Sprint("wave ", wave.Number, " is approved"), nil
}

func (s steering) resume(ctx context.Context) (string, error) {
	failed, err := s.tx.Members.In(ctx, s.r.ID, resource.MemberFailed, s.r.Spec.MaxFailures+1)
	if len(failed) > s.r.Spec.MaxFailures {
		return "", failure.New(failure.WrongStatus, "%s", haltMessage(*s.r, failed))
	}
	s.r.State, s.r.Message = resource.RolloutRunning, ""
	return "", err
}

func (s steering) member(ctx context.Context) (postgres.Member, error) {
	m, err := s.tx.Members.Get(ctx, s.r.ID, s.Cluster)
	if errors.Is(err, postgres.ErrNotFound) {
		err = failure.New(failure.NotFound, "the rollout %s has no member %.60q; see slipway rollout members %[1]s", s.r.Name, s.Cluster)
	}
	return m, err
}

func (s steering) skip(ctx context.Context) (string, error) {
	m, err := s.member(ctx)
	switch {
	case err != nil:
		return "", err
	case m.State == resource.MemberRunning:
		return "", failure.New(failure.Busy, "%s is being changed; wait for that, or run slipway cancel %[1]s, and then skip it", m.Name)
	case m.State == resource.MemberSucceeded || m.State == resource.MemberRefused || m.State == resource.MemberSkipped:
		return "", failure.New(failure.WrongStatus, "%s is already %s", m.Name, m.State)
	}
	was := strings.TrimSuffix("it was "+string(m.State)+": "+m.Reason, ": ")
	m.State, m.Reason = resource.MemberSkipped, "skipped by "+s.Actor+"; "+was
	if err := s.tx.Members.Save(ctx, m); err != nil || s.r.State != resource.Halted {
		return was, err
	}
	failed, err := s.tx.Members.In(ctx, s.r.ID, resource.MemberFailed, s.r.Spec.MaxFailures+1)
	s.r.Message = haltMessage(*s.r, failed)
	return was, err
}

// retry puts the members that have failed into the present wave, and lets a halted rollout go on.
func (s steering) retry(ctx context.Context) (string, error) {
	failed, err := s.tx.Members.In(ctx, s.r.ID, resource.MemberFailed, rollout.MaxMembers)
	failed = slices.DeleteFunc(failed, func(m postgres.Member) bool { return s.Cluster != "" && m.Name != s.Cluster })
	if err != nil || len(failed) == 0 {
		return "", cmp.Or(err, failure.New(failure.WrongStatus,
			"%s has not failed; see slipway rollout get %s", cmp.Or(s.Cluster, "the rollout"), s.r.Name))
	}
	var names []string
	for _, m := range failed {
		m.State, m.Reason, m.Wave, m.Retried, m.UnhealthySince = resource.MemberPending, "", s.r.Wave, true, nil
		if err := s.tx.Members.Save(ctx, m); err != nil {
			return "", err
		}
		names = append(names, m.Name)
	}
	if s.r.State == resource.Halted {
		s.r.State, s.r.Message = resource.RolloutRunning, ""
	}
	return some(names) + " will be tried again", nil
}

func haltMessage(r postgres.Rollout, failed []postgres.Member) string {
	if len(failed) <= r.Spec.MaxFailures {
		return "it is within its failure budget again; slipway rollout resume " + r.Name + " goes on"
	}
	latest := slices.MaxFunc(failed, func(a, b postgres.Member) int { return a.UpdatedAt.Compare(b.UpdatedAt) })
	return fmt.Sprintf("more clusters have failed than the %d that maxFailures allows. %s: %s. Run slipway rollout retry %s, "+
		"or slipway rollout skip %[4]s %[2]s and then resume it, or cancel it",
		r.Spec.MaxFailures, latest.Name, strings.TrimSuffix(latest.Reason, "."), r.Name)
}
