package api

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

func (a *api) entries(r *http.Request) (any, error) {
	var f ledger.EntryFilter
	var page db.Page
	accepted := params{"order": text(&f.Order), "from": timeBound(&f.From, 0), "to": timeBound(&f.Before, 1)}
	if err := accepted.paging(&page).read(r); err != nil {
		return nil, err
	}
	if f.Before != 0 && f.Before <= f.From {
		return nil, invalid("The parameter from is after to.")
	}
	return listResponse(ledger.Entries(a.read(r), f, page))
}

// timeBound takes a day in the server's zone, or a Unix second. It stores the
// beginning of that day or second if later is 0, and of the next one if it is 1.
func timeBound(to *stripe.Time, later int) param {
	return func(value string) error {
		// A shorter number is more likely a year, or a date without its dashes.
		if second, err := strconv.ParseUint(value, 10, 40); err == nil && len(value) > len("20260131") {
			*to = stripe.Time(second) + stripe.Time(later)
			return nil
		}
		day, err := clock.ParseDay(value, time.Local)
		if err != nil {
			return errors.New("must be a day such as 2026-01-31, or a time in Unix seconds")
		}
		*to = stripe.Time(clock.StartOfDay(day, later).Unix())
		return nil
	}
}
