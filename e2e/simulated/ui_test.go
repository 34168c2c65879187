package simulated

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/browsertest"
	"github.com/slipway/slipway/dev/stacktest"
)

func TestTheTemporalUI(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	page := browsertest.Launch(t).MustPage().Timeout(2 * patience).WithPanic(func(err any) { t.Fatal(err) })
	page.MustSetViewport(1280, 800, 1, false)
	workflows := u.Stack.UI() + "/namespaces/default/workflows"

	page.MustNavigate(workflows + "/start-workflow")
	page.MustElement("#workflowId").MustInput("from-the-form")
	page.MustElement("#taskQueue").MustInput("slipway")
	page.MustElement("#workflowType").MustInput("CreateCluster")
	page.MustElement("[contenteditable=true]").MustClick()
	page.MustInsertText(`{"name": "formed", "organization": "` + u.organization + `"}`)
	page.MustElement("#workflowId").MustClick()
	page.MustElement("[data-testid=start-workflow-button]:enabled").MustClick()
	u.Await(patience, `slipway get formed && temporal workflow list --query 'ClusterName = "formed" AND Phase = "BOOTSTRAPPING"'`,
		"0 of 1 hosts", "from-the-form")

	// The UI asks once for each page, and the worker may be too busy to answer in time. A person would load it again.
	stacktest.Eventually(t, patience, func(t require.TestingT) {
		page := page.Timeout(patience / 4).WithPanic(func(err any) { require.Fail(t, "the page is not as expected", err) })
		page.MustNavigate(workflows + "?query=" + url.QueryEscape(`ClusterName="formed"`))
		page.MustElementR("table a", "from-the-form").MustClick()
		page.MustElementR("a", "User Metadata").MustClick()
		details := page.MustElementByJS(
			`() => [...document.querySelectorAll("iframe")].find(frame => frame.contentDocument?.body?.innerText.includes("Waiting ` +
				`for")) ?? null`)
		require.Contains(t, details.MustFrame().MustElement("body").MustText(),
			"Waiting for control-plane: 0 of 1 hosts. workers: 0 of 1 hosts")
	})
	u.Run(`slipway delete formed --yes`)
}
