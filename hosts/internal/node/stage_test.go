package node

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	hosts "github.com/slipway/slipway/hosts/api"
)

const joinedFlags = `KUBELET_KUBEADM_ARGS="--node-labels=a=b --pod-infra-container-image=pause --v=2"` + "\n"

func TestKubeletFlagsAreReplacedAndKubeadmsOwnKept(t *testing.T) {
	_, changed := withKubeletFlags(joinedFlags, hosts.NodeConfig{Version: "v1.34.3", KubeletFlags: []string{"--v=2"}})
	assert.False(t, changed)
	text, changed := withKubeletFlags(joinedFlags, hosts.NodeConfig{Version: "v1.35.0", KubeletFlags: []string{"--max-pods=9"}})
	assert.True(t, changed)
	assert.Equal(t, `KUBELET_KUBEADM_ARGS="--node-labels=a=b --max-pods=9"`+"\n", text)
}

func FuzzKubeletFlags(f *testing.F) {
	f.Add(joinedFlags)
	f.Fuzz(func(t *testing.T, file string) {
		text, _ := withKubeletFlags(file, hosts.NodeConfig{Version: "v1.34.3", KubeletFlags: []string{"--v=2"}})
		assert.Regexp(t, `^KUBELET_KUBEADM_ARGS="[^\n]*--v=2"\n$`, text)
	})
}

func TestAMemberOfEtcdKeepsItsPeersAndItsMinorVersion(t *testing.T) {
	pod := func(image string, command ...string) corev1.Pod {
		return corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: image, Command: command}}}}
	}
	live := pod("mirror:5000/etcd:3.6.5-0", "etcd", "--initial-cluster=a,b", "--initial-cluster-state=existing", "--name=b")
	staged := func(tag string) corev1.Pod {
		return asMember(pod("mirror:5000/etcd:"+tag, "etcd", "--initial-cluster=b", "--name=b"), live)
	}
	assert.True(t, samePod(staged("3.6.5-0"), live))
	assert.True(t, samePod(staged("3.5.21-0"), live))
	assert.False(t, samePod(staged("3.6.4-0"), live))
}

func TestASnapshotMustBeWhole(t *testing.T) {
	message := func(blob []byte) string {
		return `{"result": {"blob": "` + base64.StdEncoding.EncodeToString(blob) + `"}}` + "\n"
	}
	sum := sha256.Sum256([]byte("onetwo"))
	data := message([]byte("one")) + message([]byte("two"))
	var file bytes.Buffer
	require.NoError(t, copySnapshot(&file, strings.NewReader(data+message(sum[:]))))
	assert.Equal(t, "onetwo"+string(sum[:]), file.String())
	for _, stream := range []string{"", data, data + `{"error": {"message": "stopping"}}`, data + message(sum[:])[:20]} {
		assert.Error(t, copySnapshot(io.Discard, strings.NewReader(stream)), stream)
	}
}

func FuzzSnapshot(f *testing.F) {
	empty := sha256.Sum256(nil)
	f.Add(`{"result": {"blob": "` + base64.StdEncoding.EncodeToString(empty[:]) + `"}}`)
	f.Add(`{"result": {"blob": "b25l"}}`)
	f.Fuzz(func(t *testing.T, stream string) {
		var file bytes.Buffer
		if copySnapshot(&file, strings.NewReader(stream)) == nil {
			sum := sha256.Sum256(file.Next(file.Len() - sha256.Size))
			assert.Equal(t, sum[:], file.Bytes())
		}
	})
}
