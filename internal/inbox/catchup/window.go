package catchup

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
)

const maxTypes = 20 // in one request to Stripe

// window is the events from some time on. It holds two pages of them at most.
type window struct {
	*Runner
	installed, from stripe.Time
	recovered       int64
}

type event struct {
	stripe.Envelope
	body []byte
}

// A page is up to 100 events of a list.
type page struct {
	missing []event   // those that are not stored, oldest first
	newest  stripe.ID // of all of them
	next    stripe.ID // empty if the list ends here, in the direction that it was read
}

// sweep records every event of the window that is not stored.
func (w *window) sweep(ctx context.Context) error {
	for types := range slices.Chunk(ledger.EventTypes(), maxTypes) {
		query := url.Values{"created[gte]": {fmt.Sprint(w.from)}}
		for _, t := range types {
			query.Add("types[]", string(t))
		}
		if err := w.sweepList(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

// sweepList serves the buyers who have waited longest first. Stripe lists the
// newest first, so it goes down to the oldest missing event and then back up.
func (w *window) sweepList(ctx context.Context, query url.Values) error {
	var oldest page
	var incomplete int // pages
	for after := stripe.ID(""); ; {
		p, err := w.read(ctx, query, after)
		if err != nil {
			return err
		}
		if len(p.missing) > 0 {
			oldest = p
			incomplete++
		}
		if after = p.next; after == "" {
			break
		}
	}
	for p, more := oldest, incomplete > 1; ; more = p.next != "" {
		err := w.take(ctx, p.missing)
		if err != nil || !more {
			return err
		}
		query.Set("ending_before", string(p.newest))
		if p, err = w.read(ctx, query, ""); err != nil {
			return err
		}
	}
}

func (w *window) read(ctx context.Context, query url.Values, after stripe.ID) (p page, err error) {
	answers, next, err := w.Stripe.Page(ctx, "/v1/events", query, after)
	if err != nil {
		return page{}, err
	}
	p.next = next
	// A slow clock dated the install too early, and sales from before it must not ship.
	earliest := w.installed + max(seconds(w.Stripe.Skew()), 0)
	for _, answer := range slices.Backward(answers) {
		e, err := stripe.ReadEnvelope(answer.JSON)
		if err != nil {
			return page{}, fmt.Errorf("Stripe listed something that is no event: %w", err)
		}
		p.newest = e.ID
		if e.Created < earliest {
			continue
		}
		if _, err := inbox.Get(w.DB.Read(ctx), e.ID); errors.Is(err, db.ErrNotFound) {
			p.missing = append(p.missing, event{e, answer.JSON})
		} else if err != nil {
			return page{}, err
		}
	}
	return p, nil
}

// take records events side by side, so that they share commits.
func (w *window) take(ctx context.Context, events []event) error {
	var found atomic.Int64
	var records errgroup.Group
	for _, e := range events {
		records.Go(func() error {
			isNew, err := w.Record(ctx, e.Envelope, e.body, inbox.CatchUp)
			if isNew {
				found.Add(1)
			}
			return err
		})
	}
	err := records.Wait()
	if found.Load() == 0 {
		return err
	}
	w.recovered += found.Load()
	return errors.Join(err, w.DB.Write(context.WithoutCancel(ctx), func(tx *db.Tx) error {
		return shop.CountRecovered(tx, found.Load())
	}))
}
