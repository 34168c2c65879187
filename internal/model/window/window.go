// Package window is the hours of the week in which a cluster may be disrupted, on the clocks of its own place.
package window

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // images and hosts may have no zone files
)

const day = 24 * time.Hour

// A Window opens at one time of day, on some days of the week. The zero Window is always open.
type Window struct {
	days          [7]bool
	opens, length time.Duration
	zone          *time.Location
}

var hours = regexp.MustCompile(`^(.*?)\s*\b(\d\d?):([0-5]\d)\s*-\s*(\d\d?):([0-5]\d)$`)

// Parse reads days and hours, such as "Sat 02:00-06:00", "Mon-Fri 22:00-02:00" or "Tue,Thu 20:00-24:00". With no days, it is
// every day. With no text, the window is always open.
func Parse(text string, zone *time.Location) (Window, error) {
	if text == "" {
		return Window{}, nil
	}
	parts := hours.FindStringSubmatch(strings.TrimSpace(strings.ReplaceAll(text, "–", "-")))
	if parts == nil {
		return Window{}, errors.New("it must end with two times of day")
	}
	opens, closes := timeOfDay(parts[2], parts[3]), timeOfDay(parts[4], parts[5])
	w := Window{opens: opens, length: closes - opens, zone: zone}
	switch {
	case opens >= day || closes > day:
		return Window{}, errors.New("a day ends at 24:00")
	case w.length == 0:
		return Window{}, errors.New("it closes when it opens; a whole day is 00:00-24:00")
	case w.length < 0:
		w.length += day
	}
	if err := w.parseDays(strings.ToLower(parts[1])); err != nil {
		return Window{}, err
	}
	return w, nil
}

func timeOfDay(hour, minute string) time.Duration {
	h, _ := strconv.Atoi(hour)
	m, _ := strconv.Atoi(minute)
	return time.Duration(h)*time.Hour + time.Duration(m)*time.Minute
}

func (w *Window) parseDays(text string) error {
	if text == "" || text == "daily" {
		text = "mon-sun"
	}
	for span := range strings.SplitSeq(text, ",") {
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		from, to := weekday(first), weekday(last)
		if from < 0 || to < 0 {
			return fmt.Errorf("%.30q is not a day such as Sat, or days such as Mon-Fri", strings.TrimSpace(span))
		}
		for w.days[to] = true; from != to; from = (from + 1) % 7 {
			w.days[from] = true
		}
	}
	return nil
}

func weekday(text string) time.Weekday {
	for d := range time.Weekday(7) {
		if text = strings.TrimSpace(text); len(text) >= 3 && strings.HasPrefix(strings.ToLower(d.String()), text) {
			return d
		}
	}
	return -1
}

// Zone returns a time zone by its IANA name, or UTC for none.
func Zone(name string) (*time.Location, error) {
	if name == "Local" {
		return nil, errors.New("unknown time zone Local")
	}
	return time.LoadLocation(name)
}

// Of returns the window of settings that have been checked.
func Of(text, zoneName string) Window {
	zone, err := Zone(zoneName)
	if err != nil {
		zone = time.UTC
	}
	w, _ := Parse(text, zone)
	return w
}

// Open reports whether the local clock shows a time of the window. An hour that summer time skips is not in it,
// and one that comes twice is so both times.
func (w Window) Open(at time.Time) bool { return w.Next(at).Equal(at) }

// Next returns the first moment from at on in which the window is open, in its zone.
func (w Window) Next(at time.Time) time.Time {
	if w.zone == nil {
		return at
	}
	for at = at.In(w.zone); ; {
		wait := w.untilOpen(at)
		// The clock may be put forward or back on the way.
		if _, change := at.ZoneBounds(); change.After(at) && !change.After(at.Add(wait)) {
			at = change
		} else {
			return at.Add(wait)
		}
	}
}

// untilOpen goes by a clock that keeps its offset.
func (w Window) untilOpen(at time.Time) time.Duration {
	h, m, s := at.Clock()
	clock := time.Duration(h)*time.Hour + time.Duration(m)*time.Minute + time.Duration(s)*time.Second + time.Duration(at.Nanosecond())
	for ahead := -1; ; ahead++ {
		opens := time.Duration(ahead)*day + w.opens - clock
		if w.days[(int(at.Weekday())+ahead+7)%7] && opens+w.length > 0 {
			return max(opens, 0)
		}
	}
}
