package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/node"
)

// taskTimeout bounds the fetching and the trials of one task.
const taskTimeout = time.Hour

// followTask begins the host's task, if it has a new one. One that was interrupted before it changed anything is begun again.
func (a *agent) followTask(ctx context.Context, host *hosts.SlipwayHost) error {
	task, w := host.Spec.Task, &a.state.Work
	if task == nil || task.ID == w.Task.ID || w.Step != hosts.AgentJoined || released(host) || w.committed() ||
		a.connection.Load().serverTime().After(task.BeginBy.Time) {
		return nil
	}
	if task.Action == hosts.TaskUpdate || task.Action == hosts.TaskReboot {
		if err := node.CheckQuorum(ctx); err != nil {
			return fmt.Errorf("its task waits: %w", err)
		}
	}
	w.Task = hosts.TaskReport{ID: task.ID}
	bounded, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	err := a.beginTask(bounded, host, *task)
	if err == nil && w.committed() {
		return a.finishTask(ctx, host)
	}
	w.Update, w.Rebooting, w.Restoring = nil, false, nil
	return a.endTask(ctx, outcomeOf(err), err)
}

// beginTask does the part of a task that changes nothing that runs. If there is more, it saves what finishTask needs.
func (a *agent) beginTask(ctx context.Context, host *hosts.SlipwayHost, task hosts.Task) error {
	w := &a.state.Work
	switch {
	case task.Action == hosts.TaskPrepare:
		return a.prepare(ctx, host, task.Preparations)
	case task.Action == hosts.TaskReboot:
		w.Rebooting, w.Task.Restarted = true, time.Now().Unix()
		if err := node.MarkBoot(); err != nil {
			return err
		}
		return a.state.save()
	case task.Action == hosts.TaskRestore:
		return a.beginRestore(host, task)
	case task.Action == hosts.TaskRestart:
		w.Task.Restarted = time.Now().Unix()
		a.tell(ctx, host, "restarting its kubelet")
		return a.node(host).RestartKubelet(ctx, task.NewNode)
	case task.Action == hosts.TaskUpdate && task.Node != nil:
		return a.beginUpdate(ctx, host, task)
	case task.Action == hosts.TaskUpgradeAddons && task.Node != nil:
		a.tell(ctx, host, "upgrading CoreDNS")
		return a.node(host).UpgradeAddons(ctx, task.Node.Version)
	}
	return fmt.Errorf("this agent cannot do such a task as %s", task.Action)
}

func (a *agent) prepare(ctx context.Context, host *hosts.SlipwayHost, all []hosts.Preparation) error {
	for _, p := range all {
		a.tell(ctx, host, "fetching and checking %s", p.Node.Version)
		if _, err := a.node(host).Stage(ctx, a.claimOf(host).Version, p.Node, ""); err != nil {
			return err
		}
		if p.Trial == nil {
			continue
		}
		a.tell(ctx, host, "trying %s with the cluster's flags", p.Node.Version)
		if err := cmp.Or(a.try(ctx, host, *p.Trial), a.endTrial(ctx, host)); err != nil {
			return err
		}
	}
	return nil
}

func (a *agent) beginUpdate(ctx context.Context, host *hosts.SlipwayHost, task hosts.Task) error {
	n, w := a.node(host), &a.state.Work
	a.tell(ctx, host, "checking what differs")
	changes, err := n.Stage(ctx, a.claimOf(host).Version, *task.Node, task.Endpoint)
	if err != nil {
		return err
	}
	result := hosts.NodeReport{Version: task.Node.Version, Digest: task.Digest}
	if changes.Empty() {
		w.Node = result
		return nil
	}
	// containerd's settings follow the version that the node ends up with.
	a.configured = 0
	if err := n.Ready(ctx, changes, *task.Node); err != nil {
		return err
	}
	w.Update, w.Task.Restarted = &update{Update: changes, Result: result}, time.Now().Unix()
	return a.state.save()
}

// finishTask does what is left of an update, a reboot or a restore that has begun. host is nil while Slipway is out of reach.
func (a *agent) finishTask(ctx context.Context, host *hosts.SlipwayHost) error {
	switch w := &a.state.Work; {
	case host != nil && released(host):
	case w.Update != nil:
		return a.finishUpdate(ctx, host)
	case w.Rebooting:
		return a.finishReboot(ctx, host)
	case w.Restoring != nil:
		return a.finishRestore(ctx, host)
	case w.Task.Outcome == "":
		w.Task = hosts.TaskReport{}
	}
	return nil
}

func (a *agent) finishUpdate(ctx context.Context, host *hosts.SlipwayHost) error {
	n, w := a.node(host), &a.state.Work
	u := w.Update
	if u.Failure == "" {
		a.tell(ctx, host, "restarting %s at %s", strings.Join(append(slices.Clone(u.Restarts), "kubelet"), ", "), u.To)
		err := n.Apply(ctx, u.Update)
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err == nil {
			w.Node = u.Result
			return errors.Join(a.endTask(ctx, hosts.Pass, nil), node.RemoveOldReleases(u.Update))
		}
		// A new etcd that is not itself at fault may have converted its data.
		culprit, _ := errors.AsType[node.ComponentError](err)
		u.Failure, u.KeepEtcd = a.log.Redact(err.Error()), u.UpgradesEtcd && culprit.Component != "etcd"
		if err := a.state.save(); err != nil {
			return err
		}
	}
	a.tell(ctx, host, "undoing the update, because %s", u.Failure)
	switch err := n.Undo(ctx, u.Update, u.KeepEtcd); outcomeOf(err) {
	case hosts.Pass:
		return a.endTask(ctx, hosts.Fail, errors.New(u.Failure+". The host has undone the update"))
	case hosts.Fail:
		return a.endTask(ctx, hosts.Fail, fmt.Errorf("%.500s. The host has put its old files back, but %w", u.Failure, err))
	default:
		// The old files are kept, and the next step tries again.
		return fmt.Errorf("undo the update: %w", err)
	}
}

func (a *agent) finishReboot(ctx context.Context, host *hosts.SlipwayHost) error {
	if !node.Rebooted() {
		a.tell(ctx, host, "rebooting")
		return a.endTask(ctx, hosts.Skipped, a.node(host).Reboot(ctx))
	}
	a.tell(ctx, host, "starting after its reboot")
	err := node.AwaitHealth(ctx)
	return a.endTask(ctx, outcomeOf(err), err)
}

// tell logs and reports what the task is doing.
func (a *agent) tell(ctx context.Context, host *hosts.SlipwayHost, format string, args ...any) {
	a.state.Work.Task.Message = a.brief(fmt.Sprintf(format, args...))
	a.log.Printf("%s", a.state.Work.Task.Message)
	if host != nil {
		// An update does not wait for a link that is down.
		bounded, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		a.report(bounded, host)
	}
}

// endTask saves the outcome, unless the agent is stopping. The task then goes on at its next start.
func (a *agent) endTask(ctx context.Context, outcome hosts.Outcome, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	w := &a.state.Work
	w.Update, w.Rebooting, w.Restoring = nil, false, nil
	if w.Task.Outcome, w.Task.Message = outcome, ""; cause != nil {
		w.Task.Message = a.brief(cause.Error())
	}
	a.log.Printf("the task has ended: %s", cmp.Or(w.Task.Message, "done"))
	return a.state.save()
}

// outcomeOf blames a component only for an error of its own.
func outcomeOf(err error) hosts.Outcome {
	if _, rejected := errors.AsType[node.ComponentError](err); rejected {
		return hosts.Fail
	} else if err != nil {
		return hosts.Skipped
	}
	return hosts.Pass
}

// claimOf returns the host's claim with the version that its node runs now.
func (a *agent) claimOf(host *hosts.SlipwayHost) hosts.Claim {
	claim := ptr.Deref(host.Spec.Claim, hosts.Claim{})
	claim.Version = cmp.Or(a.state.Work.Node.Version, claim.Version)
	return claim
}
