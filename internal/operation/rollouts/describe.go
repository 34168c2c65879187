package rollouts

import (
	"context"

	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Describe returns a rollout with its counts, and without its members.
func Describe(ctx context.Context, db *postgres.DB, r postgres.Rollout) (resource.Rollout, error) {
	counts, err := db.Members.Count(ctx, r.ID)
	return describe(r, counts), err
}

func describe(r postgres.Rollout, counts []postgres.MemberCount) resource.Rollout {
	described := resource.Rollout{
		Name: r.Name, Organization: r.Organization, Spec: r.Spec, State: r.State, Message: r.Message, Wave: r.Wave,
		Waves: append([]resource.Wave{}, r.Waves...), Counts: resource.MemberCounts{}, Warnings: r.Warnings,
		Requester: r.Requester, WorkflowID: r.WorkflowID, CreatedAt: r.CreatedAt, EndedAt: r.EndedAt,
	}
	for i := range described.Waves {
		described.Waves[i].Counts = resource.MemberCounts{}
	}
	for _, c := range counts {
		if described.Counts[c.State] += c.Count; c.Wave > 0 {
			described.Waves[c.Wave-1].Counts[c.State] += c.Count
		}
	}
	return described
}

// Describe returns the answer to a dry run.
func (p Plan) Describe() resource.Rollout {
	var counts []postgres.MemberCount
	var members []resource.Member
	for _, m := range p.Members {
		counts = append(counts, postgres.MemberCount{Wave: m.Wave, State: m.State, Count: 1})
		members = append(members, resource.Member{Cluster: m.Name, Wave: m.Wave, State: m.State, Reason: m.Reason, Steps: m.Steps})
	}
	described := describe(p.Rollout, counts)
	described.Members = members
	return described
}
