package browsertest

import (
	"os"

	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/programs"
	"github.com/slipway/slipway/dev/stacktest"
)

// Violations returns all that axe-core finds wrong with the page as it is shown now, and says if that is wider than its screen.
func (tab *Tab) Violations() []string {
	tab.T.Helper()
	if !Run[bool](tab, `() => "axe" in window`) {
		stacktest.Need(tab.T, programs.HasAxe(), "npm, to install axe-core")
		cache, err := programs.UserCache(os.Stderr)
		require.NoError(tab.T, err)
		path, err := cache.Axe(tab.T.Context())
		require.NoError(tab.T, err)
		script, err := os.ReadFile(path)
		require.NoError(tab.T, err)
		_, err = proto.RuntimeEvaluate{Expression: string(script)}.Call(tab.Page)
		require.NoError(tab.T, err)
	}
	// Preloading would have the check itself fetch the style sheet.
	return Run[[]string](tab, `async () => {
		const { violations } = await axe.run({ preload: false, resultTypes: ["violations"] })
		const found = violations.flatMap((v) => v.nodes.map((node) => [v.impact, v.id, node.html, node.failureSummary].join(" | ")))
		const { scrollWidth, clientWidth } = document.documentElement
		return scrollWidth > clientWidth ? [...found, "the page is wider than the screen: " + scrollWidth] : found
	}`)
}
