package operation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/operation/registry"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload"
)

// ImportCluster takes on a cluster that exists.
const ImportCluster = "ImportCluster"

// ImportInput is the input of ImportCluster.
type ImportInput struct {
	contract.Target

	// KubeconfigSecret is in the management cluster, and has the kubeconfig under the key "value".
	KubeconfigSecret contract.SecretName `json:"kubeconfigSecret,omitzero"`
	// Gateway, in place of a kubeconfig, waits for the cluster to open a tunnel.
	Gateway bool `json:"gateway,omitempty"`
	// ServiceAccount trades the kubeconfig's credential for one of Slipway's own.
	ServiceAccount bool              `json:"serviceAccount,omitempty"`
	DisplayName    string            `json:"displayName,omitempty"`
	Description    string            `json:"description,omitempty"`
	Labels         map[string]string `json:"labels,omitempty"`
}

func init() {
	register(Kind{
		Name: ImportCluster, Verb: "import", Input: reflect.TypeFor[ImportInput](), Role: resource.Editor,
		Exclusive: true, StartsFrom: []cluster.Status{noCluster, cluster.BootstrapError}, EndsIn: cluster.Running,
		admit: admitImport,
		retryInput: func(_ context.Context, _ *postgres.DB, c postgres.Cluster, last postgres.Operation) (json.RawMessage, error) {
			return json.Marshal(ImportInput{
				Target: last.Acceptance.Target, ServiceAccount: last.Acceptance.Import.ServiceAccount, Gateway: last.Acceptance.Gateway,
				DisplayName: c.Spec.DisplayName, Description: c.Spec.Description, Labels: c.Spec.Labels,
			})
		},
		cleanUp: func(ctx context.Context, m *Manager, op postgres.Operation) error {
			return m.Management.Home.Imports.Unstage(ctx, op.Acceptance.Import.KubeconfigSecret)
		},
	})
}

// admitImport reaches the cluster before it takes a name, so that an import that cannot work
// leaves no record to delete. An import of the same cluster whose import failed is its retry.
func admitImport(ctx context.Context, r *request) (decision, error) {
	in, problems := document.Decode[ImportInput](r.Input)
	r.setTarget(in.Target, &problems)
	r.op.Acceptance.Import = contract.ImportSource{KubeconfigSecret: in.KubeconfigSecret, ServiceAccount: in.ServiceAccount}
	spec := cluster.Spec{
		Name: in.Name, Organization: r.op.Organization, DisplayName: in.DisplayName, Description: in.Description, Labels: in.Labels,
	}
	problems.Merge(cluster.Validate(spec))
	seen, err := r.currentCluster(ctx)
	if err != nil {
		return nil, err
	}
	failed := func(c *postgres.Cluster) bool {
		return c != nil && c.Resolved.Imported && c.Resolved.Gateway() == in.Gateway && c.Status == cluster.BootstrapError
	}
	if secret := in.KubeconfigSecret; in.Gateway && (secret != contract.SecretName{} || in.ServiceAccount) {
		problems.Add("gateway", "cannot be given with a kubeconfig or serviceAccount, since the manifest makes the credential")
	} else if !in.Gateway && (!failed(seen) || secret != contract.SecretName{}) &&
		len(validation.IsDNS1123Label(secret.Namespace))+len(validation.IsDNS1123Subdomain(secret.Name)) > 0 {
		problems.Merge(document.Problems{{
			Field: "kubeconfigSecret", Message: "needs the namespace and name of a Secret in the management cluster",
		}})
	}
	if len(problems) > 0 {
		return nil, failure.Refuse(problems)
	}
	health, uid := resource.Health{State: resource.Unknown}, ""
	if in.Gateway {
		_, err = r.Management.Home.Gateway.Server()
	} else {
		health, uid, err = r.inspectImport(ctx, seen)
	}
	var placed string
	if err == nil && seen == nil {
		placed, err = r.Reviewer.Place(ctx, r.DB, spec.Organization, "", nil)
	}
	return func(ctx context.Context, tx *postgres.DB, c *postgres.Cluster) error {
		if err := errors.Join(tx.Organizations.LockShared(ctx, spec.Organization, ""), tx.LockName(ctx, "", uid)); err != nil {
			return err
		}
		if err := r.mayImport(ctx, tx, c, uid, failed(c)); err != nil {
			return err
		}
		c = cmp.Or(c, &postgres.Cluster{
			ID: ownership.NewID(), Organization: spec.Organization, Name: spec.Name,
			Generation: 1, KubeUID: uid, Health: health, CreatedAt: r.op.RequestedAt,
		})
		if c.Status == "" {
			if err := placeIn(ctx, tx, c, placed); err != nil {
				return err
			}
		}
		c.Status, c.Spec = cluster.Pending, spec
		if c.Resolved, _ = cluster.ResolveImported(spec, nil); in.Gateway {
			c.Resolved.Connection, r.op.Acceptance.Import.KubeconfigSecret = cluster.ConnectGateway, r.Management.Home.Imports.Staged(c.ID)
		}
		r.hold(c)
		if err := tx.Clusters.Save(ctx, *c); err != nil {
			return err
		}
		step := planner.Step{Change: contract.Change{Summary: "Import the cluster"}, State: c.Resolved}
		var err error
		step.Revision, err = revisionFor(ctx, tx, *c, step)
		r.op.Acceptance.Changes = []contract.Change{step.Change}
		return err
	}, err
}

func (r *request) mayImport(ctx context.Context, tx *postgres.DB, c *postgres.Cluster, uid string, failed bool) error {
	if _, err := tx.Organizations.Get(ctx, r.op.Organization); errors.Is(err, postgres.ErrNotFound) {
		return failure.Refuse(document.Problems{{Field: "organization", Message: "there is no organization " + r.op.Organization}})
	}
	twin, err := postgres.Optional(tx.Clusters.WithUID(ctx, uid))
	switch {
	case err != nil:
		return err
	case failed && (c.KubeUID == uid || c.Resolved.Gateway()):
		return r.checkStatus(c)
	case twin != nil:
		return AlreadyImported(*twin, r.op.Organization)
	case c != nil:
		return r.nameTaken(c)
	}
	return r.refuseIfDeleteCameFirst(ctx, tx)
}

// AlreadyImported is the failure of an organization's import of a cluster that has a record.
func AlreadyImported(twin postgres.Cluster, organization string) error {
	if twin.Organization != organization {
		return failure.New(failure.AlreadyImported, "Slipway already has this cluster, in another organization")
	}
	return failure.New(failure.AlreadyImported, "Slipway already has this cluster, as %s; delete that first to import it again", twin.Name)
}

// inspectImport reads the version, the nodes and the identity of the cluster to import.
func (r *request) inspectImport(ctx context.Context, seen *postgres.Cluster) (resource.Health, string, error) {
	config, err := ImportKubeconfig(ctx, r.Management, r.op.Acceptance.Import, seen)
	if err != nil {
		return resource.Health{}, "", err
	}
	warnings, err := config.Validate(time.Now())
	if err != nil {
		return resource.Health{}, "", err
	}
	if !r.op.Acceptance.Import.ServiceAccount {
		r.op.Acceptance.Warnings = warnings
	}
	w, err := workload.Connect(config, r.Reviewer.Guard)
	if err != nil {
		return resource.Health{}, "", err
	}
	defer w.Close()
	bounded, cancel := context.WithTimeout(ctx, inspect.ReachTimeout)
	defer cancel()
	found, err := w.Inspect(bounded)
	switch {
	case err == nil || ctx.Err() != nil || failure.ReasonOf(err) != "":
	case apierrors.IsUnauthorized(err):
		err = failure.New(failure.Unreachable, "%s does not accept the kubeconfig's credential", config.Cluster.Server)
	case apierrors.IsForbidden(err):
		err = failure.New(failure.Unreachable,
			"the kubeconfig's user must be able to get the namespace kube-system and to list nodes: %v", err)
	default:
		err = failure.New(failure.Unreachable, "%s cannot be reached from Slipway's worker: %.300v", config.Cluster.Server, err)
	}
	return found.Health, found.UID, err
}

// ImportKubeconfig returns the kubeconfig in the Secret that an import names, or on a retry that names
// none, the one that the first try kept.
func ImportKubeconfig(
	ctx context.Context, stored *registry.Registry, in contract.ImportSource, c *postgres.Cluster,
) (kubeconfig.Config, error) {
	if in.KubeconfigSecret.Name != "" {
		return stored.Home.Imports.Read(ctx, in.KubeconfigSecret)
	}
	config, err := stored.Of(*c).Kubeconfigs.Get(ctx, c.Ref())
	if failure.ReasonOf(err) != "" {
		err = failure.New(failure.NotFound, "the import of %s stopped before its kubeconfig was kept; run slipway import again", c.Name)
	}
	return config, err
}
