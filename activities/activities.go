// Package activities holds the steps that workflows are made of, in one struct for each subject. Any of them
// may run twice, or still be running after its operation has gone on, so each does only what is safe to do again.
// The rules that all of them obey are in step.go.
package activities

import (
	"context"

	"go.temporal.io/sdk/interceptor"
	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/operation/webhooks"
	"github.com/slipway/slipway/internal/storage/gitrepo"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A Set is the activities of one worker.
type Set struct {
	// Structs are what the worker registers. Their exported methods are the activities, under the methods' own names.
	Structs []any

	db         *postgres.DB
	management *registry.Registry
	queue      *InstallQueue
	notifier   *hostNotifier
	webhooks   webhooks.Sender
}

// New returns the activities of an installation.
func New(b *backend.Backend, host gitrepo.Host) *Set {
	db, m, git, settings := b.DB, b.Management, gitrepo.On(host), b.Config.Worker
	checkouts := &checkouts{revisions: db.Revisions, templates: db.Templates, git: git, management: m}
	health := &Health{
		records: db.Clusters, revisions: db.Revisions, git: git, checkouts: checkouts, management: m, inspector: b.Inspector,
		driftSlots: admission.NewSlots(driftConcurrency),
	}
	queue := &InstallQueue{queue: db.InstallQueue, temporal: b.Temporal, slots: settings.Installs, slotTime: settings.InstallSlotTime}
	pool := &HostPool{db: db, management: m, catalog: b.Reviewer.Catalog, tokenTTL: settings.TokenTTL, temporal: b.Temporal}
	updater := &Agents{management: m, folder: b.Agents}
	if !settings.FreezeAgents {
		updater.address = b.Config.API.URL
	}
	machines := Machines{revisions: db.Revisions, templates: db.Templates, inspector: b.Inspector}
	return &Set{
		db: db, management: m, queue: queue, webhooks: b.Webhooks,
		notifier: &hostNotifier{operations: db.Operations, records: db.Clusters, temporal: b.Temporal, pool: pool},
		Structs: []any{
			health, queue, pool, updater, &machines, new(InPlace(machines)),
			&Lifecycle{manager: b.Operations, health: health},
			&Takeover{operations: db.Operations, temporal: b.Temporal, manager: b.Operations},
			&Sweeper{
				records: db.Clusters, operations: db.Operations, git: git, pool: pool, tunnels: db.Tunnels, rollouts: b.Rollouts,
				audit: db.Audit, retention: b.Config.Audit.Retention, temporal: b.Temporal, manager: b.Operations,
				interval: settings.SweepInterval,
			},
			&Git{records: db.Clusters, revisions: db.Revisions, git: git, checkouts: checkouts},
			&Manifests{records: db.Clusters, revisions: db.Revisions, queue: db.InstallQueue, checkouts: checkouts, inspector: b.Inspector},
			&Maintenance{inspector: b.Inspector},
			&Backups{db: db, secrets: m.Home.Secrets, locations: b.Locations, inspector: b.Inspector, slots: backupSlots(settings.Backups)},
			&BackupScheduler{records: db.Clusters, operations: db.Operations, audit: db.Audit, temporal: b.Temporal},
			&Rollouts{manager: b.Rollouts, health: health},
			&Windows{db: db, reviewer: b.Reviewer, temporal: b.Temporal},
			&Restores{db: db, secrets: m.Home.Secrets, locations: b.Locations, inspector: b.Inspector},
			&Mirrors{db: db, versions: b.Reviewer.Versions},
			&Pause{records: db.Clusters},
			&Enrolment{operations: db.Operations, checkouts: checkouts, pool: pool, tokenTTL: settings.TokenTTL},
			&Hosts{revisions: db.Revisions},
			&Addons{
				checkouts: checkouts, inspector: b.Inspector, guard: b.Guard, limits: settings.Helm,
				perOrganization: admission.NewSlots(settings.Helm.Concurrency),
				processes:       semaphore.NewWeighted(int64(settings.Helm.Processes)),
			},
			&Deletion{inspector: b.Inspector},
			&Connections{records: db.Clusters, revisions: db.Revisions, inspector: b.Inspector},
			&Credentials{inspector: b.Inspector, guard: b.Guard},
			&Adoptions{manager: b.Operations, checkouts: checkouts},
			&Moves{manager: b.Operations},
			&Drains{manager: b.Operations},
		},
	}
}

// Start runs, until ctx ends, the loops that wake parked workflows and deliver to webhooks.
func (s *Set) Start(ctx context.Context) {
	go s.management.Run(ctx, s.notifier.run)
	go s.queue.run(ctx)
	go s.webhooks.Run(ctx)
}

// Interceptors returns those that the worker must have. others run inside the heartbeat, and before a step begins.
func (s *Set) Interceptors(others ...interceptor.WorkerInterceptor) []interceptor.WorkerInterceptor {
	all := append([]interceptor.WorkerInterceptor{&workerInterceptor{operations: s.db.Operations}}, others...)
	return append(all, &stepInterceptor{db: s.db, registry: s.management})
}
