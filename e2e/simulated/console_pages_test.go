package simulated

import (
	"flag"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/browsertest"
)

var screenshots = flag.String("screenshots", "", "A folder in which TestTheConsole saves a picture of each page.")

// consolePages has each page and each action of an organization, by the least role that may open it. An action has a !.
var consolePages = map[client.Access]string{
	client.Viewer: `/ /clusters/a /clusters/a/machines /clusters/a/hosts /clusters/a/backups /clusters/a/history
		/clusters/broken /clusters/broken/operations/FAILED /clusters/old /clusters/a/kubeconfig! /pool /rollouts /rollouts/rename
		/secrets /cloud-accounts /backup-locations /templates /templates/ORG`,
	client.Editor: `/create! /import! /clusters/a/edit! /clusters/a/pause! /clusters/a/resume! /clusters/broken/retry! /clusters/a/install!
		/clusters/a/delete! /clusters/a/support-bundle! /clusters/far/import-manifest! /clusters/far/operations/RUNNING/cancel!
		/clusters/a/join! /clusters/a/hosts/sim-a/drain! /clusters/a/hosts/sim-a/uncordon! /clusters/a/hosts/sim-a/reboot!
		/clusters/a/hosts/sim-a/replace! /clusters/a/hosts/sim-a/reinstate! /clusters/a/hosts/sim-a/remove!
		/clusters/a/back-up! /clusters/a/backups/BACKUP/restore! /pool/join! /pool/sim-idle/assign! /pool/sim-idle/labels!
		/pool/sim-idle/remove! /start-rollout! /rollouts/rename/approve! /rollouts/rename/pause! /rollouts/rename/resume!
		/rollouts/rename/retry! /rollouts/rename/skip! /rollouts/rename/cancel!`,
	client.Admin: `/audit /tokens /webhooks /webhooks/pager /create-token! /tokens/t1/revoke! /set-secret! /secrets/s3/delete!
		/set-cloud-account! /cloud-accounts/main/delete! /set-backup-location! /backup-locations/local/delete! /backup-locations/local/key!
		/set-webhook! /webhooks/pager/delete! /webhooks/pager/test! /set-freeze! /freezes/later/delete! /clusters/a/backups/BACKUP/delete!`,
	client.Operator: `/set-template! /templates/ORG/delete! /management-clusters /add-management-cluster! /clusters/a/move!
		/adopt! /clusters/a/release!
		/management-clusters/default/drain! /management-clusters/default/uncordon! /management-clusters/default/remove!`,
}

// check has the page pass the accessibility check, in light on a desktop and in dark on a phone.
func (m *team) check(tab *browsertest.Tab, name string) {
	m.T.Helper()
	for _, screen := range []struct {
		width  int
		scheme string
	}{{browsertest.Phone, browsertest.Dark}, {browsertest.Desktop, browsertest.Light}} {
		tab.Show(screen.width, screen.scheme)
		assert.Empty(m.T, tab.Violations(), "%s in %s", name, screen.scheme)
		if *screenshots != "" {
			file := filepath.Join(*screenshots, strings.ReplaceAll(screen.scheme+"-"+name, "/", "_")+".png")
			require.NoError(m.T, os.WriteFile(file, tab.MustScreenshotFullPage(), 0o600))
		}
	}
}

// shown is what a test reads off any page.
type shown struct {
	Status   int
	Links    []string
	Commands []string
	// Injected counts the elements that only hostile text could have made.
	Injected int
}

const readPage = `() => ({
	status: performance.getEntriesByType("navigation")[0].responseStatus,
	links: [...document.links].filter((a) => a.origin === location.origin && a.hash !== "#main").map((a) => a.pathname),
	commands: [...document.querySelectorAll("#command code")].map((code) => code.textContent),
	injected: document.querySelectorAll("main img, main script").length,
})`

// sendForm sends an action's form as a script of the visitor's own could, and a second time if the first gave a plan.
const sendForm = `async (path, confirm) => {
	const body = new URLSearchParams({ intent: "send", name: "a2", confirm, key: crypto.randomUUID() })
	if (path.endsWith("/assign")) body.set("name", "a")
	if (path.endsWith("/create")) body.set("template", "simulated")
	let response = await fetch(path, { method: "POST", body })
	const planned = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("#planned")?.value
	if (planned) {
		body.set("planned", planned)
		response = await fetch(path, { method: "POST", body })
	}
	return response.status
}`

func (m *team) tryEachPage() {
	fill := strings.NewReplacer("FAILED", m.Cluster("broken").Operation.ID, "RUNNING", m.Cluster("far").Operation.ID,
		"BACKUP", strings.Fields(m.backups()[0])[1], "ORG", m.organization, "!", "")
	roles := []client.Access{client.Viewer, client.Editor, client.Admin, client.Operator}
	changes := func() []client.AuditEvent {
		return slices.Concat(m.events(`--type operation.started`), m.events(`--type setting.changed`), m.events(`--type rollout.changed`))
	}
	commands, before := map[string]bool{}, changes()
	for rank, tab := range []*browsertest.Tab{m.viewer, m.editor, m.admin, m.operator} {
		var offered, refused []string
		for needed, role := range roles {
			for entry := range strings.FieldsSeq(consolePages[role]) {
				path := strings.TrimSuffix(m.home+fill.Replace(entry), "/")
				tab.Go(path)
				page := browsertest.Run[shown](tab, readPage)
				assert.Zero(m.T, page.Injected, path)
				if offered = append(offered, page.Links...); rank < needed {
					refused = append(refused, path)
					m.checkRefused(tab, page, path, strings.HasSuffix(entry, "!"))
					continue
				}
				require.Equal(m.T, http.StatusOK, page.Status, "%s as %s", path, roles[rank])
				require.Len(m.T, page.Commands, 1, path)
				if commands[page.Commands[0]] = true; rank == needed {
					m.check(tab, strings.TrimSuffix(entry, "!"))
				}
			}
		}
		assert.Empty(m.T, slices.DeleteFunc(refused, func(path string) bool { return !slices.Contains(offered, path) }),
			"what the %s is offered and refused", roles[rank])
	}
	assert.Equal(m.T, before, changes())
	// With --help, the CLI checks a command and its flags, and runs nothing.
	m.Run(strings.Join(slices.Collect(maps.Keys(commands)), " --help >/dev/null\n") + " --help")
	m.viewer.Go("/orgs/default/clusters/demo")
	m.viewer.Await("Not found", `there is no organization "default"`)
	m.check(m.viewer, "not-found")
	m.viewer.Go("/orgs")
	m.check(m.viewer, "organizations")
}

var confirmed = regexp.MustCompile(`clusters/(a)/(?:delete|release|backups/.*/restore)$|hosts/(sim-a)/(?:replace|remove)$`)

func (m *team) checkRefused(tab *browsertest.Tab, page shown, path string, action bool) {
	assert.Equal(m.T, http.StatusForbidden, page.Status, path)
	if action {
		var confirm string
		if match := confirmed.FindStringSubmatch(path); match != nil {
			confirm = match[1] + match[2]
		}
		assert.Equal(m.T, http.StatusForbidden, browsertest.Run[int](tab, sendForm, path, confirm), "POST %s", path)
	}
}
