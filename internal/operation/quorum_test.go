package operation

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// controlPlaneOn returns a cluster with a healthy control plane on each host.
func controlPlaneOn(names ...string) management.Snapshot {
	snapshot := management.Snapshot{ControlPlane: &management.ControlPlane{}}
	for _, name := range names {
		m := clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{clusterv1.MachineControlPlaneLabel: ""}}}
		m.Status.NodeRef.Name = name
		m.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineNodeReadyCondition, Status: metav1.ConditionTrue}}
		snapshot.Machines = append(snapshot.Machines, m)
		snapshot.Hosts = append(snapshot.Hosts, hosts.SlipwayHost{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       hosts.HostSpec{Role: hosts.ControlPlaneRole, Claim: &hosts.Claim{Machine: name}},
			Status:     hosts.HostStatus{Phase: hosts.HostInUse},
		})
	}
	return snapshot
}

func TestWhenAControlPlaneHostMayGo(t *testing.T) {
	removeFirst := func(snapshot management.Snapshot) error {
		return CheckHostRemoval(RemoveHost, postgres.Cluster{Name: "edge"}, snapshot, snapshot.Hosts[0], false)
	}
	assert.NoError(t, removeFirst(controlPlaneOn("a", "b", "c")))
	assert.ErrorContains(t, removeFirst(controlPlaneOn("a")), "apply controlPlane.count: 3 first")
	pinned, lone := postgres.Cluster{Resolved: cluster.Resolved{Provider: cluster.HostsProvider}}, controlPlaneOn("a")
	assert.ErrorContains(t, CheckHostRemoval(RemoveHost, pinned, lone, lone.Hosts[0], false), "no other host can take its place")

	sick := controlPlaneOn("a", "b", "c")
	sick.Hosts[1].Status.Phase = hosts.HostSilent
	assert.ErrorContains(t, removeFirst(sick), "etcd would stop")

	halted := controlPlaneOn("a", "b", "c")
	halted.ControlPlane.Annotations = map[string]string{clusterv1.PausedAnnotation: "halted by slipway cancel"}
	assert.ErrorContains(t, removeFirst(halted), "run slipway retry edge or apply the old file")
	halted.Machines[0].Status.NodeRef.Name = ""
	assert.NoError(t, removeFirst(halted), "a host that never joined")
}
