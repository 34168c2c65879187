// Package backend connects the API and the worker to what they both depend on.
package backend

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/operation/locations"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/rollouts"
	"github.com/slipway/slipway/internal/operation/temporalclient"
	"github.com/slipway/slipway/internal/operation/webhooks"
	"github.com/slipway/slipway/internal/platform/agents"
	"github.com/slipway/slipway/internal/platform/config"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/platform/telemetry"
	"github.com/slipway/slipway/internal/storage/gitrepo"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A Backend is one installation's stores.
type Backend struct {
	Config     config.Config
	DB         *postgres.DB
	Temporal   *temporalclient.Client
	Management *registry.Registry
	Telemetry  *telemetry.Telemetry

	// Guard limits where imported clusters, charts and buckets may be.
	Guard      dialguard.Guard
	Inspector  inspect.Inspector
	Locations  locations.Locations
	Reviewer   admission.Reviewer
	Operations *operation.Manager
	Rollouts   rollouts.Manager
	Webhooks   webhooks.Sender
	Agents     *agents.Folder
}

// Open prepares every connection and makes none, so all that it can fail on is the settings.
func Open(ctx context.Context, c config.Config, builtIn fs.FS, t *telemetry.Telemetry) (*Backend, error) {
	b := &Backend{Config: c, Telemetry: t}
	var err error
	if b.Reviewer.Catalog, err = catalog.Open(builtIn, c.Templates, c.Defaults); err != nil {
		return nil, err
	}
	if b.Guard, err = dialguard.Parse(c.Dial.Allow); err != nil {
		return nil, fmt.Errorf("dial.allow: %w", err)
	}
	if b.Agents, err = agents.Open(c.API.Agents); err != nil {
		return nil, err
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.Kubeconfig
	kubeconfig, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the management cluster's kubeconfig: %w", err)
	}
	if b.Temporal, err = temporalclient.Connect(c.Temporal, t); err != nil {
		return nil, fmt.Errorf("temporal: %w", err)
	}
	if b.DB, err = postgres.Open(ctx, c.Database.URL); err != nil {
		return nil, fmt.Errorf("database.url: %s", redact.Text(err.Error()))
	}
	if b.Management, err = registry.New(b.DB, kubeconfig, c); err != nil {
		return nil, fmt.Errorf("the management cluster's kubeconfig: %w", err)
	}
	b.Inspector = inspect.Inspector{Management: b.Management, Tunnels: b.DB.Tunnels, Guard: b.Guard}
	b.Reviewer.Management, b.Reviewer.Guard, b.Reviewer.Inspector = b.Management, b.Guard, b.Inspector
	b.Locations = locations.Locations{Records: b.DB.BackupLocations, Secrets: b.Management.Home.Secrets, Guard: b.Guard}
	b.Reviewer.Locations = b.Locations
	b.Reviewer.Versions = admission.Versions{Listed: c.Versions, Default: b.Reviewer.Catalog.Mirror(), Guard: b.Guard}
	b.Operations = &operation.Manager{
		DB: b.DB, Management: b.Management, Temporal: b.Temporal, Reviewer: b.Reviewer, Telemetry: t,
		Deadlines: c.Deadlines, APIURL: c.API.URL, LargeFiles: admission.NewSlots(1),
	}
	b.Rollouts = rollouts.Manager{Manager: b.Operations}
	b.Webhooks = webhooks.Sender{DB: b.DB, Secrets: b.Management.Home.Secrets, Guard: b.Guard}
	return b, nil
}

// Close ends the connections.
func (b *Backend) Close() {
	b.Management.Close()
	b.Temporal.Close()
	b.DB.Close()
}

// GitHost returns where repositories are.
func (b *Backend) GitHost() (gitrepo.Host, error) {
	switch g := b.Config.Git; {
	case g.Host == "folder":
		folder, err := filepath.Abs(g.Folder)
		return gitrepo.Folder(folder), err
	case g.Token == "":
		return nil, errors.New("git.token: is required for a git host")
	case g.Host == "github":
		return gitrepo.GitHub(g.URL, g.Owner, g.Token), nil
	case g.Host == "gitlab":
		return gitrepo.GitLab(g.URL, g.Owner, g.Token), nil
	default:
		return gitrepo.Gitea(g.URL, g.Owner, g.Token), nil
	}
}

// Prepare waits for the database and Temporal, however long they take, and readies both. Until ctx ends, it has the
// management clusters probed.
func (b *Backend) Prepare(ctx context.Context) error {
	if err := RetryUntilReady(ctx, "PostgreSQL", b.DB.Migrate); err != nil {
		return err
	}
	go b.Management.Probe(ctx)
	return RetryUntilReady(ctx, "Temporal", b.Temporal.RegisterSearchAttributes)
}

// RetryUntilReady tries until it succeeds or ctx ends, and logs each new reason for the wait.
func RetryUntilReady(ctx context.Context, dependency string, try func(context.Context) error) error {
	var last string
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if reason := redact.Text(err.Error()); reason != last {
			last = reason
			slog.WarnContext(ctx, "waiting for a dependency", "dependency", dependency, "reason", reason)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// A Check is whether one dependency is in order.
type Check struct {
	Name string
	Run  func(context.Context) error
}

// Checks are what readiness depends on.
func (b *Backend) Checks() []Check {
	return []Check{
		{"PostgreSQL", b.DB.Ping},
		{"Temporal", b.Temporal.Ping},
		{"management cluster", b.Management.Ping},
	}
}
