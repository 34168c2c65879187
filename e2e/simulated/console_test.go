package simulated

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/go-rod/rod"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/browsertest"
	"github.com/slipway/slipway/dev/simulator"
	"github.com/slipway/slipway/dev/stacktest"
)

// hostile would run a script, or end an element or an attribute, if a page took it for anything but text.
const hostile = `"></textarea></title><img src=x onerror=alert(1)><script>alert(1)</script>`

// browse returns a tab in which a user has signed in with a link.
func browse(browser *rod.Browser, u *stacktest.User) *browsertest.Tab {
	u.T.Helper()
	tab := browsertest.Open(u.T, browser, u.Getenv("SLIPWAY_SERVER"))
	tab.Go(u.Run(`slipway console`))
	tab.Await("Sign out")
	return tab
}

// A team works in one organization's console, each with one role.
type team struct {
	*user

	viewer, editor, admin, operator *browsertest.Tab
	// home is the address of the organization.
	home string
}

func newTeam(t *testing.T) *team {
	t.Helper()
	u, browser := newUser(t), browsertest.Launch(t)
	return &team{
		user: u, home: "/orgs/" + u.organization, operator: browse(browser, u.User),
		viewer: browse(browser, u.As(client.Viewer)), editor: browse(browser, u.As(client.Editor)),
		admin: browse(browser, u.As(client.Admin)),
	}
}

// TestTheConsole takes one organization through every action. Halfway, while it has one of everything, each role tries each page.
func TestTheConsole(t *testing.T) {
	t.Parallel()
	m := newTeam(t)
	m.seeEmptyLists()
	m.fillSettings()
	m.createCluster()
	m.importClusters()
	m.fillPool()
	m.startRollout()
	m.maintainHosts()
	m.changeCluster()
	m.backUpAndDownload()
	m.causeTrouble()

	m.tryEachPage()

	m.steerRollouts()
	m.restoreCluster()
	m.removeHosts()
	m.deleteClusters()
	m.emptySettings()
}

// do follows a link to an action, confirms that, and waits for its operation to succeed.
func do(tab *browsertest.Tab, link, button, confirm string) {
	tab.T.Helper()
	if tab.Follow(link); confirm != "" {
		tab.Fill("Type "+confirm+" to confirm", confirm)
	}
	tab.Submit(button)
	awaitOperation(tab, "succeeded")
}

func awaitOperation(tab *browsertest.Tab, state string) {
	tab.T.Helper()
	tab.Until(`(state) => document.querySelector("[id^=operation-] .state")?.innerText === state`, state)
}

func (m *team) createCluster() {
	tab := m.editor
	tab.Go(m.home)
	tab.Follow("Create a cluster")
	tab.Fill("The cluster's file", "# nothing yet")
	tab.AwaitGone("Machines in the pool")
	tab.Fill("Name", "scratch")
	tab.AwaitValue("The cluster's file", "name: scratch")
	tab.Fill("Labels", "prod")
	tab.Await("must be KEY=VALUE")
	// A file that is pasted wins, also over a field that is wrong.
	tab.Fill("The cluster's file", "name: Not a name\npools: [{name: workers}]\nlabels: {q: a b}\n")
	tab.AwaitValue("Labels", "q=a b")
	tab.Choose("Template", "simulated-kubeadm")
	tab.AwaitValue("The cluster's file", "template: simulated-kubeadm")
	tab.Fill("Machines in the pool workers", "many")
	tab.Await("must be a whole number")
	tab.Fill("Machines in the pool workers", "1")
	tab.Fill("Display name", hostile)
	tab.Press("Plan")
	tab.Await("That did not work", "name:")
	assert.Equal(m.T, hostile, tab.Value("Display name"), "an error loses nothing")

	// The file changes the fields too, and keeps its comments when they change it.
	tab.Fill("The cluster's file",
		strings.NewReplacer("Not a name", "a", "q: a b", "site: lab").Replace(tab.Value("The cluster's file"))+"install: manual # mine\n")
	tab.AwaitValue("Labels", "site=lab")
	tab.Choose("Backup location", "local")
	tab.AwaitValue("The cluster's file", "location: local")
	tab.Follow("Pool")
	tab.Back()
	tab.AwaitValue("The cluster's file", "install: manual # mine")
	tab.Go(tab.Address())
	tab.Await("This is what you typed earlier")
	tab.Press("Plan")
	tab.Await("a will be created", "+install: manual", "slipway create -f a.yaml --org "+m.organization)
	m.check(tab, "create-plan")
	tab.Submit("Create")
	tab.Await("Waiting for control-plane: 0 of 1 hosts")

	tab.Follow("Cancel")
	tab.Submit("Cancel the operation")
	awaitOperation(tab, "cancelled")
	tab.Follow("Retry")
	tab.Submit("Retry")
	tab.Follow("Add hosts")
	tab.Await("No host has enrolled yet")
	tab.Choose("Role", "workers")
	tab.Await("slipway join-command a --role workers")
	tab.Press("Show the command")
	m.enrolWith(tab, "a")
	tab.Await("sim-a", "Available", "is to join the role workers")
	m.check(tab, "join-command")
	m.enrol("a", "control-plane", "first")
	tab.Follow("Done", "Overview")
	do(tab, "Install", "Install", "")
	assert.Equal(m.T, hostile, m.Cluster("a").DisplayName)
}

// enrolWith has a simulated host use the join command that a page shows.
func (m *team) enrolWith(tab *browsertest.Tab, host string) {
	tab.Await("Run this on each host")
	joinConfig := regexp.MustCompile(`printf %s '(.*)' \|`).FindStringSubmatch(tab.Text())[1]
	stacktest.Eventually(m.T, patience, func(t require.TestingT) {
		require.NoError(t, simulator.Enrol(m.T.Context(), []byte(joinConfig), simulator.HostPrefix+host))
	})
}

func (m *team) importClusters() {
	tab := m.editor
	tab.Go(m.home)
	tab.Follow("Import")
	tab.Fill("Name", "old")
	tab.Fill("Kubeconfig", hostile)
	tab.Press("Import")
	tab.Await("That did not work", "kubeconfig")
	assert.Equal(m.T, hostile, tab.Value("Kubeconfig"))
	tab.Fill("Kubeconfig", m.Stack.StandIn(m.organization+"-old"))
	tab.Fill("Labels", "env=prod")
	tab.Submit("Import")
	awaitOperation(tab, "succeeded")

	tab.Follow("Clusters", "Import")
	tab.Fill("Name", "far")
	tab.Tick("Slipway cannot reach the cluster")
	tab.Await("slipway import far --gateway")
	tab.Submit("Import")
	tab.Follow("Get the manifest")
	tab.Press("Download")
	assert.Contains(m.T, tab.Downloaded("far-tunnel.yaml"), "kind: Deployment")
}

func (m *team) fillPool() {
	tab := m.editor
	tab.Follow("Pool", "Add hosts")
	tab.Press("Show the command")
	for _, host := range []string{"spare", "idle"} {
		m.enrolWith(tab, host)
		tab.Await("sim-" + host + " 127.0.0.1 Available")
	}
	tab.Follow("Done", "Label sim-idle")
	m.Run(`slipway hosts pool label sim-idle theirs=1`)
	tab.Fill("Labels", "rack")
	tab.Await("must be KEY=VALUE")
	tab.Fill("Labels", "rack=7")
	tab.Submit("Save")
	tab.Await("rack=7, theirs=1")
	tab.Follow("Assign sim-spare")
	tab.Fill("Cluster", "a")
	tab.Await("One of control-plane, workers")
	tab.Fill("Role", "workers")
	tab.Submit("Assign")
	awaitOperation(tab, "succeeded")
}

func (m *team) maintainHosts() {
	tab := m.editor
	for _, verb := range []string{"Drain", "Uncordon", "Reboot"} {
		tab.Go(m.home + "/clusters/a/hosts")
		do(tab, verb+" sim-a", verb, "")
	}
	do(tab, "Pause", "Pause", "")
	tab.Await("paused")
	do(tab, "Resume", "Resume", "")
}

func (m *team) changeCluster() {
	tab := m.editor
	tab.Follow("Change")
	tab.Press("Plan")
	tab.Await("There are no changes")
	// The preview comes while the file has the focus.
	tab.Fill("Labels", "site=hall")
	browsertest.Run[bool](tab, `() => (document.querySelector("textarea").focus(), true)`)
	tab.AwaitValue("The cluster's file", "site: hall")
	tab.Press("Plan")
	tab.Await("- site: lab + site: hall")

	m.Run(`slipway get a --spec | sed 's/site: lab/site: theirs/' | { cat; echo 'description: theirs'; } | slipway apply -f -`)
	tab.Press("Apply")
	tab.Await("Nothing has been applied", "description from nothing to theirs. Your file now has that too",
		"labels.site from lab to theirs. You changed it too", "- site: theirs + site: hall")
	m.check(tab, "change-plan")
	// The answer to the first request is lost.
	started := browsertest.Run[string](tab, `async () => (await fetch(location.href, {
		method: "POST", body: new URLSearchParams(new FormData(form, send)), headers: { "X-Requested-With": "fetch" },
	})).headers.get("Location")`)
	tab.Submit("Apply")
	assert.Equal(m.T, started, tab.Address())
	awaitOperation(tab, "succeeded")
	changed := m.Cluster("a").Spec
	assert.Equal(m.T, []string{"hall", "theirs"}, []string{changed.Labels["site"], changed.Description})
}

func (m *team) backUpAndDownload() {
	m.inside("a", `create configmap before`)
	m.editor.Follow("Backups")
	do(m.editor, "Back up now", "Back up", "")
	m.inside("a", `create configmap after`)
	m.editor.Follow("Support bundle")
	m.editor.Press("Download")
	assert.True(m.T, strings.HasPrefix(m.editor.Downloaded("a-support.tar.gz"), "\x1f\x8b"))

	tab := m.viewer
	tab.Go(m.home + "/clusters/a")
	tab.Follow("Kubeconfig")
	tab.Fill("Lifetime", "1s")
	tab.Press("Download")
	tab.Await("ttl: must be a duration")
	tab.Tick("Through the gateway, under my own name")
	tab.Press("Download")
	assert.Contains(m.T, tab.Downloaded("a.kubeconfig"), "credential")
}

// causeTrouble has a host fail its preflight with hostile text, and a create fail with it.
func (m *team) causeTrouble() {
	m.viewer.Go(m.home + "/clusters/a/hosts")
	m.enrol("a", "workers", "unfit")
	m.viewer.Await("sim-unfit 127.0.0.1 workers Available")
	m.kubectl("a", `annotate slipwayhost sim-unfit `+simulator.OfflineAnnotation+`=`)
	namespace := m.Cluster("a").Namespace
	report := fmt.Sprintf(`{"status": {"agent": {"preflight": [{"name": "swap", "outcome": "fail", "found": %q, "fix": "run swapoff"}]}}}`,
		hostile)
	stacktest.Eventually(m.T, patience, func(t require.TestingT) {
		// The simulator may be about to write its last report.
		m.Check(t, `kubectl -n "$1" patch slipwayhost sim-unfit --subresource status --type merge -p "$2"`, namespace, report)
		require.Regexp(t, `sim-unfit +workers +Unfit`, m.Check(t, `slipway hosts a`))
	})
	m.viewer.Await("Unfit", "Found "+hostile, "Fix run swapoff")

	m.viewer.Go(m.home)
	chart := m.ServeChart("db", "{{ fail `"+hostile+"` }}")
	m.file("broken", "pools: []\nlabels: {site: bad}\naddons: ["+chartAddon("db", chart, "1.0.0", "")+"]\n")
	m.Fail(`slipway apply -f broken.yaml`)
	m.viewer.Await("broken INSTALL_ERROR Its last operation stopped")
	m.viewer.Follow("broken")
	m.viewer.Await("AddonFailed", hostile)
}

func (m *team) restoreCluster() {
	tab, id := m.editor, strings.Fields(m.backups()[0])[1]
	tab.Go(m.home + "/clusters/a/backups")
	tab.Follow("Restore " + id)
	tab.Await("Every change to its Kubernetes objects since then is lost", "Restored on sim-first")
	tab.Fill("Type a to confirm", "b")
	tab.Press("Restore")
	tab.Await("type a to go on")
	tab.Fill("Type a to confirm", "a")
	tab.Submit("Restore")
	awaitOperation(tab, "succeeded")
	assert.Equal(m.T, "configmap/before", m.inside("a", `get configmaps -o name`))

	m.admin.Go(m.home + "/clusters/a/backups")
	m.admin.Follow("Delete " + id)
	m.admin.Submit("Delete")
	m.admin.AwaitGone(id)
}

func (m *team) removeHosts() {
	tab := m.editor
	m.kubectl("a", `annotate slipwayhost sim-unfit `+simulator.OfflineAnnotation+`-`)
	for _, step := range []struct{ verb, host, confirm string }{
		{"Remove", "sim-unfit", "sim-unfit"}, {"Replace", "sim-a", "sim-a"}, {"Reinstate", "sim-a", ""}, {"Remove", "sim-a", "sim-a"},
	} {
		tab.Go(m.home + "/clusters/a/hosts")
		do(tab, step.verb+" "+step.host, step.verb, step.confirm)
	}
	tab.Follow("Hosts", "Remove sim-spare")
	tab.Await("sim-spare is the only node of workers")
	tab.Follow("Pool", "Remove sim-idle")
	tab.Submit("Remove")
	tab.AwaitGone("sim-idle")
}

func (m *team) deleteClusters() {
	tab := m.editor
	m.Run(`slipway get a --spec | { cat; echo 'deletionProtection: true'; } | slipway apply -f -`)
	tab.Go(m.home + "/clusters/a/delete")
	tab.Await("This cannot be done as it stands", "deletionProtection")
	m.Run(`slipway get a --spec | sed /deletionProtection/d | slipway apply -f -`)
	tab.Go(m.home + "/clusters/a/delete")
	tab.Await("Hosts to wipe", "sim-first")
	tab.Follow("Go back")
	do(tab, "Delete", "Delete", "a")
	tab.Follow("Overview")
	tab.Await("No cluster has this name now")
	tab.Follow("history")
	tab.Await("Delete cluster succeeded", "Create cluster cancelled")
	tab.Follow("Backups")
	tab.Await("before-restore")
	m.Run(`printf '%s\n' b broken far old | xargs -P 0 -n 1 slipway delete --yes --force`)
	m.Await(patience, `slipway hosts pool remove sim-spare`)
}
