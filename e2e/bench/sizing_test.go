package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
)

// BenchmarkSizing has no target. It prints what 100 and then 1,000 running clusters take at rest, for the manual's sizing table.
// Each is measured once, over five minutes, which have one health check of every cluster in them.
func BenchmarkSizing(b *testing.B) {
	onStack(b, false, func(u *stacktest.User) {
		made := 0
		for _, count := range []int{100, 1000} {
			createAll(u, made, count, 16, "simulated")
			require.Eventually(b, func() bool { return running(u) == count }, 2*patience, 10*time.Second)
			made = count
			// Cluster API goes on with a new cluster's conditions for a while.
			<-time.After(2 * time.Minute)
			profiled(u.Stack, fmt.Sprint(count, " at rest"), func() { <-time.After(5 * time.Minute) })
			fmt.Print("Resident MB:")
			for _, name := range stack.Components() {
				if _, megabytes := usage(u.Stack, name); megabytes > 0 {
					fmt.Printf(" %s %.0f", name, megabytes)
				}
			}
			fmt.Println()
			fmt.Println(u.Run(`cd "$SLIPWAY_DEV_DIR"; echo Stored kB: $(du -sk git temporal etcd/member/snap) \
				$(psql -At "$1" -c 'SELECT pg_database_size(current_database()) / 1024') database`, u.Stack.DatabaseURL("postgres")))
		}
	})
}
