package move

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/slipway/slipway/internal/model/manifest"
	"github.com/slipway/slipway/internal/model/ownership"
)

func parse(t *testing.T, text string) []*manifest.Object {
	t.Helper()
	var objects []*manifest.Object
	for line := range strings.Lines(strings.TrimSpace(text)) {
		words := strings.Fields(line)
		o := &manifest.Object{}
		o.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(words[0]))
		o.SetName(words[1])
		o.SetUID(types.UID(words[0] + "/" + words[1]))
		for _, word := range words[2:] {
			switch what, value, _ := strings.Cut(word, "="); what {
			case "owner":
				o.SetOwnerReferences(append(o.GetOwnerReferences(), metav1.OwnerReference{UID: types.UID(value)}))
			case "cluster":
				o.SetLabels(map[string]string{clusterv1.ClusterNameLabel: value})
			default:
				require.NoError(t, unstructured.SetNestedField(o.Object, value, "spec", what, "name"))
			}
		}
		objects = append(objects, o)
	}
	return objects
}

func uids(objects []*manifest.Object) (all []string) {
	for _, o := range objects {
		all = append(all, string(o.GetUID()))
	}
	return all
}

func TestOwnersComeFirstInAnyOrder(t *testing.T) {
	objects := parse(t, `
		ClusterClass c
		Cluster a
		Secret loose
		MachineDeployment d owner=Cluster/a
		MachineSet s owner=MachineDeployment/d
		Machine m owner=MachineSet/s owner=Cluster/a
		Secret orphan owner=Cluster/gone`)
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		random.Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
		var got []string
		for _, level := range levels(objects) {
			got = append(got, strings.Join(slices.Sorted(slices.Values(uids(level))), " "))
		}
		require.Equal(t, []string{
			"ClusterClass/c", "Cluster/a", "MachineDeployment/d Secret/loose Secret/orphan", "MachineSet/s", "Machine/m",
		}, got)
	}
	assert.Len(t, slices.Concat(levels(parse(t, "Secret a owner=Secret/b\nSecret b owner=Secret/a"))...), 2)
}

func TestNeighboursAreLeftOut(t *testing.T) {
	own, shared := sortOut(ownership.Ref{Name: "a", ID: "id", AdoptedIn: "team"}, parse(t, `
		Cluster a classRef=class
		Cluster a-b classRef=class
		ClusterClass class templateRef=base
		Template base owner=ClusterClass/class
		Template both owner=Cluster/a owner=Cluster/a-b
		Template unused
		MachineSet s cluster=a
		Machine m owner=MachineSet/s
		Machine other cluster=a-b secretRef=lent
		Config c cluster=a secretRef=borrowed
		Secret lent cluster=a
		Secret borrowed cluster=a-b
		Secret a-apiserver-etcd-client
		Secret a-ca
		Secret a-b-ca`))
	assert.ElementsMatch(t,
		[]string{"Cluster/a", "MachineSet/s", "Machine/m", "Config/c", "Secret/a-ca", "Secret/a-apiserver-etcd-client"}, uids(own))
	assert.ElementsMatch(t,
		[]string{"ClusterClass/class", "Template/base", "Template/both", "Secret/lent", "Secret/borrowed"}, uids(shared))
}

func TestAnObjectThatNothingPausesStopsAMove(t *testing.T) {
	objects := parse(t, "Machine m\nBucket held\nBucket free")
	objects[0].SetFinalizers([]string{"machine"})
	objects[1].SetFinalizers([]string{"bucket"})
	m := Move{From: &Side{kinds: []kind{{GroupVersionKind: objects[0].GroupVersionKind(), clusterAPI: true}}}}
	reasons, err := m.checkPausable(t.Context(), Objects{Own: objects}, Objects{})
	require.NoError(t, err)
	assert.Equal(t, []string{"Bucket/held has a finalizer of a controller that Cluster API cannot pause"}, reasons)
}

func TestWhatIsInTheWayStopsAMove(t *testing.T) {
	source := Objects{
		Own:    parse(t, "Machine m\nCluster a\nSecret free"),
		Shared: parse(t, "ClusterClass same templateRef=x\nClusterClass changed templateRef=x\nClusterClass absent templateRef=x"),
	}
	target := Objects{all: map[key]*manifest.Object{}}
	for _, o := range parse(t, "Cluster a\nMachine m\nMachine other\nClusterClass same templateRef=x\nClusterClass changed templateRef=y") {
		target.all[keyOf(o)] = o
	}
	reasons, err := checkNames(t.Context(), source, target)
	require.NoError(t, err)
	assert.Equal(t,
		[]string{"it already has 2 objects of the same name, such as Cluster/a", "its ClusterClass/changed is not the same"}, reasons)
}
