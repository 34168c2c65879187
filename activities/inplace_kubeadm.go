package activities

import (
	"cmp"
	"context"
	"slices"
	"strings"

	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/workload"
)

// UpdateKubeadm does what Cluster API would have done inside the cluster, had it replaced the control plane. The version in
// kubeadm's ConfigMap changes last, so it also says whether the add-ons are still to be upgraded.
func (a *InPlace) UpdateKubeadm(ctx context.Context, in MachinesInput) error {
	j := jobOf(ctx)
	return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		s, err := j.mgmt.Clusters.Snapshot(ctx, j.ref)
		config, isKubeadm := s.KubeadmConfig()
		if err != nil || !isKubeadm {
			return contract.WaitStatus{Done: err == nil}, err
		}
		w, err := a.inspector.Reach(ctx, j.cluster)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		defer w.Close()
		had, err := w.KubeadmVersion(ctx)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		version, nodes := s.ControlPlane.Spec.Version, s.NodesOf(hosts.ControlPlaneRole)
		upgraded := slices.IndexFunc(nodes, func(n management.Node) bool {
			return cmp.Or(n.Host.Status.Agent.Node.Version, n.Host.Spec.Claim.Version) == version
		})
		if cluster.Older(had, version) && upgraded >= 0 {
			// The new kubeadm must not find a feature gate there that it has lost.
			if err := w.SetKubeadmConfig(ctx, had, config); err != nil {
				return contract.WaitStatus{}, err
			}
			if status, err := a.upgradeAddons(ctx, j, w, nodes[upgraded], version); err != nil || !status.Done {
				return status, err
			}
		}
		if err = w.SetKubeadmConfig(ctx, version, config); err == nil && s.Endpoint() == enrolment.BalancerEndpoint {
			err = w.SetEndpoint(ctx, s.Endpoint())
		}
		return contract.WaitStatus{Done: err == nil}, err
	})
}

func (a *InPlace) upgradeAddons(
	ctx context.Context, j job, w *workload.Cluster, n management.Node, version string,
) (contract.WaitStatus, error) {
	task := hosts.Task{ID: j.op.FirstRunID + "/" + version, Action: hosts.TaskUpgradeAddons, Node: &hosts.NodeConfig{Version: version}}
	switch outcome, why := management.TaskOutcome(n.Host, task.ID); outcome {
	case hosts.Pass:
		return contract.WaitStatus{Done: true}, j.mgmt.Hosts.WithdrawTask(ctx, n.Host)
	case hosts.Fail, hosts.Skipped:
		return contract.WaitStatus{}, failure.New(failure.HostFailed,
			"%s could not upgrade CoreDNS: %s. Fix that, and run slipway retry %s", n.Host.Name, why, j.cluster.Name)
	}
	// kubeadm leaves CoreDNS alone while it sees API servers of different versions.
	if same, err := w.APIServersAlike(ctx); !same {
		return contract.WaitStatus{Message: "the pods of the API servers to show their new version"}, err
	}
	return j.onHost(n), a.offer(ctx, j, n, task)
}

// AwaitSystemPods waits until kube-proxy and CoreDNS have followed an update.
func (a *InPlace) AwaitSystemPods(ctx context.Context, in MachinesInput) error {
	j := jobOf(ctx)
	s, err := j.mgmt.Clusters.Snapshot(ctx, j.ref)
	if err != nil || s.ControlPlane == nil {
		return err
	}
	tag := ":" + strings.ReplaceAll(s.ControlPlane.Spec.Version, "+", "_")
	if _, left := s.ControlPlane.Annotations[controlplanev1.SkipKubeProxyAnnotation]; left {
		tag = ""
	}
	return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		w, err := a.inspector.Reach(ctx, j.cluster)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		defer w.Close()
		return w.SystemPodsStatus(ctx, tag)
	})
}
