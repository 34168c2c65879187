package bench

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/browsertest"
	"github.com/slipway/slipway/dev/stacktest"
)

// BenchmarkConsole loads the fleet's page. No cluster needs attention, so looking for those that do reads every row.
func BenchmarkConsole(b *testing.B) {
	var small, large, coldSmall, coldLarge []float64
	var kilobytes float64
	onStack(b, false, func(u *stacktest.User) {
		u.Run(`echo '{name: real, template: simulated, displayName: Hall 3, labels: {env: prod, site: berlin}}' | slipway create -f -
			slipway-dev kill worker`)
		jar, _ := cookiejar.New(nil)
		browser := &http.Client{Jar: jar}
		load(u, browser, u.Run(`slipway console`))
		page := func() float64 { return 1000 * seconds(func() { load(u, browser, u.Stack.Server()+"/orgs/default") }) }
		among := func(count int, p99, cold *[]float64) {
			u.Run(`psql "$1" -c "$2"`, u.Stack.DatabaseURL("postgres"), fmt.Sprintf(copies, count))
			// After ten idle seconds, a visitor waits for the page's counts. The next 30 have several renewals of those in them.
			time.Sleep(11 * time.Second)
			took, pace := make([]float64, 1500), time.NewTicker(20*time.Millisecond)
			defer pace.Stop()
			for i := range took {
				<-pace.C
				took[i] = page()
			}
			*cold = append(*cold, took[0])
			slices.Sort(took)
			*p99 = append(*p99, took[len(took)*99/100])
		}
		for range *runs {
			among(1000, &small, &coldSmall)
			among(10_000, &large, &coldLarge)
		}
		kilobytes = firstVisit(u)
	})
	report(b, "console_growth", median(large)/median(small), 1.5, "p99 at 10,000 %.1f ms, at 1,000 %.1f ms", large, small)
	report(b, "console_idle_growth", median(coldLarge)/median(coldSmall), noTarget, "at 10,000 %.0f ms, at 1,000 %.0f ms",
		coldLarge, coldSmall)
	report(b, "console_kb", kilobytes, 150, "a page of 50 clusters, its assets, and its stream's first update")
}

func load(u *stacktest.User, browser *http.Client, address string) {
	request, err := http.NewRequestWithContext(u.T.Context(), http.MethodGet, address, nil)
	require.NoError(u.T, err)
	response, err := browser.Do(request)
	require.NoError(u.T, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	require.NoError(u.T, err)
	require.Equal(u.T, http.StatusOK, response.StatusCode)
	require.Contains(u.T, string(page), "Nothing needs attention")
}

// firstVisit returns the kilobytes that a new browser receives, with headers.
func firstVisit(u *stacktest.User) float64 {
	tab := browsertest.Open(u.T, browsertest.Launch(u.T), u.Stack.Server())
	var received float64
	updated := tab.EachEvent(
		func(e *proto.NetworkResponseReceived) { received += e.Response.EncodedDataLength },
		func(e *proto.NetworkDataReceived) { received += float64(e.DataLength) },
		func(e *proto.NetworkEventSourceMessageReceived) bool { return e.EventName == "changed" })
	tab.Go(u.Run(`slipway console`))
	updated()
	tab.Await("c00050")
	return received / 1000
}
