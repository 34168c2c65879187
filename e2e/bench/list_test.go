package bench

import (
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/stacktest"
)

// copies makes the table hold so many copies of one real cluster's row.
const copies = `DELETE FROM clusters WHERE name <> 'real';
INSERT INTO clusters (id, organization, name, status, spec, resolved, labels, health, created_at)
SELECT 'id' || n, organization, 'c' || to_char(n, 'FM00000'), status, spec, resolved, labels, health, created_at FROM clusters, ` +
	`generate_series(1, %d) n;
ANALYZE clusters`

// BenchmarkList asks for 1,000 pages of 100 clusters, from places all through the list.
func BenchmarkList(b *testing.B) {
	var small, large []float64
	onStack(b, false, func(u *stacktest.User) {
		u.Run(`echo '{name: real, template: simulated}' | slipway create -f - && slipway-dev kill worker`)
		among := func(count int) float64 {
			u.Run(`psql "$1" -c "$2"`, u.Stack.DatabaseURL("postgres"), fmt.Sprintf(copies, count))
			random := rand.New(rand.NewPCG(1, 1))
			return p99(u, 1000, func(int) string {
				cursor := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, "default/c%05d/z", random.IntN(count-100)))
				return "/v1/orgs/default/clusters?limit=100&cursor=" + cursor
			})
		}
		for range *runs {
			small, large = append(small, among(1000)), append(large, among(10_000))
		}
	})
	report(b, "list_growth", median(large)/median(small), 1.5, "p99 at 10,000 %.1f ms, at 1,000 %.1f ms", large, small)
}

// p99 asks for so many pages of 100 items, one after another, and returns the 99th percentile in milliseconds.
func p99(u *stacktest.User, count int, path func(int) string) float64 {
	took := make([]float64, count)
	for i := range took {
		request, err := http.NewRequestWithContext(u.T.Context(), http.MethodGet, u.Stack.Server()+path(i), nil)
		require.NoError(u.T, err)
		request.Header.Set("Authorization", "Bearer "+u.Stack.Token)
		took[i] = 1000 * seconds(func() {
			response, err := http.DefaultClient.Do(request)
			require.NoError(u.T, err)
			defer response.Body.Close()
			page, err := io.ReadAll(response.Body)
			require.NoError(u.T, err)
			require.Greater(u.T, len(page), 100*100, "a whole page")
		})
	}
	slices.Sort(took)
	return took[len(took)*99/100]
}
