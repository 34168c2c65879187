// Package registry has an installation's management clusters: which there are, how each is reached, and how it answers.
package registry

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/platform/config"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// Staleness is the most that a process's view of the records is behind, while its database answers.
	Staleness = time.Second
	// recordsTimeout is how long a database that hangs holds up a request that the last known records can serve.
	recordsTimeout = 2 * time.Second
)

// A Registry is the management clusters of one installation.
type Registry struct {
	// Home leads, at each request, to whichever is the home then.
	Home management.Home
	// Configured is the one that the setting kubeconfig leads to, whatever its name.
	Configured *management.Client

	db         *postgres.DB
	settings   config.Config
	configured *endpoint
	lifetime   context.Context
	stop       context.CancelFunc
	reading    singleflight.Group

	mu          sync.Mutex
	records     []postgres.ManagementCluster
	readAt      time.Time
	connections map[string]*Connection
	// configuredID is the identity of Configured, once that has been read. It is empty if there is none.
	configuredID *string
}

// New prepares a registry, and makes no request yet.
func New(db *postgres.DB, configured *rest.Config, settings config.Config) (_ *Registry, err error) {
	r := &Registry{db: db, settings: settings, connections: map[string]*Connection{}}
	if r.configured, err = newEndpoint(configured); err != nil {
		return nil, err
	}
	r.lifetime, r.stop = context.WithCancel(context.Background())
	r.Configured = r.client("configured", r.configured, r.configured.server(settings.API.ManagementURL))
	r.Home = r.client("home", home{r}, home{r}.server).AsHome()
	return r, nil
}

// Close ends the watches.
func (r *Registry) Close() { r.stop() }

// Records returns those that are registered, by name. While the database does not answer, they are the last known.
func (r *Registry) Records(ctx context.Context) ([]postgres.ManagementCluster, error) {
	r.mu.Lock()
	known, age := r.records, time.Since(r.readAt)
	r.mu.Unlock()
	if age < Staleness {
		return known, nil
	}
	read, err, _ := r.reading.Do("", func() (any, error) {
		bounded, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordsTimeout)
		defer cancel()
		return r.Refresh(bounded)
	})
	if err != nil && known != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.readAt = time.Now()
		return known, nil
	}
	return read.([]postgres.ManagementCluster), err
}

// Refresh is Records as they are now. It drops the connections of those that have been removed.
func (r *Registry) Refresh(ctx context.Context) ([]postgres.ManagementCluster, error) {
	began := time.Now()
	records, err := r.db.ManagementClusters.List(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || began.Before(r.readAt) {
		return records, err
	}
	for _, old := range r.records {
		if c := r.connections[old.Name]; c != nil && find(records, old.Name).ID != old.ID {
			c.close()
			delete(r.connections, old.Name)
		}
	}
	r.records, r.readAt = records, began
	return records, nil
}

func find(records []postgres.ManagementCluster, name string) postgres.ManagementCluster {
	if i := slices.IndexFunc(records, func(m postgres.ManagementCluster) bool { return m.Name == name }); i >= 0 {
		return records[i]
	}
	return postgres.ManagementCluster{}
}

// record looks again before it says that there is none, since another process may just have registered it.
func (r *Registry) record(ctx context.Context, name string) (postgres.ManagementCluster, error) {
	records, err := r.Records(ctx)
	if err == nil && find(records, name).Name == "" {
		records, err = r.Refresh(ctx)
	}
	if m := find(records, name); err != nil || m.Name != "" {
		return m, err
	}
	return postgres.ManagementCluster{}, errors.New("it is not registered")
}

// NotFound is the failure of a name that no management cluster has.
func NotFound(name string) error {
	return failure.New(failure.NotFound, "there is no management cluster %.60q; see slipway management list", name)
}

// Several reports whether the installation has more than one.
func (r *Registry) Several(ctx context.Context) bool {
	records, _ := r.Records(ctx)
	return len(records) > 1
}

// Named returns the connection of a name. If none has that name, its requests fail.
func (r *Registry) Named(name string) *Connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.connections[name] == nil {
		r.connections[name] = r.connect(name)
	}
	return r.connections[name]
}

// Unregistered returns the configured one, for the checks of an installation whose database has no records yet.
func (r *Registry) Unregistered() *Connection {
	return &Connection{Client: r.Configured, Name: cluster.DefaultManagement, registry: r}
}

// Of returns the one that has a cluster.
func (r *Registry) Of(c postgres.Cluster) *Connection {
	return r.Named(cmp.Or(c.Management, cluster.DefaultManagement))
}

// All returns every one, by name.
func (r *Registry) All(ctx context.Context) ([]*Connection, error) {
	records, err := r.Records(ctx)
	var all []*Connection
	for _, m := range records {
		all = append(all, r.Named(m.Name))
	}
	return all, err
}

// Each calls do for all at once, so that a slow one holds up no other. Where there are several, it leaves out the errors of
// those that do not answer.
func (r *Registry) Each(ctx context.Context, do func(*Connection) error) error {
	all, err := r.All(ctx)
	errs := make([]error, len(all))
	var calls sync.WaitGroup
	for i, m := range all {
		calls.Go(func() {
			if err := do(m); len(all) == 1 || !IsDown(err) {
				errs[i] = err
			}
		})
	}
	calls.Wait()
	return errors.Join(append(errs, err)...)
}

// OfNamespace returns those that may have a cluster's or a pool's namespace. That is one, unless the records do not know it.
func (r *Registry) OfNamespace(ctx context.Context, namespace string) ([]*Connection, error) {
	all, err := r.All(ctx)
	if len(all) <= 1 {
		return all, err
	}
	names, err := r.db.ManagementClusters.OfNamespace(ctx, namespace, ownership.IDIn(namespace))
	switch {
	case err != nil:
		return nil, err
	case len(names) > 0:
		return slices.DeleteFunc(all, func(m *Connection) bool { return !slices.Contains(names, m.Name) }), nil
	case !ownership.IsPool(ownership.IDIn(namespace)):
		return all, nil
	}
	m, err := r.HomeNow(ctx)
	return []*Connection{m}, err
}

// Ping checks that one of them answers.
func (r *Registry) Ping(ctx context.Context) error {
	all, _ := r.All(ctx)
	if len(all) <= 1 {
		return r.Configured.Ping(ctx)
	}
	answers := make(chan error, len(all))
	for _, m := range all {
		go func() { answers <- m.Ping(ctx) }()
	}
	var errs []error
	for range all {
		err := <-answers
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Run calls do for each one that is registered, now or later, with a context that ends when that is removed. It returns
// once ctx has ended and all of those calls have returned.
func (r *Registry) Run(ctx context.Context, do func(context.Context, *Connection)) {
	var calls sync.WaitGroup
	defer calls.Wait()
	running := map[string]*Connection{}
	for ticker := time.NewTicker(Staleness); ; {
		all, _ := r.All(ctx)
		for _, m := range all {
			if running[m.Name] != m {
				running[m.Name] = m
				calls.Go(func() {
					ctx, cancel := context.WithCancel(ctx)
					defer cancel()
					defer context.AfterFunc(m.lifetime, cancel)()
					do(ctx, m)
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// IsConfigured reports whether a record is that of the cluster that the setting kubeconfig leads to.
func (r *Registry) IsConfigured(ctx context.Context, m postgres.ManagementCluster) (bool, error) {
	several := r.Several(ctx)
	if !several && m.Name == cluster.DefaultManagement {
		return true, nil
	}
	r.mu.Lock()
	id := r.configuredID
	r.mu.Unlock()
	if id == nil {
		read, err := r.Configured.Identity(ctx)
		if err != nil {
			return false, err
		}
		r.mu.Lock()
		id, r.configuredID = &read, &read
		r.mu.Unlock()
	}
	return m.ID == *id || *id == "" && (m.Name == cluster.DefaultManagement || !several), nil
}
