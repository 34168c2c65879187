package simulated

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

// plainCluster applies the simulated template with kubectl, in a namespace that is named for the organization. edits are pairs
// of old and new text.
func (u *user) plainCluster(name string, edits ...string) {
	u.T.Helper()
	template := u.Run(`cat "$SLIPWAY_DEV_DIR"/templates/simulated/cluster.yaml`)
	u.applyPlain(name, strings.NewReplacer("${CLUSTER_NAME}", name, "${KUBERNETES_VERSION}", "v1.33.4", "${SIZE:=small}", "small",
		"${FAULT:=null}", "null", "${CONTROL_PLANE_MACHINE_COUNT}", "1", "${WORKER_MACHINE_COUNT}", "2",
	).Replace(strings.NewReplacer(edits...).Replace(template)))
}

func (u *user) applyPlain(name, objects string) {
	u.T.Helper()
	u.Write(name+".objects", objects)
	u.Run(`kubectl create namespace "$SLIPWAY_ORG" --dry-run=client -o yaml | kubectl apply -f -
		kubectl -n "$SLIPWAY_ORG" apply -f "$1.objects"`, name)
	u.Await(patience, `kubectl -n "$SLIPWAY_ORG" get machines -l cluster.x-k8s.io/cluster-name=`+name+
		` -o jsonpath='{.items[*].status.conditions[?(@.type=="NodeReady")].status}'
		kubectl -n "$SLIPWAY_ORG" get cluster `+name+` -o jsonpath=' {.status.initialization.controlPlaneInitialized}'`,
		"True True True true")
}

func (u *user) plainMachines(name string) string {
	u.T.Helper()
	return u.Run(`kubectl -n "$SLIPWAY_ORG" get machines,machinesets -l cluster.x-k8s.io/cluster-name="$1" \
		-o custom-columns=:.metadata.uid,:.metadata.deletionTimestamp`, name)
}

// editFile applies a cluster's own file, with one part of it replaced.
func (u *user) editFile(name, from, to string) {
	u.T.Helper()
	file := u.Run(`slipway get "$1" --spec`, name)
	require.Contains(u.T, file, from)
	u.Write(name+".yaml", strings.Replace(file, from, to, 1))
	u.Run(`timeout 180 slipway apply -f "$1.yaml"`, name)
}

const (
	adopt = `slipway adopt "$1" --namespace "$SLIPWAY_ORG" "${@:2}"`
	// neighbourState changes if anything but its controllers writes the cluster a-b, or a template that it shares.
	neighbourState = `kubectl -n "$SLIPWAY_ORG" get "$@" -o jsonpath='{range .items[*]}{.metadata.uid} {.metadata.labels} {.spec}{end}'`
)

func TestAdopt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// Both use the machine template a-workers, and Flux has applied the first.
	u.plainCluster("a", "  annotations:\n", "  labels: {kustomize.toolkit.fluxcd.io/name: clusters}\n  annotations:\n    cost: $5 ${a}\n")
	u.plainCluster("a-b", `SimulatedMachineTemplate, name: "${CLUSTER_NAME}-workers"`, "SimulatedMachineTemplate, name: a-workers")
	neighbour := func() string {
		return u.plainMachines("a-b") +
			u.Run(neighbourState, "cluster/a-b", "machinedeployment/a-b-workers", "simulatedmachinetemplate/a-workers")
	}
	before, untouched := u.plainMachines("a"), neighbour()

	assert.Contains(t, u.As(client.Admin).Fail(adopt, "a"), "operator")
	assert.Contains(t, u.Fail(adopt, "none"), "there is no Cluster none in the namespace adopt")
	file, log, err := u.Try(adopt, "a", "--dry-run")
	require.NoError(t, err, log)
	assert.Regexp(t, `(?s)template: adopted.*version: v1.33.4.*name: workers\s+count: 2`, file)
	assert.Regexp(t, `(?s)management cluster default.*The rest of SimulatedCluster/a.*Flux owns MachineDeployment/a-workers`, log)
	assert.Empty(t, stacktest.JSON[[]client.Cluster](u.User, `slipway list -o json`))

	u.Write("a.yaml", file)
	assert.Contains(t, u.Fail(`slipway apply -f a.yaml`), "take it over with slipway adopt")
	u.Run(adopt, "a")
	u.file("other", "")
	assert.Contains(t, u.Fail(`sed s/other/a/ other.yaml | slipway apply -f -`), "slipway get a --spec")
	assert.Contains(t, u.Run(`slipway plan -f a.yaml`), "no changes")
	assert.Equal(t, before, u.plainMachines("a"))
	assert.Equal(t, 3, u.Cluster("a").Health.ReadyNodes)
	assert.NotRegexp(t, `a-b\b`, u.Run(`slipway describe a`))
	assert.Contains(t, u.Fail(adopt, "a"), "already has a cluster a")
	assert.Contains(t, u.In(u.organization+"-2").Fail(`slipway adopt a -n adopt`), "a Slipway has it already")
	u.checkPromise()

	u.editFile("a", "count: 2", "count: 3\n  - {name: more}")
	u.editFile("a", "version: v1.33.4", "version: v1.34.3")
	u.editFile("a", "template: adopted", "template: adopted\n"+
		"patches: [{target: {kind: SimulatedMachineTemplate}, patch: '{spec: {template: {spec: {size: large}}}}'}]")
	assert.Equal(t, "large large large large", u.kubectl("a",
		`get simulatedmachines -l 'cluster.x-k8s.io/cluster-name=a,!cluster.x-k8s.io/control-plane' -o jsonpath='{.items[*].spec.size}'`))
	u.checkPromise()

	u.kubectl("a", `label cluster a slipway.dev/cluster-id-`)
	assert.Contains(t, u.Fail(`slipway delete a --yes --force`), "so it may be another's")
	u.kubectl("a", `label cluster a slipway.dev/cluster-id=`+u.Cluster("a").ID)
	assert.Contains(t, u.Run(`slipway delete a --yes 2>&1`), "leave the namespace")
	u.Await(patience,
		`! kubectl -n adopt get clusters,machines,simulatedmachinetemplates,secrets --show-labels | grep -E 'slipway.dev|/a '`)
	assert.Equal(t, untouched, neighbour())
	u.checkPromise()
}

func TestRelease(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.ownCluster("a", "hosts: {users: [{name: ada}]}\n")
	c := u.Cluster("a")
	machines := func() string {
		return u.Run(`kubectl -n "$1" get machines -o jsonpath='{.items[*].metadata.uid}'`, c.Namespace)
	}
	before := machines()
	assert.Contains(t, u.As(client.Admin).Fail(`slipway release a`), "operator")
	assert.Regexp(t, `(?s)a is paused.*runs on`, u.Run(`slipway pause a && slipway release a 2>&1`))
	u.Run(`kubectl -n "$1" patch cluster a --type merge -p '{"spec": {"paused": null}}'`, c.Namespace)
	u.sweep()
	u.checkPromise()
	assert.NotContains(t, u.Run(`kubectl -n "$1" get namespace/"$1" --show-labels
		kubectl -n "$1" get clusters,machinedeployments,slipwayhosts,slipwayhostpolicies --show-labels`, c.Namespace), "cluster-id")

	// What Slipway has made and let go, it can adopt, and upgrade in place.
	u.Run(`slipway adopt a --namespace "$1"`, c.Namespace)
	assert.Contains(t, u.Run(`slipway get a --spec | tee a.yaml`), "name: ada")
	assert.Contains(t, u.Run(`slipway plan -f a.yaml`), "no changes")
	u.editFile("a", "name: workers", "name: workers\n    kubeletArgs: {v: '2'}")
	assert.Equal(t, before, machines())
	u.Write("a.yaml", u.Run(`slipway get a --spec`)+"\nconnection: gateway")
	assert.Contains(t, u.Fail(`slipway apply -f a.yaml`), "cannot be gateway for an adopted cluster")
	u.Run(`slipway delete a --yes`)
	assert.Empty(t, u.Run(`kubectl -n "$1" get clusters,slipwayhosts -o name`, c.Namespace))
	u.checkPromise()
}

func TestAnAdoptionThatStopsHalfway(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	s := u.startFaultInjector(cancelAfter)
	u.plainCluster("a")
	before := u.plainMachines("a")
	require.Error(t, s.try(only+"ClaimObjects", "AdoptCluster", "name: a, namespace: "+u.organization))
	for _, script := range []string{`slipway delete a --yes --force`, `slipway get a --spec | slipway apply -f -`, `slipway pause a`} {
		assert.Contains(t, u.Fail(script), "the adoption of a has not finished", script)
	}
	u.Run(`slipway release a && `+adopt, "a")
	assert.Equal(t, before, u.plainMachines("a"))
	u.checkPromise()
}

func TestAReleaseThatStopsHalfway(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	s := u.startFaultInjector(terminateAfter)
	u.apply("a", "pools: []\n")
	namespace := u.Cluster("a").Namespace
	require.Error(t, s.try(only+"DisownObjects", "ReleaseCluster", "name: a"))
	u.sweep()
	u.file("a", "pools: [{name: more}]\n")
	for _, script := range []string{`slipway delete a --yes --force`, `slipway apply -f a.yaml`, `slipway pause a`} {
		assert.Contains(t, u.Fail(script), "the release of a has not finished", script)
	}
	u.Run(`slipway release a && kubectl -n "$1" get cluster a && kubectl delete namespace "$1" --wait=false`, namespace)
	u.checkPromise()
}

const sharedClass = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: shared}
spec:
  infrastructure: {templateRef: {apiVersion: GROUP, kind: SimulatedClusterTemplate, name: shared}}
  controlPlane: {templateRef: {apiVersion: GROUP, kind: SimulatedControlPlaneTemplate, name: shared}}
  workers:
    machineDeployments:
      - class: default
        bootstrap: {templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: shared}}
        infrastructure: {templateRef: {apiVersion: GROUP, kind: SimulatedMachineTemplate, name: shared}}
  variables: [{name: size, required: true, schema: {openAPIV3Schema: {type: string}}}]
  patches:
    - name: size
      definitions:
        - selector: {apiVersion: GROUP, kind: SimulatedMachineTemplate, matchResources: {machineDeploymentClass: {names: [default]}}}
          jsonPatches: [{op: replace, path: /spec/template/spec/size, valueFrom: {variable: size}}]
---
apiVersion: GROUP
kind: SimulatedClusterTemplate
metadata: {name: shared}
spec: {template: {spec: {controlPlaneEndpoint: {host: 127.0.0.1, port: 1}}}}
---
apiVersion: GROUP
kind: SimulatedControlPlaneTemplate
metadata: {name: shared}
spec: {template: {spec: {replicas: 1, version: v1.33.4}}}
---
apiVersion: GROUP
kind: SimulatedMachineTemplate
metadata: {name: shared}
spec: {template: {spec: {size: small}}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: shared}
spec: {template: {spec: {joinConfiguration: {nodeRegistration: {name: simulated}}}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: a}
spec:
  topology:
    classRef: {name: shared}
    version: v1.33.4
    controlPlane: {replicas: 1}
    variables: [{name: size, value: small}]
    workers:
      machineDeployments:
        - {class: default, name: md-0, replicas: 2, metadata: {annotations: {machineset.cluster.x-k8s.io/skip-preflight-checks: All}}}
`

func TestAdoptWithAClusterClass(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// A class's workers must have a bootstrap configuration, which needs the cluster's authority.
	authority := u.Run(`kubectl create secret generic a-ca --dry-run=client -o yaml \
		--from-file tls.crt="$SLIPWAY_DEV_DIR"/pki/ca.crt --from-file tls.key="$SLIPWAY_DEV_DIR"/pki/ca.key |
		kubectl label --local -f - -o yaml cluster.x-k8s.io/cluster-name=a`)
	u.applyPlain("a", authority+"\n---"+strings.ReplaceAll(sharedClass, "GROUP", "infrastructure.cluster.x-k8s.io/v1alpha1"))
	class := func() string { return u.Run(neighbourState, "clusterclass/shared", "simulatedmachinetemplate/shared") }
	before, untouched := u.plainMachines("a"), class()
	u.Run(adopt, "a")
	assert.Contains(t, u.Run(`slipway get a --spec | slipway plan -f -`), "no changes")
	u.editFile("a", "count: 2", "count: 3")
	for line := range strings.Lines(before) {
		assert.Contains(t, u.plainMachines("a"), strings.Fields(line)[0])
	}
	u.editFile("a", "version: v1.33.4", "version: v1.34.3")
	// kubectl wrote md-0, and Slipway can still remove it.
	u.Run(`slipway get a --spec | sed 's/SIZE: small/SIZE: large/; s/md-0/md-1/' | timeout 180 slipway apply -f -`)
	u.Await(patience, `! kubectl -n "$SLIPWAY_ORG" get machinedeployments,simulatedmachines | grep md-0`)
	assert.Equal(t, 3, strings.Count(u.kubectl("a", `get simulatedmachines -o jsonpath='{.items[*].spec.size}'`), "large"))
	u.Write("a.yaml", u.Run(`slipway get a --spec`)+"\nkubeletArgs: {v: '2'}")
	assert.Contains(t, u.Fail(`slipway apply -f a.yaml`), "would change the ClusterClass")
	u.checkPromise()
	u.Run(`slipway delete a --yes`)
	assert.Equal(t, untouched, class())
}
