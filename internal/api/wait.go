package api

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/web"
)

const (
	maxWait = 60 * time.Second
	// A command beside the server commits without waking anyone.
	pollEvery = time.Second
	// Between two looks a request rests this long for each request that waits, so
	// that together they make at most 500 queries a second however busy the writer is.
	restEach = 2 * time.Millisecond
)

func wait(to *time.Duration) param {
	return func(value string) (err error) {
		if _, err := strconv.ParseFloat(value, 64); err == nil {
			value += "s"
		}
		if *to, err = time.ParseDuration(strings.ToLower(value)); err != nil || *to < 0 || *to > maxWait {
			return fmt.Errorf("must be a time such as 5s, and at most %.0fs", maxWait.Seconds())
		}
		return nil
	}
}

// waitUntilPaid returns once an order that f selects has been paid, the time is
// up, or the server begins to stop. Only a failed query is an error.
func (a *api) waitUntilPaid(r *http.Request, f ledger.OrderFilter, patience time.Duration) error {
	if patience == 0 {
		return nil
	}
	a.waiting.Add(1)
	defer a.waiting.Add(-1)
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	// pause reports whether to go on waiting.
	pause := func(longest time.Duration, wake <-chan struct{}) bool {
		select {
		case <-time.After(longest):
		case <-wake:
		case <-ctx.Done():
			return false
		case <-web.Stopping(r):
			return false
		}
		return true
	}

	f.WasPaid = true
	for {
		changed := a.DB.Changed() // taken first, so that no commit falls between the look and the pause
		paid, err := ledger.Orders(a.read(r), f, db.Page{Limit: 1})
		if err != nil || len(paid.Data) > 0 {
			return err
		}
		if !pause(time.Duration(a.waiting.Load())*restEach, nil) || !pause(pollEvery, changed) {
			return nil
		}
	}
}
