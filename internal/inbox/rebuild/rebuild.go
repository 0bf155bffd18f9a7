// Package rebuild derives the whole ledger afresh, so that a new rule or a new
// field reaches the sales that are stored already. It reads the kept payloads
// again, and on request each sale at Stripe. It sends nothing.
//
// The work is cut into batches. Each is read outside any transaction and then
// committed together with the progress, so webhooks are taken in between.
package rebuild

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// batchSize is how many sales or events are rebuilt in one transaction.
const batchSize = 32

// ErrNoKey reports that there is no key to read Stripe with.
var ErrNoKey = errors.New("a rebuild from Stripe needs STRIPE_SECRET_KEY. A restricted key that can read will do")

// Rebuilder rebuilds the ledger.
type Rebuilder struct {
	DB     *db.DB
	Ledger *ledger.Ledger
	Stripe *client.Client // nil without a key
	Log    *slog.Logger
}

// Run begins a rebuild, or goes on with one that was interrupted, and works
// until it is done. It calls report after each batch.
func (r Rebuilder) Run(ctx context.Context, fromStripe bool, report func(Progress)) (Progress, error) {
	if fromStripe && r.Stripe == nil {
		return Progress{}, ErrNoKey
	}
	if err := r.DB.Write(ctx, func(tx *db.Tx) error { return begin(tx, fromStripe) }); err != nil {
		return Progress{}, err
	}
	for {
		b, err := r.nextBatch(ctx)
		if err != nil {
			return Progress{}, err
		}
		var p Progress
		began := time.Now()
		err = r.DB.Write(ctx, func(tx *db.Tx) (err error) {
			p, err = b.commit(tx)
			return err
		})
		if err != nil || p.Phase == Done {
			return p, err
		}
		report(p)
		// A server in another process needs the same write lock, so it gets half of the time.
		if err := clock.Sleep(ctx, time.Since(began)); err != nil {
			return p, err
		}
	}
}

// Job describes the job with which a server rebuilds. Each run does one batch and queues the next.
func (r Rebuilder) Job() job.Descriptor {
	logging := &rate.Sometimes{Interval: 5 * time.Second}
	run := func(ctx context.Context, j job.Job, finish job.Finish) error {
		b, err := r.nextBatch(ctx)
		if err != nil {
			return err
		}
		var p Progress
		err = finish(func(tx *db.Tx) (err error) {
			if p, err = b.commit(tx); err != nil || p.Phase == Done {
				return err
			}
			return job.Add(tx, j.Key, tx.Now)
		})
		if err != nil {
			return err
		}
		if p.Phase == Done {
			r.Log.Info("the ledger is rebuilt", "rules", p.Rules, "sales", p.Sales)
		} else {
			logging.Do(func() { r.Log.Info("rebuilding the ledger", "sales_done", p.SalesDone, "sales", p.Sales) })
		}
		return nil
	}
	return job.Descriptor{
		Kind:       job.Rebuild,
		Title:      "Rebuilding the ledger",
		StuckTitle: "The ledger could not be rebuilt",
		Run:        run,
		Slots:      1,
	}
}

// A batch is the next piece of a rebuild, read and ready to be committed.
type batch struct {
	from, to Progress
	writes   []func(*db.Tx) error
	last     func(*db.Tx) error // runs once the progress is saved; may be nil
}

// commit writes the batch, and returns the progress after it. It writes nothing
// if a rebuild in another process has got there first.
func (b batch) commit(tx *db.Tx) (Progress, error) {
	stored, err := Read(tx)
	if err != nil || !stored.samePlace(b.from) {
		return stored, err
	}
	for _, write := range b.writes {
		if err := write(tx); err != nil {
			return Progress{}, err
		}
	}
	if err := b.to.save(tx); err != nil {
		return Progress{}, err
	}
	if b.last != nil {
		if err := b.last(tx); err != nil {
			return Progress{}, err
		}
	}
	return Read(tx)
}

// A phase lists the keys that it works through, and prepares the writes for some of them.
type phase struct {
	list    func(q db.Querier, after int64, limit int) ([]int64, error)
	prepare func(r Rebuilder, ctx context.Context, b *batch, keys []int64) error
	next    Phase
}

var phases = map[Phase]phase{
	Sales:  {ledger.SalesAfter, Rebuilder.prepareSales, Events},
	Events: {inbox.NewlyActedOn, Rebuilder.prepareEvents, Done},
}

func (r Rebuilder) nextBatch(ctx context.Context) (batch, error) {
	q := r.DB.Read(ctx)
	p, err := Read(q)
	b := batch{from: p, to: p}
	if err != nil || p.Phase == Done {
		return b, err
	}
	phase := phases[p.Phase]
	keys, err := phase.list(q, p.position, batchSize)
	if err != nil {
		return batch{}, err
	}
	if len(keys) < batchSize {
		b.to.Phase, b.to.position = phase.next, beforeFirst
	} else {
		b.to.position = keys[len(keys)-1]
	}
	err = phase.prepare(r, ctx, &b, keys)
	if b.to.Phase == Done {
		b.last = r.Ledger.AskAboutSources
	}
	return b, err
}

func (r Rebuilder) prepareSales(ctx context.Context, b *batch, sales []int64) error {
	rereadings := make([]ledger.Rereading, len(sales))
	for i, sale := range sales {
		events, err := rereadEvents(r.DB.Read(ctx), sale)
		if err != nil {
			return err
		}
		rereadings[i] = ledger.Rereading{Sale: sale, Events: events}
	}
	if b.from.FromStripe {
		missing, err := r.fetchAll(ctx, rereadings)
		if err != nil {
			return err
		}
		b.to.Missing += missing
	} else if r.Stripe != nil {
		if err := r.prepareCatalogue(ctx, b, sales); err != nil {
			return err
		}
	}
	for _, rereading := range rereadings {
		b.writes = append(b.writes, func(tx *db.Tx) error {
			_, err := r.Ledger.Rebuild(tx, rereading)
			return db.Wrap(err, "rebuild sale %d", rereading.Sale)
		})
	}
	return nil
}

func rereadEvents(q db.Querier, sale int64) (events []*stripe.Event, err error) {
	seqs, err := inbox.DoneFor(q, sale)
	if err != nil {
		return nil, err
	}
	for _, seq := range seqs {
		e, err := inbox.Reread(q, seq)
		if err != nil {
			return nil, err
		}
		if e != nil {
			events = append(events, e)
		}
	}
	return events, nil
}

func (r Rebuilder) prepareEvents(ctx context.Context, b *batch, seqs []int64) error {
	for _, seq := range seqs {
		e, err := inbox.Reread(r.DB.Read(ctx), seq)
		if err != nil {
			return err
		}
		if e == nil {
			continue
		}
		b.writes = append(b.writes, func(tx *db.Tx) error {
			result, err := r.Ledger.Rebuild(tx, ledger.Rereading{Events: []*stripe.Event{e}})
			if err != nil {
				return fmt.Errorf("take in event %s: %w", e.ID, err)
			}
			return inbox.MarkDone(tx, seq, result)
		})
	}
	return nil
}
