package api

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/web"
)

const maxWait = 60 * time.Second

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
	f.WasPaid = true
	return a.waiter.Until(r.Context(), web.Stopping(r), timeout, func() (bool, error) {
		paid, err := ledger.Orders(a.read(r), f, db.Page{Limit: 1})
		if len(paid.Data) == 0 {
			a.Buyers.Waiting()
		}
		return len(paid.Data) > 0, err
	})
}
