package management

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
)

// plane returns a machine of the control plane with a node. Its conditions are its UpToDate and its NodeReady.
func plane(name string, upToDate, ready metav1.ConditionStatus) clusterv1.Machine {
	m := clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{clusterv1.MachineControlPlaneLabel: ""}}}
	m.Spec.Version, m.Status.NodeRef.Name = "v1.34.3", name
	m.Status.Conditions = []metav1.Condition{
		{Type: clusterv1.MachineUpToDateCondition, Status: upToDate},
		{Type: clusterv1.MachineNodeReadyCondition, Status: ready, Message: "its node is not Ready"},
		{Type: clusterv1.MachineReadyCondition, Status: ready},
	}
	return m
}

// viewOf returns a cluster whose kubeadm control plane claims that all it wants is up to date. Each machine is on a host of its name.
func viewOf(replicas int32, machines ...clusterv1.Machine) Snapshot {
	v := Snapshot{Ref: ownership.Ref{Name: "a"}, Cluster: &clusterv1.Cluster{}, ControlPlane: &ControlPlane{}, Machines: machines}
	cp := v.ControlPlane
	cp.Kind, cp.Spec.Replicas, cp.Spec.Version, cp.Status.UpToDateReplicas = "KubeadmControlPlane", &replicas, "v1.34.3", &replicas
	for _, m := range machines {
		v.Hosts = append(v.Hosts, hosts.SlipwayHost{
			ObjectMeta: metav1.ObjectMeta{Name: m.Name},
			Spec:       hosts.HostSpec{Role: hosts.ControlPlaneRole, Claim: &hosts.Claim{Machine: m.Name}},
			Status:     hosts.HostStatus{Phase: hosts.HostInUse},
		})
	}
	return v
}

func rollout() *Rollout {
	state := cluster.Resolved{Spec: cluster.Spec{ControlPlane: cluster.ControlPlane{Count: new(1)}}}
	return &Rollout{State: state, Roles: []string{hosts.ControlPlaneRole}}
}

func TestARolloutGoesByEachMachine(t *testing.T) {
	assert.True(t, rollout().Status(viewOf(1, plane("new", "True", "True"))).Done)
	assert.Equal(t, "control-plane: 0 of 1 machines replaced", rollout().Status(viewOf(1, plane("old", "False", "True"))).Message,
		"the count is from a moment when there was a second machine")
	assert.False(t, rollout().Status(viewOf(1, plane("old", "Unknown", "True"))).Done)
}

func TestARolloutEndsThoughAFailedReconcileHasLeftTheObservedGenerationBehind(t *testing.T) {
	for kind, enough := range map[string]string{
		"Cluster": "Available", "KubeadmControlPlane": "ControlPlaneComponentsHealthy", "MachineDeployment": "Available",
	} {
		for _, written := range []string{"Paused", "Available", "ControlPlaneComponentsHealthy"} {
			v, r := viewOf(1, plane("a", "True", "True")), rollout()
			r.Roles = append(r.Roles, "workers")
			r.State.Pools = []cluster.ResolvedPool{{Pool: cluster.Pool{Name: "workers", Count: new(0)}}}
			v.Deployments = make([]clusterv1.MachineDeployment, 1)
			d, cp, seen := &v.Deployments[0], v.ControlPlane, []metav1.Condition{{Type: written, ObservedGeneration: 2}}
			d.Spec.Template.Labels = map[string]string{hosts.RoleLabel: "workers"}
			switch kind {
			case "Cluster":
				v.Cluster.Generation, v.Cluster.Status.ObservedGeneration, v.Cluster.Status.Conditions = 2, 1, seen
			case "KubeadmControlPlane":
				cp.Generation, cp.Status.ObservedGeneration, cp.Status.Conditions = 2, 1, seen
			default:
				d.Generation, d.Status.ObservedGeneration, d.Status.Conditions = 2, 1, seen
			}
			assert.Equal(t, written == enough, r.Status(v).Done, "%s with the condition %s", kind, written)
		}
	}
}

func TestAMachineThatAnUpgradeInPlaceHasReachedHoldsNoRolloutUp(t *testing.T) {
	reached := plane("a", "False", "True")
	reached.Status.NodeInfo = &corev1.NodeSystemInfo{KubeletVersion: "v1.99.0"}
	assert.False(t, rollout().Status(viewOf(1, reached)).Done)
	assert.True(t, viewOf(1, reached).BeingReplaced("control-plane"))
	reached.Annotations = map[string]string{updateKey: "2/2"}
	assert.True(t, rollout().Status(viewOf(1, reached)).Done)
}

func TestACountOnlyGoesForwards(t *testing.T) {
	r := rollout()
	assert.Contains(t, r.Status(viewOf(3, plane("a", "True", "True"))).Message, "1 of 3 nodes are Ready")
	assert.Contains(t, r.Status(viewOf(3, plane("a", "True", "True"), plane("b", "Unknown", "False"))).Message, "1 of 3 nodes are Ready")
	assert.Contains(t, r.Status(viewOf(3, plane("a", "True", "Unknown"), plane("b", "True", "False"))).Message,
		"1 of 3 nodes are Ready; a: its node is not Ready")

	rechecked := hosts.SlipwayHost{Spec: hosts.HostSpec{Role: "web"}, Status: hosts.HostStatus{Phase: hosts.HostRegistering}}
	rechecked.Status.Agent.Preflight = []hosts.CheckResult{{Name: "os", Outcome: hosts.Pass}}
	assert.Equal(t, "web: 1 of 2 hosts", EnoughHosts([]hosts.SlipwayHost{rechecked}, map[string]int{"web": 2}).Message)
}

func TestQuorum(t *testing.T) {
	v := viewOf(3, plane("a", "True", "True"), plane("b", "True", "True"), plane("c", "True", "True"))
	assert.True(t, v.Quorum("a").Holds())
	v.Hosts[1].DeletionTimestamp = new(metav1.Now())
	assert.Equal(t, Quorum{Members: 2, Alive: 1}, v.Quorum("a"), "b is on its way out")
	assert.False(t, v.Quorum("a").Holds())
	assert.True(t, v.Quorum("b").Holds())
}

func TestADrainNamesItsWayOut(t *testing.T) {
	m := plane("a", "True", "Unknown")
	m.DeletionTimestamp = new(metav1.Now())
	m.Status.Conditions = []metav1.Condition{
		{Type: clusterv1.MachineDeletingCondition, Reason: clusterv1.MachineDeletingDrainingNodeReason},
	}
	v := viewOf(1, m)
	assert.Contains(t, rollout().Status(v).Hint, "slipway hosts remove a a --force")
	v.Hosts = nil
	assert.Contains(t, rollout().Status(v).Hint, clusterv1.ExcludeNodeDrainingAnnotation)
}

func TestOnlyAFailureOfThisOperationStopsIt(t *testing.T) {
	v, now := viewOf(1, plane("a", "True", "True")), time.Now()
	v.Hosts[0].Spec.SetAside = &hosts.SetAside{Reason: "etcd keeps exiting", Began: &metav1.Time{Time: now}}
	assert.ErrorContains(t, v.JoinFailure([]string{hosts.ControlPlaneRole}, now.Add(-time.Minute)), "a: etcd keeps exiting")
	assert.NoError(t, v.JoinFailure([]string{hosts.ControlPlaneRole}, now.Add(time.Minute)))
	assert.NoError(t, v.JoinFailure([]string{"workers"}, now.Add(-time.Minute)))
}

func TestAWaitNamesAHostThatIsOffForMaintenance(t *testing.T) {
	v := viewOf(1, plane("off", "True", "False"))
	host := &v.Hosts[0]
	host.Status.Phase, host.Status.Silent, host.Status.Message = hosts.HostSilent, true, "not heard from"
	assert.Contains(t, v.hint(v.Machines), "slipway hosts remove a off --force")

	host.Spec.Maintenance = true
	assert.Contains(t, v.hint(v.Machines), "off is in maintenance; switch it on again, and this goes on")
	assert.Equal(t, "in maintenance; not heard from", describeHost(*host).Message)
}
