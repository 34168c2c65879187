//go:build long

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// TestLongAClusterTakesItselfOver has a temporary management cluster make a permanent one. The home stays the stack's own, which
// other tests need; TestSeveralManagementClusters moves that.
func TestLongAClusterTakesItselfOver(t *testing.T) {
	u := onHosts(t)
	u.addManagement("temporary")
	address := u.addHosts("permanent-1", "permanent-2")[0]
	u.create("permanent", "managementCluster: temporary\ncontrolPlane: {endpoint: '"+address+":6443'}\npools: []\n")
	u.join("permanent", "control-plane", "permanent-1")
	u.publishReleases("releases")
	u.Run(`slipway watch permanent`)
	const firstNode = `kubectl get node permanent-1 -o jsonpath='{.metadata.uid}'`
	before := u.in("permanent").Run(firstNode)

	t.Log(u.Run(`slipway management add main --cluster permanent --from releases --image "$1" 2>&1`, slipwayImage))
	t.Log(u.Run(`timeout 300 slipway management drain temporary --to main 2>&1`))
	u.Run(`slipway-dev management stop temporary`)
	assert.Equal(t, "main", u.Cluster("permanent").ManagementCluster)
	assert.Contains(t, u.in("permanent").Run(`kubectl get machines -A`), "permanent-1")
	assert.Contains(t, u.Fail(`slipway delete permanent --yes --force`), "main")

	u.edit("permanent", "managementCluster: temporary\n", "")
	u.edit("permanent", "pools: []", "pools: [{name: workers}]")
	u.Run(`slipway apply -f permanent.yaml --no-wait`)
	u.join("permanent", "workers", "permanent-2")
	u.Run(`timeout 360 slipway watch permanent`)
	// This restarts the API server that Slipway and the hosts hear of the change through.
	u.edit("permanent", "controlPlane: {", "controlPlane: {apiServerArgs: {v: '2'}, ")
	t.Log(u.Run(`timeout 600 slipway apply -f permanent.yaml 2>&1`))
	assert.Equal(t, "permanent-1=True permanent-2=True", u.in("permanent").Run(nodeStates))

	u.Run(`timeout 300 slipway move permanent --to default && slipway management remove main`)
	assert.Equal(t, before, u.in("permanent").Run(firstNode))
	u.Run(`slipway delete permanent --yes --delete-workloads`)
	u.checkLeft("permanent-1")
}

func TestLongASiteMoves(t *testing.T) {
	u := onHosts(t)
	u.addManagement("near")
	u.addSite("kiosk-1", "kiosk-2")
	u.create("kiosk", "connection: gateway\nmanagementCluster: near\npools: [{name: workers, count: 0}]\n")
	u.join("kiosk", "control-plane", "kiosk-1")
	u.join("kiosk", "workers", "kiosk-2")
	u.Run(`slipway watch kiosk`)
	u.awaitPhase("kiosk", "kiosk-2", "Available")
	u.Run(`slipway-dev host stop kiosk-2`)
	u.awaitPhase("kiosk", "kiosk-2", "Silent")

	u.moveUnderKills("kiosk", "default", "Copy its objects")
	u.Run(`slipway-dev management stop near && slipway-dev host start kiosk-2`)
	u.edit("kiosk", "count: 0", "count: 1")
	u.Run(`timeout 360 slipway apply -f kiosk.yaml`)
	assert.Equal(t, "kiosk-1=True kiosk-2=True", u.in("kiosk").Run(nodeStates))
	u.Run(`slipway delete kiosk --yes`)
	u.checkLeft("kiosk-2")
}
