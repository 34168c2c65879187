package activities

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/render"
	"github.com/slipway/slipway/internal/operation/admission"
	"github.com/slipway/slipway/internal/storage/postgres"
	"github.com/slipway/slipway/internal/workload"
)

// maxPreparing is how many of a cluster's hosts download at once.
const maxPreparing = 20

// InPlace changes the nodes of own hosts where they run.
type InPlace Machines

func (a *InPlace) render(ctx context.Context, j job, number int) (postgres.Revision, render.Output, error) {
	revision, err := a.revisions.Get(ctx, j.cluster.ID, number)
	if err != nil {
		return revision, render.Output{}, err
	}
	output, err := admission.Render(ctx, a.templates, revision)
	return revision, output, err
}

// PrepareHosts has every host fetch and try all that the operation's updates will need of it, while nothing is down.
func (a *InPlace) PrepareHosts(ctx context.Context, in WaitInput) error {
	j := jobOf(ctx)
	tasks, err := a.preparations(ctx, j)
	if err != nil {
		return err
	}
	return j.watchAndConfirm(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		var busy []contract.WaitStatus
		total, prepared := 0, 0
		for _, role := range slices.Sorted(maps.Keys(tasks)) {
			for _, n := range s.NodesOf(role) {
				total++
				switch outcome, why := management.TaskOutcome(n.Host, tasks[role].ID); outcome {
				case hosts.Pass:
					prepared++
					continue
				case hosts.Fail:
					return contract.WaitStatus{}, management.FlagsRejected(n.Host.Name, why)
				case hosts.Skipped:
					return contract.WaitStatus{}, failure.New(failure.HostFailed,
						"%s could not prepare for the update: %s. Fix that, and apply the file again", n.Host.Name, why)
				}
				if busy = append(busy, j.onHost(n)); len(busy) <= maxPreparing {
					if err := a.offer(ctx, j, n, tasks[role]); err != nil {
						return contract.WaitStatus{}, err
					}
				}
			}
		}
		return summarize(fmt.Sprintf("%d of %d hosts prepared", prepared, total), busy), nil
	})
}

// offer gives a host a task that stops nothing, unless it has that or is busy with another.
func (a *InPlace) offer(ctx context.Context, j job, n management.Node, task hosts.Task) error {
	if n.Host.Status.Silent || management.TaskRuns(n.Host) || management.HasTask(n.Host, task.ID) {
		return nil
	}
	if _, err := j.check(ctx); err != nil {
		return err
	}
	return j.mgmt.Hosts.GiveTask(ctx, n.Host, task)
}

// preparations returns each role's task.
func (a *InPlace) preparations(ctx context.Context, j job) (map[string]hosts.Task, error) {
	tasks := map[string]hosts.Task{}
	for _, change := range j.op.Acceptance.Changes {
		if !change.Restarts || change.Revision <= j.cluster.Revision {
			continue
		}
		_, output, err := a.render(ctx, j, change.Revision)
		if err != nil {
			return nil, err
		}
		for _, role := range change.InPlace {
			p := hosts.Preparation{Node: output.Nodes[role].Config}
			if slices.Contains(change.Trials, role) {
				p.Trial = new(j.trialOf(output, change.Revision, role))
			}
			tasks[role] = hosts.Task{ID: j.op.FirstRunID, Action: hosts.TaskPrepare, Preparations: append(tasks[role].Preparations, p)}
		}
	}
	return tasks, nil
}

// An UpdateHostsInput names the role whose nodes are to be taken to a revision.
type UpdateHostsInput struct {
	MachinesInput
	Role string `json:"role"`
	// Drain is how long each node's drain may take, or zero for none.
	Drain time.Duration `json:"drain,omitempty"`
}

// UpdateHosts takes a role's nodes to a revision. If that is the cluster's current one, it concerns only the nodes
// that an update which did not finish has begun on. It reports whether it has stopped short, as the maintenance window closed.
func (a *InPlace) UpdateHosts(ctx context.Context, in UpdateHostsInput) (bool, error) {
	j := jobOf(ctx)
	_, current, currentErr := a.render(ctx, j, j.cluster.Revision)
	revision, output, err := a.render(ctx, j, in.Revision)
	if err := cmp.Or(currentErr, err); err != nil {
		return false, err
	}
	from, to := current.Nodes[in.Role], output.Nodes[in.Role]
	was, wanted := from.Digest(), to.Digest()
	rollout := &hostRollout{
		job: j, inspector: a.inspector, participle: "updated", drainsBegan: map[string]time.Time{},
		task: hosts.Task{
			ID: fmt.Sprint(j.op.FirstRunID, "/", in.Revision), Action: hosts.TaskUpdate, Node: &to.Config, Digest: wanted,
		},
		maxUnavailable: revision.State.MaxUnavailable(in.Role), drain: in.Drain, onlyMovable: true,
		needsTask: func(n management.Node) bool { return n.Differs(was, wanted) },
		before: func(ctx context.Context, n management.Node) error {
			return j.mgmt.Clusters.Mark(ctx, n, revision.Revision)
		},
		after: func(ctx context.Context, w *workload.Cluster, node *corev1.Node) error {
			return w.Relabel(ctx, node, workload.LabelsAndTaints{Labels: from.Labels, Taints: from.Taints},
				workload.LabelsAndTaints{Labels: to.Labels, Taints: to.Taints})
		},
		advice: "If the file is at fault, apply the old one or a corrected one. If the host is, repair it and run slipway retry " +
			j.cluster.Name,
	}
	err = j.watchAndConfirm(ctx, in.Deadline, func(ctx context.Context, s management.Snapshot) (contract.WaitStatus, error) {
		rollout.task.Endpoint = s.Endpoint()
		return rollout.advance(ctx, s, slices.DeleteFunc(s.NodesOf(in.Role), func(n management.Node) bool {
			return in.Revision == j.cluster.Revision && !n.Marked()
		}))
	})
	return rollout.interrupted, err
}
