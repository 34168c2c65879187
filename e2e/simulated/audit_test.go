package simulated

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/audit"
)

// TestTheAuditCanFail plants each kind of fault, one after another, and expects each to be news.
func TestTheAuditCanFail(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	create := u.apply("a", "")
	u.apply("gone", "install: manual\n", "--no-wait")
	u.Await(patience, `slipway get gone`, "BOOTSTRAPPED")
	a, gone := u.Cluster("a"), u.Cluster("gone")
	u.Run(`slipway delete gone --yes`)
	u.checkPromise()

	// Tables and logs are shared with other tests, so the secret is one that only this audit looks for.
	const secret = "planted-by-the-audit-test"
	check := u.audit()
	check.Secrets = []string{secret}
	encoded := base64.StdEncoding.EncodeToString([]byte("x: " + secret))
	sql := func(statement string, args ...any) string {
		return fmt.Sprintf(`psql -q '%s' -c "%s"`, u.Stack.DatabaseURL("postgres"), fmt.Sprintf(statement, args...))
	}
	end := func(state, reason string) string {
		return sql(`UPDATE operations SET state = '%s', failure = json_build_object('reason', '%s') WHERE id = '%s'`,
			state, reason, create.ID)
	}
	commit := `git -C clone -c user.name=test -c user.email=test@example.com commit -qam "$MESSAGE" --allow-empty && git -C clone push -q`
	u.Run(`git clone -q "$1" clone`, a.Repository)
	var known []audit.Finding
	for _, planted := range []struct {
		kind         audit.Kind
		text, script string
	}{
		{audit.Failed, "failed as Rejected", end("failed", "Rejected")},
		{audit.Failed, "failed as Abandoned", end("failed", "Abandoned")},
		{audit.Failed, "nobody asked", end("cancelled", "Superseded")},
		{audit.StuckLock, "a is held", sql(`UPDATE clusters SET holder = '%s' WHERE id = '%s'`, create.ID, a.ID)},
		{audit.Disagreement, "differs in spec.replicas", "kubectl -n " + a.Namespace + " scale machinedeployment a-workers --replicas 0"},
		{audit.Disagreement, "is not what the record has", "echo 'description: other' >>clone/cluster.yaml; MESSAGE=edit; " + commit},
		{audit.Duplicate, "a revision in two commits", `MESSAGE=$'Again\n\nRevision: 1'; ` + commit},
		{
			audit.Duplicate, "is of no cluster",
			`kubectl create namespace twin && kubectl label namespace twin slipway.dev/organization="$SLIPWAY_ORG"`,
		},
		{
			audit.Leftover, "of gone, which is DELETED", "kubectl create clusterrolebinding left --clusterrole view && kubectl label " +
				"clusterrolebinding left slipway.dev/cluster-id=" + gone.ID,
		},
		{audit.Leak, "the repository of a", "MESSAGE=" + encoded + "; " + commit},
		{audit.Leak, "the table organizations", `slipway org set "$SLIPWAY_ORG" --description ` + secret},
		{audit.Leak, "the log worker-planted.log", "echo key=" + encoded + ` >"$SLIPWAY_DEV_DIR/logs/worker-planted.log"`},
		{
			audit.Unfinished, "the operation create-b",
			"echo '{name: b, template: simulated, install: manual}' | slipway create -f - --no-wait",
		},
		{
			audit.Leak, "the history of", `temporal workflow signal --name any --input '"` + secret +
				`"' --workflow-id "$(slipway history b | awk 'NR == 2 { print $1 }')"`,
		},
	} {
		is := func(f audit.Finding) bool { return f.Kind == planted.kind && strings.Contains(f.Text, planted.text) }
		assert.False(t, slices.ContainsFunc(known, is), "%s was found before it was planted", planted.text)
		u.Run(planted.script)
		var err error
		known, err = check.Run(t.Context())
		require.NoError(t, err)
		assert.True(t, slices.ContainsFunc(known, is), "%s: %s is not among %v", planted.kind, planted.text, known)
	}
	u.Run(`kubectl delete clusterrolebinding left && slipway delete b --yes`)
}
