package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/backup"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/operation/locations"
	"github.com/slipway/slipway/internal/storage/backups"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Restores takes clusters on own hosts back to their backups. These are its steps that stop nothing.
type Restores struct {
	db        *postgres.DB
	secrets   management.Secrets
	locations locations.Locations
	inspector inspect.Inspector
}

// withBackup gives use the operation's backup, and is patient with a location that is down.
func (a *Restores) withBackup(ctx context.Context, j job, use func(context.Context, backups.Store, backup.Manifest) error) error {
	wanted := j.op.Acceptance.Restore
	store, err := a.locations.Open(ctx, wanted.Location, j.op.Acceptance.Target)
	if err != nil {
		return err
	}
	err = j.persist(ctx, j.op.Acceptance.Deadlines.Release, func(ctx context.Context) error {
		m, err := store.Manifest(ctx, wanted.Backup)
		if errors.Is(err, fs.ErrNotExist) {
			return failure.New(failure.BadBackup, "the backup %s is no longer in the location %s", wanted.Backup, wanted.Location)
		} else if err != nil {
			return err
		}
		return use(ctx, store, m)
	})
	return cmp.Or(ctx.Err(), locations.Explain(wanted.Location, err))
}

// CheckBackup reads all of the backup, and compares it with its checksums.
func (a *Restores) CheckBackup(ctx context.Context, _ StepRef) error {
	return a.withBackup(ctx, jobOf(ctx), func(ctx context.Context, store backups.Store, m backup.Manifest) error {
		_, err := store.Verify(ctx, m)
		return err
	})
}

// RestoreSecrets gives a new cluster the backup's authorities, and its organization the secrets that it lacks.
func (a *Restores) RestoreSecrets(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	var contents backup.Contents
	err := a.withBackup(ctx, j, func(ctx context.Context, store backups.Store, m backup.Manifest) (err error) {
		contents, err = store.Contents(ctx, m)
		return err
	})
	if err != nil {
		return err
	}
	for name, value := range contents.Secrets {
		if _, err = a.secrets.Value(ctx, j.cluster.Organization, name); failure.ReasonOf(err) == failure.NotFound {
			err = a.secrets.Set(ctx, j.cluster.Organization, name, value)
		}
		if err != nil {
			return err
		}
	}
	return j.mgmt.ClusterSecrets.SetAuthorities(ctx, j.ref, contents.Authorities)
}

// A RestoreTarget is the host that holds the snapshot ready.
type RestoreTarget struct {
	Host string `json:"host"`
	// Machine is the one that the host works for, or unless InPlace is set, the one that it is to.
	Machine string `json:"machine"`
	InPlace bool   `json:"inPlace,omitempty"`
	// Alive is set if any control plane answers, so that there may be something to back up first.
	Alive bool `json:"alive,omitempty"`
	// MovesEndpoint is set where the endpoint is the address of a host that is superseded.
	MovesEndpoint bool `json:"movesEndpoint,omitempty"`
}

// FetchBackup has a control-plane host download and unpack the snapshot. It goes on to another if one cannot, or falls silent.
func (a *Restores) FetchBackup(ctx context.Context, in WaitInput) (target RestoreTarget, err error) {
	j := jobOf(ctx)
	wanted, key := j.op.Acceptance.Restore, []byte(nil)
	restore := hosts.Restore{ID: j.op.FirstRunID, URL: strings.TrimSuffix(wanted.Server, "/") + "/snapshots/" + url.PathEscape(j.op.ID)}
	err = a.withBackup(ctx, j, func(ctx context.Context, store backups.Store, m backup.Manifest) (err error) {
		restore.Size, restore.RevisionBump = m.Snapshot.Size, m.RevisionBump(time.Now())
		key, err = store.SnapshotKey(ctx, m.ID)
		return err
	})
	if err == nil {
		err = j.mgmt.ClusterSecrets.SetSnapshotKey(ctx, j.ref, restore.ID, key)
	}
	if err != nil {
		return target, err
	}
	err = j.watchAndConfirm(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		host, status, err := a.offerSnapshot(ctx, j, s, restore)
		if status.Done {
			target = j.targetOn(s, host)
		}
		return status, err
	})
	return target, err
}

func (a *Restores) offerSnapshot(
	ctx context.Context, j job, s management.Snapshot, restore hosts.Restore,
) (hosts.SlipwayHost, contract.WaitStatus, error) {
	only := j.op.Acceptance.Restore.Host
	var failures []string
	for _, h := range s.RestoreHosts(restore.ID, only) {
		// A spare would cost the control planes that are alive a wipe, which nobody has agreed to.
		if _, isNode := s.StayingMachineOn(h); !isNode && only == "" && len(s.LiveControlPlanes()) > 0 && len(failures) > 0 {
			break
		}
		report := management.RestoreReport(h, restore.ID)
		status := contract.WaitStatus{
			Done: report.Outcome == hosts.Pass, Message: h.Name + ": " + cmp.Or(h.Status.Message, report.Message, "about to begin"),
		}
		switch {
		case report.Outcome == hosts.Fail:
			failures = append(failures, "on "+h.Name+", "+report.Message)
			continue
		case management.HoldsRestore(h, restore.ID):
			return h, status, nil
		}
		if _, err := j.check(ctx); err != nil {
			return h, status, err
		}
		return h, status, j.mgmt.Hosts.GiveRestore(ctx, h, restore)
	}
	if len(failures) > 0 {
		return hosts.SlipwayHost{}, contract.WaitStatus{}, failure.New(failure.HostFailed,
			"no host could unpack the backup: %s. Mend that, or name another control-plane host with --host, and restore again",
			strings.Join(failures, "; "))
	}
	status := contract.WaitStatus{
		Message: cmp.Or(only, "a control-plane host") + " to be alive, or to be there as a spare",
		Hint:    fmt.Sprintf("Enrol a host with the line from: slipway join-command %s --role control-plane", j.cluster.Name),
	}
	var again []hosts.SlipwayHost
	for _, h := range s.Hosts {
		switch {
		case h.Spec.Role != hosts.ControlPlaneRole:
		case len(failedBefore(j.op, []hosts.SlipwayHost{h})) > 0:
			again = append(again, h)
		case h.Status.Phase == hosts.HostAvailable && !management.CanRestore(h):
			status.Message += "; " + management.TooOldToRestore(h)
		case h.Status.Message != "":
			status.Message += fmt.Sprintf("; %s: %.200s", h.Name, h.Status.Message)
		}
	}
	return hosts.SlipwayHost{}, status, j.mgmt.Hosts.Reinstate(ctx, again)
}

func (j job) targetOn(s management.Snapshot, h hosts.SlipwayHost) RestoreTarget {
	target := RestoreTarget{Host: h.Name, Alive: len(s.LiveControlPlanes()) > 0}
	if machine, staying := s.StayingMachineOn(h); staying && h.Status.Agent.Restore.InPlace {
		target.Machine, target.InPlace = machine.Name, true
		return target
	}
	target.Machine = j.cluster.Name + "-control-plane-" + j.op.FirstRunID[len(j.op.FirstRunID)-5:]
	target.MovesEndpoint = j.cluster.Resolved.Endpoint() == "" && s.Endpoint() != enrolment.BalancerEndpoint
	return target
}
