// Package activities holds the steps that workflows are made of, in one struct for each subject. Any of them
// may run twice, or still be running after its operation has gone on, so each does only what is safe to do again.
// The rules that all of them obey are in step.go.
package activities

import (
	"context"

	"go.temporal.io/sdk/interceptor"
	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/webhooks"
	"github.com/slipway/slipway/internal/storage/gitrepo"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// A Set is the activities of one worker.
type Set struct {
	// Structs are what the worker registers. Their exported methods are the activities, under the methods' own names.
	Structs []any

	db       *postgres.DB
	queue    *InstallQueue
	notifier *hostNotifier
	webhooks webhooks.Sender
}

// New returns the activities of an installation.
func New(b *backend.Backend, watcher *management.Watcher, host gitrepo.Host) *Set {
	db, m, git, settings := b.DB, b.Management, gitrepo.On(host), b.Config.Worker
	checkouts := &checkouts{revisions: db.Revisions, templates: db.Templates, git: git, secrets: m.Secrets}
	finalizers := &finalizers{namespaces: m.Namespaces}
	health := &Health{
		records: db.Clusters, revisions: db.Revisions, git: git, checkouts: checkouts, watcher: watcher,
		manifests: m.Manifests, gateway: m.Gateway, inspector: b.Inspector, driftSlots: make(chan struct{}, driftConcurrency),
	}
	queue := &InstallQueue{queue: db.InstallQueue, temporal: b.Temporal, slots: settings.Installs, slotTime: settings.InstallSlotTime}
	pool := &HostPool{
		db: db, watcher: watcher, pools: m.HostPools, hosts: m.Hosts, enrolment: m.Enrolment, gateway: m.Gateway,
		catalog: b.Reviewer.Catalog, tokenTTL: settings.TokenTTL, temporal: b.Temporal,
	}
	updater := &Agents{hosts: m.Hosts, folder: b.Agents}
	if !settings.FreezeAgents {
		updater.address = b.Config.API.URL
	}
	return &Set{
		db: db, queue: queue, webhooks: b.Webhooks,
		notifier: &hostNotifier{operations: db.Operations, records: db.Clusters, watcher: watcher, temporal: b.Temporal, pool: pool},
		Structs: []any{
			health, queue, pool,
			&Lifecycle{clusters: m.Clusters, diagnostics: m.Diagnostics, manager: b.Operations, health: health},
			&Takeover{operations: db.Operations, temporal: b.Temporal, manager: b.Operations},
			&Sweeper{
				records: db.Clusters, operations: db.Operations, git: git, namespaces: m.Namespaces, enrolment: m.Enrolment,
				pool: pool, tunnels: db.Tunnels, rollouts: b.Rollouts, audit: db.Audit, retention: b.Config.Audit.Retention,
				kubeconfigs: m.Kubeconfigs, temporal: b.Temporal, manager: b.Operations, interval: settings.SweepInterval,
			},
			&Git{records: db.Clusters, revisions: db.Revisions, git: git, checkouts: checkouts},
			&Manifests{
				records: db.Clusters, revisions: db.Revisions, queue: db.InstallQueue, checkouts: checkouts, clusters: m.Clusters,
				manifests: m.Manifests, namespaces: m.Namespaces, enrolment: m.Enrolment, gateway: m.Gateway, inspector: b.Inspector,
			},
			&Machines{
				revisions: db.Revisions, templates: db.Templates, watcher: watcher,
				clusters: m.Clusters, hosts: m.Hosts, inspector: b.Inspector,
			},
			&InPlace{
				revisions: db.Revisions, templates: db.Templates, watcher: watcher,
				clusters: m.Clusters, hosts: m.Hosts, inspector: b.Inspector,
			},
			&Maintenance{watcher: watcher, hosts: m.Hosts, inspector: b.Inspector},
			&Backups{
				db: db, secrets: m.Secrets, locations: b.Locations, inspector: b.Inspector, slots: backupSlots(settings.Backups),
			},
			&BackupScheduler{records: db.Clusters, operations: db.Operations, audit: db.Audit, temporal: b.Temporal},
			&Rollouts{manager: b.Rollouts, health: health},
			&Windows{db: db, reviewer: b.Reviewer, watcher: watcher, clusters: m.Clusters, temporal: b.Temporal},
			&Restores{
				db: db, watcher: watcher, clusters: m.Clusters, hosts: m.Hosts, secrets: m.Secrets, locations: b.Locations,
				inspector: b.Inspector,
			},
			updater,
			&Mirrors{db: db, versions: b.Reviewer.Versions},
			&Pause{records: db.Clusters, clusters: m.Clusters},
			&Enrolment{
				operations: db.Operations, checkouts: checkouts, manifests: m.Manifests,
				hosts: m.Hosts, enrolment: m.Enrolment, gateway: m.Gateway, pool: pool, tokenTTL: settings.TokenTTL,
			},
			&Hosts{revisions: db.Revisions, watcher: watcher, clusters: m.Clusters, hosts: m.Hosts, finalizers: finalizers},
			&Addons{
				checkouts: checkouts, inspector: b.Inspector, guard: b.Guard, limits: settings.Helm,
				perOrganization: admission.NewSlots(settings.Helm.Concurrency),
				processes:       semaphore.NewWeighted(int64(settings.Helm.Processes)),
			},
			&Deletion{
				watcher: watcher, clusters: m.Clusters, namespaces: m.Namespaces, hosts: m.Hosts,
				enrolment: m.Enrolment, finalizers: finalizers, inspector: b.Inspector,
			},
			&Connections{
				records: db.Clusters, revisions: db.Revisions, watcher: watcher, gateway: m.Gateway, kubeconfigs: m.Kubeconfigs,
				inspector: b.Inspector,
			},
			&Credentials{kubeconfigs: m.Kubeconfigs, inspector: b.Inspector, guard: b.Guard},
		},
	}
}

// Start runs, until ctx ends, the loops that wake parked workflows and deliver to webhooks.
func (s *Set) Start(ctx context.Context) {
	go s.notifier.run(ctx)
	go s.queue.run(ctx)
	go s.webhooks.Run(ctx)
}

// Interceptors returns those that the worker must have. others run inside the heartbeat, and before a step begins.
func (s *Set) Interceptors(others ...interceptor.WorkerInterceptor) []interceptor.WorkerInterceptor {
	all := append([]interceptor.WorkerInterceptor{&workerInterceptor{operations: s.db.Operations}}, others...)
	return append(all, &stepInterceptor{db: s.db})
}
