package registry

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/platform/dialguard"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload"
)

const (
	defaultCapacity, maxCapacity = 1000, 100_000
	maxRegistered                = 100
	// registerTimeout is below the time after which PostgreSQL ends a transaction that is idle.
	registerTimeout = 25 * time.Second
	// accountID names the ServiceAccount that a kubeconfig's credential is traded for.
	accountID = "management"
)

func validate(name string, in resource.Registration) document.Problems {
	problems := cluster.ValidateName("name", name)
	if in.Cluster != "" && (in.Kubeconfig != "" || in.ServiceAccount) {
		problems.Add("cluster", "cannot be given with a kubeconfig or serviceAccount, since Slipway has that cluster's credential")
	}
	if in.Capacity < 0 || in.Capacity > maxCapacity {
		problems.Add("capacity", "must be from 1 to %d", maxCapacity)
	}
	if address, err := url.Parse(in.HostsURL); in.HostsURL != "" &&
		(err != nil || address.Scheme != "https" || address.Host == "" || address.User != nil || address.RawQuery != "") {
		problems.Add("hostsURL", "must be an address such as https://HOST:6443")
	}
	return problems
}

// Register adds a management cluster or changes one, and returns warnings.
func (r *Registry) Register(ctx context.Context, name string, in resource.Registration) (warnings []string, err error) {
	if problems := validate(name, in); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	var found *candidate
	if in.Kubeconfig+in.Cluster != "" {
		if found, err = r.examine(ctx, in); err != nil {
			return nil, err
		}
		warnings = found.warnings
	}
	err = r.db.Transact(ctx, func(tx *postgres.DB) error { return r.save(ctx, tx, name, in, found) })
	if err == nil {
		_, err = r.Refresh(ctx)
	}
	if err == nil {
		_, err = r.Named(name).reload(ctx)
	}
	return warnings, err
}

// A candidate is a Kubernetes cluster that is fit to be a management cluster.
type candidate struct {
	id         string
	kubeconfig []byte
	// cluster is zero unless it is one of Slipway's own.
	cluster  postgres.Cluster
	warnings []string
}

func (r *Registry) examine(ctx context.Context, in resource.Registration) (*candidate, error) {
	found := &candidate{}
	config, err := r.credential(ctx, in, found)
	if err != nil {
		return nil, err
	}
	if err := r.identifyConfigured(ctx); err != nil {
		return nil, err
	}
	if err := r.try(ctx, config, in.ServiceAccount, found); err != nil && failure.ReasonOf(err) == "" {
		return nil, failure.New(failure.Unreachable,
			"%s cannot be used from Slipway: %.400s", config.Cluster.Server, redact.Text(err.Error()))
	} else if err != nil {
		return nil, err
	}
	return found, nil
}

// identifyConfigured comes before there is a second one, from which the first must then be told.
func (r *Registry) identifyConfigured(ctx context.Context) error {
	records, err := r.Refresh(ctx)
	if err != nil || len(records) > 1 {
		return err
	}
	only := records[0]
	if only.ID, err = r.Configured.EnsureIdentity(ctx, only.ID); err != nil || only.ID == records[0].ID {
		return err
	}
	return r.db.ManagementClusters.Save(ctx, only)
}

func (r *Registry) credential(ctx context.Context, in resource.Registration, found *candidate) (kubeconfig.Config, error) {
	if in.Cluster == "" {
		config, err := kubeconfig.Parse([]byte(in.Kubeconfig), in.Context)
		if err == nil {
			found.warnings, err = config.Validate(time.Now())
		}
		if in.ServiceAccount {
			found.warnings = nil
		}
		return config, err
	}
	organization := cmp.Or(in.Organization, cluster.DefaultOrganization)
	c, err := r.db.Clusters.Named(ctx, organization, in.Cluster)
	if errors.Is(err, postgres.ErrNotFound) {
		err = failure.New(failure.NotFound, "the organization %.60q has no cluster %.60q", organization, in.Cluster)
	}
	if err := cmp.Or(err, CheckManageable(c)); err != nil {
		return kubeconfig.Config{}, err
	}
	if found.cluster = c; c.Resolved.OwnHosts() && c.Resolved.Endpoint() == "" {
		found.warnings = []string{c.Name + " has no controlPlane.endpoint or floatingAddress, so Slipway and the hosts reach it at one " +
			"control plane's own address. They lose it when that host is replaced."}
	}
	return r.Of(c).Kubeconfigs.Get(ctx, c.Ref())
}

// CheckManageable refuses a cluster of Slipway's that cannot be made a management cluster by its name.
func CheckManageable(c postgres.Cluster) error {
	switch {
	case c.Resolved.Imported:
		return failure.New(failure.WrongStatus, "%s was imported; register it with its kubeconfig", c.Name)
	case c.Resolved.Gateway():
		return failure.New(failure.WrongStatus,
			"%s is reached through the gateway, and a management cluster must be reached directly", c.Name)
	case !c.HasRun() || cluster.DeleteBegun(c.Status):
		return failure.New(failure.WrongStatus, "%s is %s, and only a cluster that runs can be a management cluster", c.Name, c.Status)
	}
	return nil
}

// try fills in the rest of a candidate.
func (r *Registry) try(ctx context.Context, config kubeconfig.Config, trade bool, found *candidate) error {
	w, err := workload.Connect(config, dialguard.Anywhere)
	if err != nil {
		return err
	}
	defer w.Close()
	m, err := management.Connect(w.REST, management.Settings{Namespace: r.settings.Namespace})
	if err != nil {
		return err
	}
	if admin, err := m.IsAdmin(ctx); err != nil {
		return err
	} else if !admin {
		return failure.New(failure.Invalid, "the kubeconfig's user needs the rights of cluster-admin in a management cluster")
	}
	system := &corev1.Namespace{}
	if err := errors.Join(m.Kube.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system),
		client.IgnoreAlreadyExists(m.Kube.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.Namespace}}))); err != nil {
		return err
	}
	if err := m.Providers.CheckClusterAPI(ctx); err != nil {
		return failure.New(failure.Rejected,
			"Cluster API does not work in %s; slipway init installs it: %.300v", config.Cluster.Server, err)
	}
	if own, err := r.db.Clusters.WithUID(ctx, string(system.UID)); err == nil && !own.Resolved.Imported {
		found.cluster = own
	}
	if trade {
		if config, err = w.CreateOwnAccount(ctx, accountID); err != nil {
			return err
		}
	}
	if found.kubeconfig, err = config.YAML(accountID); err != nil {
		return err
	}
	found.id, err = m.EnsureIdentity(ctx, rand.Text())
	return err
}

func (r *Registry) save(ctx context.Context, tx *postgres.DB, name string, in resource.Registration, found *candidate) error {
	if err := tx.LockName(ctx, "", "management clusters"); err != nil {
		return err
	}
	records, err := tx.ManagementClusters.List(ctx)
	m := find(records, name)
	switch {
	case err != nil:
		return err
	case m.Name == "" && found == nil:
		return failure.New(failure.Invalid, "there is no management cluster %s yet, so give its kubeconfig, or name a cluster", name)
	case m.Name == "" && len(records) >= maxRegistered:
		return failure.New(failure.Invalid, "an installation can have %d management clusters", maxRegistered)
	}
	m.Name, m.Capacity = name, cmp.Or(in.Capacity, m.Capacity, defaultCapacity)
	m.HostsURL = cmp.Or(strings.TrimSuffix(in.HostsURL, "/"), m.HostsURL)
	if found == nil {
		return tx.ManagementClusters.Save(ctx, m)
	}
	if err := checkReplacement(ctx, tx, records, m, *found); err != nil {
		return err
	}
	m.ID, m.ClusterID, m.Follows = found.id, found.cluster.ID, in.Cluster != ""
	return cmp.Or(r.store(ctx, m, found.kubeconfig), tx.ManagementClusters.Save(ctx, m))
}

// checkReplacement keeps one cluster from having two names, and a name from leading away from its clusters.
func checkReplacement(
	ctx context.Context, tx *postgres.DB, all []postgres.ManagementCluster, m postgres.ManagementCluster, found candidate,
) error {
	for _, other := range all {
		if other.ID == found.id && other.Name != m.Name {
			return failure.New(failure.NameTaken, "that cluster is already registered, as %s", other.Name)
		}
	}
	if c := found.cluster; c.ID != "" {
		if now, err := tx.Clusters.Lock(ctx, c.Organization, c.Name); err != nil || cluster.DeleteBegun(now.Status) {
			return cmp.Or(err, failure.New(failure.WrongStatus, "%s is being deleted", c.Name))
		}
	}
	if m.ID == "" || m.ID == found.id {
		return nil
	}
	if _, err := tx.ManagementClusters.Lock(ctx, m.Name); err != nil {
		return err
	}
	err := tx.ManagementClusters.CheckUnused(ctx, m)
	if failure.ReasonOf(err) != "" {
		return failure.New(failure.NameTaken, "another cluster is registered as %s, and is in use; choose another name", m.Name)
	}
	return err
}

// store keeps a credential where reload looks for it.
func (r *Registry) store(ctx context.Context, m postgres.ManagementCluster, kubeconfig []byte) error {
	if m.Home {
		return r.Configured.AsHome().Registrations.Set(ctx, m.Name, kubeconfig)
	}
	return r.Home.Registrations.Set(ctx, m.Name, kubeconfig)
}

// Remove forgets a management cluster that Slipway has no use for. What is installed in it stays.
func (r *Registry) Remove(ctx context.Context, name string) error {
	var to *endpoint
	err := r.db.Transact(ctx, func(tx *postgres.DB) error {
		m, err := tx.ManagementClusters.Lock(ctx, name)
		if errors.Is(err, postgres.ErrNotFound) {
			return NotFound(name)
		}
		if err == nil {
			err = r.CheckDispensable(ctx, tx, m)
		}
		if err != nil {
			return err
		}
		// One whose credential has been lost can still be removed.
		to, _ = r.Named(name).resolve(ctx)
		return cmp.Or(r.Home.Registrations.Delete(ctx, name), tx.ManagementClusters.Delete(ctx, name))
	})
	if err != nil {
		return err
	} else if to != nil {
		withdraw(ctx, to)
	}
	_, err = r.Refresh(ctx)
	return err
}

// CheckDispensable fails unless Slipway can do without a management cluster, which must be locked.
func (r *Registry) CheckDispensable(ctx context.Context, tx *postgres.DB, m postgres.ManagementCluster) error {
	if err := tx.ManagementClusters.CheckUnused(ctx, m); err != nil {
		return err
	}
	configured, err := r.IsConfigured(ctx, m)
	if configured {
		return failure.New(failure.InUse, "Slipway's setting kubeconfig still leads to the management cluster %s; "+
			"run Slipway in the home, or with the home's kubeconfig, first", m.Name)
	}
	return err
}

// withdraw removes the ServiceAccount that a credential was traded for. A cluster that does not answer can still be removed.
func withdraw(ctx context.Context, to *endpoint) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	config, _ := kubeconfig.Parse(to.kubeconfig, "")
	if w, err := workload.Connect(config, dialguard.Anywhere); err == nil {
		defer w.Close()
		_ = w.RemoveAccounts(ctx, accountID)
	}
}

// FollowCredentials copies the kubeconfigs of the management clusters that were registered by a cluster's name, since
// Cluster API renews those.
func (r *Registry) FollowCredentials(ctx context.Context) error {
	return r.Each(ctx, func(c *Connection) error {
		m, err := r.record(ctx, c.Name)
		if err != nil || !m.Follows {
			return err
		}
		own, err := r.db.Clusters.Get(ctx, m.ClusterID)
		if err != nil || cluster.DeleteBegun(own.Status) {
			return err
		}
		config, err := r.Of(own).Kubeconfigs.Get(ctx, own.Ref())
		if err != nil {
			return fmt.Errorf("the kubeconfig of the management cluster %s: %w", m.Name, err)
		}
		data, err := config.YAML(accountID)
		if known := c.endpoint.Load(); err != nil || known == r.configured || known != nil && slices.Equal(known.kubeconfig, data) {
			return err
		}
		if err := r.store(ctx, m, data); err != nil {
			return err
		}
		_, err = c.reload(ctx)
		return err
	})
}
