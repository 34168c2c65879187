package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A Request is an operation as its workflow got it. Any client can start a workflow, so nothing in it has been checked.
type Request struct {
	Kind   string
	Input  json.RawMessage
	Origin contract.Origin

	WorkflowID, RunID, FirstRunID string
	Requested                     time.Time
	// Attempt counts the calls of Accept for this request, from 1.
	Attempt int
}

// Accept takes or refuses an operation. Either way it records it, in the same transaction as its
// hold on the cluster, so a second attempt gives the first one's answer.
func (m *Manager) Accept(ctx context.Context, in Request) (contract.Acceptance, error) {
	if op, err := m.DB.Operations.OfRun(ctx, in.FirstRunID); !errors.Is(err, postgres.ErrNotFound) {
		return answer(op, err)
	}
	r, err := m.newRequest(ctx, in)
	if err != nil {
		return contract.Acceptance{}, err
	}
	state := resource.Refused
	// Accept cannot be interrupted, so each attempt looks for a cancel itself.
	cancelled, err := m.Temporal.CancelRequested(ctx, r.op.WorkflowID, r.op.RunID)
	if cancelled {
		state, err = resource.Cancelled, r.cancelled()
	} else if err == nil {
		err = m.decide(ctx, r)
	}
	if refusal, refused := errors.AsType[*failure.Error](err); refused {
		err = m.recordRefusal(ctx, r, state, refusal)
	}
	if err == nil {
		Log(r.op).InfoContext(ctx, "decided", "kind", r.op.Kind, "state", r.op.State, "requester", r.op.Requester)
	}
	return answer(r.op, err)
}

// recordRefusal records a request that never had its cluster.
func (m *Manager) recordRefusal(ctx context.Context, r *request, state resource.State, why *failure.Error) error {
	why.Message = redact.Text(why.Message)
	r.op.State, r.op.Failure, r.op.ClusterID = state, why, ""
	r.op.Acceptance, r.op.Result = contract.Acceptance{Import: r.op.Acceptance.Import}, contract.Result{Operation: r.op.ID, Unchanged: true}
	if err := m.CleanUp(ctx, r.op); err != nil {
		return err
	}
	if err := m.DB.Transact(ctx, func(tx *postgres.DB) error { return r.record(ctx, tx) }); err != nil {
		return err
	}
	m.Telemetry.Operations.WithLabelValues(r.op.Kind, string(state)).Inc()
	return nil
}

func (r *request) record(ctx context.Context, tx *postgres.DB) error {
	if err := tx.Operations.Add(ctx, r.op); err != nil {
		return err
	}
	return audit(ctx, tx, r.op)
}

// cancelled reads only what the history and the clean-up need of a cancelled request.
func (r *request) cancelled() error {
	in, _ := document.Decode[ImportInput](r.Input)
	r.setTarget(in.Target, new(document.Problems))
	r.op.Acceptance.Import.KubeconfigSecret = in.KubeconfigSecret
	return failure.New(failure.Cancelled, "it was cancelled before it began. Nothing was changed")
}

func answer(op postgres.Operation, err error) (contract.Acceptance, error) {
	if err == nil && op.Failure != nil && op.Acceptance.Operation == "" {
		err = op.Failure
	}
	return op.Acceptance, err
}

var plainID = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,199}$`)

// newRequest gives the operation its workflow's ID, unless that is taken or unfit for a URL.
func (m *Manager) newRequest(ctx context.Context, in Request) (*request, error) {
	r := &request{Manager: m, Request: in, release: func() {}, op: postgres.Operation{
		ID: in.WorkflowID, WorkflowID: in.WorkflowID, FirstRunID: in.FirstRunID, RunID: in.RunID,
		Kind: in.Kind, Digest: in.Origin.Digest, State: resource.Running, RequestedAt: in.Requested,
	}}
	if _, err := m.DB.Operations.Get(ctx, r.op.ID); err == nil || !plainID.MatchString(r.op.ID) {
		r.op.ID = in.FirstRunID
	} else if !errors.Is(err, postgres.ErrNotFound) {
		return nil, err
	}
	origin, err := m.OriginOf(ctx, in.Origin, in.WorkflowID, in.RunID)
	r.op.Requester, r.op.Source = origin.Requester, origin.Source
	return r, err
}

func (m *Manager) decide(ctx context.Context, r *request) error {
	kind := KindOf(r.Kind)
	decide, err := kind.admit(ctx, r)
	defer r.release()
	if err != nil {
		return err
	}
	several := m.Management.Several(ctx)
	return m.DB.Transact(ctx, func(tx *postgres.DB) error {
		if err := tx.LockName(ctx, r.op.Organization, r.op.ClusterName); err != nil {
			return err
		}
		// Another attempt may have taken the cluster meanwhile. This one must return that answer, and not be refused as Busy.
		if _, err := tx.Operations.OfRun(ctx, r.FirstRunID); !errors.Is(err, postgres.ErrNotFound) {
			return cmp.Or(err, errors.New("another attempt has decided meanwhile"))
		}
		c, err := postgres.Optional(tx.Clusters.Lock(ctx, r.op.Organization, r.op.ClusterName))
		if c != nil {
			err = cmp.Or(c.Matches(r.Origin.IfMatch), refuseIfAlone(ctx, tx, c))
		}
		// A kind that makes clusters checks the status itself, because it may have more to say about a name that is taken.
		if err == nil && !slices.Contains(kind.StartsFrom, noCluster) {
			err = r.checkStatus(c)
		}
		if err == nil && c != nil && r.Kind != ReleaseCluster {
			err = refuseIfHalfReleased(ctx, tx, *c)
		}
		// An exclusive kind first says who has the cluster.
		if err == nil && c != nil && !kind.Exclusive {
			err = RefuseIfHalfAdopted(*c)
		}
		if err != nil {
			return err
		}
		before := postgres.StateOf(c)
		if err := decide(ctx, tx, c); err != nil {
			return err
		}
		accepted := &r.op.Acceptance
		accepted.Operation, accepted.Name, accepted.Organization = r.op.ID, r.op.ClusterName, r.op.Organization
		if accepted.Deadlines = m.Deadlines; several && accepted.MoveTo == "" {
			accepted.TaskQueue = TaskQueueOf(m.Temporal.TaskQueue, accepted.Management)
		}
		if err := r.record(ctx, tx); err != nil || !kind.Exclusive {
			return err
		}
		return tx.Operations.SetClusterBefore(ctx, r.op.ID, before)
	})
}
