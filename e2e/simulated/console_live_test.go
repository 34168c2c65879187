package simulated

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/client"
	"github.com/slipway/slipway/dev/browsertest"
	"github.com/slipway/slipway/dev/stacktest"
)

func TestTheDemosLink(t *testing.T) {
	stacktest.NeedOwnStack(t)
	t.Parallel()
	server, link := fixture.Stack(t).Server(), regexp.MustCompile(`Console +(\S+)`).FindStringSubmatch(demoOutput)[1]
	browser := browsertest.Launch(t)
	tab := browsertest.Open(t, browser, server)
	tab.Go(link)
	tab.Await("demo RUNNING")
	assert.Empty(t, browsertest.Run[string](tab, `() => document.cookie`))
	second := browsertest.Open(t, browser, server)
	second.Go(link)
	second.Await("This link has been used")
	assert.Empty(t, second.Violations())
}

func TestALivePageKeepsItsReadersPlace(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	importAs := func(name string) {
		u.standIn(name)
		u.Run(`slipway import "$1" --kubeconfig "$1" --label "kind=$1"`, name)
	}
	importAs("m")
	tab := browse(browsertest.Launch(t), u.As(client.Viewer))
	tab.Await("Live", "m RUNNING")
	tab.Fill("Search", "half a wo")
	const top = `() => document.querySelector("tbody a[href$='/m']").getBoundingClientRect().top`
	before := browsertest.Run[float64](tab, top)
	require.NoError(t, tab.Mouse.MoveTo(proto.Point{X: 700, Y: before + 5}))
	importAs("a")
	tab.Await("a RUNNING")
	assert.InDelta(t, before, browsertest.Run[float64](tab, top), 1, "the row under the pointer has moved")
	assert.Equal(t, "half a wo", browsertest.Run[string](tab, `() => document.activeElement.value`))

	browsertest.Run[bool](tab, `() => (getSelection().selectAllChildren(document.querySelector("tbody")), true)`)
	importAs("z")
	tab.Await("Updates wait while you have text selected")
	assert.NotContains(t, tab.Text(), "kind=z")
	tab.Fill("Search", "KIND=Z")
	tab.Await("kind=z")

	tab.Submit("Show")
	assert.NotContains(t, tab.Text(), "kind=m")
	tab.Follow("z")
	tab.Back()
	assert.Contains(t, tab.Address(), "search=KIND%3DZ")
	tab.Fill("Version", "newest")
	tab.Submit("Show")
	tab.Await("is not a version")
	assert.Equal(t, "KIND=Z", tab.Value("Search"))

	tab.Show(browsertest.Phone, browsertest.Dark)
	tab.Press("Menu")
	tab.Submit("Sign out")
	tab.Go("/orgs/" + u.organization)
	tab.Await("API token")
	u.Run(`printf '%s\n' a m z | xargs -P 0 -n 1 slipway delete --yes`)
}

func TestASessionAcrossReplicasAndOutages(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	address := u.FreeAddress()
	serve := func() func() error {
		stop := u.Background("api.log", `slipway serve --config "$1" --kubeconfig "$2" --api-listen "$3"`,
			u.Stack.Path("slipway.yaml"), u.Stack.Kubeconfig("api"), address)
		u.Await(patience, `curl -fsS http://`+address+`/readyz`)
		return stop
	}
	stop, secrets, token := serve(), "/orgs/"+u.organization+"/secrets", u.As(client.Admin).Getenv("SLIPWAY_TOKEN")
	list := browsertest.Open(t, browsertest.Launch(t), u.Stack.Server())
	list.Go(secrets)
	list.Fill("API token", "slw_wrong")
	list.Submit("Sign in")
	list.Await("the token is not valid")
	list.Fill("API token", " "+token)
	list.Submit("Sign in")
	assert.Equal(t, secrets, list.Address())

	// A cookie is for a host, whatever its port.
	list.Server = "http://" + address
	list.Go(secrets)
	list.Await("Live")
	form := list.Beside()
	form.Go(secrets)
	form.Follow("Set a secret")
	form.Fill("Name", "kept")
	form.Fill("Value", password)
	require.NoError(t, stop(), "open pages do not hold up a shutdown")
	list.Await("Not live since", "Slipway does not answer")
	form.Press("Save")
	form.Await("Slipway did not answer")
	serve()
	list.AwaitGone("Not live")

	u.Run(`slipway token revoke "$1"`, stacktest.JSON[[]client.Token](u.User, `slipway token list -o json`)[0].ID)
	list.Await("Not live since", "Your sign-in has ended")
	form.Press("Save")
	form.Await("Your sign-in has ended", "What you typed is still here")
	form.Beside().Go(strings.Replace(u.As(client.Admin).Run(`slipway console`), u.Stack.Server(), list.Server, 1))
	form.Submit("Save")
	list.Await("Live", "kept")
}

func TestTheConsoleAtTheIssuer(t *testing.T) {
	t.Parallel()
	u, i := newUser(t), startIssuer(t)
	u.In(u.organization + "-2")
	replica := u.startAPI(fmt.Sprintf("--oidc-issuer=%s --oidc-audience=slipway --oidc-roles=staff=%s:viewer,staff=%[2]s-2:admin",
		i.url, u.organization))
	tab := browsertest.Open(t, browsertest.Launch(t), replica.Getenv("SLIPWAY_SERVER"))
	tab.Go("/sign-in/callback?code=theirs&state=theirs")
	tab.Await("was not begun in this browser")
	tab.Go("/orgs/" + u.organization + "/pool")
	assert.Empty(t, tab.Violations())
	tab.Follow("Sign in with your identity provider")
	tab.Await("The pool has no hosts", "ann@example.com viewer")
	tab.Follow("Switch organization "+u.organization, u.organization+"-2", "Audit log")
	tab.Await("signed in to the console at the OIDC issuer")

	// The page stays live past the end of the token that it began with.
	renewals := func() int {
		i.mu.Lock()
		defer i.mu.Unlock()
		return i.renewals
	}
	tab.Await("Live")
	began := renewals()
	stacktest.Eventually(t, patience, func(t require.TestingT) { require.Greater(t, renewals(), began) })
	tab.Await("Live")

	i.mu.Lock()
	clear(i.grants)
	i.mu.Unlock()
	tab.Await("Your sign-in has ended")
}
