package adoption

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

const plain = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: shop}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSCluster, name: shop}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: cp}
status: {initialization: {controlPlaneInitialized: true}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSCluster
metadata:
  name: shop
  managedFields:
    - {manager: kubectl, fieldsV1: {"f:spec": {"f:region": {}, "f:network": {"f:vpc": {"f:cidrBlock": {}}}}}}
    - {manager: capa, fieldsV1: {"f:spec": {"f:network": {"f:subnets": {}, "f:vpc": {"f:id": {}}}}}}
    - {manager: capa, subresource: status, fieldsV1: {"f:status": {}}}
spec: {region: eu-west-1, network: {vpc: {cidrBlock: 10.0.0.0/16, id: vpc-1}, subnets: [{id: subnet-1}]}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: cp, annotations: {argocd.argoproj.io/tracking-id: shop}}
spec:
  replicas: 3
  version: v1.33.4
  machineTemplate: {spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: both}}}
  kubeadmConfigSpec:
    preKubeadmCommands: [COMMAND]
    users: [{name: ops, passwd: hunter2}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: AWSMachineTemplate
metadata: {name: both}
spec: {template: {spec: {instanceType: t3.large}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: Web.Servers
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "1"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "9"
spec:
  clusterName: shop
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      clusterName: shop
      version: v1.33.4 # of the workers
      bootstrap: {configRef: {apiGroup: bootstrap.cluster.x-k8s.io, kind: KubeadmConfigTemplate, name: web}}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AWSMachineTemplate, name: both}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata: {name: web}
spec: {template: {spec: {joinConfiguration: {nodeRegistration: {}}}}}
`

// describe takes pairs of old and new text.
func describe(t *testing.T, edits ...string) Result {
	t.Helper()
	objects, err := manifest.Parse(strings.NewReplacer(edits...).Replace(plain))
	require.NoError(t, err)
	return Describe(Found{
		Ref: ownership.Ref{Organization: "team", Name: "shop", ID: "c1", AdoptedIn: "clusters"}, Objects: objects,
		IsSecret: func(text string) bool { return strings.Contains(text, "PRIVATE KEY") },
	})
}

func TestOnlyWhatPeopleWroteIsApplied(t *testing.T) {
	r := describe(t)
	require.Empty(t, r.Obstacles)
	var names []string
	for _, o := range r.Plan.Final.Objects {
		names = append(names, manifest.Name(o))
	}
	assert.ElementsMatch(t, []string{"Cluster/shop", "AWSCluster/shop", "KubeadmControlPlane/cp", "MachineDeployment/Web.Servers"}, names)
	assert.Equal(t, "aws", r.Plan.Resolved.Provider)
	assert.Equal(t, 9, *r.Plan.Asked.Pools[0].Max)
	assert.Contains(t, r.Plan.Template.Manifest, "10.0.0.0/16")
	assert.NotRegexp(t, `vpc-1|subnet-1|hunter2|argocd`, r.Plan.Template.Manifest)
	assert.Equal(t, []string{"hunter2"}, slices.Collect(maps.Values(r.Secrets)))
	assert.Equal(t, slices.Collect(maps.Keys(r.Secrets)), r.Plan.Secrets)
	assert.Contains(t, strings.Join(r.Warnings, "\n"), "Argo CD owns KubeadmControlPlane/cp")
}

func TestTheRangesAreApplied(t *testing.T) {
	r := describe(t, "spec:\n  infrastructureRef", "spec:\n  clusterNetwork: {pods: {cidrBlocks: [10.7.0.0/16]}}\n  infrastructureRef")
	require.Empty(t, r.Obstacles)
	i := slices.IndexFunc(r.Plan.Final.Objects, func(o *manifest.Object) bool { return o.GetKind() == "Cluster" })
	network := typed[clusterv1.Cluster](r.Plan.Final.Objects[i]).Spec.ClusterNetwork
	assert.Equal(t, clusterv1.ClusterNetwork{Pods: clusterv1.NetworkRanges{CIDRBlocks: []string{"10.7.0.0/16"}}}, network)
}

func TestSecretsStayOutOfTheTemplate(t *testing.T) {
	for _, edit := range [][]string{
		{"COMMAND", `"echo password=s3cr3t >cloud.conf"`},
		{"COMMAND", `'{"aadClientSecret": "s3cr3t"}'`},
		{"region: eu-west-1", "region: eu-west-1, apiKey: s3cr3t"},
		{"argocd.argoproj.io/tracking-id: shop", `original: '{"passwd":"s3cr3t"}'`},
	} {
		r := describe(t, edit...)
		require.Empty(t, r.Obstacles)
		assert.NotContains(t, r.Plan.Template.Manifest, "s3cr3t", edit[1])
	}
	assert.Contains(t, describe(t, "COMMAND", `"TOKEN=$(cat token)"`).Plan.Template.Manifest, "(cat token)")
}

func TestAVariableThatNamesCredentialsStaysOutOfTheFile(t *testing.T) {
	r := describe(t, "spec:\n  infrastructureRef", `spec:
  topology:
    classRef: {name: shared}
    version: v1.33.4
    variables: [{name: size, value: small}, {name: identityRef, value: {name: ours}}]
  infrastructureRef`)
	require.Empty(t, r.Obstacles)
	assert.Equal(t, []string{"SIZE"}, slices.Collect(maps.Keys(r.Plan.Asked.Variables)))
}

func TestAnyTextStaysAsItIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	parts := []string{"$", "$$", "${A}", "${ B }", "${C:=d}", `\`, `"`, "\n---\n", "{{ x }}", "# a", "é"}
	for range 30 {
		command := "echo "
		for range 5 {
			command += parts[random.IntN(len(parts))]
		}
		require.Empty(t, describe(t, "COMMAND", strconv.Quote(command)).Obstacles, command)
	}
}

func TestObstacles(t *testing.T) {
	for message, edit := range map[string][]string{
		"is paused":                      {"spec:\n  infrastructureRef", "spec:\n  paused: true\n  infrastructureRef"},
		"has the annotation":             {"argocd.argoproj.io/tracking-id", "cluster.x-k8s.io/paused"},
		"has not come up":                {"Initialized: true", "Initialized: false"},
		"finish that upgrade":            {"v1.33.4 # of", "v1.32.9 # of"},
		"controlPlane.count":             {"replicas: 3", "replicas: 2"},
		"AWSMachineTemplate/both, which": {"metadata: {name: both}", "metadata: {name: other}"},
		"a Slipway has it":               {"metadata: {name: shop}", "metadata: {name: shop, labels: {slipway.dev/cluster-id: c2}}"},
	} {
		assert.Contains(t, strings.Join(describe(t, edit...).Obstacles, "\n"), message)
	}
}
