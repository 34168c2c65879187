package activities

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/admission"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/gitrepo"
	"github.com/slipway/slipway/internal/redact"
	"github.com/slipway/slipway/internal/resource"
	"github.com/slipway/slipway/internal/store"
)

const (
	// healthTimeout is all that an unreachable cluster costs, and only one of healthConcurrency slots.
	healthTimeout     = 10 * time.Second
	healthConcurrency = 128
	// driftConcurrency is lower, because those checks are work for the management cluster and git.
	driftConcurrency = 4
)

// CheckClusters looks at every cluster that has run, and returns how many there were. Each one's
// health is recorded as soon as it is known.
func (a *Activities) CheckClusters(ctx context.Context) (int, error) {
	var checks errgroup.Group
	checks.SetLimit(healthConcurrency)
	checked := 0
	for filter := (store.ClusterFilter{Limit: 500}); ; {
		page, err := a.store.Clusters(ctx, filter)
		if err != nil || len(page) == 0 {
			return checked, errors.Join(err, checks.Wait())
		}
		for _, c := range page {
			filter.After = store.Place{Organization: c.Organization, Name: c.Name, ID: c.ID}
			if !cluster.Ending(c.Status) && (admission.HasRun(c) || c.Status == cluster.Running) {
				checked++
				checks.Go(func() error {
					a.checkHealth(ctx, c, c.Holder == "")
					return nil
				})
			}
		}
	}
}

// checkHealth records a look at one cluster. Without drift, it records that there is none, as is
// right when an operation has just converged the cluster or is about to.
func (a *Activities) checkHealth(ctx context.Context, c store.Cluster, drift bool) {
	health, uid, err := a.inspect(ctx, c)
	if err == nil && c.Resolved.Imported && uid != c.KubeUID {
		uid, err = "", errors.New("another cluster answers at its address")
	}
	if err != nil {
		health = c.Health
		health.State, health.Message, health.CheckedAt, health.Drift = resource.Unreachable, fmt.Sprintf("%.500s", redact.Text(err.Error())), time.Now(), nil
	} else if health.State == resource.Healthy && time.Until(health.CertificatesExpire) < resource.ExpiryNotice {
		health.State, health.Message = resource.Degraded, "a certificate or Slipway's credential expires at "+health.CertificatesExpire.Format(time.RFC3339)
	}
	if drift {
		if health.Drift, err = a.findDrift(ctx, c); err != nil {
			health.Drift = c.Health.Drift
		}
	}
	if err := a.store.SetHealth(context.WithoutCancel(ctx), c, uid, health); err != nil {
		slog.WarnContext(ctx, "could not record health", "organization", c.Organization, "cluster", c.Name, "reason", err)
	}
}

func (a *Activities) inspect(ctx context.Context, c store.Cluster) (resource.Health, string, error) {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	w, err := a.backend.Reach(ctx, c)
	if err != nil {
		return resource.Health{}, "", err
	}
	defer w.Close()
	return w.Inspect(ctx)
}

// findDrift says how git and the management cluster differ from the cluster's commit.
func (a *Activities) findDrift(ctx context.Context, c store.Cluster) ([]string, error) {
	a.driftSlots <- struct{}{}
	defer func() { <-a.driftSlots }()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	revision, err := a.store.Revision(ctx, c.ID, c.Revision)
	if err != nil {
		return nil, err
	}
	edited, err := a.git.Edited(ctx, c.Repo(), revision.Commit)
	if errors.Is(err, gitrepo.ErrLost) {
		return []string{resource.GitDrift + "the repository has lost the commit " + revision.Commit}, nil
	} else if err != nil {
		return nil, err
	}
	out, err := a.read(ctx, c, revision)
	if err != nil {
		return nil, err
	}
	drift, err := a.capi.Drift(ctx, out.Manifests)
	for _, path := range edited {
		drift = append(drift, resource.GitDrift+path+" was changed by hand, and that is not applied")
	}
	return drift, err
}
