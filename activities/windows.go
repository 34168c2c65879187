package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Windows holds back and starts what may happen only in a cluster's maintenance window.
type Windows struct {
	db       *postgres.DB
	reviewer admission.Reviewer
	temporal *temporalclient.Client
}

// AwaitWindow reports whether the cluster's window has opened by the deadline, with its organization in no freeze.
func (a *Windows) AwaitWindow(ctx context.Context, in WaitInput) (bool, error) {
	j := jobOf(ctx).ignoringSite()
	parked := j.op.WaitingFor != "" && time.Since(j.stepBegan()) > stuckAfter
	err := j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		awaited, err := operation.AwaitedMaintenance(ctx, a.db, j.cluster)
		if parked = parked || awaited != ""; parked && err == nil {
			var stopped string
			stopped, err = a.awaitedRollout(ctx, j.op)
			awaited = cmp.Or(stopped, awaited)
		}
		hint := "To go on at once, run slipway cancel " + j.cluster.Name + ", and apply the file"
		return contract.WaitStatus{Done: awaited == "" && err == nil, Message: awaited, Hint: hint}, err
	})
	if failure.ReasonOf(err) == failure.DeadlineExceeded {
		return false, nil
	}
	return err == nil, err
}

// awaitedRollout keeps an update that has had to wait from going on, days later, for a rollout that has stopped meanwhile.
func (a *Windows) awaitedRollout(ctx context.Context, op postgres.Operation) (string, error) {
	name, isMember := strings.CutPrefix(op.Requester, contract.RolloutRequester)
	if !isMember {
		return "", nil
	}
	r, err := postgres.Optional(a.db.Rollouts.Named(ctx, op.Organization, name))
	switch {
	case r == nil || r.State == resource.RolloutRunning:
		return "", err
	case r.State == resource.Paused || r.State == resource.Halted:
		return "the rollout " + name + " to go on, since it is " + string(r.State), nil
	}
	return "", failure.New(failure.Cancelled, "the rollout %s was cancelled while this waited for the maintenance window", name)
}

// outsideWindow reports whether the operation may disrupt nothing more for now.
func (j job) outsideWindow(ctx context.Context) (bool, error) {
	if !j.op.Acceptance.InWindow {
		return false, nil
	}
	awaited, err := operation.AwaitedMaintenance(ctx, j.db, j.cluster)
	return awaited != "", err
}

// StartMaintenance starts a patch or a renewal for each cluster that is due one and may be disrupted now, and returns how many.
func (a *Windows) StartMaintenance(ctx context.Context) (int, error) {
	var errs []error
	for started, after := 0, ""; ; {
		page, err := a.db.Clusters.WithMaintenance(ctx, after, 500)
		if err != nil || len(page) == 0 {
			return started, errors.Join(append(errs, err)...)
		}
		for _, c := range page {
			began, err := a.maintain(ctx, c)
			if after, errs = c.ID, append(errs, err); began {
				started++
			}
		}
	}
}

func (a *Windows) maintain(ctx context.Context, c postgres.Cluster) (bool, error) {
	if c.Resolved.Imported || c.Health.State != resource.Healthy {
		return false, nil
	} else if awaited, err := operation.AwaitedMaintenance(ctx, a.db, c); awaited != "" || err != nil {
		return false, err
	}
	if owner, err := a.db.Members.Owner(ctx, c.ID, time.Now()); owner == "" && err == nil && c.Spec.Maintenance.AutoPatch {
		if patched, err := a.patch(ctx, c); patched || err != nil {
			return patched, err
		}
	} else if err != nil {
		return false, err
	}
	if c.Spec.Maintenance.Window == "" {
		return false, nil
	}
	return a.renew(ctx, c)
}

// patch tries each version once a day, since the workflow's ID has both.
func (a *Windows) patch(ctx context.Context, c postgres.Cluster) (bool, error) {
	version := cluster.NewerPatch(a.reviewer.ReleasesOf(ctx, a.db, c.Resolved), c.Resolved.Version, c.Resolved.Channel)
	if version == "" {
		return false, nil
	}
	target := contract.Target{Name: c.Name, Organization: c.Organization}
	id := fmt.Sprintf("patch-%s-%s-%s-%s", c.Name, c.ID, version, time.Now().UTC().Format("20060102"))
	// One that has only lost a race with another operation does not count.
	for today, n := id, 2; ; n++ {
		op, err := postgres.Optional(a.db.Operations.Get(ctx, id))
		if err != nil {
			return false, err
		} else if op == nil || !operation.LostRace(*op) {
			break
		}
		id = fmt.Sprint(today, "-", n)
	}
	origin := contract.Origin{Target: target, Requester: contract.PatchRequester, IfMatch: c.ETag(), InWindow: true, Patch: version}
	return temporalclient.StartOnce(ctx, a.temporal, id, "patch", origin, operation.UpdateCluster,
		operation.AutomaticInput{Target: target, Automatic: true})
}

func (a *Windows) renew(ctx context.Context, c postgres.Cluster) (bool, error) {
	mgmt := a.reviewer.Management.Of(c)
	if mgmt.LastStatus().State != resource.ManagementUp {
		return false, nil
	}
	snapshot, err := mgmt.Watcher.Snapshots(c.Ref())(ctx)
	if err != nil || !snapshot.RenewalDue(time.Now()) {
		return false, err
	}
	event := resource.AuditEvent{
		Type: resource.SettingChanged, Organization: c.Organization, Cluster: c.Name, Actor: resource.SlipwayActor,
		Action: operation.MaintainClusters, Message: "have the control plane's machines replaced, to renew their certificates",
	}
	return true, a.db.Audit.Around(ctx, &event, func() error { return mgmt.Clusters.Renew(ctx, snapshot, time.Now()) })
}
