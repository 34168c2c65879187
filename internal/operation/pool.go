package operation

import (
	"context"
	"reflect"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// AssignHost gives a cluster a host from its organization's pool.
const AssignHost = "AssignHost"

// AssignInput is the input of AssignHost.
type AssignInput struct {
	contract.Target

	Host string `json:"host"`
	Role string `json:"role"`
}

func init() {
	register(Kind{
		Name: AssignHost, Verb: "assign-host", Input: reflect.TypeFor[AssignInput](), Role: resource.Editor,
		StartsFrom: notDeleting, admit: admitAssignment,
		advice: advice{overdue: func(op postgres.Operation) string {
			return "The host stays assigned; slipway hosts remove " + op.ClusterName + " " + op.Acceptance.Host + " takes it back"
		}},
	})
}

// admitAssignment refuses what it can. Of two requests for one host that both pass, the second fails at its step.
func admitAssignment(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[AssignInput](r.Input)
	if r.setTarget(in.Target, &problems); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	seen, err := r.currentCluster(ctx)
	if err == nil {
		err = r.withHosts(seen)
	}
	if err == nil {
		err = r.checkAssignment(ctx, *seen, in)
	}
	return func(_ context.Context, _ *postgres.DB, c *postgres.Cluster) error {
		if c.ID != seen.ID {
			return r.notFound()
		}
		r.op.Acceptance.Host, r.op.Acceptance.Role = in.Host, in.Role
		r.op.Acceptance.Enrolment = management.AssignmentID(r.op.FirstRunID)
		return r.withHosts(c)
	}, err
}

func (r *request) checkAssignment(ctx context.Context, c postgres.Cluster, in AssignInput) error {
	if err := CheckRole(c, in.Role); err != nil {
		return err
	} else if c.Resolved.Adopted() {
		return failure.New(failure.WrongStatus, "%s was adopted, so it cannot use the gateway, which the pool's hosts come through", c.Name)
	}
	pool, err := r.DB.Organizations.Pool(ctx, c.Organization)
	if err != nil {
		return err
	}
	host, err := r.Management.Home.HostPools.Get(ctx, pool, in.Host)
	if err != nil {
		return err
	}
	inCluster, err := r.Management.Of(c).Hosts.List(ctx, c.Ref())
	if err != nil {
		return err
	}
	return management.CheckAssignable(host, inCluster)
}

// ChangeHostPool makes one change to an organization's pool. It is not an operation: it has no cluster, and no record.
const ChangeHostPool = "ChangeHostPool"

// The actions of ChangeHostPool.
const (
	IssuePoolToken = "token"
	LabelPoolHost  = "label"
	RemovePoolHost = "remove"
)

// PoolInput is the input of ChangeHostPool.
type PoolInput struct {
	Organization string `json:"organization"`
	Action       string `json:"action"`
	// TTL and Rotate are for a token.
	TTL    string `json:"ttl,omitempty"`
	Rotate bool   `json:"rotate,omitempty"`
	// Host is the one to label or to remove.
	Host   string               `json:"host,omitempty"`
	Labels resource.LabelChange `json:"labels,omitzero"`
}

// returnSurplus gives the pool back the hosts that the cluster's revision has no use for.
func returnSurplus(ctx context.Context, m *Manager, c postgres.Cluster, all []hosts.SlipwayHost) error {
	if len(management.Surplus(all, nil)) == 0 {
		return nil
	}
	revision, err := m.DB.Revisions.Get(ctx, c.ID, c.Revision)
	if err != nil {
		return err
	}
	return m.Management.Of(c).Hosts.Release(ctx, management.Surplus(all, revision.State.Sizes()), false)
}
