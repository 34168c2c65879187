package inspect_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/operation/inspect"
	"github.com/slipway/slipway/internal/storage/postgres"
)

var fixture = stacktest.With("inspect", (*stack.Stack).StartPostgres, (*stack.Stack).StartKubernetes)

func TestMain(m *testing.M) { fixture.Main(m) }

// The management cluster is also the imported cluster here.
func TestTheHealthOfAnImportedCluster(t *testing.T) {
	s, ctx := fixture.Stack(t), t.Context()
	b := backendtest.Isolated(t, s, "--dial-allow=127.0.0.0/8")
	c := postgres.Cluster{ID: "id", Name: "a", Resolved: cluster.Resolved{Imported: true}, Health: resource.Health{Version: "last known"}}
	health := func(inspector inspect.Inspector) resource.Health {
		found, _ := inspector.Inspect(ctx, c, true, nil)
		return found
	}
	assert.Contains(t, health(b.Inspector).Message, "no credential")

	require.NoError(t, b.Management.Of(c).Namespaces.Ensure(ctx, c.Ref(), "default"))
	require.NoError(t, b.Management.Of(c).Kubeconfigs.Save(ctx, c.Ref(), stacktest.AdminKubeconfig(t, s)))
	swapped := health(b.Inspector)
	assert.Equal(t, resource.Unreachable, swapped.State)
	assert.Equal(t, "another cluster answers at its address", swapped.Message)
	assert.Equal(t, "last known", swapped.Version)

	c.KubeUID = stacktest.NewUser(t, s).Run(`kubectl get namespace kube-system -o jsonpath={.metadata.uid}`)
	assert.Equal(t, resource.Healthy, health(b.Inspector).State)
	assert.Contains(t, health(inspect.Inspector{Management: b.Management}).Message, "may not connect", "loopback is refused by default")
}
