package workload

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/slipway/slipway/dev/seeded"
)

func TestRelabellingLeavesWhatOthersHaveSet(t *testing.T) {
	set := rapid.Custom(func(t *rapid.T) LabelsAndTaints {
		s := LabelsAndTaints{Labels: rapid.MapOf(rapid.StringMatching("[abc]"), rapid.StringMatching("[xy]")).Draw(t, "labels")}
		for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
			s.Taints = append(s.Taints, corev1.Taint{Key: key, Value: s.Labels[key], Effect: corev1.TaintEffectNoSchedule})
		}
		return s
	})
	seeded.Check(t, func(t *rapid.T) {
		joined, abandoned, wanted := set.Draw(t, "joined"), set.Draw(t, "abandoned"), set.Draw(t, "wanted")
		theirs := corev1.Taint{Key: "theirs", Effect: corev1.TaintEffectNoExecute}
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: append([]corev1.Taint{theirs}, joined.Taints...)}}
		node.Labels = labels.Merge(joined.Labels, labels.Set{"theirs": ""})
		relabel(node, joined, abandoned)
		relabel(node, joined, wanted)
		require.EqualValues(t, labels.Merge(wanted.Labels, labels.Set{"theirs": ""}), node.Labels)
		require.ElementsMatch(t, append(wanted.Taints, theirs), node.Spec.Taints)
		again := node.DeepCopy()
		relabel(again, joined, wanted)
		require.Equal(t, node, again)
	})
}

func TestADrainWaitsForAPodThatHasEndedOnItsWayOut(t *testing.T) {
	pod := corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed}}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	assert.False(t, evictable(pod))
	pod.DeletionTimestamp = new(metav1.Now())
	assert.True(t, evictable(pod))
}

func TestAPodWithALocalVolumeHasNowhereToGo(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: "True"}}}}
	node.Labels = map[string]string{corev1.LabelHostname: "other"}
	local := &corev1.PersistentVolume{Spec: corev1.PersistentVolumeSpec{NodeAffinity: &corev1.VolumeNodeAffinity{
		Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: "In", Values: []string{"own"}}},
		}}},
	}}}
	assert.True(t, fits(corev1.Pod{}, nil, node))
	assert.False(t, fits(corev1.Pod{}, []*corev1.PersistentVolume{local}, node))
	node.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	assert.False(t, fits(corev1.Pod{}, nil, node))
}
