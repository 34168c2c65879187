package activities

import (
	"context"
	"slices"
	"strconv"
	"time"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/capi"
	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/store"
)

const maxTokenTTL = 7 * 24 * time.Hour

func (r *request) withHosts(c *store.Cluster) error {
	if err := r.present(c); err != nil {
		return err
	}
	if !c.Resolved.OwnHosts() {
		return contract.Fail(contract.WrongStatus, "%s does not run on own hosts", c.Name)
	}
	r.join(c, false)
	return nil
}

func (a *Activities) prepareToken(_ context.Context, r *request) (decision, error) {
	in, problems := document.Decode[contract.TokenInput](r.Input)
	r.aim(in.Target, &problems)
	ttl, err := time.ParseDuration(in.TTL)
	if seconds, notNumber := strconv.Atoi(in.TTL); notNumber == nil {
		ttl, err = time.Duration(min(seconds, 1<<30))*time.Second, nil
	}
	if in.TTL != "" && (err != nil || ttl < time.Second || ttl > maxTokenTTL) {
		problems.Add("ttl", "%q must be a duration from 1s to 168h, such as 30m", in.TTL)
	}
	return func(_ context.Context, _ *store.Store, c *store.Cluster) error {
		if err := r.withHosts(c); err != nil {
			return err
		}
		if roles := c.Resolved.Roles(); !slices.Contains(roles, in.Role) {
			problems.Add("role", "%s has no role %q%s", c.Name, in.Role, document.Suggest(in.Role, roles))
		}
		r.op.Acceptance.Role, r.op.Acceptance.TTL, r.op.Acceptance.Renew = in.Role, ttl, in.Renew
		return contract.Refuse(problems)
	}, contract.Refuse(problems)
}

func (a *Activities) prepareHost(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[contract.HostInput](r.Input)
	if r.aim(in.Target, &problems); len(problems) > 0 {
		return nil, contract.Refuse(problems)
	}
	seen, err := a.contact(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := r.withHosts(seen); err != nil {
		return nil, err
	}
	view, err := a.capi.Look(ctx, a.capi, seen.Ref())
	if err != nil {
		return nil, err
	}
	host, found := view.Host(in.Host)
	if !found {
		return nil, contract.Fail(contract.NotFound, "%s has no host %q; see slipway hosts %[1]s", seen.Name, in.Host)
	}
	r.op.Acceptance.Host, r.op.Acceptance.Role, r.op.Acceptance.Force = host.Name, host.Spec.Role, in.Force
	r.op.Acceptance.Enrolment = host.Spec.EnrolmentID
	return func(_ context.Context, _ *store.Store, c *store.Cluster) error {
		if c != nil && c.ID != seen.ID {
			c = nil
		}
		return r.withHosts(c)
	}, mayTakeOut(r.op.Kind, *seen, view, host)
}

// mayTakeOut refuses to take a host out of service where that would cost the cluster its API.
func mayTakeOut(kind string, c store.Cluster, view capi.View, host hosts.SlipwayHost) error {
	_, working := view.MachineOn(host)
	spare := slices.ContainsFunc(view.Hosts, func(h hosts.SlipwayHost) bool {
		return h.Spec.Role == host.Spec.Role && h.Status.Phase == hosts.HostAvailable
	})
	var members, alive int
	for _, other := range view.Hosts {
		if _, member := view.MachineOn(other); member && other.Spec.Role == hosts.ControlPlaneRole && other.Name != host.Name {
			members++
			if other.Status.Phase == hosts.HostInUse {
				alive++
			}
		}
	}
	switch {
	case kind == contract.ReinstateHost:
	case kind == contract.ReplaceHost && !working:
		return contract.Fail(contract.WrongStatus, "%s works for no machine, so there is nothing to replace; slipway hosts remove forgets it", host.Name)
	case working && c.Paused:
		return contract.Fail(contract.WrongStatus, "%s is paused, so its machines cannot change; run slipway resume %[1]s first", c.Name)
	case working && host.Spec.Role == hosts.ControlPlaneRole && members == 0:
		return contract.Fail(contract.Protected, "%s is the only control plane of %s; grow the control plane first, or delete the cluster", host.Name, c.Name)
	case working && host.Spec.Role == hosts.ControlPlaneRole && 2*alive <= members:
		return contract.Fail(contract.Protected, "without %s, only %d of %d control planes would be alive, and etcd would stop; see to the others first", host.Name, alive, members)
	case kind == contract.ReplaceHost && !spare:
		return contract.Fail(contract.WrongStatus, "there is no spare %s host; enrol one with slipway join-command %s --role %[1]s", host.Spec.Role, c.Name)
	}
	return nil
}
