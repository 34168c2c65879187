//go:build long

package simulated

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestLongAnAdoptedClusterIsNotBuiltAgain(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.setLocation()
	u.kubeadmCluster("a", "")
	u.Run(`slipway release a && slipway adopt a --namespace "$1" && slipway backup create a --location local`, u.Cluster("a").Namespace)
	plan := u.Run(`slipway delete a --dry-run 2>&1`)
	assert.Contains(t, plan, "Its backups are kept")
	assert.NotContains(t, plan, "makes the cluster again")
	u.Run(`slipway delete a --yes`)
	assert.Contains(t, u.Fail(`slipway restore a --from latest --yes`), "is of an adopted cluster")
	u.checkPromise()
}
