// Package export writes orders and money entries out, in constant memory.
package export

import (
	"errors"
	"iter"
	"strings"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// Period is a run of whole days. A zero bound leaves that end open.
type Period struct{ From, Before stripe.Time }

// ParsePeriod reads a first and a last day in the server's zone. Each may be empty.
func ParsePeriod(from, to string) (p Period, err error) {
	p.From, err = day(from, 0)
	if err != nil {
		return p, err
	}
	p.Before, err = day(to, 1)
	if err == nil && p.Before != 0 && p.Before <= p.From {
		err = errors.New("the first day is after the last")
	}
	return p, err
}

// day parses a date and returns the beginning of the day that is some days later.
func day(date string, later int) (stripe.Time, error) {
	if strings.TrimSpace(date) == "" {
		return 0, nil
	}
	t, err := clock.ParseDay(date, time.Local)
	if err != nil {
		return 0, err
	}
	return stripe.Time(clock.StartOfDay(t, later).Unix()), nil
}

// Orders yields the orders that were made in a period, newest first. An empty status matches all.
func Orders(q db.Querier, p Period, status ledger.Status) iter.Seq2[*ledger.Order, error] {
	f := ledger.OrderFilter{Status: status, From: p.From, Before: p.Before}
	return allPages(func(last *ledger.Order) (db.List[ledger.Order], error) {
		if last == nil {
			return ledger.Orders(q, f, db.Page{})
		}
		return ledger.Orders(q, f, db.Page{After: string(last.ID)})
	})
}

// Entries yields the money that moved in a period, newest first.
func Entries(q db.Querier, p Period) iter.Seq2[*ledger.Entry, error] {
	f := ledger.EntryFilter{From: p.From, Before: p.Before}
	return allPages(func(last *ledger.Entry) (db.List[ledger.Entry], error) {
		return ledger.EntriesAfter(q, f, last, db.MaxLimit)
	})
}

// allPages yields a whole list, and ends after an error. It reads a page at a time,
// so a slow reader holds no connection and keeps no checkpoint waiting.
func allPages[T any](pageAfter func(last *T) (db.List[T], error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		var last *T
		for more := true; more; {
			page, err := pageAfter(last)
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Data {
				last = &page.Data[i]
				if !yield(last, nil) {
					return
				}
			}
			more = page.HasMore
		}
	}
}
