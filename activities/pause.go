package activities

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Pause stops and restarts Cluster API's reconciling.
type Pause struct {
	records postgres.Clusters
}

// SetPaused pauses or resumes Cluster API, first in the record. Of two that race, each ends by making
// sure that Cluster API is as the record says.
func (a *Pause) SetPaused(ctx context.Context, _ StepRef) error {
	j := jobOf(ctx)
	paused := j.op.Kind == operation.PauseCluster
	if err := a.records.SetPaused(ctx, j.op, paused, operation.PauseCluster, operation.ResumeCluster); err != nil {
		return err
	}
	for sent := false; ; sent = true {
		j, err := j.check(ctx)
		if err != nil {
			return err
		}
		if sent && j.cluster.Paused == paused {
			j.recordEvent(ctx, corev1.EventTypeNormal, j.op.Kind, j.Step)
			return nil
		}
		paused = j.cluster.Paused
		if err := j.mgmt.Clusters.SetPaused(ctx, j.ref, paused); err != nil {
			return err
		}
	}
}
