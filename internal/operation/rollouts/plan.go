// Package rollouts plans, steers and advances rollouts. All that a rollout knows is in its record, and each change
// of that is one transaction, so any of these calls may be repeated.
package rollouts

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// maxVerified is how many members are also checked against the management cluster. Each is again at its turn.
	maxVerified = 200
	// maxEdits bounds the bytes that a rollout changes in all of its members' files together.
	maxEdits = 128 << 20
)

// A Manager has the rollouts of one installation.
type Manager struct{ *operation.Manager }

// A Plan is a rollout as it would start.
type Plan struct {
	postgres.Rollout

	Members []Member
}

// A Member is one cluster of a Plan.
type Member struct {
	postgres.Member

	Steps []string
	// These are as the cluster is now.
	labels            map[string]string
	unhealthy, closed bool
}

// Plan plans each cluster that a valid rollout selects, and deals those that would change into waves.
func (m Manager) Plan(ctx context.Context, spec resource.RolloutSpec) (Plan, error) {
	members, err := m.planMembers(ctx, spec)
	if err != nil {
		return Plan{}, err
	} else if len(members) == 0 {
		return Plan{}, failure.New(failure.Invalid, "selector: no cluster of the organization %s matches %q; see slipway list",
			spec.Organization, labels.Set(spec.Selector).String())
	}
	plan := Plan{Members: members, Rollout: postgres.Rollout{
		Organization: spec.Organization, Name: spec.Name, Spec: spec, State: resource.Planned, Wave: 1, CreatedAt: time.Now(),
	}}
	var changing []*Member
	var theirLabels []map[string]string
	for i, member := range members {
		if member.State == resource.MemberPending {
			changing, theirLabels = append(changing, &members[i]), append(theirLabels, member.labels)
		}
	}
	var numbers []int
	plan.Waves, numbers, plan.Warnings = rollout.Divide(spec, theirLabels)
	for i, member := range changing {
		member.Wave = numbers[i]
	}
	freeze, err := operation.AwaitedFreeze(ctx, m.DB, spec.Organization)
	plan.Warnings = append(plan.Warnings, warnings(plan.Waves, changing, freeze)...)
	return plan, err
}

func warnings(waves []resource.Wave, changing []*Member, freeze string) (all []string) {
	var unhealthy, closed []string
	for _, member := range changing {
		if member.unhealthy {
			unhealthy = append(unhealthy, member.Name)
		}
		if member.closed {
			closed = append(closed, member.Name)
		}
	}
	if len(unhealthy) > 0 {
		all = append(all, "A cluster that is not healthy after its update counts as failed, and these are degraded already: "+
			some(unhealthy)+".")
	}
	if len(closed) > 0 {
		all = append(all, "These are outside their maintenance windows now, and their waves will wait: "+some(closed)+".")
	}
	if freeze != "" {
		all = append(all, "Nothing begins before "+freeze+".")
	}
	if len(waves) > 1 && !slices.ContainsFunc(waves, func(w resource.Wave) bool { return rollout.SoakOf(w) > 0 }) {
		all = append(all, "No wave has a soak, so each passes as soon as its clusters are changed and healthy.")
	}
	return all
}

// some names the first few.
func some(names []string) string {
	if len(names) > 5 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:5], ", "), len(names)-5)
	}
	return strings.Join(names, ", ")
}

func (m Manager) planMembers(ctx context.Context, spec resource.RolloutSpec) ([]Member, error) {
	var members []Member
	var size atomic.Int64
	for filter := (postgres.ClusterFilter{Organization: spec.Organization, Labels: spec.Selector, Limit: 500}); ; {
		page, err := m.DB.Clusters.List(ctx, filter)
		if err != nil || len(page) == 0 {
			return members, err
		}
		planned := make([]Member, len(page))
		planning, ctx := errgroup.WithContext(ctx)
		planning.SetLimit(min(2*runtime.GOMAXPROCS(0), 8))
		for i, c := range page {
			filter.After = postgres.Cursor{Organization: c.Organization, Name: c.Name, ID: c.ID}
			planning.Go(func() (err error) {
				planned[i], err = m.planMember(ctx, spec, c, len(members)+i < maxVerified)
				for _, edit := range planned[i].Edits {
					size.Add(int64(len(edit.Before) + len(edit.After)))
				}
				if size.Load() > maxEdits || len(members)+i >= rollout.MaxMembers {
					return failure.New(failure.Invalid, "a rollout takes up to %d clusters, and changes up to %d MiB of their files; "+
						"select fewer", rollout.MaxMembers, maxEdits>>20)
				}
				return err
			})
		}
		if err := planning.Wait(); err != nil {
			return nil, err
		}
		members = append(members, planned...)
	}
}

func (m Manager) planMember(ctx context.Context, spec resource.RolloutSpec, c postgres.Cluster, verify bool) (Member, error) {
	member := Member{
		Member: postgres.Member{Name: c.Name, ClusterID: c.ID, State: resource.MemberSkipped},
		labels: c.Spec.Labels, unhealthy: c.Health.State == resource.Degraded, closed: !cluster.WindowOf(c.Spec).Open(time.Now()),
	}
	file, skipped, problems := rollout.Change(spec, c.Spec)
	if member.Reason = cmp.Or(unfit(spec, c), skipped); member.Reason != "" {
		return member, nil
	}
	member.Edits = rollout.Diff(c.Spec, file)
	version := spec.Version
	if version == "" || isBeyond(c, version) {
		version = ""
	} else {
		file.Version = cluster.VersionFor(file.Version, version)
	}
	plan, err := m.Reviewer.ReviewUpgrade(ctx, m.DB, file, problems, c, version)
	if err == nil && verify && c.Health.State != resource.Unreachable {
		_, err = m.Reviewer.Verify(ctx, plan)
	}
	if version != "" && !cluster.Older(plan.Resolved.Version, c.Resolved.Version) {
		member.Version = plan.Resolved.Version
		member.Edits = append(member.Edits, rollout.VersionEdit(c.Spec, member.Version))
	}
	switch {
	case failure.ReasonOf(err) != "":
		member.State, member.Reason = resource.MemberRefused, err.Error()
	case err != nil:
		return member, err
	case hasChange(c, member.Member):
		member.Reason = hasIt(spec, c)
	default:
		member.State, member.Steps = resource.MemberPending, summaries(plan)
	}
	return member, nil
}

// unfit says why a rollout is not for a cluster at all, or nothing.
func unfit(spec resource.RolloutSpec, c postgres.Cluster) string {
	switch {
	case cluster.DeleteBegun(c.Status):
		return "it is " + string(c.Status)
	case cluster.NeverRan(c.Status):
		return "it has never run"
	case c.Resolved.Imported && spec.Version+spec.TemplateRevision != "":
		return "it was imported, so Slipway does not upgrade it"
	}
	return ""
}

// isBeyond reports whether a cluster is already newer than a version, which may be a minor one.
func isBeyond(c postgres.Cluster, version string) bool {
	return !cluster.Allows(version, c.Resolved.Version) && cluster.Older(version, c.Resolved.Version)
}

// hasChange reports whether an update would find nothing of the rollout's to do.
func hasChange(c postgres.Cluster, m postgres.Member) bool {
	file, _ := rollout.Edited(c.Spec, m.Edits)
	return c.Status != cluster.UpdateError && len(rollout.Diff(c.Spec, file)) == 0 &&
		(m.Version == "" || !cluster.Older(c.Resolved.Version, m.Version))
}

func hasIt(spec resource.RolloutSpec, c postgres.Cluster) string {
	if spec.Version != "" && isBeyond(c, spec.Version) {
		return "it has the newer " + c.Resolved.Version + ", and no cluster is downgraded"
	} else if spec.Version != "" {
		return "it has " + c.Resolved.Version + " already"
	}
	return "it has the change already"
}

func summaries(plan planner.Plan) (all []string) {
	for _, step := range plan.Steps {
		all = append(all, step.Summary)
	}
	return all
}
