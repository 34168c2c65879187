package management

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// taskWindow is how long a host has to begin a task. One that misses it is given the task again, if its operation still runs.
const taskWindow = 2 * time.Minute

// A Node is a host that has joined, with its Machine.
type Node struct {
	Host    hosts.SlipwayHost
	Machine clusterv1.Machine
}

// Name returns that of the Node object.
func (n Node) Name() string { return n.Machine.Status.NodeRef.Name }

// Differs reports whether a node lacks a configuration, by its digest. Unless an update has changed the node, it has the current one.
func (n Node) Differs(current, wanted string) bool {
	return cmp.Or(n.Host.Status.Agent.Node.Digest, current) != wanted
}

// NodesOf returns those of a role that are not on their way out, by the names of their hosts.
func (v Snapshot) NodesOf(role string) []Node {
	var nodes []Node
	for _, h := range v.Hosts {
		if m, _ := v.MachineOn(h); h.Spec.Role == role && isNode(h) && hasNode(m) && m.DeletionTimestamp.IsZero() {
			nodes = append(nodes, Node{h, m})
		}
	}
	return nodes
}

// TaskRuns reports whether a host is in the middle of a task, which may be that of an operation that has ended.
func TaskRuns(h hosts.SlipwayHost) bool {
	return h.Status.Agent.Task.ID != "" && h.Status.Agent.Task.Outcome == ""
}

// HasTask reports whether a host has been given a task, and can still begin it.
func HasTask(h hosts.SlipwayHost, id string) bool {
	return h.Spec.Task != nil && h.Spec.Task.ID == id && time.Now().Before(h.Spec.Task.BeginBy.Time)
}

// TaskStatus says where a host is with a task that it has been given, or is to be.
func TaskStatus(h hosts.SlipwayHost) string {
	doing := "about to begin"
	if TaskRuns(h) {
		doing = h.Status.Agent.Task.Message
	}
	return oneLine(h.Name + ": " + cmp.Or(h.Status.Message, doing))
}

// TaskOutcome returns how a host's task has ended, or nothing if it has not.
func TaskOutcome(h hosts.SlipwayHost, id string) (outcome hosts.Outcome, message string) {
	if report := h.Status.Agent.Task; report.ID == id {
		return report.Outcome, oneLine(report.Message)
	}
	return "", ""
}

// TooOldForTasks says which of the nodes have an agent that cannot do tasks, and how to update each.
func TooOldForTasks(nodes []Node) []string {
	var reasons []string
	for _, n := range nodes {
		if !slices.Contains(n.Host.Status.Agent.Features, hosts.TaskFeature) {
			reasons = append(reasons, "the agent of "+n.Host.Name+" is too old for that; "+enrolment.UpdateAgentHint(n.Host))
		}
	}
	return reasons
}

// GiveTask gives a host a task to begin now.
func (m Hosts) GiveTask(ctx context.Context, h hosts.SlipwayHost, task hosts.Task) error {
	task.BeginBy = metav1.NewTime(time.Now().Add(taskWindow))
	return setSpec(ctx, m, h, "task", task)
}

// WithdrawTask takes back a host's task, which lets its machine be repaired again. One that the host is in the middle of stays.
func (m Hosts) WithdrawTask(ctx context.Context, h hosts.SlipwayHost) error {
	if h.Spec.Task == nil || TaskRuns(h) && h.Spec.Task.Action != hosts.TaskPrepare {
		return nil
	}
	return m.mergePatch(ctx, h.DeepCopy(), `{"spec": {"task": null}}`)
}

// SetMaintenance keeps repair away from a host, or lets it come again.
func (m Hosts) SetMaintenance(ctx context.Context, h hosts.SlipwayHost, on bool) error {
	if h.Spec.Maintenance == on {
		return nil
	}
	return setSpec(ctx, m, h, "maintenance", on)
}

// setSpec replaces one field of a host's spec whole, where a merge would keep parts of the old value.
func setSpec[T any](ctx context.Context, m Hosts, h hosts.SlipwayHost, field string, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `[{"op": "test", "path": "/metadata/uid", "value": %q}, {"op": "add", "path": "/spec/%s", "value": %s}]`,
		h.UID, field, encoded)
	return ignoreAbsent(m.kube.Patch(ctx, h.DeepCopy(), client.RawPatch(types.JSONPatchType, patch)))
}
