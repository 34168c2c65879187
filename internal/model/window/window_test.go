package window

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slipway/slipway/dev/seeded"
)

func TestNext(t *testing.T) {
	for _, c := range []struct{ window, zone, at, want string }{
		{"", "", "2027-01-04T12:00:00Z", "2027-01-04T12:00:00Z"},
		{"Sat 02:00-06:00", "", "2027-01-09T05:59:59Z", "2027-01-09T05:59:59Z"},
		{"Sat 02:00-06:00", "", "2027-01-09T06:00:00Z", "2027-01-16T02:00:00Z"},
		{"saturday 2:00 – 6:00", "Europe/Berlin", "2027-01-04T12:00:00Z", "2027-01-09T01:00:00Z"},
		{"Sat 02:00-06:00", "Europe/Berlin", "2027-07-05T12:00:00Z", "2027-07-10T00:00:00Z"},
		{"Mon-Fri 22:00-02:00", "", "2027-01-09T01:00:00Z", "2027-01-09T01:00:00Z"},
		{"Mon-Fri 22:00-02:00", "", "2027-01-10T01:00:00Z", "2027-01-11T22:00:00Z"},
		{"Fri-Mon 00:00-24:00", "", "2027-01-05T01:00:00Z", "2027-01-08T00:00:00Z"},
		{"Tue, Thu 20:00-24:00", "Asia/Kolkata", "2027-01-06T00:00:00Z", "2027-01-07T14:30:00Z"},
		{"03:00-04:00", "", "2027-01-06T04:00:00Z", "2027-01-07T03:00:00Z"},
		// Summer time skips 02:00 to 03:00, and in autumn that hour comes twice.
		{"Sun 02:30-06:00", "Europe/Berlin", "2027-03-27T12:00:00Z", "2027-03-28T01:00:00Z"},
		{"Sun 02:00-03:00", "America/New_York", "2027-03-13T12:00:00Z", "2027-03-21T06:00:00Z"},
		{"Sun 02:00-02:30", "Europe/Berlin", "2027-10-31T00:45:00Z", "2027-10-31T01:00:00Z"},
	} {
		at, err := time.Parse(time.RFC3339, c.at)
		require.NoError(t, err)
		assert.Equal(t, c.want, Of(c.window, c.zone).Next(at).UTC().Format(time.RFC3339), c)
	}
}

func TestWhatIsNoWindow(t *testing.T) {
	for text, want := range map[string]string{
		"Sat": "two times", "Sat 2-6": "two times", "Sat 02:00-02:00": "closes when it opens", "Sat 24:00-02:00": "ends at 24:00",
		"Sat 02:00-24:01": "ends at 24:00", "Sa 02:00-06:00": `"sa" is not a day`, "Sat Sun 02:00-06:00": "not a day",
		"Sat, 02:00-06:00": "not a day", "Sat 02:00-06:00 UTC": "two times", "Sat 102:00-06:00": "two times",
	} {
		_, err := Parse(text, time.UTC)
		assert.ErrorContains(t, err, want, text)
	}
	for _, name := range []string{"Local", "Berlin", "../etc/passwd"} {
		_, err := Zone(name)
		assert.Error(t, err, name)
	}
}

// The oracle reads the local clock every half hour.
func TestNextIsTheFirstMomentThatTheClockShows(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		day, opens := rapid.IntRange(0, 6).Draw(t, "day"), rapid.IntRange(0, 47).Draw(t, "opens")
		length := rapid.IntRange(1, 47).Draw(t, "length")
		name := rapid.SampledFrom([]string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "America/New_York"}).Draw(t, "zone")
		zone, _ := Zone(name)
		closes := (opens + length) % 48
		w := Of(fmt.Sprintf("%s %d:%02d-%d:%02d", time.Weekday(day), opens/2, opens%2*30, closes/2, closes%2*30), name)
		_, change := time.Date(2026, time.Month(rapid.IntRange(1, 240).Draw(t, "month")), 1, 0, 0, 0, 0, zone).ZoneBounds()
		at := change.Truncate(time.Hour).Add(time.Duration(rapid.IntRange(-400, 50).Draw(t, "before")) * 30 * time.Minute).In(zone)
		want := at
		for ((int(want.Weekday())-day+7)*48+want.Hour()*2+want.Minute()/30-opens+7*48)%(7*48) >= length {
			want = want.Add(30 * time.Minute)
		}
		require.Equal(t, want.UTC(), w.Next(at).UTC())
	})
}

func FuzzParse(f *testing.F) {
	f.Add("Mon-Fri,Sun 22:00-02:00")
	f.Fuzz(func(t *testing.T, text string) {
		if w, err := Parse(text, time.UTC); err == nil {
			require.True(t, w.Open(w.Next(time.Unix(0, 0))))
		}
	})
}
