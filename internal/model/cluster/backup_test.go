package cluster

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAFleetsBackupsAreSpreadOut(t *testing.T) {
	midnight, minutes := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), map[int]int{}
	for i := range 600 {
		due := NextBackup(Backup{Schedule: "@daily"}, fmt.Sprint("cluster-", i), midnight.Add(-time.Hour))
		minutes[int(due.Sub(midnight).Minutes())]++
	}
	for minute := range int(maxSpread.Minutes()) {
		assert.InDelta(t, 20, minutes[minute], 15, "minute %d", minute)
	}
	assert.Len(t, minutes, int(maxSpread.Minutes()))
}

func TestASchedulesBackupsAreNeitherSkippedNorRepeated(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 2))
	for schedule, perWeek := range map[string]int{"0 */6 * * *": 28, "*/20 9 * * mon-fri": 15, "@weekly": 1, "0,1 3 * * *": 14} {
		for range 20 {
			id, start := fmt.Sprint(random.Uint64()), time.Unix(1_800_000_000+random.Int64N(1e7), 0).In(time.FixedZone("", 3600))
			count := 0
			for at := NextBackup(Backup{Schedule: schedule}, id, start); !at.After(start.AddDate(0, 0, 7)); count++ {
				at = NextBackup(Backup{Schedule: schedule}, id, at)
			}
			require.Equal(t, perWeek, count, schedule)
		}
	}
}

func FuzzSchedule(f *testing.F) {
	for _, refused := range []string{"daily", "0 0 30 2 *", "0 0 * * * *", "TZ=UTC", "CRON_TZ=Asia/Tokyo 0 0 * * *", "@every 1s"} {
		_, err := parseSchedule(refused)
		require.Error(f, err, refused)
		f.Add(refused)
	}
	f.Add("0 0 29 2 *")
	f.Fuzz(func(t *testing.T, schedule string) {
		now := time.Unix(1_800_000_000, 0)
		_, err := parseSchedule(schedule)
		assert.Equal(t, err == nil, NextBackup(Backup{Schedule: schedule}, "id", now).After(now))
	})
}
