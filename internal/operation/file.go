package operation

import (
	"cmp"
	"context"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// AutomaticInput is the input of an UpdateCluster that a rollout or an automatic patch starts. Its origin says which, and
// the file is made from the cluster's own when the update is accepted. So a rollout's history has no file in it.
type AutomaticInput struct {
	contract.Target

	// Automatic has a worker of an earlier release refuse the input. That would otherwise take it for a file with no settings.
	Automatic bool `json:"automatic"`
}

// A file is what a create or an update asks for.
type file struct {
	spec     cluster.Spec
	problems document.Problems
	// automatic is set where no person has written it. version is then the one to go to, if any.
	automatic bool
	version   string
}

// readFile returns the request's file, and the cluster that has its name, if any.
func (r *request) readFile(ctx context.Context) (file, *postgres.Cluster, error) {
	f := file{automatic: r.Kind == UpdateCluster && r.Origin.Rollout+r.Origin.Patch != "", version: r.Origin.Patch}
	target := r.Origin.Target
	if !f.automatic {
		f.spec, f.problems = cluster.Parse(r.Input)
		target = contract.Target{Name: f.spec.Name, Organization: f.spec.Organization}
	}
	r.setTarget(target, &f.problems)
	seen, err := r.currentCluster(ctx)
	if err != nil || !f.automatic {
		return f, seen, err
	} else if seen == nil {
		return f, nil, r.notFound()
	}
	var member postgres.Member
	if r.Origin.Rollout != "" {
		member, err = r.member(ctx)
	}
	f.spec, f.problems = rollout.Edited(seen.Spec, member.Edits)
	if f.version = cmp.Or(member.Version, f.version); f.version != "" {
		f.spec.Version = cluster.VersionFor(f.spec.Version, f.version)
	}
	return f, seen, cmp.Or(err, seen.Matches(r.Origin.IfMatch))
}

func (r *request) member(ctx context.Context) (postgres.Member, error) {
	m, err := postgres.Optional(r.DB.Members.Get(ctx, r.Origin.Rollout, r.op.ClusterName))
	if err != nil {
		return postgres.Member{}, err
	} else if m == nil || m.State != resource.MemberRunning || m.Operation != r.op.ID {
		return postgres.Member{}, failure.New(failure.Cancelled, "its rollout no longer wants this update")
	}
	return *m, nil
}

// recordEdits notes what an automatic update changes in a file, so that the file as it was can be told.
func (r *request) recordEdits(ctx context.Context, tx *postgres.DB, c postgres.Cluster, spec cluster.Spec) error {
	edits := rollout.Diff(c.Spec, spec)
	if len(edits) == 0 {
		return nil
	}
	return tx.Clusters.AddEdits(ctx, c.ID, rollout.Record{By: r.op.Requester, Edits: edits})
}

func (r *request) refuseIfOvertaken(ctx context.Context, db *postgres.DB, c postgres.Cluster, f file) error {
	if f.automatic || r.Origin.Reverts || len(f.problems) > 0 {
		return nil
	}
	overtaken, err := Overtaken(ctx, db, c, f.spec)
	return cmp.Or(err, RefuseOvertaken(overtaken))
}

// Overtaken returns what a file would undo of a cluster's rollouts and automatic patches.
func Overtaken(ctx context.Context, db *postgres.DB, c postgres.Cluster, spec cluster.Spec) ([]resource.Overtaken, error) {
	if c.Status == "" {
		return nil, nil
	}
	records, err := db.Clusters.Edits(ctx, c.ID)
	return rollout.Overtaken(spec, c.Spec, records), err
}

// RefuseOvertaken returns nil if nothing is.
func RefuseOvertaken(overtaken []resource.Overtaken) error {
	if len(overtaken) == 0 {
		return nil
	}
	return failure.New(failure.Overtaken, "%s", rollout.DescribeOvertaken(overtaken))
}

// LostRace reports whether an operation was refused only because another came to its cluster first.
func LostRace(op postgres.Operation) bool {
	return op.State == resource.Refused && (op.Failure.Reason == failure.Busy || op.Failure.Reason == failure.PreconditionFailed)
}
