package api_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

func TestSearchAndSort(t *testing.T) {
	t.Parallel()
	u, b := serve(t)
	add := func(name, version string, state resource.HealthState, changes ...func(*postgres.Cluster)) {
		backendtest.AddCluster(t, b.DB, name, append(changes, func(c *postgres.Cluster) {
			c.Health.Version, c.Health.State, c.Resolved.Imported = version, state, true
		})...)
	}
	add("a", "v1.34.10", resource.Healthy, func(c *postgres.Cluster) { c.Spec.DisplayName = "Hall 100%" })
	add("b", "v1.34.9+k3s1", resource.Degraded, func(c *postgres.Cluster) { c.Spec.Labels = map[string]string{"site": "hall"} })
	add("c", "", resource.Unknown, func(c *postgres.Cluster) { c.Status = cluster.InstallError })
	add("d", "v1.9.0", resource.Healthy, func(c *postgres.Cluster) { c.Health.CertificatesExpire = time.Now().Add(time.Hour) })
	add("e", "v1.34.9", resource.Unreachable)
	for query, want := range map[string]string{
		"sort=name": "a b c d e", "sort=age": "e d c b a", "sort=version": "c d b e a", "sort=health": "c e b a d",
		"health=attention&sort=health": "c e b d", "search=HALL": "a b", "search=site%3Dh": "b", "search=%25": "a", "search=_": "",
	} {
		var names []string
		for cursor := ""; ; {
			var page resource.Page[resource.Cluster]
			got := u.request(http.MethodGet, "/v1/orgs/default/clusters?limit=2&cursor="+cursor+"&"+query, "")
			require.Equal(t, http.StatusOK, got.status, got.body)
			require.NoError(t, json.Unmarshal([]byte(got.body), &page))
			for _, c := range page.Items {
				names = append(names, c.Name)
			}
			if cursor = page.Next; cursor == "" {
				break
			}
		}
		assert.Equal(t, want, strings.Join(names, " "), query)
	}

	// The last cluster of a page recovers before the next page is asked for.
	var page resource.Page[resource.Cluster]
	require.NoError(t, json.Unmarshal([]byte(u.request(http.MethodGet, "/v1/clusters?sort=health&limit=2", "").body), &page))
	last, err := b.DB.Clusters.Get(t.Context(), page.Items[1].ID)
	require.NoError(t, err)
	require.NoError(t, b.DB.Clusters.SetHealth(t.Context(), last, "", resource.Health{State: resource.Healthy}))
	assert.Contains(t, u.request(http.MethodGet, "/v1/clusters?sort=health&limit=1&cursor="+page.Next, "").body, `"name":"b"`)
	assert.Contains(t, u.request(http.MethodGet, "/v1/clusters?sort=helth", "").body, `did you mean \"health\"`)
}
