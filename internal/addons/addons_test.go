package addons_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	"github.com/slipway/slipway/internal/addons"
	"github.com/slipway/slipway/internal/addons/helm"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/dialguard"
	"github.com/slipway/slipway/internal/kubeconfig"
	"github.com/slipway/slipway/internal/mark"
	"github.com/slipway/slipway/internal/workload"
)

var fixture = stacktest.Fixture{Name: "addons", Start: func(ctx context.Context, s *stack.Stack) error { return s.StartKubernetes(ctx) }}

func TestMain(m *testing.M) {
	helm.RunIfAsked()
	fixture.Main(m)
}

// An attempt that nobody could stop, as on a worker that is cut off from all but the cluster, must not
// undo what a later operation has done.
func TestALateInstallLandsNothing(t *testing.T) {
	u := stacktest.NewUser(t, fixture.Stack(t))
	u = u.With("PATH=" + filepath.Dir(stacktest.Program(t, programs.Helm)) + ":" + u.Getenv("PATH"))
	charts := u.ServeChart("late", "{apiVersion: v1, kind: ConfigMap, metadata: {name: late}}")
	installer := func(revision int) *addons.Installer {
		text, err := os.ReadFile(u.Stack.Kubeconfig("admin"))
		require.NoError(t, err)
		config, err := kubeconfig.Parse(text, "")
		require.NoError(t, err)
		connection, err := workload.Connect(config, dialguard.Anywhere)
		require.NoError(t, err)
		i, err := addons.New("id", connection, mark.Revision{Number: revision, Stamp: int64(revision)}, nil)
		require.NoError(t, err)
		i.Charts, i.Limits = dialguard.Anywhere, addons.Limits{CPUTime: time.Minute, MemoryMiB: 1024}
		return i
	}
	later := installer(2)
	// The later revision, which has no add-ons, comes while the chart is being fetched.
	overtaken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, later.Prune(r.Context(), nil))
		http.Redirect(w, r, charts+r.URL.Path, http.StatusFound)
	}))
	defer overtaken.Close()
	addon := cluster.Addon{Name: "late", Helm: &cluster.Chart{Repository: overtaken.URL, Chart: "late", Version: "1.0.0"}}
	_, err := installer(1).Install(t.Context(), addon)
	assert.ErrorContains(t, err, "another attempt has taken over the add-on late")
	assert.NotContains(t, u.Run(`kubectl get configmaps,secrets -A`), "late")

	addon.Helm.Repository = charts
	_, err = installer(3).Install(t.Context(), addon)
	require.NoError(t, err)
	u.Run(`kubectl get configmap late`)
}
