package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/render"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload"
)

// nodeGrace is how long a worker whose host answers gets to be Ready after a restore. From then on it is left to repair.
const nodeGrace = 3 * time.Minute

// A rejoin brings the Nodes of a backup into line with the hosts that the cluster has now.
type rejoin struct {
	job
	target RestoreTarget
	// from and to have each role's labels and taints at the backup, and now.
	from, to map[string]render.Node
	// answered is when the cluster's API first did.
	answered time.Time
}

// RejoinNodes deletes the Nodes that no host runs any more, and restarts each kubelet, which registers a Node that the backup lacks.
func (a *Restores) RejoinNodes(ctx context.Context, in RestoreInput) error {
	j := jobOf(ctx)
	r, taken := &rejoin{job: j, target: in.Target}, j.op.Acceptance.Restore
	var err error
	if r.to, err = a.nodesAt(ctx, j.cluster.ID, j.cluster.Revision); err != nil {
		return err
	}
	if r.from, err = a.nodesAt(ctx, taken.ClusterID, taken.Revision); err != nil && !errors.Is(err, postgres.ErrNotFound) {
		return err
	}
	return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		w, err := a.inspector.Reach(ctx, j.cluster)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		defer w.Close()
		// The Nodes are read first, so that each that has just joined has its claim in the snapshot.
		nodes, err := w.Nodes(ctx)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		return a.whilePresent(j, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
			return r.advance(ctx, s, w, nodes)
		})(ctx)
	})
}

func (a *Restores) nodesAt(ctx context.Context, clusterID string, number int) (map[string]render.Node, error) {
	revision, err := a.db.Revisions.Get(ctx, clusterID, number)
	if err != nil {
		return nil, err
	}
	output, err := admission.Render(ctx, a.db.Templates, revision)
	return output.Nodes, err
}

func (r *rejoin) advance(
	ctx context.Context, s management.Snapshot, w *workload.Cluster, nodes map[string]*corev1.Node,
) (contract.WaitStatus, error) {
	if r.answered.IsZero() {
		if err := r.leaveThePast(ctx, s, w); err != nil {
			return contract.WaitStatus{}, err
		}
		r.answered = time.Now()
	}
	if err := forgetNodes(ctx, s, w, nodes); err != nil {
		return contract.WaitStatus{}, err
	}
	var busy []contract.WaitStatus
	all := s.JoinedHosts()
	for _, h := range all {
		status, err := r.advanceHost(ctx, w, h, nodes[h.Name])
		if err != nil {
			return status, err
		}
		needed := h.Spec.Role == hosts.ControlPlaneRole || !h.Status.Silent && !management.CanRestore(h)
		if !status.Done && (needed || !h.Status.Silent && time.Since(r.answered) < nodeGrace) {
			busy = append(busy, status)
		}
	}
	return summarize(fmt.Sprintf("%d of %d nodes are back", len(all)-len(busy), len(all)), busy), nil
}

// leaveThePast replaces the endpoint that the backup has, and ends the access that an earlier cluster's kubeconfigs would have again.
func (r *rejoin) leaveThePast(ctx context.Context, s management.Snapshot, w *workload.Cluster) error {
	if earlier := r.op.Acceptance.Restore.ClusterID; earlier != r.cluster.ID {
		if err := w.RemoveAccounts(ctx, earlier); err != nil {
			return err
		}
	}
	config, _ := s.KubeadmConfig()
	return w.SetEndpoint(ctx, config.ControlPlaneEndpoint)
}

// forgetNodes deletes the Nodes of claims that have ended, also from nodes. Those that people have joined by hand stay.
func forgetNodes(ctx context.Context, s management.Snapshot, w *workload.Cluster, nodes map[string]*corev1.Node) error {
	claimed := slices.DeleteFunc(slices.Clone(s.Hosts),
		func(h hosts.SlipwayHost) bool { return h.Spec.Claim == nil || h.Spec.Claim.Released })
	for name, node := range nodes {
		id := node.Spec.ProviderID
		if !strings.HasPrefix(id, "slipway://") ||
			slices.ContainsFunc(claimed, func(h hosts.SlipwayHost) bool { return h.Spec.Claim.ProviderID == id }) {
			continue
		}
		// A host of the same name starts the pods again.
		if !slices.ContainsFunc(claimed, func(h hosts.SlipwayHost) bool { return h.Name == name }) {
			if err := w.DeletePodsOn(ctx, name); err != nil {
				return err
			}
		}
		if err := w.DeleteNode(ctx, node); err != nil {
			return err
		}
		delete(nodes, name)
	}
	return nil
}

// advanceHost takes one host as far as it can go now. node is nil if the cluster has none of its name.
func (r *rejoin) advanceHost(
	ctx context.Context, w *workload.Cluster, h hosts.SlipwayHost, node *corev1.Node,
) (contract.WaitStatus, error) {
	isNew := node == nil || node.CreationTimestamp.After(r.op.Acceptance.Restore.TakenAt)
	task := hosts.Task{ID: r.op.FirstRunID + "/restart", Action: hosts.TaskRestart, NewNode: isNew}
	// The restore has just started the kubelet of its own host.
	started := h.Name == r.target.Host && node != nil && (!isNew || !r.target.InPlace)
	switch outcome, why := management.TaskOutcome(h, task.ID); {
	case h.Status.Silent || management.TaskRuns(h) || outcome == "" && management.HasTask(h, task.ID):
		return r.onHost(management.Node{Host: h}), nil
	case outcome == hosts.Fail || outcome == hosts.Skipped:
		return contract.WaitStatus{Message: h.Name + ": " + why}, nil
	case !management.CanRestore(h) && (node == nil || r.target.MovesEndpoint):
		return contract.WaitStatus{Message: management.TooOldToRestore(h)}, nil
	case outcome == "" && management.CanRestore(h) && !started:
		return r.onHost(management.Node{Host: h}), r.mgmt.Hosts.GiveTask(ctx, h, task)
	case node == nil:
		return contract.WaitStatus{Message: h.Name + ": its node has not registered yet"}, nil
	}
	notYet := contract.WaitStatus{Message: h.Name + ": its node is not Ready yet"}
	if err := r.mark(ctx, w, h, node, isNew); err != nil || !workload.Ready(node) {
		return notYet, err
	}
	// The Node's own Ready may be the backup's.
	if report := h.Status.Agent.Task; report.Restarted != 0 && strings.HasPrefix(report.ID, r.op.FirstRunID) {
		if heard, err := w.HeardSince(ctx, node.Name, time.Unix(report.Restarted, 0)); !heard {
			return notYet, client.IgnoreNotFound(err)
		}
	}
	return contract.WaitStatus{Done: true}, nil
}

// mark gives a node the labels, the taints and the cordon that it should have now.
func (r *rejoin) mark(ctx context.Context, w *workload.Cluster, h hosts.SlipwayHost, node *corev1.Node, isNew bool) error {
	var errs [4]error
	if isNew {
		errs[0] = w.MarkAsKubeadm(ctx, node, h.Spec.Role == hosts.ControlPlaneRole)
	}
	if to, known := r.to[h.Spec.Role]; known {
		from := r.from[h.Spec.Role]
		errs[1] = w.Relabel(ctx, node, workload.LabelsAndTaints{Labels: from.Labels, Taints: from.Taints},
			workload.LabelsAndTaints{Labels: to.Labels, Taints: to.Taints})
	}
	if errs[2] = w.EndCordon(ctx, node); h.Spec.Maintenance || workload.InMaintenance(node) {
		errs[3] = w.SetMaintenance(ctx, node, h.Spec.Maintenance)
	}
	return cmp.Or(errs[:]...)
}
