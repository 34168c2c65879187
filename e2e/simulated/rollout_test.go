package simulated

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/stacktest"
)

// fleet makes clusters that have only a control plane and the label env=prod. Their files are in the folder fleet.
func (u *user) fleet(rest string, names ...string) {
	u.T.Helper()
	for _, name := range names {
		u.Write("fleet/"+name+".yaml", "name: "+name+"\ntemplate: simulated\npools: []\nlabels: {env: prod}\n\n"+rest)
	}
	u.Run(`slipway apply -f fleet --parallel 8`)
}

// members returns each one's wave and state.
func (u *user) members(rollout string) string {
	u.T.Helper()
	var all []string
	for _, m := range stacktest.JSON[[]client.Member](u.User, `slipway rollout members "$1" -o json`, rollout) {
		all = append(all, fmt.Sprint(m.Cluster, ":", m.Wave, ":", m.State))
	}
	return strings.Join(all, " ")
}

func (u *user) events(flags string) []client.AuditEvent {
	u.T.Helper()
	return stacktest.JSON[[]client.AuditEvent](u.User, `slipway audit -o json `+flags)
}

// typesOf returns the types of events, without repeats.
func typesOf(events []client.AuditEvent) string {
	var types []string
	for _, e := range events {
		if !slices.Contains(types, string(e.Type)) {
			types = append(types, string(e.Type))
		}
	}
	return strings.Join(types, " ")
}

func TestARolloutOfAVersion(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.fleet("version: v1.34.0 # pinned\n", "a", "b", "c", "d", "e", "f")
	u.apply("has-it", "pools: []\nlabels: {env: prod}\n")
	u.apply("other", "pools: []\nversion: v1.34.0\n")
	receiver, admin := stacktest.Receive(t, u.Client(), "all", 0), u.As(client.Admin)
	const start = `slipway rollout start patch -l env=prod --waves 1,100% --soak 2s --approver admin `
	assert.Contains(t, u.Fail(`slipway rollout start patch -l env=none --version 1.34`), `no cluster of the organization`)
	assert.Regexp(t, `a +- +refused +version: v1.34.9 is not allowed`, u.Run(`! `+start+`--version v1.34.9 --dry-run`))
	assert.Contains(t, u.Fail(start+`--version v1.34.9`), "would change none")
	assert.Regexp(t, `(?s)a +1 +pending +Upgrade the control plane from v1.34.0 to v1.34.3.*has-it +- +skipped +it has v1.34.3 already`,
		u.Run(start+`--version 1.34 --dry-run`))

	u.Run(start + `--version 1.34 --no-wait && ` + start + `--version 1.34 --no-wait`)
	assert.Contains(t, u.Fail(start+`--version v1.34.3`), "already has a rollout patch")
	u.Await(patience, `slipway rollout get patch`, "admin to approve wave 2")
	assert.Contains(t, u.Fail(`slipway rollout approve patch`), "only admin can approve wave 2")

	// Meanwhile one is paused, one deleted, one given a version by hand, and one edited elsewhere.
	u.Run(`slipway pause b && slipway delete c --yes && rm fleet/c.yaml
		sed -i s/v1.34.0/1.34/ fleet/d.yaml && echo 'description: mine' >>fleet/e.yaml
		slipway apply -f fleet/d.yaml && slipway apply -f fleet/e.yaml`)
	u.Run(`slipway rollout start later -l env=prod --patch '{displayName: Later}' --waves 100% --no-wait`)
	u.Await(patience, `slipway rollout get later`, "waits for the earlier rollout patch")
	u.Run(`slipway rollout skip patch f`)
	admin.Run(`slipway rollout approve patch`)
	u.Await(patience, `slipway rollout get patch`, "waits for slipway resume b", "1 soaking")
	u.Run(`slipway resume b`)
	assert.Contains(t, u.Run(`slipway rollout watch patch 2>&1`), "Wave 2 of 2: passed")
	u.Run(`slipway rollout watch later`)
	assert.Equal(t, "a:1:succeeded b:2:succeeded c:2:skipped d:2:skipped e:2:succeeded f:2:skipped has-it:0:skipped", u.members("patch"))
	assert.Equal(t, "a b e has-it", u.Run(`slipway list --version v1.34.3 --health healthy | awk 'NR > 1 { print $1 }' | xargs`))
	assert.Equal(t, []string{"mine", "Later"}, []string{u.Cluster("e").Spec.Description, u.Cluster("e").Spec.DisplayName})
	assert.Regexp(t, `v1.34.3 +4 .*\nv1.34.0 +3`, u.Run(`slipway fleet`))
	u.checkOvertakenFiles()

	story := u.events(`--rollout patch`)
	assert.Equal(t, "rollout.started rollout.changed operation.started operation.ended rollout.approval_wanted access.denied rollout.ended",
		typesOf(story))
	assert.Regexp(t, `token:admin/\w+ +127.0.0.1 +approveRollout +patch +succeeded`, u.Run(`slipway audit --actor admin --since 1h`))
	assert.Regexp(t, `DeleteCluster +c +succeeded`, u.Run(`slipway audit --cluster c`))
	stacktest.Eventually(t, patience, func(t require.TestingT) { receiver.Has(t, story) })
	u.checkPromise()
}

func (u *user) checkOvertakenFiles() {
	t := u.T
	const stale = "the rollout patch has changed version from v1.34.0 to v1.34.3"
	assert.Contains(t, u.Fail(`slipway plan -f fleet/a.yaml`), stale)
	assert.Contains(t, u.request("PUT", u.clusters()+"/a", u.Run(`cat fleet/a.yaml`)).body, stale)
	assert.Contains(t, u.Run(`slipway plan -f fleet/f.yaml`), "the rollout later has changed displayName")
	assert.Contains(t, u.Fail(`slipway apply -f fleet/f.yaml`), "--revert-rollouts")
	u.Run(`slipway apply -f fleet/f.yaml --revert-rollouts`)
	assert.Regexp(t, `(?s)a.yaml: changed version from v1.34.0 to v1.34.3 \(rollout:patch\).*f.yaml: up to date`,
		u.Run(`slipway rollout sync -f fleet`))
	assert.Contains(t, u.Run(`slipway plan -f fleet --detailed-exitcode >&2 && cat fleet/a.yaml`), "version: v1.34.3 # pinned")
}

func TestABadAddonHaltsAtItsCanary(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// A simulated cluster has no OpenAPI for Helm to check objects against, so the chart has none.
	repository := u.ServeChart("db", `{{ if eq .Chart.Version "2.0.0" }}{{ fail "a bad release" }}{{ end }}`)
	u.Run(`for version in 2.0.0 3.0.0; do helm package db --version $version -d charts; done && helm repo index charts`)
	u.fleet("addons: ["+chartAddon("db", repository, "1.0.0", "")+"]\n", "a", "b", "c")
	receiver := stacktest.Receive(t, u.Client(), "all", 0)
	assert.Regexp(t, `the rollout bad is halted: .* a: .*a bad release`, u.Fail(`slipway rollout start bad --all --addon db=2.0.0`))
	assert.Equal(t, "a:1:failed b:2:pending c:3:pending", u.members("bad"))
	assert.Contains(t, u.Fail(`slipway rollout resume bad`), "slipway rollout retry bad")
	assert.Contains(t, u.Fail(`slipway rollout retry bad && slipway rollout watch bad`), "a bad release")
	u.Await(patience, `curl -s "$SLIPWAY_SERVER/metrics" | grep 'slipway_rollouts.*halted' | grep -v ' 0$'`)
	assert.Contains(t, u.Fail(`slipway rollout cancel bad && slipway rollout watch bad`), "cancelled by operator")
	assert.NotContains(t, u.Run(`slipway history b`), "UpdateCluster")
	story := u.events(`--rollout bad`)
	assert.Contains(t, typesOf(story), "rollout.halted rollout.ended")
	stacktest.Eventually(t, patience, func(t require.TestingT) { receiver.Has(t, story) })

	// The next rollout mends the canary. Its harm shows only in the soak, and it is steered through Temporal alone.
	u.Run(`temporal workflow start --type Rollout --task-queue slipway --workflow-id "$SLIPWAY_ORG" --input "$1"`, `{"name": "good", `+
		`"organization": "`+u.organization+`", "all": true, "addon": {"name": "db", "version": "3.0.0"}, `+
		`"waves": [{"count": 1, "soak": "1h"}, {"count": 2, "approvers": ["ada"]}]}`)
	const signal = `temporal workflow signal --workflow-id "$SLIPWAY_ORG" --name "$1" --input "$2"`
	const status = `temporal workflow query --type status --workflow-id "$SLIPWAY_ORG"`
	u.Await(patience, status, "the soak of wave 1")
	u.Run(`slipway kubeconfig a -f kubeconfig && export KUBECONFIG=kubeconfig && kubectl patch "$(kubectl get nodes -o name)" ` +
		`--type merge -p '{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}'`)
	u.checkHealth()
	u.Await(patience, `slipway rollout get good`, "halted", "a: it is degraded after its update")
	u.Run(signal, "resume", "null")
	u.Await(patience, status, "The last signal was refused")
	u.Run(signal, "skip", `{"cluster": "a", "by": "ada"}`)
	u.Await(patience, status, "within its failure budget again")
	u.Run(signal, "resume", "null")
	u.Await(patience, status, "ada to approve wave 2")
	u.Run(signal, "pause", "null")
	u.Await(patience, status, "PAUSED")
	u.Run(signal, "approve", `{"by": "ada"}`)
	u.Await(patience, `slipway rollout get good`, "given by temporal:ada", "2 pending")
	u.Run(signal+` && slipway rollout watch good`, "resume", "{}")
	assert.Equal(t, "a:1:skipped b:2:succeeded c:2:succeeded", u.members("good"))
	assert.Regexp(t, `temporal:\S+ +temporal +Rollout +good +started`, u.Run(`slipway audit --type rollout.started`))
	assert.Regexp(t, `CheckHealth +a +degraded`, u.Run(`slipway audit --type health.changed`))
	u.Run(`slipway delete a --yes`)
	u.checkPromise(u.failedOperations()...)
}

// closedWindow is three days away.
func closedWindow() string {
	return fmt.Sprintf("window: '%s 04:00-06:00', timeZone: Europe/Berlin", time.Now().AddDate(0, 0, 3).Weekday())
}

func TestARolloutKeepsToWindowsAndFreezes(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.fleet("version: 1.33\nmaintenance: {"+closedWindow()+"}\n", "a", "b", "c")
	assert.Regexp(t, `outside their maintenance windows.*: a, b, c`,
		u.Run(`slipway rollout start up -l env=prod --version 1.34 --waves 1,100% --no-wait`))
	u.Await(patience, `slipway rollout get up`, "a, which waits for its maintenance window, which opens on", "at 04:00 CE")

	// A person's own change goes at once, or waits if it asks to. A canary that is deleted is replaced.
	u.Run(`echo 'variables: {SIZE: large}' >>fleet/c.yaml && slipway apply -f fleet/c.yaml --in-window --no-wait`)
	u.Await(patience, `slipway get c`, "its maintenance window, which opens on")
	assert.Contains(t, u.Run(`slipway cancel c`), "Nothing was changed")
	u.Run(`slipway retry c --no-wait`)
	u.Await(patience, `slipway get c`, "its maintenance window, which opens on")
	u.Run(`slipway cancel c`)
	u.Run(`slipway apply -f fleet/c.yaml && slipway delete a --yes && rm fleet/a.yaml`)
	u.Await(patience, `slipway rollout get up`, "b, which waits for its maintenance window")
	u.Run(`slipway freeze set sale --until 2099-01-01 --reason 'The sale'
		sed -i "s/window: '[^']*'/window: '00:00-24:00'/" fleet/b.yaml && slipway apply -f fleet/b.yaml`)
	u.Await(patience, `slipway rollout get up`, "the end of the freeze sale, at 2099-01-01: The sale")
	assert.Equal(t, "v1.33.4", u.Cluster("b").Version)
	u.Run(`slipway freeze delete sale`)
	u.Await(patience, `slipway rollout get up`, "c, which waits for its maintenance window")
	assert.Equal(t, "a:1:skipped b:1:succeeded c:2:waiting", u.members("up"))

	r := stacktest.JSON[client.Rollout](u.User, `slipway rollout get up -o json`)
	u.Run(`temporal workflow terminate --workflow-id "$1"`, r.WorkflowID)
	u.Await(patience, `temporal schedule trigger --schedule-id slipway-sweep >&2 && slipway rollout get up`, "cancelled", "Terminated")
	u.checkPromise()
}
