package activities

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/activity"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// HostPool keeps the organizations' pools, and gives their hosts to clusters.
type HostPool struct {
	temporal   *temporalclient.Client
	db         *postgres.DB
	management *registry.Registry
	catalog    *catalog.Catalog
	tokenTTL   time.Duration
}

// ChangePool does what an operation.PoolInput asks. Any client can start its workflow, so nothing in that has been checked.
func (a *HostPool) ChangePool(ctx context.Context, input json.RawMessage) error {
	in, problems := document.Decode[operation.PoolInput](input)
	ttl := operation.ParseTokenTTL(in.TTL, &problems)
	problems.Merge(cluster.ValidateLabels("labels", in.Labels.Set))
	if !slices.Contains([]string{operation.IssuePoolToken, operation.LabelPoolHost, operation.RemovePoolHost}, in.Action) {
		problems.Add("action", "must be token, label or remove")
	}
	pool, err := a.db.Organizations.Pool(ctx, cmp.Or(in.Organization, cluster.DefaultOrganization))
	if errors.Is(err, postgres.ErrNotFound) {
		problems.Add("organization", "there is no organization %.60q", in.Organization)
	}
	if err := cmp.Or(failure.Refuse(problems), err); err != nil {
		return err
	}
	// The API records its own requests.
	run := activity.GetInfo(ctx).WorkflowExecution
	started, err := a.temporal.StartOf(ctx, run.ID, run.RunID)
	if err != nil {
		return err
	} else if started.GetMemo().GetFields()[contract.MemoKey] != nil {
		return a.change(ctx, pool, in, ttl)
	}
	return a.db.Audit.Around(ctx, &resource.AuditEvent{
		Type: resource.SettingChanged, Organization: pool.Organization, Actor: operation.TemporalSource + ":" + started.GetIdentity(),
		Source: operation.TemporalSource, Action: operation.ChangeHostPool, Message: strings.TrimSpace(in.Action + " " + in.Host),
	}, func() error { return a.change(ctx, pool, in, ttl) })
}

func (a *HostPool) change(ctx context.Context, pool ownership.Ref, in operation.PoolInput, ttl time.Duration) error {
	if in.Action == operation.IssuePoolToken {
		return a.issueToken(ctx, pool, ttl, in.Rotate)
	}
	switch host, err := a.management.Home.HostPools.Get(ctx, pool, in.Host); {
	case failure.ReasonOf(err) == failure.NotFound && in.Action == operation.RemovePoolHost && activity.GetInfo(ctx).Attempt > 1:
		return nil
	case err != nil:
		return err
	case in.Action == operation.LabelPoolHost:
		return a.management.Home.HostPools.Label(ctx, host, in.Labels)
	default:
		return a.management.Home.HostPools.Remove(ctx, host)
	}
}

func (a *HostPool) issueToken(ctx context.Context, pool ownership.Ref, ttl time.Duration, rotate bool) error {
	home := a.management.Home
	if _, err := home.Gateway.Server(); err != nil {
		return err
	}
	if err := cmp.Or(home.HostPools.Open(ctx, pool, hosts.Preflight(a.catalog.Preflight())), home.Gateway.Open(ctx, pool)); err != nil {
		return err
	}
	info := activity.GetInfo(ctx)
	_, err := home.Enrolment.IssueToken(ctx, pool, management.TokenRequest{
		Role: enrolment.PoolName, Operation: info.WorkflowExecution.RunID, Requested: info.ScheduledTime,
		Expires: time.Now().Add(cmp.Or(ttl, a.tokenTTL)), Keep: !rotate, Extend: true, Shorten: ttl != 0,
	})
	return err
}

// AssignHost gives the operation's host to its cluster, and waits until the host has reported there.
func (a *HostPool) AssignHost(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx).ignoringSite()
	accepted := j.op.Acceptance
	pool, err := a.db.Organizations.Pool(ctx, j.cluster.Organization)
	if err != nil {
		return err
	}
	return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		inCluster, err := j.mgmt.Hosts.List(ctx, j.ref)
		if arrived := j.theHost(inCluster); err != nil || len(arrived) > 0 {
			return hostArrived(arrived), err
		}
		host, err := a.management.Home.HostPools.Get(ctx, pool, accepted.Host)
		if to := host.Spec.Assignment; to != nil && to.Namespace == j.ref.Namespace() && to.Role == accepted.Role {
			// The same assignment may have been made by a request that was cancelled just too late.
			j.op.Acceptance.Enrolment, accepted.Enrolment = to.ID, to.ID
		}
		if to := host.Spec.Assignment; err != nil || to != nil && to.ID == accepted.Enrolment {
			return contract.WaitStatus{Message: "a worker to enrol " + accepted.Host}, err
		}
		if err := management.CheckAssignable(host, inCluster); err != nil {
			return contract.WaitStatus{}, err
		}
		if err := j.awaitsEnrolment(ctx); err != nil {
			return contract.WaitStatus{}, err
		}
		return contract.WaitStatus{Message: accepted.Host + " to be assigned"},
			a.assign(ctx, host, j.cluster, hosts.Assignment{ID: accepted.Enrolment, Role: accepted.Role})
	})
}

func hostArrived(found []hosts.SlipwayHost) contract.WaitStatus {
	if len(found) == 0 {
		return contract.WaitStatus{}
	}
	h := found[0]
	return contract.WaitStatus{Done: h.Status.Agent.ObservedGeneration > 0, Message: h.Name + " to report to its cluster"}
}

// assign first gives the cluster the addresses from which its hosts learn how to connect, since they come through the gateway.
func (a *HostPool) assign(ctx context.Context, h hosts.SlipwayHost, to postgres.Cluster, assignment hosts.Assignment) error {
	if err := a.management.Of(to).Gateway.Open(ctx, to.Ref()); err != nil {
		return err
	}
	assignment.Namespace, assignment.ClusterName = to.Ref().Namespace(), to.Name
	return a.management.Home.HostPools.Assign(ctx, h, &assignment)
}

// fill assigns to a cluster the hosts that its selectors find for the numbers that are wanted.
func (a *HostPool) fill(ctx context.Context, c postgres.Cluster, wanted map[string]int) error {
	selectors := c.Resolved.HostSelectors()
	if len(selectors) == 0 {
		return nil
	}
	pool, err := a.db.Organizations.Pool(ctx, c.Organization)
	if err != nil {
		return err
	}
	open, openErr := a.management.Of(c).Enrolment.IsOpen(ctx, c.Ref())
	inCluster, clusterErr := a.management.Of(c).Hosts.List(ctx, c.Ref())
	inPool, err := a.management.Home.HostPools.List(ctx, pool)
	if err := cmp.Or(openErr, clusterErr, err); err != nil || !open {
		return err
	}
	for _, pick := range management.PickHosts(inPool, inCluster, c.Ref().Namespace(), wanted, selectors) {
		assignment := hosts.Assignment{ID: management.AssignmentID(rand.Text()), Role: pick.Role, BySelector: true}
		if err := a.assign(ctx, pick.Host, c, assignment); err != nil {
			return err
		}
	}
	return nil
}

// tend follows the assignments of a pool's hosts, and fills the clusters of its organization: those whose operation waits for
// hosts, and those that run with too few. It reports whether the pool has a host to give. Unless patient, it leaves the clusters of
// a slow management cluster to the sweep.
func (a *HostPool) tend(ctx context.Context, poolID string, patient bool) (bool, error) {
	home, err := a.management.HomeNow(ctx)
	if err != nil {
		return false, err
	}
	all, err := home.Watcher.Hosts.List(ctx, ownership.Ref{Name: enrolment.PoolName, ID: poolID})
	for _, h := range all {
		err = errors.Join(err, a.followAssignment(ctx, h))
	}
	free := slices.IndexFunc(all, func(h hosts.SlipwayHost) bool { return h.Status.Phase == hosts.HostAvailable })
	if free < 0 {
		return false, err
	}
	clusters, listErr := a.db.Clusters.WithHostSelectors(ctx, all[free].Labels[ownership.OrganizationLabel])
	for _, c := range clusters {
		if !patient && a.management.Of(c).LastStatus().State != resource.ManagementUp {
			continue
		}
		parked, parkedErr := postgres.Optional(a.db.Operations.Parked(ctx, c.ID))
		if err = errors.Join(err, parkedErr); parked != nil {
			err = errors.Join(err, a.fill(ctx, c, parked.HostsWanted))
		} else if c.Holder == "" && c.Status == cluster.Running && !c.Paused {
			err = errors.Join(err, a.fill(ctx, c, c.Resolved.Sizes()))
		}
	}
	return true, errors.Join(err, listErr)
}

// sweep removes the pools of organizations that have been deleted, and tells the others of a change of the gateway's address.
func (a *HostPool) sweep(ctx context.Context) error {
	pools, err := a.management.Home.HostPools.All(ctx)
	for _, pool := range pools {
		own, lookErr := a.db.Organizations.Pool(ctx, pool.Organization)
		if errors.Is(lookErr, postgres.ErrNotFound) || lookErr == nil && own != pool {
			lookErr = a.management.Home.HostPools.Close(ctx, pool)
		} else if lookErr == nil && a.management.Home.Gateway.Settings.HasTunnels() {
			_, lookErr = a.tend(ctx, pool.ID, true)
			lookErr = errors.Join(lookErr, a.management.Home.Gateway.Open(ctx, pool))
		}
		err = errors.Join(err, lookErr)
	}
	return err
}
