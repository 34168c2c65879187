package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/slipway/slipway/internal/model/resource"
)

// PlanRollout plans each member of a rollout, and changes nothing.
func (c *Client) PlanRollout(ctx context.Context, spec RolloutSpec) (Rollout, error) {
	return call[Rollout](ctx, c, request{
		method: http.MethodPost, path: c.In(spec.Organization).inOrganization("rollouts:plan"), body: spec,
	})
}

// StartRollout starts one. While that has not ended, the same call again returns it.
func (c *Client) StartRollout(ctx context.Context, spec RolloutSpec) (Rollout, error) {
	return call[Rollout](ctx, c, request{method: http.MethodPost, path: c.In(spec.Organization).inOrganization("rollouts"), body: spec})
}

// Rollouts lists the organization's, newest first.
func (c *Client) Rollouts(ctx context.Context) iter.Seq2[Rollout, error] {
	return list[Rollout](ctx, c, nil, c.inOrganization("rollouts")...)
}

// Rollout returns one, with the members that have failed, run, wait or were left out.
func (c *Client) Rollout(ctx context.Context, name string) (Rollout, error) {
	return get[Rollout](ctx, c, c.inOrganization("rollouts", name)...)
}

// RolloutMembers lists a rollout's clusters by name. The state may be empty.
func (c *Client) RolloutMembers(ctx context.Context, name string, state MemberState) iter.Seq2[Member, error] {
	return list[Member](ctx, c, url.Values{"state": {string(state)}, "limit": {"1000"}}, c.inOrganization("rollouts", name, "members")...)
}

func (c *Client) steer(ctx context.Context, name, command string, query url.Values) (Rollout, error) {
	return call[Rollout](ctx, c, request{method: http.MethodPost, path: c.inOrganization("rollouts", name, command), query: query})
}

// ApproveRollout approves the wave that waits. Unless wave is zero, it must be that one's number.
func (c *Client) ApproveRollout(ctx context.Context, name string, wave int) (Rollout, error) {
	return c.steer(ctx, name, resource.ApproveRollout, url.Values{"wave": {strconv.Itoa(wave)}})
}

// PauseRollout has a rollout begin no more updates.
func (c *Client) PauseRollout(ctx context.Context, name string) (Rollout, error) {
	return c.steer(ctx, name, resource.PauseRollout, nil)
}

// ResumeRollout lets one go on that is paused, or that has halted and whose failed members have been skipped.
func (c *Client) ResumeRollout(ctx context.Context, name string) (Rollout, error) {
	return c.steer(ctx, name, resource.ResumeRollout, nil)
}

// CancelRollout ends one once its running updates have. It undoes nothing.
func (c *Client) CancelRollout(ctx context.Context, name string) (Rollout, error) {
	return c.steer(ctx, name, resource.CancelRollout, nil)
}

// SkipMember leaves a cluster out of a rollout.
func (c *Client) SkipMember(ctx context.Context, name, cluster string) (Rollout, error) {
	return c.steer(ctx, name, resource.SkipMember, url.Values{"cluster": {cluster}})
}

// RetryMembers tries a rollout's failed clusters again: all of them, or the one that is named.
func (c *Client) RetryMembers(ctx context.Context, name, cluster string) (Rollout, error) {
	return c.steer(ctx, name, resource.RetryMembers, url.Values{"cluster": {cluster}})
}

// WaitForRollout follows one until it ends or halts, and outlasts restarts of the server. progress is as for Wait.
func (c *Client) WaitForRollout(ctx context.Context, name string, progress func(Rollout, error)) (Rollout, error) {
	return poll(ctx, Rollout{}, func() (Rollout, error) { return c.Rollout(ctx, name) }, progress,
		func(r Rollout) bool { return r.EndedAt != nil || r.State == RolloutHalted })
}

// Overtaken returns the edits that bring a cluster's file up to date with its rollouts and automatic patches.
func (c *Client) Overtaken(ctx context.Context, spec Spec) ([]Overtaken, error) {
	page, err := call[resource.Page[Overtaken]](ctx, c, request{
		method: http.MethodPost, path: c.In(spec.Organization).inOrganization("clusters:overtaken"), body: spec,
	})
	return page.Items, err
}
