package operation

import (
	"cmp"
	"context"
	"reflect"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// The operations on one host.
const (
	RemoveHost    = "RemoveHost"
	ReplaceHost   = "ReplaceHost"
	ReinstateHost = "ReinstateHost"
)

// HostInput is the input of RemoveHost, ReplaceHost and ReinstateHost.
type HostInput struct {
	contract.Target

	Host string `json:"host"`
	// Force removes a host that does not answer.
	Force bool `json:"force,omitempty"`
}

func init() {
	input := reflect.TypeFor[HostInput]()
	register(Kind{
		Name: RemoveHost, Verb: "remove-host", Input: input, Role: resource.Editor,
		StartsFrom: notDeleting, ChangesNodes: true, admit: admitHost,
		advice: advice{
			stuck: func(op postgres.Operation) string {
				return "To get past this, run slipway hosts remove " + op.ClusterName + " " + op.Acceptance.Host + " --force"
			},
			overdue: func(postgres.Operation) string {
				return "Run the command again to wait longer, or with --force to release the host without waiting"
			},
		},
	})
	register(Kind{
		Name: ReplaceHost, Verb: "replace-host", Input: input, Role: resource.Editor,
		StartsFrom: notDeleting, ChangesNodes: true, admit: admitHost,
		advice: advice{overdue: func(op postgres.Operation) string {
			return "The replacement goes on; run slipway describe " + op.ClusterName + " to follow it"
		}},
	})
	register(Kind{
		Name: ReinstateHost, Verb: "reinstate-host", Input: input, Role: resource.Editor, StartsFrom: notDeleting, admit: admitHost,
	})
}

func (r *request) withHosts(c *postgres.Cluster) error {
	if err := r.checkStatus(c); err != nil {
		return err
	}
	if !c.Resolved.OwnHosts() {
		return failure.New(failure.WrongStatus, "%s does not run on own hosts", c.Name)
	}
	r.attach(c)
	return nil
}

func admitHost(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[HostInput](r.Input)
	if r.setTarget(in.Target, &problems); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	seen, err := r.currentCluster(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.withHosts(seen); err != nil {
		return nil, err
	}
	// The machines are read under the cluster's lock, so that two requests cannot both count on one.
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		if c.ID != seen.ID {
			return r.notFound()
		}
		if err := r.withHosts(c); err != nil {
			return err
		}
		snapshot, err := r.snapshotUnderLock(ctx, *c)
		if err != nil {
			return err
		}
		host, found := snapshot.Host(in.Host)
		if !found {
			return noSuchHost(*c, in.Host)
		}
		accepted := &r.op.Acceptance
		accepted.Host, accepted.Role, accepted.Enrolment, accepted.Force = host.Name, host.Spec.Role, host.Spec.EnrolmentID, in.Force
		if !KindOf(r.Kind).ChangesNodes {
			return nil
		}
		if snapshot.LastOfItsRole(host) {
			accepted.Warnings = []string{host.Name + " is the only node of " + host.Spec.Role + ", and no spare can take its place."}
		}
		return cmp.Or(CheckHostRemoval(r.op.Kind, *c, snapshot, host, in.Force), checkControlPlaneIsFree(ctx, tx, *c, snapshot, host))
	}, nil
}

func noSuchHost(c postgres.Cluster, name string) error {
	return failure.New(failure.NotFound, "%s has no host %q; see slipway hosts %[1]s", c.Name, name)
}
