package activities

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Enrolment lets hosts enrol, and waits until enough have.
type Enrolment struct {
	operations postgres.Operations
	checkouts  *checkouts
	pool       *HostPool
	tokenTTL   time.Duration
}

// A HostsInput says how many hosts each role needs for a revision.
type HostsInput struct {
	RevisionInput

	Wanted map[string]int `json:"wanted"`
}

// IssueTokens opens enrolment, with a token for each role that has none. A create that is retried
// also gives the hosts that failed it another chance.
func (a *Enrolment) IssueTokens(ctx context.Context, in HostsInput) error {
	j := jobOf(ctx)
	if j.op.Acceptance.Building {
		out, err := a.checkouts.checkOut(ctx, j, in.Revision)
		if err != nil {
			return err
		}
		all, err := j.mgmt.Hosts.List(ctx, j.ref)
		if err != nil {
			return err
		}
		if err := j.openGateway(ctx, out.state); err != nil {
			return err
		}
		if err := errors.Join(j.mgmt.Manifests.Apply(ctx, out.ForEnrolment()), j.mgmt.Hosts.Reinstate(ctx, all)); err != nil {
			return err
		}
	}
	for _, role := range slices.Sorted(maps.Keys(in.Wanted)) {
		request := management.TokenRequest{
			Role: role, Operation: j.op.ID, Requested: j.op.RequestedAt, Expires: time.Now().Add(a.tokenTTL), Keep: true,
		}
		if _, err := j.mgmt.Enrolment.IssueToken(ctx, j.ref, request); err != nil {
			return err
		}
	}
	return nil
}

// IssueToken gives one role a token, and returns its expiry. The token itself stays in the
// management cluster.
func (a *Enrolment) IssueToken(ctx context.Context, _ StepRef) (time.Time, error) {
	j := jobOf(ctx)
	if err := j.awaitsEnrolment(ctx); err != nil {
		return time.Time{}, err
	}
	accepted := j.op.Acceptance
	return j.mgmt.Enrolment.IssueToken(ctx, j.ref, management.TokenRequest{
		Role: accepted.Role, Operation: j.op.ID, Requested: j.op.RequestedAt, Expires: time.Now().Add(cmp.Or(accepted.TTL, a.tokenTTL)),
		Keep: accepted.Renew, Extend: true, Shorten: accepted.TTL != 0,
	})
}

// awaitsEnrolment fails until the create has opened enrolment, since a host that came sooner would be turned away.
func (j job) awaitsEnrolment(ctx context.Context) error {
	switch open, err := j.mgmt.Enrolment.IsOpen(ctx, j.ref); {
	case err != nil || open:
		return err
	case j.cluster.Holder != "":
		return failure.RetryLater{After: 250 * time.Millisecond, Message: "the create has yet to open enrolment"}
	}
	return failure.New(failure.WrongStatus, "the create of %s stopped before hosts could enrol; run slipway retry %[1]s", j.cluster.Name)
}

// LookForHosts says whether there are enough hosts. If not, the workflow parks until the hostNotifier
// signals it, which costs nothing however long it takes.
func (a *Enrolment) LookForHosts(ctx context.Context, in HostsInput) (contract.WaitStatus, error) {
	j := jobOf(ctx)
	// Parked before the check, so that no change falls between the two.
	if err := a.operations.Park(ctx, j.op.ID, in.Wanted); err != nil {
		return contract.WaitStatus{}, err
	}
	all, err := j.mgmt.Hosts.List(ctx, j.ref)
	if err := cmp.Or(err, a.pool.fill(ctx, j.cluster, in.Wanted)); err != nil {
		return contract.WaitStatus{}, err
	}
	status := j.enoughHosts(all, in.Wanted)
	return status, j.setWaiting(ctx, status.String())
}

// enoughHosts counts in the hosts that the operation will give another try.
func (j job) enoughHosts(all []hosts.SlipwayHost, wanted map[string]int) contract.WaitStatus {
	wanted = maps.Clone(wanted)
	for _, host := range failedBefore(j.op, all) {
		wanted[host.Spec.Role]--
	}
	status := management.EnoughHosts(all, wanted)
	if !status.Done {
		role := slices.Min(slices.Collect(maps.Keys(management.Shortfall(all, wanted))))
		status.Hint = "Enrol a host with the line from: slipway join-command " + j.cluster.Name + " --role " + role
		if selector := j.cluster.Resolved.HostSelectors()[role]; selector != nil {
			status.Hint = "The role takes Available hosts with the labels " + labels.Set(selector).String() + "; see slipway hosts pool"
		}
	}
	return status
}

// failedBefore returns the hosts that failed to join in the update that this one recovers from. The
// fault may have been the file's.
func failedBefore(op postgres.Operation, all []hosts.SlipwayHost) []hosts.SlipwayHost {
	return slices.DeleteFunc(slices.Clone(all), func(h hosts.SlipwayHost) bool {
		return !op.Acceptance.Recovers || !management.FailedToJoin(h) || management.FailedToJoinSince(h, op.RequestedAt)
	})
}

// StopEnrolment revokes the cluster's bootstrap tokens.
func (a *Enrolment) StopEnrolment(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	return j.mgmt.Enrolment.Stop(ctx, j.ref)
}
