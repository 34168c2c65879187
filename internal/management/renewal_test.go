package management

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestRenewalDue(t *testing.T) {
	now := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		rollout   string
		age, left int
		want      bool
	}{
		{`"before": {"certificatesExpiryDays": 60}`, 280, 85, true},
		{`"before": {"certificatesExpiryDays": 60}`, 270, 95, false},
		{`"before": {"certificatesExpiryDays": 60}`, 1, 80, false},
		{`"before": {"certificatesExpiryDays": 60}, "after": "2026-12-31T00:00:00Z"`, 280, 85, false},
		{`"before": {"certificatesExpiryDays": 60}, "after": "2026-01-01T00:00:00Z"`, 280, 85, true},
		{``, 360, 5, false},
	} {
		var machine clusterv1.Machine
		machine.Labels = map[string]string{clusterv1.MachineControlPlaneLabel: ""}
		machine.CreationTimestamp = metav1.NewTime(now.AddDate(0, 0, -c.age))
		machine.Status.CertificatesExpiryDate = metav1.NewTime(now.AddDate(0, 0, c.left))
		v := Snapshot{Machines: []clusterv1.Machine{machine}}
		require.NoError(t, json.Unmarshal(
			fmt.Appendf(nil, `{"kind": "KubeadmControlPlane", "spec": {"kubeadmConfigSpec": {}, "rollout": {%s}}}`, c.rollout),
			&v.ControlPlane))
		assert.Equal(t, c.want, v.RenewalDue(now), c)
	}
}
