// Package browsertest drives pages in Chromium as a person would: by the names of their links, buttons and fields.
package browsertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/stacktest"
)

// patience bounds every wait. It is long, because the tests share two cores.
const patience = 3 * time.Minute

// Launch starts a Chromium that reaches only loopback, until the test ends.
func Launch(t testing.TB) *rod.Browser {
	t.Helper()
	chromium, missing := exec.LookPath("chromium")
	stacktest.Need(t, missing == nil, "chromium")
	profile, err := os.MkdirTemp("", "chromium")
	require.NoError(t, err)
	process := launcher.New().Bin(chromium).Leakless(false).NoSandbox(os.Geteuid() == 0).UserDataDir(profile).
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1").Set("disable-gpu").Set("disable-component-update")
	address, err := process.Launch()
	require.NoError(t, err)
	browser := rod.New().ControlURL(address).NoDefaultDevice()
	require.NoError(t, browser.Connect())
	t.Cleanup(func() {
		_ = browser.Close()
		process.Cleanup()
	})
	return browser
}

// A Tab is one page of a browser. A test fails if a script there throws, or the page breaks its security policy.
type Tab struct {
	*rod.Page

	T testing.TB
	// Server is where paths lead.
	Server    string
	downloads string
}

// Open returns a tab with cookies of its own.
func Open(t testing.TB, browser *rod.Browser, server string) *Tab {
	t.Helper()
	private, err := browser.Incognito()
	require.NoError(t, err)
	downloads := t.TempDir()
	require.NoError(t, proto.BrowserSetDownloadBehavior{
		Behavior: proto.BrowserSetDownloadBehaviorBehaviorAllow, BrowserContextID: private.BrowserContextID, DownloadPath: downloads,
	}.Call(private))
	return (&Tab{T: t, Server: server, downloads: downloads}).open(private)
}

// Beside returns another tab with the same cookies.
func (tab *Tab) Beside() *Tab { return tab.open(tab.Browser()) }

const reportViolations = `document.addEventListener("securitypolicyviolation", (e) => {
	throw new Error("the security policy has blocked " + e.violatedDirective + " " + e.blockedURI) })`

func (tab *Tab) open(browser *rod.Browser) *Tab {
	page, err := browser.Page(proto.TargetCreateTarget{})
	require.NoError(tab.T, err)
	opened := &Tab{Page: page, T: tab.T, Server: tab.Server, downloads: tab.downloads}
	_, err = page.EvalOnNewDocument(reportViolations)
	require.NoError(tab.T, err)
	// Each tab is to behave as the one in front.
	require.NoError(tab.T, proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(page))
	opened.Show(Desktop, Light)
	var mu sync.Mutex
	var thrown []string
	go page.EachEvent(func(e *proto.RuntimeExceptionThrown) {
		mu.Lock()
		defer mu.Unlock()
		thrown = append(thrown, e.ExceptionDetails.Exception.Description)
	})()
	tab.T.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(tab.T, thrown, "what scripts have thrown")
	})
	return opened
}

// The widths of screens, and the colour schemes.
const (
	Desktop = 1360
	Phone   = 375
	Light   = "light"
	Dark    = "dark"
)

// Show changes the screen.
func (tab *Tab) Show(width int, scheme string) {
	require.NoError(tab.T, tab.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: 850, DeviceScaleFactor: 1}))
	require.NoError(tab.T, proto.EmulationSetEmulatedMedia{
		Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}.Call(tab.Page))
}

// Run returns what a function of JavaScript does, as a value of Go. Its arguments are text.
func Run[T any](tab *Tab, function string, args ...string) T {
	tab.T.Helper()
	var value T
	result, err := tab.eval(function, args)
	require.NoError(tab.T, err, function)
	require.NoError(tab.T, result.Value.Unmarshal(&value))
	return value
}

func (tab *Tab) eval(function string, args []string) (*proto.RuntimeRemoteObject, error) {
	return tab.Timeout(patience).Eval("(args) => ("+function+")(...args)", append([]string{}, args...))
}

// Until waits for a function of JavaScript to return true, across any navigation.
func (tab *Tab) Until(function string, args ...string) {
	tab.T.Helper()
	if !assert.Eventually(tab.T, func() bool {
		result, err := tab.eval(function, args)
		return err == nil && result.Value.Bool()
	}, patience, 30*time.Millisecond, "%s %q", function, args) {
		tab.T.Fatalf("the page is %s:\n%s", tab.Address(), tab.Text())
	}
}

// Text returns what the page says.
func (tab *Tab) Text() string { return Run[string](tab, `() => document.body.innerText`) }

// Address returns the page's path and query.
func (tab *Tab) Address() string {
	return Run[string](tab, `() => location.pathname + location.search`)
}

// Await waits until the page says all of the texts. Any white space is one space.
func (tab *Tab) Await(texts ...string) {
	tab.T.Helper()
	tab.Until(`(...texts) => texts.every((text) => document.body.innerText.replace(/\s+/g, " ").includes(text))`, texts...)
}

// AwaitGone waits until the page no longer says a text.
func (tab *Tab) AwaitGone(text string) {
	tab.T.Helper()
	tab.Until(`(text) => document.readyState === "complete" && !document.body.innerText.includes(text)`, text)
}

// Leaving does something that leads to another page, and waits for that to load.
func (tab *Tab) Leaving(do func()) {
	tab.T.Helper()
	Run[bool](tab, `() => { addEventListener("pagehide", () => (window.left = false)); return (window.left = true) }`)
	do()
	tab.Until(`() => !window.left && document.readyState === "complete"`)
}

// Go opens a path of the server, or a whole address.
func (tab *Tab) Go(address string) {
	tab.T.Helper()
	if strings.HasPrefix(address, "/") {
		address = tab.Server + address
	}
	tab.Leaving(func() { require.NoError(tab.T, tab.Timeout(patience).Navigate(address)) })
}

// Back presses the browser's button.
func (tab *Tab) Back() {
	tab.T.Helper()
	tab.Leaving(func() { Run[bool](tab, `() => (setTimeout(() => history.back()), true)`) })
}

// findNamed prefers the page's content to its frame.
const findNamed = `(selector, name) => [...document.querySelectorAll("main :is(" + selector + ")"), ...document.querySelectorAll(selector)]
	.find((element) => element.checkVisibility() &&
		(element.ariaLabel ?? (element.labels?.[0] ?? element).innerText).replace(/\s+/g, " ").trim() === name)`

// find waits for an element with the name that a screen reader would give it.
func (tab *Tab) find(selector, name string) *rod.Element {
	tab.T.Helper()
	tab.Until(`(...args) => document.readyState === "complete" && !!(`+findNamed+`)(...args)`, selector, name)
	element, err := tab.Timeout(patience).ElementByJS(rod.Eval(findNamed, selector, name))
	require.NoError(tab.T, err, name)
	return element
}

// activate uses the keyboard, which cannot miss as a click can while a page changes.
func (tab *Tab) activate(selector, name string, key input.Key) {
	tab.T.Helper()
	_, err := tab.find(selector, name).Eval(`() => this.focus()`)
	require.NoError(tab.T, err, name)
	require.NoError(tab.T, tab.Keyboard.Type(key), name)
}

// Follow follows links, one after another.
func (tab *Tab) Follow(names ...string) {
	tab.T.Helper()
	for _, name := range names {
		tab.find("a", name)
		tab.Leaving(func() { tab.activate("a", name, input.Enter) })
	}
}

// Press presses a button, and waits until its form has been answered.
func (tab *Tab) Press(name string) {
	tab.T.Helper()
	tab.activate("button", name, input.Enter)
	tab.Until(`() => document.readyState === "complete" && !document.querySelector("[aria-busy]")`)
}

// Submit presses a button that leads to another page.
func (tab *Tab) Submit(name string) {
	tab.T.Helper()
	tab.find("button", name)
	tab.Leaving(func() { tab.activate("button", name, input.Enter) })
}

// Tick ticks a checkbox, or clears it.
func (tab *Tab) Tick(label string) { tab.activate("input", label, input.Space) }

// Fill types into a field, over what it has.
func (tab *Tab) Fill(label, text string) {
	tab.T.Helper()
	_, err := tab.find("input, textarea", label).Eval(`() => { this.focus(); this.select() }`)
	require.NoError(tab.T, err, label)
	require.NoError(tab.T, tab.InsertText(text), label)
}

// Choose picks an option by its value.
func (tab *Tab) Choose(label, value string) {
	tab.T.Helper()
	chosen, err := tab.find("select", label).Eval(`(value) => {
		this.focus()
		this.value = value
		this.dispatchEvent(new Event("input", { bubbles: true }))
		return this.value
	}`, value)
	require.NoError(tab.T, err, label)
	require.Equal(tab.T, value, chosen.Value.Str(), label)
}

// AwaitValue waits until a field has some text in it.
func (tab *Tab) AwaitValue(label, text string) {
	tab.T.Helper()
	tab.Until(`(name, text) => (`+findNamed+`)("input, textarea, select", name)?.value.includes(text)`, label, text)
}

// Value returns what a field has.
func (tab *Tab) Value(label string) string {
	tab.T.Helper()
	return Run[string](tab, `(name) => (`+findNamed+`)("input, textarea, select", name).value`, label)
}

// Downloaded waits for a file that the browser saves, and returns its content.
func (tab *Tab) Downloaded(name string) string {
	tab.T.Helper()
	var content []byte
	stacktest.Eventually(tab.T, patience, func(t require.TestingT) {
		var err error
		content, err = os.ReadFile(filepath.Join(tab.downloads, name))
		require.NoError(t, err)
		require.NotEmpty(t, content)
	})
	return string(content)
}
