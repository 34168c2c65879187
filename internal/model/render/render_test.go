package render_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/util/jsonpath"
	"pgregory.net/rapid"

	"github.com/slipway/slipway/deploy"
	"github.com/slipway/slipway/dev/seeded"
	"github.com/slipway/slipway/internal/model/catalog"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/planner"
	"github.com/slipway/slipway/internal/model/render"
)

// template returns a built-in template, or one of the examples.
func template(t require.TestingT, name string) catalog.Template {
	templates, err := catalog.Open(deploy.Templates(), "../../../examples/templates", "")
	require.NoError(t, err)
	found, err := templates.Get(name)
	require.NoError(t, err)
	return found
}

// try renders the cluster a, whose file has these fields besides.
func try(from catalog.Template, fields string) (render.Output, document.Problems) {
	spec, problems := cluster.Parse([]byte("name: a\ntemplate: " + from.Name + "\n" + fields))
	facts := planner.Facts{ID: "cid", Template: from}
	if spec.CloudAccount != "" {
		facts.Offer.Account = &cluster.Account{
			Provider: from.Provider, Identity: cluster.Identity{Kind: "AWSClusterRoleIdentity", Name: "team"},
		}
	}
	plan, problems := planner.Evaluate(spec, problems, facts)
	return plan.Final, problems
}

func rendered(t require.TestingT, from catalog.Template, fields string) render.Output {
	output, problems := try(from, fields)
	require.Empty(t, problems)
	return output
}

// at returns a field, as "Kind/start-of-name .json.path".
func at(t require.TestingT, output render.Output, where string) string {
	name, path, _ := strings.Cut(where, " ")
	i := slices.IndexFunc(output.Objects, func(o *manifest.Object) bool { return strings.HasPrefix(manifest.Name(o), name) })
	require.GreaterOrEqual(t, i, 0, "there is no %s", name)
	query := jsonpath.New("").AllowMissingKeys(true)
	var value strings.Builder
	require.NoError(t, query.Parse("{"+path+"}"))
	require.NoError(t, query.Execute(&value, output.Objects[i].Object))
	return value.String()
}

func names(output render.Output) []string {
	var all []string
	for _, o := range output.Objects {
		all = append(all, manifest.Name(o))
	}
	return all
}

func TestWhatAFileSets(t *testing.T) {
	const (
		plane   = "KubeadmControlPlane .spec."
		kubeadm = plane + "kubeadmConfigSpec."
		gpuNode = "KubeadmConfigTemplate/a-gpu .spec.template.spec.joinConfiguration.nodeRegistration."
	)
	output := rendered(t, template(t, "hosts"), `
controlPlane: {count: 3, endpoint: "127.0.0.1:443", certSANs: [api.test], etcdArgs: {quota-backend-bytes: 1}}
network: {pods: [10.0.0.0/16, "fd00::/56"], services: [10.1.0.0/20, "fd01::/112"], maxPodsPerNode: 64, proxyMode: ipvs, dnsDomain: a.test}
pools: [{name: gpu, count: 10, labels: {tier: gpu}, taints: [{key: gpu, effect: NoSchedule}]},
  {name: auto, min: 2, max: 9, maxUnavailable: 3}]
hosts: {proxy: {url: "http://127.0.0.1:3128", username: u, password: {secretRef: proxy}}}
updateStrategy: replace
repair: {afterSeconds: 60}`)
	for where, want := range map[string]string{
		"Cluster/a .spec.clusterNetwork.pods.cidrBlocks": `["10.0.0.0/16","fd00::/56"]`,
		"Cluster/a .spec.clusterNetwork.serviceDomain":   "a.test",
		"Cluster/a .spec.controlPlaneEndpoint.port":      "443",
		plane + "replicas": "3",
		plane + "rollout.strategy.rollingUpdate.maxSurge":            "0",
		plane + "rollout.before.certificatesExpiryDays":              "60",
		kubeadm + "clusterConfiguration.apiServer.certSANs":          `["api.test"]`,
		kubeadm + "clusterConfiguration.etcd.local.extraArgs":        `[{"name":"quota-backend-bytes","value":"1"}]`,
		kubeadm + "clusterConfiguration.controllerManager.extraArgs": `[{"name":"node-cidr-mask-size-ipv4","value":"25"}]`,
		gpuNode +
			"kubeletExtraArgs": `[{"name":"max-pods","value":"64"},{"name":"node-labels","value":"tier=gpu"}]`,
		gpuNode + "taints": `[{"effect":"NoSchedule","key":"gpu"}]`,

		"MachineDeployment/a-gpu .spec.rollout.strategy.rollingUpdate": `{"maxSurge":0,"maxUnavailable":1}`,

		"MachineDeployment/a-auto .spec.rollout.strategy.rollingUpdate.maxUnavailable": "3",

		"MachineDeployment/a-auto .spec.replicas": "",
		`MachineDeployment/a-auto .metadata.annotations.cluster\.x-k8s\.io/cluster-api-autoscaler-node-group-max-size`: "9",
		"MachineHealthCheck/a-gpu .spec.remediation.triggerIf.unhealthyLessThanOrEqualTo":                              "4",
		"MachineHealthCheck/a-auto .spec.remediation.triggerIf.unhealthyLessThanOrEqualTo":                             "40%",
		"MachineHealthCheck/a-gpu .spec.checks.nodeStartupTimeoutSeconds":                                              "0",
		"MachineHealthCheck/a-control-plane .spec.checks.unhealthyNodeConditions[*].timeoutSeconds":                    "60 60",

		"Secret/a-host-credentials .stringData.proxy": "((secretRef:proxy))",
	} {
		assert.Equal(t, want, at(t, output, where), where)
	}
	assert.Contains(t, at(t, output, kubeadm+"files[0].content"), "mode: ipvs")
	assert.Equal(t, []string{"proxy"}, output.Secrets())
}

func TestOnlyAChangeOfContentReplacesMachines(t *testing.T) {
	for _, name := range []string{"hosts", "hosts-class"} {
		from := template(t, name)
		before := rendered(t, from, "pools: [{name: x}, {name: y}]")
		same := rendered(t, from, "description: new\nlabels: {a: b}\nrepair: {afterSeconds: 77}\nhosts: {users: [{name: u}]}\n"+
			"pools: [{name: y, count: 5}, {name: x}]")
		assert.Equal(t, before.Machines, same.Machines, name)
		assert.Equal(t, names(before), names(same), name)

		changed := rendered(t, from, "pools: [{name: x, kubeletArgs: {v: 2}}, {name: y}]")
		assert.NotEqual(t, before.Machines["x"], changed.Machines["x"], name)
		changed.Machines["x"] = before.Machines["x"]
		assert.Equal(t, before.Machines, changed.Machines, name)
		assert.Contains(t, render.Diff(before, changed), "name: v\n", name)
	}
}

func TestAPoolCannotSetWhatItsClassShares(t *testing.T) {
	from := template(t, "hosts-class")
	const file = "pools: [{name: x, variables: {SITE: other}}]"
	assert.Contains(t, at(t, rendered(t, from, file), "Cluster/a .spec.topology.workers.machineDeployments[0].variables"), "other")
	from.Manifest = strings.ReplaceAll(from.Manifest, "/etc/site", "/etc/${SITE:=main}")
	_, problems := try(from, file)
	assert.ErrorContains(t, problems, "pools[0].variables.SITE: is used by the ClusterClass")
}

func TestASecretThatIsNamedAfterItsMachineTemplate(t *testing.T) {
	from := template(t, "hosts")
	from.Manifest += "      files: [{path: /a, contentFrom: {secret: {key: a, name: '${CLUSTER_NAME}-workers-azure-json'}}}]\n"
	output := rendered(t, from, "pools: [{name: x}]")
	assert.Equal(t, at(t, output, "SlipwayMachineTemplate/a-x .metadata.name")+"-azure-json",
		at(t, output, "KubeadmConfigTemplate .spec.template.spec.files[0].contentFrom.secret.name"))
}

func TestSiteValuesReproduceTheCommit(t *testing.T) {
	from := template(t, "aws")
	output := rendered(t, from, awsFile+"pools: [{name: x, variables: {AWS_NODE_DISK_GIB: 80}}]")
	files, err := output.Files(cluster.Spec{Name: "a"})
	require.NoError(t, err)
	values, problems := document.Decode[render.SiteValues](files[1].Content)
	require.Empty(t, problems)

	again, problems := render.Render(render.Input{
		ID: values.ID, Cluster: values.Cluster, Templates: map[string]catalog.Template{from.Revision(): from},
	})
	require.Empty(t, problems)
	read, err := render.ReadFiles(files)
	require.NoError(t, err)
	assert.Empty(t, render.Diff(again, read))
	assert.Equal(t, names(output), names(read))
}

// stock has what providers' own templates have: v1beta1, fixed ranges, another namespace, a
// credential in a Secret, and variables in each kind of place.
func stock(t require.TestingT) catalog.Template {
	from, err := catalog.Load("stock", os.DirFS("testdata"), "stock.yaml", deploy.Templates())
	require.NoError(t, err)
	return from
}

func TestAStockTemplate(t *testing.T) {
	const file = "version: v1.34.3\nnetwork: {pods: [10.8.0.0/16]}\n" +
		"pools: [{name: x}, {name: y, count: 3, variables: {SIZE: 8}}]\nvariables: "
	output := rendered(t, stock(t), file+"{PASSWORD: {secretRef: cloud}, NOTE: 1.30}")
	for where, want := range map[string]string{
		"Cluster/a .apiVersion":                          "cluster.x-k8s.io/v1beta2",
		"Cluster/a .spec.clusterNetwork.pods.cidrBlocks": `["10.8.0.0/16"]`,
		"Secret/a-cloud .stringData.config":              "user = a\npassword = ((secretRef:cloud))\n",
		"MachineDeployment/a-y .spec.replicas":           "3",
		"OtherMachineTemplate/a-x .spec.template.spec":   `{"size":2}`,
		"OtherMachineTemplate/a-y .spec.template.spec":   `{"size":8}`,
		"OtherCluster/a .spec.quoted":                    "1.30",
	} {
		assert.Equal(t, want, at(t, output, where), where)
	}
	for _, o := range output.Objects {
		assert.Equal(t, "slipway-a-cid", o.GetNamespace(), manifest.Name(o))
	}

	for variables, want := range map[string]string{
		"{NOTE: x}":                                    "variables.PASSWORD: is required by the template",
		"{NOTE: x, PASSWORD: hunter2}":                 "variables.PASSWORD: goes into a Secret, so it must be {secretRef: NAME}",
		"{NOTE: [x], PASSWORD: {secretRef: c}}":        "variables.NOTE: must be text",
		"{NOTES: x, PASSWORD: {secretRef: c}}":         `variables.NOTES: the template stock has no such variable; did you mean "NOTE"`,
		"{NAMESPACE: x, PASSWORD: {secretRef: c}}":     "variables.NAMESPACE: is set by Slipway",
		"{NOTE: x, PASSWORD: {secretRef: shared/c}}":   "shared",
		"{NOTE: ((secretRef:shared/c)), PASSWORD: {}}": "text cannot contain",
	} {
		_, problems := try(stock(t), file+variables)
		assert.ErrorContains(t, problems, want, variables)
	}
}

func TestAVariableCannotAddYAML(t *testing.T) {
	from := stock(t)
	const file = "version: v1.34.3\nvariables: {PASSWORD: {secretRef: cloud}, NOTE: %s}"
	plain := rendered(t, from, fmt.Sprintf(file, "x"))
	pieces := rapid.SampledFrom([]string{
		"\n", "\n---\n", "kind: Secret", ": ", `"`, "'", "#", " ", "${SIZE}", "$$",
		"{", "]", "*a", "&a", "\\", "null", "slipwayslot0x", "\u2028", "é",
	})
	seeded.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "pieces"), "")
		quoted, _ := json.Marshal(value)
		output, problems := try(from, fmt.Sprintf(file, quoted))
		if strings.ContainsAny(value, "\n\u2028") {
			require.ErrorContains(t, problems, "variables.NOTE: must be one line")
			return
		}
		require.Empty(t, problems)
		files, err := output.Files(cluster.Spec{})
		require.NoError(t, err)
		output, err = render.ReadFiles(files)
		require.NoError(t, err)
		require.Equal(t, names(plain), names(output))
		want, _ := json.Marshal(map[string]string{"bare": value, "quoted": value, "inside": "a " + value + " b"})
		require.JSONEq(t, string(want), at(t, output, "OtherCluster/a .spec"))
	})
}

func TestAddonsOfAFile(t *testing.T) {
	from := template(t, "hosts")
	output := rendered(t, from,
		`addons: [{name: last, manifest: "{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {a: '${CLUSTER_NAME}'}}"},
  {name: cni, helm: {repository: "https://127.0.0.1", chart: other, version: 1.0.0, values: {key: {secretRef: key}}}}]`)
	require.Len(t, output.Addons, 2)
	assert.True(t, output.Addons[0].BeforeNodes, "a pod network of the user's own takes the template's place")
	assert.JSONEq(t, `{"key": "((secretRef:key))"}`, string(output.Addons[0].Helm.Values))
	assert.Empty(t, at(t, output, "SlipwayHostPolicy .spec.bridgeNetwork"))
	assert.Contains(t, output.Addons[1].Manifest, "${CLUSTER_NAME}", "the user's own text has no variables")

	_, problems := try(from,
		`addons: [{name: x, manifest: "{apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {word: hunter2}}"}]`)
	assert.ErrorContains(t, problems, "Secret/x would put word into git")
	assert.NotContains(t, problems.Error(), "hunter2")
}

// FuzzRender has any template and any file end in manifests or in problems.
func FuzzRender(f *testing.F) {
	f.Add(stock(f).Manifest, "version: v1.34.3\nvariables: {PASSWORD: {secretRef: cloud}, NOTE: x}")
	f.Add(template(f, "hosts-class").Manifest,
		"version: v1.34.3\npools: [{name: x, min: 1, max: 2, labels: {a: b}}]\nnetwork: {maxServices: 64}")
	f.Add("kind: Cluster\na: ${A:=${B:-$${C}}} ${#A} ${A/x/y} ${", "version: v1.34.3\nvariables: {A: [1], B: ''}")
	f.Fuzz(func(t *testing.T, text, fields string) {
		from := catalog.Template{Name: "any", Provider: "hosts", Manifest: text}
		if len(from.Validate()) > 0 {
			return
		}
		output, problems := try(from, fields)
		if len(problems) == 0 {
			require.NotEmpty(t, output.Objects)
			for _, o := range output.Objects {
				require.Equal(t, output.Values.Namespace, o.GetNamespace())
			}
		}
	})
}

func TestANewClusterGetsTheBalancerAndIsNeverRolledForItsCertificates(t *testing.T) {
	output := rendered(t, template(t, "hosts"), "controlPlane: {count: 3}")
	assert.JSONEq(t, `{"host": "localhost", "port": 7445}`, at(t, output, "Cluster/a .spec.controlPlaneEndpoint"))
	assert.Empty(t, at(t, output, "KubeadmControlPlane .spec.rollout.before"))
}
