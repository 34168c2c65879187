package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/node"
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
	a.state.Trial, a.state.Trying = hosts.TrialReport{ID: trial.ID}, true
	if err := a.state.save(); err != nil {
		return err
	}
	err := a.node(host).Try(ctx, *trial, step == hosts.AgentJoined)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	a.state.Trial.Outcome = hosts.Pass
	if err != nil {
		a.log.Printf("the trial failed: %v", err)
		message := a.log.Redact(err.Error())
		a.state.Trial.Outcome, a.state.Trial.Message = hosts.Skipped, strings.ToValidUTF8(message[:min(len(message), 1000)], "")
	}
	if _, rejected := errors.AsType[node.ComponentError](err); rejected {
		a.state.Trial.Outcome = hosts.Fail
	}
	return a.endTrial(ctx, host)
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
