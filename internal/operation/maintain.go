package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// MaintainHost drains, uncordons or reboots a host, or reboots all of a role.
const MaintainHost = "MaintainHost"

// The actions of MaintainHost.
const (
	Drain    = "drain"
	Uncordon = "uncordon"
	Reboot   = "reboot"
)

// MaintainInput is the input of MaintainHost.
type MaintainInput struct {
	contract.Target
	Action string `json:"action"`
	Host   string `json:"host,omitempty"`
	// Role, in place of Host, reboots each host of the control plane or of a pool.
	Role string `json:"role,omitempty"`
}

func init() {
	register(Kind{
		Name: MaintainHost, Verb: "maintain-host", Input: reflect.TypeFor[MaintainInput](), Role: resource.Editor,
		Exclusive: true, StartsFrom: []cluster.Status{cluster.Running, cluster.UpdateError}, ChangesNodes: true,
		admit: admitMaintenance, cleanUp: releaseNodes,
		retryInput: func(_ context.Context, _ *postgres.DB, _ postgres.Cluster, last postgres.Operation) (json.RawMessage, error) {
			accepted := last.Acceptance
			in := MaintainInput{Target: accepted.Target, Action: accepted.Maintenance.Action, Host: accepted.Host}
			if in.Host == "" {
				in.Role = accepted.Role
			}
			return json.Marshal(in)
		},
		advice: advice{
			overdue:     func(op postgres.Operation) string { return "Run slipway describe " + op.ClusterName + " to see more" },
			interrupted: "a reboot that has begun goes on; if a node stays cordoned, run slipway hosts uncordon",
		},
	})
}

func (in MaintainInput) validate(problems *document.Problems) {
	switch actions := []string{Drain, Uncordon, Reboot}; {
	case !slices.Contains(actions, in.Action):
		problems.Add("action", "is %q; it must be one of %s", in.Action, strings.Join(actions, ", "))
	case in.Role != "" && (in.Action != Reboot || in.Host != ""):
		problems.Add("role", "can be given only for a reboot, and in place of host")
	case in.Role == "" && in.Host == "":
		problems.AddCoded(document.Required, "host", "is required")
	}
}

func admitMaintenance(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[MaintainInput](r.Input)
	r.setTarget(in.Target, &problems)
	if in.validate(&problems); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	_, err := r.currentCluster(ctx)
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		if err := r.withHosts(c); err != nil {
			return err
		}
		snapshot, err := r.snapshotUnderLock(ctx, *c)
		if err != nil {
			return err
		}
		nodes, err := in.nodes(*c, snapshot)
		if err != nil {
			return err
		}
		accepted, first := &r.op.Acceptance, nodes[0].Host
		if accepted.Role = first.Spec.Role; in.Host != "" {
			accepted.Host, accepted.Enrolment = first.Name, first.Spec.EnrolmentID
		}
		accepted.Maintenance = contract.Maintenance{
			Action: in.Action, Hosts: len(nodes),
			MaxUnavailable: c.Resolved.MaxUnavailable(accepted.Role), Drain: c.Resolved.DrainTimeout(),
		}
		if err := cmp.Or(refuseIfHeld(ctx, tx, c), refuseDuringRestore(ctx, tx, *c)); err != nil {
			return err
		}
		if err := r.checkMaintenance(ctx, tx, *c, snapshot, nodes); err != nil {
			return err
		}
		r.hold(c)
		return tx.Clusters.Save(ctx, *c)
	}, err
}

// nodes returns those that the request means, which is at least one.
func (in MaintainInput) nodes(c postgres.Cluster, snapshot management.Snapshot) ([]management.Node, error) {
	if in.Host == "" {
		if nodes := snapshot.NodesOf(in.Role); len(nodes) > 0 {
			return nodes, nil
		}
		return nil, failure.New(failure.NotFound,
			"%s has no node of the role %q%s", c.Name, in.Role, document.Suggest(in.Role, c.Resolved.Roles()))
	}
	host, found := snapshot.Host(strings.ToLower(in.Host))
	if !found {
		return nil, noSuchHost(c, in.Host)
	}
	for _, n := range snapshot.NodesOf(host.Spec.Role) {
		if n.Host.Name == host.Name {
			return []management.Node{n}, nil
		}
	}
	return nil, failure.New(failure.WrongStatus,
		"%s is %s and not a node, so there is nothing to %s", host.Name, host.Status.Phase, in.Action)
}

func (r *request) checkMaintenance(
	ctx context.Context, tx *postgres.DB, c postgres.Cluster, snapshot management.Snapshot, nodes []management.Node,
) error {
	accepted := &r.op.Acceptance
	action := accepted.Maintenance.Action
	if old := management.TooOldForTasks(nodes); action == Reboot && len(old) > 0 {
		return failure.New(failure.WrongStatus, "%s", strings.Join(old, ". "))
	}
	if action == Uncordon || accepted.Role != cluster.ControlPlaneRole {
		return nil
	}
	for _, n := range nodes {
		if others := snapshot.Quorum(n.Machine.Name); !snapshot.CanSpare(n.Machine.Name) {
			return failure.New(failure.Protected,
				"without %s, only %d of %d control planes would be in service, and etcd could stop; repair or uncordon the others first",
				n.Host.Name, others.Alive, others.Members+1)
		} else if others.Members == 0 {
			accepted.Warnings = []string{n.Host.Name + " is the only control plane, so the cluster's API is away while that host is down."}
		}
	}
	return refuseConcurrentRemoval(ctx, tx, c, "")
}
