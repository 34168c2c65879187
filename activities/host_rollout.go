package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/workload"
)

// maxNamedHosts is how many hosts a wait's message names.
const maxNamedHosts = 3

// A hostRollout takes nodes through one task, a few at a time: cordon and drain, the task, Ready again, uncordon. It reads
// where each node is from the host and the cluster, so any attempt goes on from where another stopped.
type hostRollout struct {
	job
	inspector inspect.Inspector

	task hosts.Task
	// participle is what the nodes are afterwards, such as "rebooted".
	participle     string
	maxUnavailable int
	// drain is how long each drain may take, or zero for none. With onlyMovable, pods that have nowhere to go stay.
	drain       time.Duration
	onlyMovable bool
	// needsTask is false for a node that is already as the task would leave it.
	needsTask func(management.Node) bool
	// before runs before anything changes on a node, and after once its task is done. Both may run many times.
	before func(context.Context, management.Node) error
	after  func(context.Context, *workload.Cluster, *corev1.Node) error
	// advice follows the failure of a task.
	advice string

	drainsBegan map[string]time.Time
	// interrupted is set once the maintenance window has closed with nodes still to do. Those under way are then finished.
	interrupted bool
}

// A clusterView is a connection to a cluster and a list of its nodes, which are made when they are first needed.
// So a task that needs no drain can be given while the cluster's API is down.
type clusterView struct {
	*workload.Cluster
	nodes map[string]*corev1.Node
}

func (r *hostRollout) open(ctx context.Context, view *clusterView) (err error) {
	if view.Cluster == nil {
		if view.Cluster, err = r.inspector.Reach(ctx, r.cluster); err != nil {
			return err
		}
		view.nodes, err = view.Nodes(ctx)
	}
	return err
}

// advance takes each node as far as it can go now.
func (r *hostRollout) advance(ctx context.Context, s management.Snapshot, nodes []management.Node) (contract.WaitStatus, error) {
	view := &clusterView{}
	defer func() {
		if view.Cluster != nil {
			view.Close()
		}
	}()
	var busy []contract.WaitStatus
	var queued []management.Node
	for _, n := range nodes {
		switch outcome, why := management.TaskOutcome(n.Host, r.task.ID); {
		case outcome == hosts.Fail || outcome == hosts.Skipped:
			return contract.WaitStatus{}, failure.New(failure.HostFailed, "on %s, %s. %s", n.Host.Name, why, r.advice)
		case management.TaskRuns(n.Host) || outcome == "" && management.HasTask(n.Host, r.task.ID):
			busy = append(busy, r.onHost(n))
		case outcome == "" && r.needsTask(n):
			queued = append(queued, n)
		default:
			if status, err := r.finish(ctx, view, n); err != nil {
				return contract.WaitStatus{}, err
			} else if !status.Done {
				busy = append(busy, status)
			}
		}
	}
	finished := len(nodes) - len(busy) - len(queued)
	if closed, err := r.outsideWindow(ctx); err != nil {
		return contract.WaitStatus{}, err
	} else if left := len(queued); closed {
		// A node whose drain has begun is finished.
		queued = slices.DeleteFunc(queued, func(n management.Node) bool { return !n.Marked() })
		r.interrupted = len(queued) < left
	} else {
		r.interrupted = false
	}
	for _, n := range queued[:min(len(queued), max(r.maxUnavailable-len(busy), 0))] {
		status, err := r.begin(ctx, view, s, n)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		busy = append(busy, status)
	}
	return summarize(fmt.Sprintf("%d of %d nodes %s", finished, len(nodes), r.participle), busy), nil
}

// summarize returns a wait that is over if no host has anything left to wait for.
func summarize(count string, busy []contract.WaitStatus) contract.WaitStatus {
	status := contract.WaitStatus{Done: len(busy) == 0, Message: count}
	for _, one := range busy[:min(len(busy), maxNamedHosts)] {
		status.Message, status.Hint = status.Message+"; "+redact.Text(one.Message), cmp.Or(status.Hint, one.Hint)
	}
	return status
}

// onHost says what a host is doing about its task.
func (j job) onHost(n management.Node) contract.WaitStatus {
	status := contract.WaitStatus{Message: management.TaskStatus(n.Host)}
	if n.Host.Status.Silent {
		status.Hint = fmt.Sprintf("If %s does not come back, run slipway hosts remove %s %[1]s --force", n.Host.Name, j.cluster.Name)
	}
	return status
}

// begin drains a node, and then gives its host the task.
func (r *hostRollout) begin(
	ctx context.Context, view *clusterView, s management.Snapshot, n management.Node,
) (contract.WaitStatus, error) {
	if n.Host.Status.Silent {
		return r.onHost(n), nil
	}
	if n.Host.Spec.Role == hosts.ControlPlaneRole && !s.CanSpare(n.Machine.Name) {
		const why = ": etcd cannot spare it until the other control planes are healthy and uncordoned"
		return contract.WaitStatus{Message: n.Host.Name + why}, nil
	}
	// Temporal tells an activity of a cancel only with its next heartbeat, by when the operation may have cleaned up.
	if _, err := r.check(ctx); err != nil {
		return contract.WaitStatus{}, err
	}
	if err := r.before(ctx, n); err != nil {
		return contract.WaitStatus{}, err
	}
	if r.drain > 0 {
		if status, err := r.evict(ctx, view, n); err != nil || !status.Done {
			return status, err
		}
	}
	return r.onHost(n), r.mgmt.Hosts.GiveTask(ctx, n.Host, r.task)
}

func (r *hostRollout) evict(ctx context.Context, view *clusterView, n management.Node) (contract.WaitStatus, error) {
	if err := r.open(ctx, view); err != nil {
		return contract.WaitStatus{}, err
	}
	drain := workload.Drain{Node: n.Name()}
	if r.onlyMovable {
		drain.Others = view.nodes
	}
	if node := view.nodes[n.Name()]; node != nil {
		if err := view.Cordon(ctx, node); err != nil {
			return contract.WaitStatus{}, err
		}
	}
	r.drainsBegan[n.Name()] = cmp.Or(r.drainsBegan[n.Name()], time.Now())
	status, err := view.Evict(ctx, drain)
	if status.Message = n.Host.Name + ": " + status.Message; err == nil && !status.Done && time.Since(r.drainsBegan[n.Name()]) > r.drain {
		return status, drainOverdue(r.drain, status, "Then run slipway retry "+r.cluster.Name)
	}
	return status, err
}

func drainOverdue(limit time.Duration, status contract.WaitStatus, next string) error {
	return failure.New(failure.DeadlineExceeded, "a drain took longer than the %s of drainTimeoutSeconds; %s. %s", limit, status, next)
}

// finish waits for a node whose task is done to be Ready, and puts it back into service.
func (r *hostRollout) finish(ctx context.Context, view *clusterView, n management.Node) (contract.WaitStatus, error) {
	if err := cmp.Or(r.before(ctx, n), r.open(ctx, view)); err != nil {
		return contract.WaitStatus{}, err
	}
	node, report := view.nodes[n.Name()], n.Host.Status.Agent.Task
	notYet := contract.WaitStatus{Message: n.Host.Name + ": its node is not Ready yet"}
	if node == nil {
		return notYet, nil
	}
	if err := r.after(ctx, view.Cluster, node); err != nil {
		return notYet, err
	}
	if !workload.Ready(node) || r.task.Node != nil && !cluster.SameVersion(node.Status.NodeInfo.KubeletVersion, r.task.Node.Version) {
		return notYet, nil
	}
	if n.Host.Spec.Task != nil && report.ID == r.task.ID && report.Restarted != 0 {
		if heard, err := view.HeardSince(ctx, node.Name, time.Unix(report.Restarted+1, 0)); !heard {
			return notYet, err
		}
	}
	return contract.WaitStatus{Done: true}, errors.Join(view.EndCordon(ctx, node), r.mgmt.Hosts.WithdrawTask(ctx, n.Host))
}
