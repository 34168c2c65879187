package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"reflect"
	"time"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/rollouts"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	rolloutsPath   = organizationPath + "/rollouts"
	rolloutPath    = rolloutsPath + "/{name}"
	notableMembers = 100
)

type (
	rolloutAnswer = body[resource.Rollout]
	memberPage    = body[resource.Page[resource.Member]]
)

type membersRequest struct {
	Named
	Paging

	State string `query:"state" enum:"pending,waiting,running,soaking,succeeded,failed,skipped,refused"`
}

type rolloutCommand struct {
	Named

	Cluster string `query:"cluster" maxLength:"100" doc:"For skip: the member. For retry: only this one."`
	Wave    int    `query:"wave" doc:"For approve: refuses unless this is the wave that waits."`
}

func (s *Server) rolloutRoutes() {
	spec := reflect.TypeFor[resource.RolloutSpec]()
	handle(s, change(http.MethodPost, rolloutsPath, "startRollout", "Start a rollout", spec), s.startRollout)
	handle(s, route{
		method: http.MethodPost, path: rolloutsPath + ":plan", id: "planRollout", role: resource.Viewer, audit: notAudited,
		summary: "Plan each member of a rollout, and change nothing", takes: spec,
	}, s.planRollout)
	handle(s, route{method: http.MethodGet, path: rolloutsPath, id: "listRollouts", role: resource.Viewer, summary: "List rollouts"},
		s.listRollouts)
	handle(s, route{method: http.MethodGet, path: rolloutPath, id: "getRollout", role: resource.Viewer, summary: "Get a rollout"},
		func(ctx context.Context, in *Named) (*rolloutAnswer, error) {
			r, err := s.findRollout(ctx, *in)
			return s.answerRollout(ctx, r, err)
		})
	handle(s, route{
		method: http.MethodGet, path: rolloutPath + "/members", id: "listRolloutMembers", role: resource.Viewer,
		summary: "List a rollout's clusters",
	}, s.listMembers)
	for command, summary := range map[string]string{
		resource.ApproveRollout: "Approve the wave that waits, as one of its approvers",
		resource.PauseRollout:   "Have a rollout begin no more updates",
		resource.ResumeRollout:  "Let a paused or halted rollout go on",
		resource.CancelRollout:  "End a rollout once its running updates have, and undo nothing",
		resource.SkipMember:     "Leave a cluster out of a rollout",
		resource.RetryMembers:   "Try a rollout's failed clusters again",
	} {
		handle(s, change(http.MethodPost, rolloutPath+"/"+command, command+"Rollout", summary, nil), s.steerRollout(command))
	}
	handle(s, route{
		method: http.MethodPost, path: clustersPath + ":overtaken", id: "listOvertaken", role: resource.Viewer, audit: notAudited,
		summary: "List the edits that bring a cluster's file up to date with its rollouts", takes: reflect.TypeFor[cluster.Spec](),
	}, s.listOvertaken)
}

func readRollout(in *organizationBody) (resource.RolloutSpec, error) {
	spec, problems := rollout.Parse(in.RawBody)
	if spec.Organization != "" && spec.Organization != in.Org {
		problems.Add("organization", "is %q, but the request is for %s", spec.Organization, in.Org)
	}
	spec.Organization = in.Org
	return spec, failure.Refuse(problems)
}

// orTooSlow explains the end of a request whose members could not all be planned in time.
func orTooSlow(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return failure.New(failure.DeadlineExceeded,
			"the rollout could not be planned within %s; select fewer clusters, or start it through Temporal", requestTimeout)
	}
	return err
}

func (s *Server) planRollout(ctx context.Context, in *organizationBody) (*rolloutAnswer, error) {
	spec, err := readRollout(in)
	if err != nil {
		return nil, err
	}
	plan, err := s.Rollouts.Plan(ctx, spec)
	plan.Requester = callerOf(ctx).Name
	return ok(plan.Describe(), orTooSlow(ctx, err))
}

func (s *Server) startRollout(ctx context.Context, in *organizationBody) (*rolloutAnswer, error) {
	spec, err := readRollout(in)
	if err != nil {
		return nil, err
	}
	r, err := s.Rollouts.Start(ctx, spec, contract.Origin{Requester: callerOf(ctx).Name, Source: eventOf(ctx).Source})
	return s.answerRollout(ctx, r, orTooSlow(ctx, err))
}

func (s *Server) findRollout(ctx context.Context, in Named) (postgres.Rollout, error) {
	r, err := s.DB.Rollouts.Named(ctx, in.Org, in.Name)
	if errors.Is(err, postgres.ErrNotFound) {
		err = failure.New(failure.NotFound, "the organization %s has no rollout %.60q; see slipway rollout list", in.Org, in.Name)
	}
	return r, err
}

func (s *Server) describeRollout(ctx context.Context, r postgres.Rollout) (resource.Rollout, error) {
	described, err := rollouts.Describe(ctx, s.DB, r)
	if described.URL = s.link(r.WorkflowID, ""); r.FirstRunID == "" && r.State == resource.RolloutRunning {
		described.Message = "a worker to take it up"
	} else if r.State == resource.Cancelling && described.Counts[resource.MemberRunning] > 0 {
		described.Message += "; it ends once its running updates have, and slipway cancel CLUSTER stops one of those"
	}
	return described, err
}

func (s *Server) answerRollout(ctx context.Context, r postgres.Rollout, err error) (*rolloutAnswer, error) {
	if err != nil {
		return nil, err
	}
	described, err := s.describeRollout(ctx, r)
	if err == nil {
		described.Members, err = s.DB.Members.Notable(ctx, r.ID, notableMembers)
	}
	return ok(described, err)
}

func (s *Server) listRollouts(ctx context.Context, in *organizationPage) (*body[resource.Page[resource.Rollout]], error) {
	after, err := in.after()
	if err != nil {
		return nil, err
	}
	found, err := s.DB.Rollouts.List(ctx, in.Org, after, in.Limit+1)
	described := make([]resource.Rollout, len(found))
	for i := 0; err == nil && i < len(found); i++ {
		described[i], err = s.describeRollout(ctx, found[i])
	}
	return ok(paged(described, in.Paging, func(r resource.Rollout) string { return r.Name }), err)
}

func (s *Server) listMembers(ctx context.Context, in *membersRequest) (*memberPage, error) {
	after, malformed := in.after()
	r, err := s.findRollout(ctx, in.Named)
	if err := cmp.Or(malformed, err); err != nil {
		return nil, err
	}
	members, err := s.DB.Members.Describe(ctx, r.ID, in.State, after, in.Limit+1)
	return ok(paged(members, in.Paging, func(m resource.Member) string { return m.Cluster }), err)
}

// steerRollout changes the record, so a pause holds even while Temporal is away. A workflow that misses the signal sees
// the change within a minute.
func (s *Server) steerRollout(command string) func(context.Context, *rolloutCommand) (*rolloutAnswer, error) {
	return func(ctx context.Context, in *rolloutCommand) (*rolloutAnswer, error) {
		r, err := s.findRollout(ctx, in.Named)
		if err == nil {
			r, err = s.Rollouts.Steer(ctx, r.ID, rollouts.Command{
				RolloutCommand: resource.RolloutCommand{Cluster: in.Cluster, Wave: in.Wave},
				Name:           command, Actor: callerOf(ctx).Name, Source: eventOf(ctx).Source,
			})
		}
		if err == nil {
			bounded, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			_ = s.Temporal.SignalWorkflow(bounded, r.WorkflowID, "", operation.WakeSignal, nil)
		}
		return s.answerRollout(ctx, r, err)
	}
}

func (s *Server) listOvertaken(ctx context.Context, in *organizationBody) (*body[resource.Page[resource.Overtaken]], error) {
	spec, problems := readSpec(in.RawBody, Named{Org: in.Org})
	if len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	c, err := postgres.Optional(s.DB.Clusters.Named(ctx, in.Org, spec.Name))
	if c == nil {
		return whole([]resource.Overtaken{}, err)
	}
	return whole(operation.Overtaken(ctx, s.DB, *c, spec))
}
