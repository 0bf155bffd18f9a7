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
	// Commits by another process, such as a command, do not signal this one, so a waiting request also polls.
	pollEvery = time.Second
	// After each query, a request pauses this long for every request that is waiting. For example, 100 requests
	// pause for 200 ms each. Together they then make at most 500 queries a second, however busy the writer is.
	pausePerWaiter = 2 * time.Millisecond
)

func wait(to *time.Duration) param {
	return func(value string) (err error) {
		if _, err := strconv.ParseFloat(value, 64); err == nil {
			value += "s"
		}
		*to, err = time.ParseDuration(strings.ToLower(value))
		if err != nil || *to < 0 || *to > maxWait {
			return fmt.Errorf("must be a time such as 5s, and at most %.0fs", maxWait.Seconds())
		}
		return nil
	}
}

// sendsBuyerToPay marks an endpoint after whose success an order is likely, so that a polling server asks sooner.
func (a *api) sendsBuyerToPay(create endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		result, err := create(r)
		if err == nil {
			a.Buyers.Paying()
		}
		return result, err
	}
}

// waitUntilPaid returns once an order that f selects has been paid, the time is
// up, or the server begins to stop. Only a failed query is an error.
func (a *api) waitUntilPaid(r *http.Request, f ledger.OrderFilter, timeout time.Duration) error {
	if timeout == 0 {
		return nil
	}
	a.waiting.Add(1)
	defer a.waiting.Add(-1)
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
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
		// Get the channel before the query, so that a commit just after the query still wakes this request.
		changed := a.DB.Changed()
		paid, err := ledger.Orders(a.read(r), f, db.Page{Limit: 1})
		if err != nil || len(paid.Data) > 0 {
			return err
		}
		a.Buyers.Waiting()
		keepWaiting := pause(time.Duration(a.waiting.Load())*pausePerWaiter, nil)
		if keepWaiting {
			keepWaiting = pause(pollEvery, changed)
		}
		if !keepWaiting {
			return nil
		}
	}
}
