package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/adoption"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// The operations that take a cluster over from plain Cluster API, and give one back.
const (
	AdoptCluster   = "AdoptCluster"
	ReleaseCluster = "ReleaseCluster"
)

// AdoptInput is the input of AdoptCluster.
type AdoptInput struct {
	resource.Adoption

	Organization string `json:"organization,omitempty"`
}

func init() {
	register(Kind{
		Name: AdoptCluster, Verb: "adopt", Input: reflect.TypeFor[AdoptInput](), Role: resource.Operator, Exclusive: true,
		StartsFrom: []cluster.Status{noCluster, cluster.BootstrapError}, EndsIn: cluster.Running, admit: admitAdoption,
		retryInput: func(_ context.Context, _ *postgres.DB, c postgres.Cluster, _ postgres.Operation) (json.RawMessage, error) {
			return json.Marshal(AdoptInput{
				resource.Adoption{Name: c.Name, Namespace: c.Resolved.AdoptedIn, ManagementCluster: c.Management}, c.Organization,
			})
		},
		advice: advice{interrupted: "the cluster runs as it did; run slipway retry to finish adopting it, or slipway release to let it go"},
	})
	register(Kind{
		Name: ReleaseCluster, Verb: "release", Input: reflect.TypeFor[contract.Target](), Role: resource.Operator,
		Exclusive: true, Alone: true, StartsFrom: []cluster.Status{cluster.Running, cluster.UpdateError, cluster.BootstrapError},
		EndsIn: cluster.Deleted, admit: admitRelease,
		retryInput: func(_ context.Context, _ *postgres.DB, _ postgres.Cluster, last postgres.Operation) (json.RawMessage, error) {
			return json.Marshal(last.Acceptance.Target)
		},
		advice: advice{interrupted: "the cluster runs on; run slipway release again to finish letting it go"},
	})
}

// RefuseIfHalfAdopted keeps Slipway from changing or destroying a cluster that it has not finished taking over.
func RefuseIfHalfAdopted(c postgres.Cluster) error {
	if c.Resolved.Adopted() && cluster.NeverRan(c.Status) {
		return failure.New(failure.WrongStatus,
			"the adoption of %s has not finished; slipway retry %[1]s finishes it, and slipway release %[1]s lets the cluster go", c.Name)
	}
	return nil
}

// refuseIfHalfReleased keeps Slipway from acting on a cluster of which some objects may no longer be its own.
func refuseIfHalfReleased(ctx context.Context, db *postgres.DB, c postgres.Cluster) error {
	last, err := postgres.Optional(db.Operations.ToRetry(ctx, c, []string{ReleaseCluster}, ReleaseCluster))
	if last == nil {
		return err
	}
	return failure.New(failure.WrongStatus, "the release of %s has not finished; slipway release %[1]s finishes it", c.Name)
}

// Describe reads a cluster's objects, and works out what adopting it would make of it.
func (m *Manager) Describe(ctx context.Context, management string, ref ownership.Ref) (adoption.Result, error) {
	found, err := m.Side(management).InNamespace(ctx, ref)
	passwords, passwordsErr := m.Management.Named(management).Hosts.Passwords(ctx, ref)
	if err := cmp.Or(err, passwordsErr); err != nil {
		return adoption.Result{}, err
	}
	result := adoption.Describe(adoption.Found{
		Ref: ref, Objects: slices.Concat(found.Own, found.Shared), Passwords: passwords,
		IsSecret: func(text string) bool { return redact.Text(text) != text },
	})
	result.Plan.Management = management
	return result, nil
}

// PlanAdoption is Describe for a request. It also returns the record that the cluster has, or would get.
func (m *Manager) PlanAdoption(ctx context.Context, in AdoptInput) (adoption.Result, postgres.Cluster, error) {
	c := postgres.Cluster{
		ID: ownership.NewID(), Organization: cmp.Or(in.Organization, cluster.DefaultOrganization), Name: in.Name,
		Resolved: cluster.Resolved{AdoptedIn: in.Namespace}, Health: resource.Health{State: resource.Unknown},
	}
	problems := cluster.ValidateName("name", in.Name)
	if len(validation.IsDNS1123Label(in.Namespace)) > 0 {
		problems.Add("namespace", "must be that of the Cluster in its management cluster")
	}
	if _, err := m.DB.Organizations.Get(ctx, c.Organization); errors.Is(err, postgres.ErrNotFound) {
		problems.Add("organization", "there is no organization %.60q", c.Organization)
	} else if err != nil {
		return adoption.Result{}, c, err
	}
	if len(problems) > 0 {
		return adoption.Result{}, c, failure.Refuse(problems)
	}
	known, err := postgres.Optional(m.DB.Clusters.Named(ctx, c.Organization, c.Name))
	switch {
	case err != nil:
	case known == nil:
		c.Management, err = m.findCluster(ctx, c.Ref(), in.ManagementCluster)
	case known.Resolved.AdoptedIn == in.Namespace && RefuseIfHalfAdopted(*known) != nil:
		c = *known
	default:
		err = failure.New(failure.NameTaken, "the organization %s already has a cluster %s", c.Organization, c.Name)
	}
	if err != nil {
		return adoption.Result{}, c, err
	}
	result, err := m.Describe(ctx, c.Management, c.Ref())
	return result, c, err
}

// findCluster names the management cluster that has a Cluster. It asks only the one that is named, if any is.
func (m *Manager) findCluster(ctx context.Context, ref ownership.Ref, named string) (string, error) {
	records, err := m.Management.Refresh(ctx)
	if named != "" && err == nil && !slices.ContainsFunc(records, func(r postgres.ManagementCluster) bool { return r.Name == named }) {
		return "", registry.NotFound(named)
	}
	var have []string
	for _, r := range records {
		if cmp.Or(named, r.Name) == r.Name {
			exists, askErr := m.Management.Named(r.Name).Clusters.Exists(ctx, ref)
			if err = cmp.Or(err, askErr); exists {
				have = append(have, r.Name)
			}
		}
	}
	switch {
	case len(have) == 1 && err != nil:
		// The one that is silent may have another cluster of that name.
		return "", failure.New(failure.Invalid,
			"%s has a Cluster %s, but not every management cluster answers; name the one that you mean", have[0], ref.Key())
	case len(have) == 1:
		return have[0], nil
	case len(have) > 1:
		return "", failure.New(failure.Invalid,
			"the management clusters %s each have a Cluster %s; name one", strings.Join(have, " and "), ref.Key())
	}
	return "", cmp.Or(err, failure.New(failure.NotFound, "there is no Cluster %s in the namespace %s of %s",
		ref.Name, ref.AdoptedIn, cmp.Or(named, "any management cluster")))
}

// RefuseAdoption is the failure of a cluster that has obstacles, or nil.
func RefuseAdoption(name string, result adoption.Result) error {
	if len(result.Obstacles) == 0 {
		return nil
	}
	return failure.New(failure.Rejected,
		"%s cannot be adopted: %s", name, strings.Join(result.Obstacles[:min(len(result.Obstacles), 10)], "; "))
}

// admitAdoption takes an adoption of a cluster whose adoption has stopped for its retry.
func admitAdoption(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[AdoptInput](r.Input)
	if r.setTarget(contract.Target{Name: in.Name, Organization: in.Organization}, &problems); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	result, planned, err := r.PlanAdoption(ctx, in)
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		if c != nil && c.ID != planned.ID {
			return r.nameTaken(c)
		} else if c == nil && planned.Status != "" {
			return errors.New("the cluster has just been let go")
		}
		err := cmp.Or(tx.Organizations.LockShared(ctx, planned.Organization, ""), r.checkStatus(c),
			tx.Clusters.CheckNotAdopted(ctx, planned))
		if err != nil {
			return err
		}
		planned.CreatedAt, r.op.Acceptance.Warnings = r.op.RequestedAt, result.Warnings
		return r.takeChange(ctx, tx, cmp.Or(c, &planned), result.Plan.Asked, result.Plan)
	}, cmp.Or(err, RefuseAdoption(in.Name, result))
}

func admitRelease(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[contract.Target](r.Input)
	if r.setTarget(in, &problems); len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	seen, err := r.currentCluster(ctx)
	if err == nil && seen != nil && !cluster.DeleteBegun(seen.Status) {
		err = r.checkReleasable(ctx, *seen)
	}
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		if seen == nil || seen.ID != c.ID {
			return r.notFound()
		}
		registered, err := postgres.Optional(tx.ManagementClusters.LockOfCluster(ctx, c.ID))
		if registered != nil {
			return failure.New(failure.InUse, "%s is the management cluster %s; remove that first", c.Name, registered.Name)
		}
		if err := cmp.Or(err, admission.CheckProtection(*c), refuseIfHeld(ctx, tx, c), r.refuseIfBusy(ctx, tx, *c)); err != nil {
			return err
		}
		r.hold(c)
		return tx.Clusters.Save(ctx, *c)
	}, err
}

// checkReleasable refuses a cluster that would not run on without Slipway.
func (r *request) checkReleasable(ctx context.Context, c postgres.Cluster) error {
	switch {
	case c.Resolved.Imported:
		return failure.New(failure.WrongStatus, "%s was imported, so slipway delete only forgets it", c.Name)
	case cluster.NeverRan(c.Status) && !c.Resolved.Adopted():
		return failure.New(failure.WrongStatus, "%s has never run; delete it", c.Name)
	}
	snapshot, err := r.Management.Of(c).Clusters.Snapshot(ctx, c.Ref())
	if snapshot.Stopped() {
		r.op.Acceptance.Warnings = []string{c.Name + " is paused, or has a rollout that was halted, and stays so. " +
			"To have Cluster API go on, remove spec.paused and the annotation cluster.x-k8s.io/paused from its objects."}
	}
	onGateway := func(h hosts.SlipwayHost) bool { return h.Status.Agent.Gateway || h.Spec.Pool != nil }
	if c.Resolved.Gateway() || slices.ContainsFunc(snapshot.Hosts, onGateway) {
		return failure.New(failure.WrongStatus,
			"%s needs Slipway's gateway; first give it connection: direct, and replace any hosts that are from the pool", c.Name)
	}
	return err
}
