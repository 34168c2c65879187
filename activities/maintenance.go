package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/platform/redact"
	"github.com/slipway/slipway/internal/workload"
)

// Maintenance drains, uncordons and reboots hosts.
type Maintenance struct {
	inspector inspect.Inspector
}

// theNodes returns the operation's node, or all of its role. It fails if the one that it names has gone.
func (j job) theNodes(s management.Snapshot) ([]management.Node, error) {
	accepted := j.op.Acceptance
	nodes := slices.DeleteFunc(s.NodesOf(accepted.Role), func(n management.Node) bool {
		return accepted.Enrolment != "" && n.Host.Spec.EnrolmentID != accepted.Enrolment
	})
	if len(nodes) == 0 && accepted.Host != "" {
		return nil, failure.New(failure.WrongStatus, "%s is no longer a node of %s", accepted.Host, j.cluster.Name)
	}
	return nodes, nil
}

// A nodeFunc is a statusFunc that goes by a host and its node.
type nodeFunc func(context.Context, *workload.Cluster, hosts.SlipwayHost, *corev1.Node) (contract.WaitStatus, error)

// watchNode is a wait on the operation's one node.
func (a *Maintenance) watchNode(ctx context.Context, in WaitInput, check nodeFunc) error {
	j := jobOf(ctx)
	return j.await(ctx, in.Deadline, nil, func(ctx context.Context) (contract.WaitStatus, error) {
		if _, err := j.check(ctx); err != nil {
			return contract.WaitStatus{}, err
		}
		s, err := j.mgmt.Watcher.LiveSnapshot(ctx, j.ref)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		nodes, err := j.theNodes(s)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		w, err := a.inspector.Reach(ctx, j.cluster)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		defer w.Close()
		node, err := w.CoreV1().Nodes().Get(ctx, nodes[0].Name(), metav1.GetOptions{})
		if err != nil {
			return contract.WaitStatus{}, err
		}
		return check(ctx, w, nodes[0].Host, node)
	})
}

// DrainHost keeps repair away from a host, cordons its node, and evicts its pods.
func (a *Maintenance) DrainHost(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	limit := j.op.Acceptance.Maintenance.Drain
	return a.watchNode(ctx, in, func(
		ctx context.Context, w *workload.Cluster, h hosts.SlipwayHost, node *corev1.Node,
	) (contract.WaitStatus, error) {
		if err := errors.Join(j.mgmt.Hosts.SetMaintenance(ctx, h, true), w.SetMaintenance(ctx, node, true)); err != nil {
			return contract.WaitStatus{}, err
		}
		status, err := w.Evict(ctx, workload.Drain{Node: node.Name})
		if status.Message = redact.Text(h.Name + ": " + status.Message); err == nil && !status.Done && time.Since(j.stepBegan()) > limit {
			return status, drainOverdue(limit, status,
				fmt.Sprintf("The node stays cordoned until you run slipway hosts uncordon %s %s", j.cluster.Name, h.Name))
		}
		return status, err
	})
}

// UncordonHost waits until a host's node is Ready, and then lets pods and repair come again.
func (a *Maintenance) UncordonHost(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	return a.watchNode(ctx, in, func(
		ctx context.Context, w *workload.Cluster, h hosts.SlipwayHost, node *corev1.Node,
	) (contract.WaitStatus, error) {
		if !workload.Ready(node) {
			return contract.WaitStatus{Message: h.Name + ": its node is not Ready yet"}, nil
		}
		err := errors.Join(w.SetMaintenance(ctx, node, false), j.mgmt.Hosts.SetMaintenance(ctx, h, false))
		return contract.WaitStatus{Done: err == nil}, err
	})
}

// RebootHosts drains and reboots the operation's hosts. One that was cordoned before stays so.
func (a *Maintenance) RebootHosts(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	maintenance := j.op.Acceptance.Maintenance
	rollout := &hostRollout{
		job: j, inspector: a.inspector, participle: "rebooted", drainsBegan: map[string]time.Time{},
		task:           hosts.Task{ID: j.op.FirstRunID, Action: hosts.TaskReboot},
		maxUnavailable: maintenance.MaxUnavailable, drain: maintenance.Drain,
		needsTask: func(management.Node) bool { return true },
		before:    func(context.Context, management.Node) error { return nil },
		after:     func(context.Context, *workload.Cluster, *corev1.Node) error { return nil },
		advice:    "No other host has been rebooted since",
	}
	return j.watchAndConfirm(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		nodes, err := j.theNodes(s)
		if err != nil {
			return contract.WaitStatus{}, err
		}
		return rollout.advance(ctx, s, nodes)
	})
}
