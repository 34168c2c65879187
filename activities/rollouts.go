package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/rollouts"
)

// soakChecksTimeout bounds the health checks of one pass. The next pass takes up the clusters that this one did not come to.
const soakChecksTimeout = time.Minute

// Rollouts are the activities of a rollout's own workflow.
type Rollouts struct {
	manager rollouts.Manager
	health  *Health
}

// AcceptedRollout names a rollout's record.
type AcceptedRollout struct {
	contract.Target

	ID string `json:"id"`
}

// AcceptRollout takes or refuses a rollout, and fixes its members. A second attempt gives the first one's answer.
func (a *Rollouts) AcceptRollout(ctx context.Context, in AcceptInput) (AcceptedRollout, error) {
	r, err := a.manager.Accept(ctx, requestOf(ctx, in))
	return AcceptedRollout{Target: contract.Target{Name: r.Name, Organization: r.Organization}, ID: r.ID}, err
}

// AdvanceRollout checks the health of the clusters that soak, and takes the rollout as far as it can go.
func (a *Rollouts) AdvanceRollout(ctx context.Context, id string) (rollouts.Next, error) {
	clusters, err := a.manager.ToCheck(ctx, id)
	if err != nil {
		return rollouts.Next{}, err
	}
	var checks errgroup.Group
	checks.SetLimit(healthConcurrency)
	for i, began := 0, time.Now(); i < len(clusters) && time.Since(began) < soakChecksTimeout; i++ {
		checks.Go(func() error {
			a.health.checkHealth(ctx, clusters[i], clusters[i].Holder == "", clusters[i].Health.Drift)
			return nil
		})
	}
	_ = checks.Wait()
	return a.manager.Advance(ctx, id)
}

// A SteerInput is a signal as a rollout's workflow got it. Nothing in it has been checked.
type SteerInput struct {
	ID      string          `json:"id"`
	Command string          `json:"command"`
	Input   json.RawMessage `json:"input,omitempty"`
}

type signalDetails struct {
	resource.RolloutCommand

	// By is who says so. Temporal does not tell a workflow.
	By string `json:"by"`
}

// SteerRollout carries out a command that came through Temporal. It returns why that was refused, if it was.
func (a *Rollouts) SteerRollout(ctx context.Context, in SteerInput) (string, error) {
	var details signalDetails
	var problems document.Problems
	if len(in.Input) > 0 && string(in.Input) != "null" {
		details, problems = document.Decode[signalDetails](in.Input)
	}
	command := rollouts.Command{
		RolloutCommand: details.RolloutCommand, Name: in.Command, Source: operation.TemporalSource,
		Actor: operation.OneLine(operation.TemporalSource + ":" + cmp.Or(details.By, "unnamed")),
	}
	info := activity.GetInfo(ctx)
	command.Key = fmt.Sprint(info.WorkflowExecution.RunID, "/", info.ActivityID)
	err := failure.Refuse(problems)
	if err == nil {
		_, err = a.manager.Steer(ctx, in.ID, command)
	}
	if failure.ReasonOf(err) == "" {
		return "", err
	}
	return err.Error(), a.manager.RecordRefusal(ctx, in.ID, command, err)
}
