package rollouts

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Next is what a rollout's workflow is to do now.
type Next struct {
	State      resource.RolloutState `json:"state"`
	Step       string                `json:"step"`
	WaitingFor string                `json:"waitingFor,omitempty"`
	// Start has the updates that have yet to be accepted. Some may have been started before.
	Start []Update `json:"start,omitempty"`
	// Within is how soon it must ask again, if sooner than it would.
	Within time.Duration `json:"within,omitempty"`
	// Moved is set if any member or wave has changed its state.
	Moved bool `json:"moved,omitempty"`
	Ended bool `json:"ended,omitempty"`
}

// An Update is the UpdateCluster of one member.
type Update struct {
	WorkflowID string          `json:"workflowID"`
	Origin     contract.Origin `json:"origin"`
}

// A pass takes a locked rollout as far as it can go now.
type pass struct {
	Manager

	tx   *postgres.DB
	r    *postgres.Rollout
	now  time.Time
	next Next
	// abandoned is set where there is no workflow to start an update.
	abandoned bool
}

// Advance takes in the ends of updates and the members' health, and begins what can begin.
func (m Manager) Advance(ctx context.Context, id string) (Next, error) {
	p := &pass{Manager: m, now: time.Now()}
	r, err := m.change(ctx, id, func(tx *postgres.DB, r *postgres.Rollout) error {
		if p.tx, p.r = tx, r; r.EndedAt != nil {
			return nil
		}
		return p.advance(ctx)
	})
	if err != nil {
		return Next{}, err
	}
	p.next.State, p.next.WaitingFor, p.next.Ended = r.State, r.Message, r.EndedAt != nil
	p.next.Step = fmt.Sprintf("Wave %d of %d: %s", r.Wave, len(r.Waves), r.Waves[r.Wave-1].State)
	return p.next, nil
}

func (p *pass) advance(ctx context.Context) error {
	if err := p.collect(ctx); err != nil {
		return err
	}
	if p.r.State == resource.Cancelling {
		return p.cancel(ctx)
	}
	doubts, err := p.judge(ctx)
	if err != nil {
		return err
	}
	failed, err := p.tx.Members.In(ctx, p.r.ID, resource.MemberFailed, p.r.Spec.MaxFailures+1)
	switch {
	case err != nil:
		return err
	case len(failed) > p.r.Spec.MaxFailures && p.r.State != resource.Halted:
		p.r.State, p.r.Message = resource.Halted, haltMessage(*p.r, failed)
		return p.record(ctx, resource.RolloutHalted, string(resource.Halted), p.r.Message)
	case p.r.State == resource.Halted:
		p.r.Message = haltMessage(*p.r, failed)
	case p.r.State == resource.RolloutRunning:
		return p.advanceWave(ctx, doubts)
	}
	return nil
}

func (p *pass) wave() *resource.Wave { return &p.r.Waves[p.r.Wave-1] }

// within asks for another pass by a moment.
func (p *pass) within(moment time.Time) {
	if wait := max(moment.Sub(p.now), time.Millisecond); p.next.Within == 0 || wait < p.next.Within {
		p.next.Within = wait
	}
}

func (p *pass) record(ctx context.Context, t resource.EventType, outcome, message string) error {
	p.next.Moved = true
	return p.tx.Audit.Add(ctx, eventOf(*p.r, t, outcome, message))
}

// counts returns those of the whole rollout, and those of its present wave.
func (p *pass) counts(ctx context.Context) (all, ofWave resource.MemberCounts, err error) {
	described, err := Describe(ctx, p.tx, *p.r)
	return described.Counts, described.Waves[p.r.Wave-1].Counts, err
}

func (p *pass) advanceWave(ctx context.Context, doubts doubts) error {
	w := p.wave()
	if len(w.Approvers) > 0 && w.ApprovedBy == "" {
		return p.awaitApproval(ctx)
	}
	if w.State == resource.WavePending {
		w.State = resource.WaveRunning
		if err := p.record(ctx, resource.RolloutChanged, "running", fmt.Sprint("wave ", w.Number, " has begun")); err != nil {
			return err
		}
	}
	all, counts, err := p.counts(ctx)
	switch {
	case err != nil:
		return err
	case counts[resource.MemberPending]+counts[resource.MemberWaiting]+counts[resource.MemberRunning] > 0:
		w.State, w.SoakEnds = resource.WaveRunning, time.Time{}
		return p.launch(ctx, counts, doubts)
	case all[resource.MemberSoaking]+all[resource.MemberSucceeded] == 0:
		if replaced, err := p.replaceCanary(ctx); replaced || err != nil {
			return err
		}
	case counts[resource.MemberSoaking] > 0 && !p.soaked(doubts):
		return nil
	}
	return p.passWave(ctx)
}

func (p *pass) awaitApproval(ctx context.Context) error {
	w := p.wave()
	p.r.Message = fmt.Sprintf("%s to approve wave %d with slipway rollout approve %s",
		strings.Join(w.Approvers, " or "), w.Number, p.r.Name)
	if w.State == resource.AwaitingApproval {
		return nil
	}
	w.State = resource.AwaitingApproval
	return p.record(ctx, resource.ApprovalWanted, string(w.State), "it waits for "+p.r.Message)
}

// replaceCanary gives a wave that has tested nothing a cluster of the next one, so that the next is not the first test.
// It takes none that has yet to be approved.
func (p *pass) replaceCanary(ctx context.Context) (bool, error) {
	if p.r.Wave == len(p.r.Waves) || len(p.r.Waves[p.r.Wave].Approvers) > 0 {
		return false, nil
	}
	next, err := p.tx.Members.Candidates(ctx, p.r.ID, p.r.Wave+1, 1)
	if err != nil || len(next) == 0 {
		return false, err
	}
	next[0].Wave = p.r.Wave
	p.within(p.now)
	message := fmt.Sprintf("no cluster has been changed yet, so %s moves up into wave %d", next[0].Name, p.r.Wave)
	return true, cmp.Or(p.tx.Members.Save(ctx, next[0]), p.record(ctx, resource.RolloutChanged, "running", message))
}

// soaked reports whether a wave whose updates have ended has stayed healthy for long enough.
func (p *pass) soaked(doubts doubts) bool {
	w, soak := p.wave(), rollout.SoakOf(*p.wave())
	if w.State != resource.WaveSoaking {
		w.State, w.SoakEnds, p.next.Moved = resource.WaveSoaking, p.now.Add(soak), true
	}
	if p.now.Before(w.SoakEnds) {
		p.within(w.SoakEnds)
		p.within(p.now.Add(checkInterval(soak)))
		p.r.Message = fmt.Sprintf("the soak of wave %d to end at %s", w.Number, w.SoakEnds.UTC().Format(time.RFC3339))
		return false
	}
	p.r.Message = doubts.message
	return doubts.message == ""
}

func (p *pass) passWave(ctx context.Context) error {
	p.wave().State, p.r.Message = resource.WavePassed, ""
	err := cmp.Or(p.tx.Members.Move(ctx, p.r.ID, resource.MemberSoaking, resource.MemberSucceeded, ""),
		p.record(ctx, resource.RolloutChanged, "running", fmt.Sprint("wave ", p.r.Wave, " has passed")))
	if err != nil {
		return err
	} else if p.r.Wave == len(p.r.Waves) {
		return p.end(ctx, resource.RolloutSucceeded)
	}
	p.r.Wave++
	return p.advanceWave(ctx, doubts{})
}

// cancel ends the rollout once no update is under way. It undoes nothing.
func (p *pass) cancel(ctx context.Context) error {
	all, _, err := p.counts(ctx)
	if err != nil || all[resource.MemberRunning] > 0 {
		return err
	}
	const why = "the rollout was cancelled before its turn"
	return cmp.Or(
		p.tx.Members.Move(ctx, p.r.ID, resource.MemberPending, resource.MemberSkipped, why),
		p.tx.Members.Move(ctx, p.r.ID, resource.MemberWaiting, resource.MemberSkipped, why),
		p.tx.Members.Move(ctx, p.r.ID, resource.MemberSoaking, resource.MemberSucceeded, "the rollout was cancelled during its soak"),
		p.end(ctx, resource.RolloutCancelled))
}

func (p *pass) end(ctx context.Context, state resource.RolloutState) error {
	all, _, err := p.counts(ctx)
	p.r.State, p.r.EndedAt = state, &p.now
	return cmp.Or(err, p.record(ctx, resource.RolloutEnded, string(state), strings.TrimSuffix(all.String()+"; "+p.r.Message, "; ")))
}
