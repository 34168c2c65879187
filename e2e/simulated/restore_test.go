package simulated

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/client"
)

// TestRestoresFromAnotherMoment takes one store at a time back to before a change. It runs alone.
func TestRestoresFromAnotherMoment(t *testing.T) {
	u := newUser(t)
	const grown = "pools: [{name: workers, count: 2}]\n"
	u.apply("a", "")
	u.BackUp("before")
	u.apply("a", grown)
	u.apply("b", "install: manual\n", "--no-wait")
	u.Await(patience, `slipway get b`, "BOOTSTRAPPED")
	a, b, machines := u.Cluster("a"), u.Cluster("b"), u.kubectl("a", `get machines -o name`)
	u.BackUp("after")
	sweep := `temporal workflow execute --task-queue slipway --type Sweep`

	u.Restore("before", "postgres")
	u.Run(sweep+` && kubectl get namespace "$1"`, b.Namespace)
	assert.Contains(t, u.Fail(`slipway get b`), "has no cluster", "it is forgotten, and not deleted")
	assert.Equal(t, machines, u.kubectl("a", `get machines -o name`))
	u.file("a", "")
	assert.Contains(t, u.Fail(`slipway apply -f a.yaml`), "has a later revision than 1; apply its cluster.yaml")
	u.Run(`git -C "$1" show main:cluster.yaml | slipway apply -f -`, a.Repository)
	assert.Equal(t, machines, u.kubectl("a", `get machines -o name`))

	u.Restore("after", "postgres", "git")
	u.Restore("before", "temporal", "git", "management")
	u.Run(sweep)
	assert.Contains(t, u.Cluster("b").Operation.Error.Detail, "is gone from Temporal")
	u.Run(`slipway retry b --no-wait && slipway install b`)
	u.file("a", grown)
	assert.Contains(t, u.Run(`slipway plan -f a.yaml`), "MachineDeployment/a-workers differs")
	assert.Equal(t, client.Succeeded, u.apply("a", grown).State)
	u.checkPromise()
}
