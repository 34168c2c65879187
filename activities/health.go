package activities

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/gitrepo"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// healthTimeout is all that an unreachable cluster costs, and only one of healthConcurrency slots.
	healthTimeout     = 10 * time.Second
	healthConcurrency = 128
	// driftConcurrency is lower, because those checks are work for the management cluster and git.
	driftConcurrency = 4
	// gitTimeout is how long a repository may hang before its cluster's drift is called unknown.
	gitTimeout = 10 * time.Second
	// settled says that no operation is changing a cluster's machines, so they can be held to their number and version.
	settled = true
)

// Health checks clusters' health and drift.
type Health struct {
	records    postgres.Clusters
	revisions  postgres.Revisions
	git        *gitrepo.Repositories
	checkouts  *checkouts
	inspector  inspect.Inspector
	management *registry.Registry
	driftSlots *admission.Slots // for each management cluster
	gitChecks  sync.Map         // the IDs of the clusters whose repositories a check is still waiting for
}

// CheckClusters checks every cluster that has run, and returns how many there were. Each one's
// health is recorded as soon as it is known.
func (a *Health) CheckClusters(ctx context.Context) (int, error) {
	var checked atomic.Int64
	err := a.management.Each(ctx, func(m *registry.Connection) error { return a.checkClustersOf(ctx, m.Name, &checked) })
	return int(checked.Load()), err
}

func (a *Health) checkClustersOf(ctx context.Context, management string, checked *atomic.Int64) error {
	var checks errgroup.Group
	checks.SetLimit(healthConcurrency)
	for filter := (postgres.ClusterFilter{Management: management, Limit: 500}); ; {
		page, err := a.records.List(ctx, filter)
		if err != nil || len(page) == 0 {
			return errors.Join(err, checks.Wait())
		}
		for _, c := range page {
			filter.After = postgres.Cursor{Organization: c.Organization, Name: c.Name, ID: c.ID}
			if !cluster.DeleteBegun(c.Status) && (c.HasRun() || c.Status == cluster.Running) {
				checked.Add(1)
				checks.Go(func() error {
					a.checkCluster(ctx, c)
					return nil
				})
			}
		}
	}
}

// checkCluster records the health first, since looking for drift may have to wait for other clusters.
// A cluster that an operation is converging has no drift.
func (a *Health) checkCluster(ctx context.Context, c postgres.Cluster) {
	if c.Resolved.Gateway() {
		// This is how a change of the gateway's addresses reaches each cluster. If it fails, so does the check, which says why.
		bounded, cancel := context.WithTimeout(ctx, healthTimeout)
		_ = a.management.Of(c).Gateway.Open(bounded, c.Ref())
		cancel()
	}
	if c.Holder != "" {
		a.checkHealth(ctx, c, !settled, nil)
		return
	}
	health := a.checkHealth(ctx, c, settled, c.Health.Drift)
	drift, err := a.findDrift(ctx, c, health.State != resource.Unreachable)
	before := health
	if health.DriftUnknown = ""; err != nil {
		health.DriftUnknown = fmt.Sprintf("%.500s", redact.Text(err.Error()))
	} else {
		health.Drift = slices.Concat(drift, resource.DriftOf(resource.NodeDrift, health.Drift))
	}
	if !cluster.Same(health, before) {
		a.recordHealth(ctx, c, "", health)
	}
}

// checkHealth checks and records the health of one cluster, with the drift that is known of all but its nodes.
func (a *Health) checkHealth(ctx context.Context, c postgres.Cluster, settled bool, drift []string) resource.Health {
	bounded, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	health, uid := a.inspector.Inspect(bounded, c, settled, a.management.Of(c).Watcher.Snapshots(c.Ref()))
	others := slices.DeleteFunc(slices.Clone(drift), func(entry string) bool { return strings.HasPrefix(entry, resource.NodeDrift) })
	if health.Drift = append(others, health.Drift...); c.Holder == "" {
		health.DriftUnknown = c.Health.DriftUnknown
	}
	a.recordHealth(ctx, c, uid, health)
	return health
}

func (a *Health) recordHealth(ctx context.Context, c postgres.Cluster, uid string, health resource.Health) {
	if err := a.records.SetHealth(context.WithoutCancel(ctx), c, uid, health); err != nil {
		slog.WarnContext(ctx, "could not record health", "organization", c.Organization, "cluster", c.Name, "reason", err)
	}
}

// findDrift says how git, the management cluster and, if the cluster answers, its add-ons differ from its commit.
func (a *Health) findDrift(ctx context.Context, c postgres.Cluster, answers bool) ([]string, error) {
	out, drift, err := a.findStoredDrift(ctx, c)
	if err != nil || !answers {
		return drift, err
	}
	inAddons, err := a.inspector.AddonDrift(ctx, c, out.addons, out.Secrets)
	for _, d := range inAddons {
		drift = append(drift, d.String())
	}
	return drift, err
}

func (a *Health) findStoredDrift(ctx context.Context, c postgres.Cluster) (checkout, []string, error) {
	if _, hangs := a.gitChecks.Load(c.ID); hangs {
		return checkout{}, nil, errGitHangs
	}
	release, err := a.driftSlots.Take(ctx, c.Management)
	if err != nil {
		return checkout{}, nil, err
	}
	defer release()
	// The next round of checks, which is that of all the clusters, would wait for this one.
	if state := a.management.Of(c).LastStatus().State; state != resource.ManagementUp {
		return checkout{}, nil, fmt.Errorf("the management cluster %s is %s", c.Management, state)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	revision, err := a.revisions.Get(ctx, c.ID, c.Revision)
	if err != nil {
		return checkout{}, nil, err
	}
	edited, err := a.editedInGit(ctx, c, revision.Commit)
	if errors.Is(err, gitrepo.ErrLost) {
		return checkout{}, []string{resource.GitDrift + "the repository has lost the commit " + revision.Commit}, nil
	} else if err != nil {
		return checkout{}, nil, err
	}
	out, err := a.checkouts.read(ctx, c, revision)
	if err != nil {
		return out, nil, err
	}
	drift, err := a.management.Of(c).Manifests.Drift(ctx, out.ManifestSet)
	for _, path := range edited {
		drift = append(drift, resource.GitDrift+path+" was changed by hand, and that is not applied")
	}
	return out, drift, err
}

var errGitHangs = errors.New("the cluster's git repository does not answer")

// editedInGit does not wait for a repository that hangs, as one on a dead network disk does whatever its context says.
func (a *Health) editedInGit(ctx context.Context, c postgres.Cluster, commit string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var edited []string
	done := make(chan error, 1)
	a.gitChecks.Store(c.ID, true)
	go func() {
		var err error
		if edited, err = a.git.Edited(ctx, gitrepo.Of(c.Ref()), commit); err == nil {
			_, err = a.git.Read(ctx, gitrepo.Of(c.Ref()), commit)
		}
		a.gitChecks.Delete(c.ID)
		done <- err
	}()
	select {
	case err := <-done:
		return edited, err
	case <-ctx.Done():
		return nil, errGitHangs
	}
}
