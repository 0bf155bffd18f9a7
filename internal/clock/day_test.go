package clock

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func TestADayBeginsAtItsFirstMoment(t *testing.T) {
	for _, c := range []struct{ zone, day, want string }{
		{"UTC", " 2026-1-2 ", "2026-01-02T00:00:00Z"},
		{"Asia/Kathmandu", "2026-01-02", "2026-01-02T00:00:00+05:45"},
		{"America/Santiago", "2026-09-06", "2026-09-06T01:00:00-03:00"}, // these two have no midnight
		{"Asia/Beirut", "2026-03-29", "2026-03-29T01:00:00+03:00"},
	} {
		zone, err := time.LoadLocation(c.zone)
		if err != nil {
			t.Fatal(err)
		}
		start, err := ParseDay(c.day, zone)
		if have := start.Format(time.RFC3339); err != nil || have != c.want {
			t.Errorf("%s in %s begins at %s (%v), want %s", c.day, c.zone, have, err, c.want)
		}
	}
}
