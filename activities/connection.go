package activities

import (
	"context"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// Connections waits for clusters to connect, through the gateway or directly.
type Connections struct {
	records   postgres.Clusters
	revisions postgres.Revisions
	inspector inspect.Inspector
}

// AwaitConnection waits until the hosts are connected as a revision says, and the cluster answers that way.
func (a *Connections) AwaitConnection(ctx context.Context, in MachinesInput) error {
	j := jobOf(ctx).ignoringSite()
	revision, err := a.revisions.Get(ctx, j.cluster.ID, in.Revision)
	if err != nil {
		return err
	}
	gateway := revision.State.Gateway()
	return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		snapshot, err := j.mgmt.Watcher.LiveSnapshot(ctx, j.ref)
		if status := snapshot.Reconnected(gateway); err != nil || !status.Done {
			return status, err
		}
		w, err := a.inspector.Reach(ctx, j.cluster)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		defer w.Close()
		if w.Tunnelled != gateway {
			return contract.WaitStatus{Message: "slipway-provider to change the cluster's kubeconfig"}, nil
		}
		if _, err := w.Version(ctx); err != nil {
			return contract.WaitStatus{Message: "the cluster's API to answer: " + redact.Text(err.Error())}, nil
		}
		return contract.WaitStatus{Done: true}, nil
	})
}

// AwaitTunnel waits until the cluster that is being imported has connected, and keeps the credential that it has sent.
func (a *Connections) AwaitTunnel(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx).ignoringSite()
	if err := j.mgmt.Gateway.Open(ctx, j.ref); err != nil || j.cluster.KubeUID != "" {
		return err
	}
	return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		config, err := j.registry.Home.Imports.Read(ctx, j.op.Acceptance.Import.KubeconfigSecret)
		if failure.ReasonOf(err) == failure.NotFound {
			return contract.WaitStatus{
				Message: "the cluster to connect",
				Hint: "Apply there what slipway import " + j.cluster.Name + " --gateway prints, and see the log of the pods " +
					"slipway-" + j.cluster.ID + "-tunnel in kube-system",
			}, nil
		} else if err != nil {
			return contract.WaitStatus{}, err
		}
		w, err := a.inspector.ReachImport(ctx, j.cluster, config)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		defer w.Close()
		found, err := w.Inspect(ctx)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		// The credential is kept first, so that a delete can remove the manifest's objects even if the import fails here.
		if err := j.mgmt.Kubeconfigs.Save(ctx, j.ref, config); err != nil {
			return contract.WaitStatus{}, err
		}
		return contract.WaitStatus{Done: true}, a.claim(ctx, j, found.UID)
	})
}

func (a *Connections) claim(ctx context.Context, j job, uid string) error {
	if claimed, err := a.records.ClaimUID(ctx, j.cluster.ID, uid); claimed || err != nil {
		return err
	}
	twin, err := a.records.WithUID(ctx, uid)
	if err != nil {
		return err
	}
	return failure.New(failure.AlreadyImported, "%v. To take this import's objects out of the cluster, run slipway delete %s",
		operation.AlreadyImported(twin, j.cluster.Organization), j.cluster.Name)
}
