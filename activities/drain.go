package activities

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/management/move"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// drainBatch is how many clusters a drain moves at once.
	drainBatch = 8
	// freezeTime is the longest that the home's contents stay frozen for one attempt to move them.
	freezeTime = 5 * time.Minute
)

// Drains are the activities of a drain's own workflow.
type Drains struct{ manager *operation.Manager }

// A DrainRef names one drain.
type DrainRef struct {
	operation.DrainInput

	// Run is the first of its workflow.
	Run string `json:"run"`
}

// BeginDrain takes or refuses a drain. From then on, the management cluster takes no new clusters.
func (a *Drains) BeginDrain(ctx context.Context, accept AcceptInput) (DrainRef, error) {
	in, problems := document.Decode[operation.DrainInput](accept.Input)
	ref, run := DrainRef{in, accept.FirstRunID}, activity.GetInfo(ctx).WorkflowExecution
	if len(problems) > 0 {
		return ref, failure.Refuse(problems)
	}
	source, err := a.manager.CheckDrain(ctx, in, ref.Run)
	if err != nil || source.Drain != nil && source.Drain.RunID == ref.Run {
		return ref, err
	}
	// An uncordon may have come before any worker.
	if cancelled, err := a.manager.Temporal.CancelRequested(ctx, run.ID, run.RunID); cancelled || err != nil {
		return ref, cmp.Or(err, failure.New(failure.Cancelled, "it was cancelled before it began"))
	}
	origin, err := a.manager.OriginOf(ctx, accept.Origin, run.ID, run.RunID)
	if err != nil {
		return ref, err
	}
	return ref, a.manager.DB.Transact(ctx, func(tx *postgres.DB) error {
		return errors.Join(
			tx.ManagementClusters.SetDrain(ctx, in.Name, &resource.Drain{
				To: in.To, State: resource.Running, Message: "moving its clusters", Requester: origin.Requester,
				StartedAt: accept.Requested, WorkflowID: run.ID, RunID: ref.Run,
			}),
			tx.Audit.Add(ctx, resource.AuditEvent{
				Type: resource.SettingChanged, Actor: origin.Requester, Source: origin.Source, Action: operation.DrainManagementCluster,
				Outcome: "started", Message: "from " + in.Name + " to " + in.To,
			}))
	})
}

// current returns the record of the drain's management cluster, and fails if that has been uncordoned.
func (a *Drains) current(ctx context.Context, ref DrainRef) (postgres.ManagementCluster, error) {
	m, err := a.manager.DB.ManagementClusters.Get(ctx, ref.Name)
	if errors.Is(err, postgres.ErrNotFound) || err == nil && (m.Drain == nil || m.Drain.RunID != ref.Run) {
		return m, failure.New(failure.Cancelled, "%s has been uncordoned", ref.Name)
	}
	return m, err
}

// NextMoves returns the next clusters to move. Each is tried once. When none is left to try, it fails if any is still there.
func (a *Drains) NextMoves(ctx context.Context, ref DrainRef) ([]contract.Origin, error) {
	m, err := a.current(ctx, ref)
	if err != nil {
		return nil, err
	}
	records, requester := a.manager.DB.ManagementClusters, operation.DrainRequester+ref.Name
	clusters, err := records.ToDrain(ctx, ref.Name, requester, m.Drain.StartedAt, drainBatch)
	var next []contract.Origin
	for _, c := range clusters {
		next = append(next, contract.Origin{
			Target: contract.Target{Name: c.Name, Organization: c.Organization}, Requester: requester, IfMatch: c.ID,
		})
	}
	if err != nil || len(next) > 0 {
		return next, err
	}
	counts, err := records.CountClusters(ctx)
	if left := counts[ref.Name]; left > 0 {
		return nil, failure.New(failure.InUse, "%d of its clusters could not be moved; mend the causes, and drain it again", left)
	}
	return nil, err
}

// MoveHome takes Slipway's secrets and the pools of hosts along, if the management cluster has those.
func (a *Drains) MoveHome(ctx context.Context, ref DrainRef) error {
	m, err := a.current(ctx, ref)
	if err != nil {
		return err
	}
	records := a.manager.DB.ManagementClusters
	if m.Home {
		bounded, cancel := context.WithTimeout(ctx, freezeTime)
		defer cancel()
		if err := records.Freeze(ctx, ref.Name, freezeTime); err != nil {
			return err
		}
		if err := a.switchHome(bounded, ref); err != nil {
			return errors.Join(err, records.Freeze(context.WithoutCancel(ctx), ref.Name, 0))
		}
	}
	if err := records.Redirect(ctx, ref.Name, ref.To); err != nil {
		return err
	}
	return a.leaveHome(ctx, m)
}

// untilDone repeats a pass of a move.
func untilDone(ctx context.Context, pass func(context.Context) (contract.WaitStatus, error)) error {
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		status, err := pass(ctx)
		heartbeatOf(ctx).setMessage(status.Message)
		return status.Done, err
	})
}

// switchHome must run while the home is frozen.
func (a *Drains) switchHome(ctx context.Context, ref DrainRef) error {
	all, from, to := a.manager.Management, a.manager.Side(ref.Name), a.manager.Side(ref.To)
	fence := func(ctx context.Context) error {
		m, err := a.manager.DB.ManagementClusters.Get(ctx, ref.Name)
		if err == nil && (!m.Home || !m.Frozen) {
			return errors.New("another attempt has ended the freeze of the home")
		}
		return err
	}
	pools, err := from.AsHome().HostPools.All(ctx)
	for i := 0; err == nil && i < len(pools); i++ {
		err = movePool(ctx, move.Move{Marker: move.Marker{Ref: pools[i], Move: rand.Text()}, From: from, To: to, Fence: fence})
	}
	if err != nil {
		return err
	}
	// The home's own credential is in the configured cluster, and each other's is in the home.
	configured := all.Configured.AsHome().Registrations
	if err := move.CopySecrets(ctx, from, to, fence); err != nil {
		return err
	}
	err = errors.Join(copyCredential(ctx, ref.To, from.AsHome().Registrations, configured),
		copyCredential(ctx, ref.Name, configured, to.AsHome().Registrations))
	if err != nil {
		return err
	}
	return a.manager.DB.ManagementClusters.MoveHome(ctx, ref.Name, ref.To)
}

func copyCredential(ctx context.Context, name string, from, to management.Registrations) error {
	kubeconfig, err := from.Get(ctx, name)
	if kubeconfig == nil {
		return err
	}
	return to.Set(ctx, name, kubeconfig)
}

// movePool first undoes what an earlier attempt has left.
func movePool(ctx context.Context, m move.Move) error {
	for _, side := range []*move.Side{m.From, m.To} {
		earlier, err := side.Marker(ctx, m.Ref)
		if earlier.Move != "" {
			err = untilDone(ctx, func(ctx context.Context) (contract.WaitStatus, error) {
				if err := m.Fence(ctx); err != nil {
					return contract.WaitStatus{}, err
				}
				return operation.Settle(ctx, earlier, m.From, side)
			})
		}
		if err != nil {
			return err
		}
	}
	if err := m.Begin(ctx, false); err != nil {
		return err
	}
	if err := untilDone(ctx, func(ctx context.Context) (contract.WaitStatus, error) { return m.Pause(ctx, false) }); err != nil {
		return err
	}
	return untilDone(ctx, m.Copy)
}

// leaveHome removes what a former home has of that, once every process knows the new one.
func (a *Drains) leaveHome(ctx context.Context, m postgres.ManagementCluster) error {
	all := a.manager.Management
	select {
	case <-time.After(2 * registry.Staleness):
	case <-ctx.Done():
		return ctx.Err()
	}
	now, err := all.HomeNow(ctx)
	if err != nil || now.Name == m.Name {
		return cmp.Or(err, errors.New("the home has yet to change"))
	}
	former, home := a.manager.Side(m.Name), a.manager.Side(now.Name)
	err = untilDone(ctx, func(ctx context.Context) (contract.WaitStatus, error) {
		err := cmp.Or(a.manager.SettleMoves(ctx, now), a.manager.SettleMoves(ctx, all.Named(m.Name)))
		markers, listErr := former.Markers(ctx)
		return contract.WaitStatus{Done: len(markers) == 0, Message: "the removal of what has moved"}, cmp.Or(err, listErr)
	})
	configured, configuredErr := all.IsConfigured(ctx, m)
	if err := cmp.Or(err, configuredErr); err != nil {
		return err
	} else if configured {
		return move.RemoveSecrets(ctx, former, home, management.CredentialName(home.Name))
	}
	return move.RemoveSecrets(ctx, former, home)
}

// A DrainEnd is how a drain has ended.
type DrainEnd struct {
	DrainRef

	Failure *failure.Error `json:"failure,omitempty"`
}

// EndDrain records that. The management cluster stays cordoned.
func (a *Drains) EndDrain(ctx context.Context, in DrainEnd) error {
	return a.manager.DB.Transact(ctx, func(tx *postgres.DB) error {
		m, err := postgres.Optional(tx.ManagementClusters.Lock(ctx, in.Name))
		if m == nil || m.Drain == nil || m.Drain.RunID != in.Run || m.Drain.State != resource.Running {
			return err
		}
		d := m.Drain
		if d.State, d.Message = resource.Succeeded, ""; in.Failure != nil {
			d.State, d.Message = resource.Failed, in.Failure.Message
			if in.Failure.Reason == failure.Cancelled {
				d.State = resource.Cancelled
			}
			d.Left, err = tx.ManagementClusters.LeftByDrain(ctx, in.Name, operation.DrainRequester+in.Name, 20)
		}
		return errors.Join(err, tx.ManagementClusters.SetDrain(ctx, in.Name, d), tx.Audit.Add(ctx, resource.AuditEvent{
			Type: resource.SettingChanged, Actor: d.Requester, Action: operation.DrainManagementCluster, Outcome: string(d.State),
			Message: cmp.Or(d.Message, "from "+in.Name+" to "+in.To),
		}))
	})
}
