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

// A window is the span of Stripe's events that one pass checks. It keeps at most two pages of them in memory.
type window struct {
	*Runner
	installed, from stripe.Time
	polling         bool // No webhooks are expected, so what it finds was not missed.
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

// sweep records every event of the window that is not stored. For the types that an
// upgrade added, it looks back to the install once, since no earlier pass asked for them.
func (w *window) sweep(ctx context.Context) error {
	if err := w.sweepAllTypes(ctx); err != nil {
		return err
	}
	added, err := inbox.AddedTypes(w.DB.Read(ctx))
	if err != nil || len(added) == 0 {
		return err
	}
	if err := w.sweepTypes(ctx, added, w.installed); err != nil {
		return err
	}
	return w.DB.Write(ctx, inbox.MarkAddedTypesCaughtUp)
}

// sweepAllTypes records the window's missing events. Filtering by type takes two lists. A polling server asks too
// often for that, so it reads one list of everything.
func (w *window) sweepAllTypes(ctx context.Context) error {
	if w.polling {
		return w.sweepList(ctx, url.Values{"created[gte]": {fmt.Sprint(w.from)}})
	}
	return w.sweepTypes(ctx, ledger.CatchUpTypes(), w.from)
}

func (w *window) sweepTypes(ctx context.Context, all []stripe.EventType, from stripe.Time) error {
	for types := range slices.Chunk(all, maxTypes) {
		query := url.Values{"created[gte]": {fmt.Sprint(from)}}
		for _, t := range types {
			query.Add("types[]", string(t))
		}
		if err := w.sweepList(ctx, query); err != nil {
			return err
		}
	}
	return nil
}

// sweepList records the missing events of one list, oldest first, so that the buyers who have waited longest are
// served first. Stripe lists the newest first, so it pages back to the oldest missing event and then forward again.
func (w *window) sweepList(ctx context.Context, query url.Values) error {
	var oldest page
	var pagesWithMissing int
	var after stripe.ID
	for {
		p, err := w.readPage(ctx, query, after)
		if err != nil {
			return err
		}
		if len(p.missing) > 0 {
			oldest = p
			pagesWithMissing++
		}
		if p.next == "" {
			break
		}
		after = p.next
	}

	current := oldest
	hasNewer := pagesWithMissing > 1
	for {
		err := w.recordAll(ctx, current.missing)
		if err != nil || !hasNewer {
			return err
		}
		query.Set("ending_before", string(current.newest))
		current, err = w.readPage(ctx, query, "")
		if err != nil {
			return err
		}
		hasNewer = current.next != ""
	}
}

// readPage fetches one page of events and picks out those that are not stored.
func (w *window) readPage(ctx context.Context, query url.Values, after stripe.ID) (p page, err error) {
	answers, next, err := w.Stripe.Page(ctx, "/v1/events", query, after)
	if err != nil {
		return page{}, err
	}
	p.next = next
	// Sales from before the install must not be fulfilled. If our clock is behind Stripe's, the install time that
	// we stored is too early by that much.
	earliest := w.installed + max(seconds(w.Stripe.Skew()), 0)
	for _, answer := range slices.Backward(answers) {
		e, err := stripe.ReadEnvelope(answer.JSON)
		if err != nil {
			return page{}, fmt.Errorf("Stripe listed something that is no event: %w", err)
		}
		p.newest = e.ID
		if e.Created < earliest || ledger.KindOf(e.Type) == "" {
			continue
		}
		_, err = inbox.Get(w.DB.Read(ctx), e.ID)
		if errors.Is(err, db.ErrNotFound) {
			p.missing = append(p.missing, event{e, answer.JSON})
		} else if err != nil {
			return page{}, err
		}
	}
	return p, nil
}

// recordAll records events concurrently, so that the writer can commit many of them together.
func (w *window) recordAll(ctx context.Context, events []event) error {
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
	if found.Load() == 0 || w.polling {
		return err
	}
	w.recovered += found.Load()
	return errors.Join(err, w.DB.Write(context.WithoutCancel(ctx), func(tx *db.Tx) error {
		return shop.CountRecovered(tx, found.Load())
	}))
}
