package main

import (
	"context"
	"fmt"

	hosts "github.com/slipway/slipway/hosts/api"
)

// followTrial runs the host's trial once, when the host is clean or a node. One that was interrupted is begun again.
func (a *agent) followTrial(ctx context.Context, host *hosts.SlipwayHost) error {
	if err := a.endTrial(ctx, host); err != nil {
		return err
	}
	trial, step := host.Spec.Trial, a.state.Work.Step
	if trial == nil || trial.ID == a.state.Trial.ID && a.state.Trial.Outcome != "" || step != "" && step != hosts.AgentJoined {
		return nil
	}
	a.log.Printf("trying Kubernetes %s with the cluster's new flags", trial.Version)
	a.state.Trial = hosts.TrialReport{ID: trial.ID}
	err := a.try(ctx, host, *trial)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if a.state.Trial.Outcome = outcomeOf(err); err != nil {
		a.log.Printf("the trial failed: %v", err)
		a.state.Trial.Message = a.brief(err.Error())
	}
	return a.endTrial(ctx, host)
}

// try must be followed by endTrial.
func (a *agent) try(ctx context.Context, host *hosts.SlipwayHost, trial hosts.Trial) error {
	a.state.Trying = true
	if err := a.state.save(); err != nil {
		return err
	}
	return a.node(host).Try(ctx, trial, a.state.Work.Step == hosts.AgentJoined)
}

func (a *agent) endTrial(ctx context.Context, host *hosts.SlipwayHost) error {
	if !a.state.Trying {
		return nil
	}
	if err := a.node(host).EndTrial(ctx, a.state.Work.ClaimID != ""); err != nil {
		return fmt.Errorf("clean up after a trial: %w", err)
	}
	a.state.Trying = false
	return a.state.save()
}
