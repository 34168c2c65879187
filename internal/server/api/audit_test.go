package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/backendtest"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// story returns the events that a filter finds, a line each, the oldest first.
func (c caller) story(f client.AuditFilter) []string {
	events, err := client.All(c.AuditEvents(c.t.Context(), f))
	require.NoError(c.t, err)
	var lines []string
	for _, e := range slices.Backward(events) {
		lines = append(lines, fmt.Sprint(e.Type, " ", resource.ShortName(e.Actor), " ", e.Action, " ", e.Outcome))
	}
	return lines
}

func TestTheAuditLog(t *testing.T) {
	t.Parallel()
	u, b := serve(t)
	_, err := u.SetOrganization(t.Context(), client.Organization{Name: "others"})
	require.NoError(t, err)
	viewer, outsider := u.as("default", client.Viewer), u.as("others", client.Admin)
	const hidden = "a-value-that-is-secret"
	require.NoError(t, u.SetSecret(t.Context(), client.OfOrganization, "audited", hidden))
	require.Error(t, u.SetSecret(t.Context(), client.OfOrganization, "Audited", hidden))
	require.Error(t, u.RevokeToken(t.Context(), client.OfOrganization, viewer.Token))
	require.Error(t, viewer.SetSecret(t.Context(), client.OfOrganization, "audited", hidden))
	outsider.request(http.MethodGet, "/v1/orgs/default/clusters", "")
	outsider.request(http.MethodGet, "/kubernetes/default/a/api", "")
	u.with("wrong").request(http.MethodGet, "/v1/orgs/default/clusters", "")
	viewer.request(http.MethodGet, "/v1/orgs/default/clusters", "")
	tokens, err := client.All(u.Tokens(t.Context(), client.OfOrganization))
	require.NoError(t, err)
	require.NoError(t, u.RevokeToken(t.Context(), client.OfOrganization, tokens[0].ID))
	viewer.request(http.MethodGet, "/v1/orgs/default/clusters", "")

	want := []string{
		"credential.issued operator createToken succeeded", "setting.changed operator setSecret succeeded",
		"setting.changed operator setSecret failed", "setting.changed operator revokeToken failed", "access.denied test setSecret denied",
		"access.denied test listClusters denied", "access.denied test kubectl denied", "access.denied anonymous listClusters denied",
		"setting.changed operator revokeToken succeeded", "access.denied test listClusters denied",
	}
	assert.Equal(t, want, u.story(client.AuditFilter{}))
	assert.Len(t, u.story(client.AuditFilter{Actor: "test"}), 4)
	assert.Len(t, u.story(client.AuditFilter{Actor: "token:test/" + tokens[0].ID}), 2)
	assert.Len(t, u.story(client.AuditFilter{Type: resource.AccessDenied, Cluster: "a"}), 1)
	assert.Empty(t, u.story(client.AuditFilter{Since: time.Now().Add(time.Minute)}))
	assert.Len(t, u.story(client.AuditFilter{Scope: client.OfInstallation}), len(want)+2)

	var exported string
	for cursor, more := "", true; more; more = cursor != "" {
		page := u.request(http.MethodGet, "/v1/orgs/default/audit:export?limit=3&cursor="+cursor, "")
		exported, cursor = exported+page.body, page.header.Get("Next-Cursor")
	}
	lines := slices.Collect(strings.Lines(exported))
	require.Len(t, lines, len(want))
	var first client.AuditEvent
	require.NoError(t, json.Unmarshal([]byte(lines[len(lines)-1]), &first))
	assert.Regexp(t, `^127.0.0.1 POST /v1/orgs/default/tokens, the token test \(t\w+\) as viewer until`, first.Source+" "+first.Message)
	assert.NotRegexp(t, hidden+"|slw_", exported)
	assert.Equal(t, http.StatusMethodNotAllowed, u.request(http.MethodDelete, "/v1/orgs/default/audit", "").status)

	// A later organization of the same name has a log of its own.
	require.NoError(t, b.DB.Organizations.Delete(t.Context(), "others", func() error { return nil }))
	require.NoError(t, b.DB.Organizations.Save(t.Context(), resource.Organization{Name: "others"}))
	assert.Empty(t, caller{u.In("others"), t}.story(client.AuditFilter{}))

	require.NoError(t, b.DB.Audit.Prune(t.Context(), time.Hour))
	assert.Equal(t, want, u.story(client.AuditFilter{}))
	require.NoError(t, b.DB.Audit.Prune(t.Context(), time.Microsecond))
	assert.Empty(t, u.story(client.AuditFilter{Scope: client.OfInstallation}))
}

func TestAChangeIsInTheLogBeforeItIsMade(t *testing.T) {
	t.Parallel()
	u, b := serve(t)
	event := resource.AuditEvent{Type: resource.SettingChanged, Organization: "default", Actor: "a", Action: "b"}
	require.NoError(t, b.DB.Audit.Around(t.Context(), &event, func() error {
		assert.Equal(t, []string{"setting.changed a b unknown"}, u.story(client.AuditFilter{}))
		return nil
	}))
	assert.Equal(t, []string{"setting.changed a b succeeded"}, u.story(client.AuditFilter{}))
}

func TestTheFleet(t *testing.T) {
	t.Parallel()
	u, b := serve(t)
	add := func(name, version string, health resource.Health) postgres.Cluster {
		health.OldestVersion, health.Endpoint, health.CheckedAt = version, "there", time.Now()
		return backendtest.AddCluster(t, b.DB, name, func(c *postgres.Cluster) { c.Health = health })
	}
	safe := add("safe", "v1.34.3", resource.Health{State: resource.Healthy})
	add("drifted", "v1.34.30", resource.Health{State: resource.Healthy, Drift: []string{"something"}})
	add("old", "v1.30.1-eks", resource.Health{State: resource.Degraded})
	add("away", "v1.34.3", resource.Health{State: resource.Unreachable, Disconnected: true})
	require.NoError(t, b.DB.Clusters.NoteBackup(t.Context(), safe.ID, postgres.BackupRecord{LatestAt: time.Now()}))

	for query, want := range map[[2]string]string{
		{"healthy"}: "drifted safe", {"Unhealthy"}: "away old", {"drifted"}: "drifted", {"disconnected"}: "away", {"unknown"}: "",
		{"", "1.34"}: "away drifted safe", {"", "v1.34.3"}: "away safe", {"", "1.30.1"}: "old", {"healthy", "1.3"}: "",
	} {
		var names []string
		for c, err := range u.Clusters(t.Context(), client.Filter{Health: query[0], Version: query[1]}) {
			require.NoError(t, err)
			names = append(names, c.Name)
		}
		assert.Equal(t, want, strings.Join(names, " "), query)
	}
	assert.Contains(t, u.request(http.MethodGet, "/v1/orgs/default/clusters?health=helthy", "").body, "did you mean")
	f, err := u.Fleet(t.Context(), client.OfOrganization)
	require.NoError(t, err)
	assert.Equal(t, []int{4, 2, 1, 1, 3}, []int{f.Clusters, f.Unhealthy, f.Disconnected, f.Drifted, f.WithoutRecentBackup})
	assert.Positive(t, f.PastEndOfLife)
	assert.Regexp(t, `^.{v1.34.30 1 .*{v1.34.3 2 .*{v1.30.1-eks 1 `, fmt.Sprint(f.Versions))

	for _, state := range []resource.HealthState{resource.Healthy, resource.Degraded, resource.Degraded, resource.Healthy} {
		require.NoError(t, b.DB.Clusters.SetHealth(t.Context(), safe, "", resource.Health{State: state, CheckedAt: time.Now()}))
	}
	assert.Equal(t, []string{"health.changed slipway CheckHealth degraded", "health.changed slipway CheckHealth healthy"},
		u.story(client.AuditFilter{Cluster: "safe"}))
}
