package rebuild

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// maxFetches is how many sales are read from Stripe at once.
const maxFetches = 8

// fetchAll adds each sale's current state at Stripe. It returns how many of the
// sales Stripe no longer has, which keep the state that is stored.
func (r Rebuilder) fetchAll(ctx context.Context, rereadings []ledger.Rereading) (int64, error) {
	if r.Stripe == nil {
		return 0, job.Permanent(ErrNoKey)
	}
	var missing atomic.Int64
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(maxFetches)
	for i := range rereadings {
		fetches.Go(func() (err error) {
			rereadings[i].Fetched, err = r.fetch(ctx, rereadings[i].Sale)
			if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Missing() {
				missing.Add(1)
				return nil
			}
			return err
		})
	}
	err := fetches.Wait()
	return missing.Load(), err
}

// fetch reads a whole sale, starting from its first object. It then reads any
// stored object that this did not bring.
func (r Rebuilder) fetch(ctx context.Context, sale int64) (*stripe.Objects, error) {
	stored, err := ledger.ObjectsOf(r.DB.Read(ctx), sale)
	if err != nil {
		return nil, err
	}
	fetched := new(stripe.Objects)
	for _, kind := range stripe.Kinds {
		for _, object := range stored.OfKind(kind) {
			if fetched.Find(object.ID) != nil {
				continue
			}
			found, err := r.Stripe.Sale(ctx, client.Want{
				Kind:    kind,
				ID:      object.ID,
				Links:   stored.Links(),
				Refunds: len(stored.Refunds) > 0,
				Alone:   len(fetched.All()) > 0,
			})
			if err != nil {
				return nil, err
			}
			fetched.Merge(found)
			fetched.Related.Add(found.Related)
		}
	}
	return fetched, r.Stripe.Catalogue(ctx, fetched, inbox.Uncatalogued(r.DB.Read(ctx)))
}

// prepareCatalogue reads the unknown prices and products of some sales' invoices and
// subscriptions, whose payloads name them only by ID. The rebuild does not depend on
// Stripe, so it goes on without those that cannot be read.
func (r Rebuilder) prepareCatalogue(ctx context.Context, b *batch, sales []int64) error {
	q := r.DB.Read(ctx)
	billed := new(stripe.Objects)
	for _, sale := range sales {
		stored, err := ledger.ObjectsOf(q, sale)
		if err != nil {
			return err
		}
		billed.Invoices = append(billed.Invoices, stored.Invoices...)
		billed.Subscriptions = append(billed.Subscriptions, stored.Subscriptions...)
	}
	if err := r.Stripe.Catalogue(ctx, billed, inbox.Uncatalogued(q)); err != nil && ctx.Err() == nil {
		r.Log.Warn("cannot read prices and products for the rebuild", "error", err.Error())
	}
	if !billed.Related.Empty() {
		b.writes = append(b.writes, func(tx *db.Tx) error {
			_, err := r.Ledger.Rebuild(tx, ledger.Rereading{Fetched: &stripe.Objects{Related: billed.Related}})
			return db.Wrap(err, "remember prices and products")
		})
	}
	return nil
}
