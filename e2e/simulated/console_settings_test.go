package simulated

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/dev/browsertest"
	"github.com/slipway/slipway/dev/stack"
)

func (m *team) seeEmptyLists() {
	tab := m.admin
	tab.Await("This organization has no clusters yet")
	m.check(tab, "empty")
	for section, says := range map[string]string{
		"Pool": "The pool has no hosts", "Rollouts": "There has been no rollout", "Secrets": "There are no secrets",
		"Cloud accounts": "There are no cloud accounts", "Backup locations": "There is no backup location",
		"Webhooks": "There are no webhooks",
	} {
		tab.Follow(section)
		tab.Await(says)
	}
	assert.Equal(m.T, m.home, m.operator.Address(), "the link leads to the CLI's organization")
}

func saveFile(tab *browsertest.Tab, label, content string) {
	tab.T.Helper()
	tab.Fill(label, content)
	tab.Submit("Save")
}

func (m *team) fillSettings() {
	tab := m.admin
	tab.Follow("Tokens", "Create a token")
	tab.Fill("Name", "ci")
	tab.Choose("Role", "editor")
	tab.Fill("Lifetime", "30d")
	tab.Press("Create")
	tab.Await("is shown only this once")
	assert.Contains(m.T, m.With("SLIPWAY_TOKEN="+regexp.MustCompile(`slw_\w+`).FindString(tab.Text())).Run(`slipway whoami`), "editor")

	tab.Follow("Secrets", "Set a secret")
	tab.Fill("Value", m.Stack.Token+"\n")
	tab.Fill("Name", "..")
	tab.Press("Save")
	tab.Await("name: is required")
	saveFile(tab, "Name", "s3")
	tab.Follow("Change s3")
	assert.NotContains(m.T, tab.MustHTML()+tab.Value("Value"), m.Stack.Token)

	tab.Follow("Backup locations", "Add a location")
	location := "{name: local, accessKeyID: " + stack.S3AccessKey + ", secretAccessKey: {secretRef: s3}, url: '"
	tab.Fill("The backup location's file", location+"file:///backups'}")
	tab.Press("Save")
	tab.Await("That did not work")
	saveFile(tab, "The backup location's file", location+m.Stack.S3URL(strings.ToLower(rand.Text()))+"'}")
	tab.Follow("Key of local")
	tab.Press("Download")
	assert.Contains(m.T, tab.Downloaded("local-key.txt"), "AGE-SECRET-KEY-")

	tab.Follow("Cloud accounts", "Add a cloud account")
	tab.Submit("Save")
	tab.Follow("Change main")
	saveFile(tab, "The cloud account's file", tab.Value("The cloud account's file")+"  ZONE: b\n")
	tab.Await("AWS_REGION, ZONE")

	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	m.T.Cleanup(receiver.Close)
	tab.Follow("Webhooks", "Add a webhook")
	tab.Fill("The webhook's file", "name: pager\nurl: "+receiver.URL)
	tab.Press("Save")
	tab.Await("whsec_")
	tab.Follow("Done", "Test pager")
	tab.Press("Send a test")
	tab.Await("The receiver took the event")

	tab.Follow("Rollouts", "Declare a freeze")
	for label, text := range map[string]string{"Name": "later", "From": "2999-01-01", "Until": "2999-01-02", "Reason": hostile} {
		tab.Fill(label, text)
	}
	tab.Submit("Declare")
	tab.Await(hostile)

	tab = m.operator
	tab.Follow("Templates", "Set a template")
	for label, text := range map[string]string{"Name": m.organization, "Provider": "simulated", "Description": hostile} {
		tab.Fill(label, text)
	}
	saveFile(tab, "Manifest", "kind: Cluster\nmetadata:\n  name: ${CLUSTER_NAME}\n  annotations:\n    tint: ${TINT:=blue}\n")
	tab.Await(hostile, "TINT blue")
	tab.Follow("Create a cluster")
	tab.Fill("TINT", "{secretRef: s3}")
	tab.AwaitValue("The cluster's file", "variables:\n  TINT:\n    secretRef: s3")
	tab.Choose("Template", "simulated")
	tab.Await("The template does not list this variable")
	tab.Go(tab.Address())
	tab.Submit("Discard it")
	assert.Empty(m.T, tab.Value("TINT"))
}

func (m *team) emptySettings() {
	tab := m.admin
	tab.Follow("Secrets", "Delete s3")
	tab.Press("Delete")
	tab.Await("the secret s3 is named by")
	for _, step := range []struct{ section, verb, name, gone string }{
		{"Rollouts", "Lift", "later", "2999"}, {"Webhooks", "Delete", "pager", "127.0.0.1"}, {"Cloud accounts", "Delete", "main", "ZONE"},
		{"Backup locations", "Delete", "local", "s3://"}, {"Secrets", "Delete", "s3", "s3"},
	} {
		tab.Follow(step.section, step.verb+" "+step.name)
		tab.Submit(step.verb)
		assert.NotContains(m.T, tab.Text(), step.gone)
	}
	tab.Follow("Tokens", "Revoke ci")
	tab.Submit("Revoke")
	tab.Await("editor revoked")
	m.operator.Go(m.home + "/templates/" + m.organization)
	m.operator.Follow("Delete")
	m.operator.Submit("Delete")
	assert.NotContains(m.T, m.operator.Text(), hostile)

	tab.Follow("Audit log")
	tab.Choose("Type", "access.denied")
	tab.Fill("Actor", "viewer")
	tab.Submit("Show")
	tab.Await("denied", "slipway audit --actor viewer --type access.denied")
	assert.NotContains(m.T, tab.Text(), "succeeded")
}

func (m *team) startRollout() {
	m.fleet("", "b")
	tab := m.editor
	tab.Follow("Rollouts", "Start a rollout")
	const file = "name: rename\nselector: {env: %s}\npatch: {displayName: %q}\nwaves: [{count: 1}, {count: 1, approvers: [editor]}]\n"
	tab.Fill("The rollout's file", fmt.Sprintf(file, "none", hostile))
	tab.Press("Plan")
	tab.Await("no cluster of the organization")
	tab.Fill("The rollout's file", fmt.Sprintf(file, "prod", hostile))
	tab.Press("Plan")
	tab.Await("b 1 pending", "old 2 pending")
	m.check(tab, "rollout-plan")
	tab.Submit("Start")
	tab.Await("Wave 1 passed", "Wave 2 awaiting approval")
}

func (m *team) steerRollouts() {
	m.admin.Go(m.home + "/rollouts/rename")
	assert.NotContains(m.T, m.admin.Text(), "Approve", "the admin is no approver")
	m.admin.Go(m.home + "/rollouts/rename/approve?wave=2")
	m.admin.Await("Wave 2 changes 1 cluster, 4 at once: old.", "Wave 1 has passed: 1 succeeded.")
	m.admin.Press("Approve")
	m.admin.Await("only editor can approve wave 2")

	tab := m.editor
	tab.Go(m.home)
	tab.Follow("Rollout rename")
	for _, verb := range []string{"Pause", "Resume", "Approve"} {
		tab.Follow(verb)
		tab.Submit(verb)
	}
	tab.Await("Wave 2 passed", "Approved by editor")

	chart := m.ServeChart("bad", `{{ fail "a bad release" }}`)
	m.Run(`slipway rollout start bad -l env=prod --no-wait --patch "$1"`, "addons: ["+chartAddon("bad", chart, "1.0.0", "")+"]")
	tab.Follow("Rollouts", "bad")
	tab.Await("halted", "a bad release")
	tab.Follow("Retry the failed")
	tab.Submit("Retry")
	m.Await(patience, `test "$(slipway audit --rollout bad --type rollout.halted --export | wc -l)" = 2`)
	tab.Follow("Skip b")
	tab.Submit("Skip")
	tab.Await("b 1 skipped")
	tab.Follow("Cancel")
	tab.Submit("Cancel the rollout")
	tab.Await("cancelled Started")
}
