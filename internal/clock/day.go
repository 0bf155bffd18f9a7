package clock

import (
	"fmt"
	"strings"
	"time"
)

// StartOfDay returns the first moment of the day that is some days after t's, in t's zone.
func StartOfDay(t time.Time, daysLater int) time.Time {
	year, month, day := t.Date()
	noon := time.Date(year, month, day+daysLater, 12, 0, 0, 0, t.Location())
	start := time.Date(year, month, day+daysLater, 0, 0, 0, 0, t.Location())
	if start.Day() != noon.Day() {
		// The clocks went forward at midnight, so the day begins with the change.
		_, start = start.ZoneBounds()
	}
	return start
}

// ParseDay reads a date such as 2026-01-31, and returns the first moment of that day in a zone.
func ParseDay(date string, zone *time.Location) (time.Time, error) {
	noon, err := time.ParseInLocation("2006-1-2 15", strings.TrimSpace(date)+" 12", zone)
	if err != nil {
		return time.Time{}, fmt.Errorf("%.40q is not a date; write it as year-month-day, like 2026-01-31", date)
	}
	return StartOfDay(noon, 0), nil
}
