// Package fees reads what Stripe charged for payments, refunds and disputes.
//
// No event carries a fee, and Stripe can book one an hour after its payment. So
// this works apart from events: now and then it lists the balance transactions
// of the times for which fees are missing, a hundred to a read. While none is
// missing it reads nothing.
package fees

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

// Path is where Stripe lists balance transactions.
const Path = "/v1/balance_transactions"

// These are in seconds, as Stripe's times are.
const (
	// slack is how long before the money moved a balance transaction is looked for.
	slack stripe.Time = 60
	// patience is how long after it one is looked for, and waited for.
	patience stripe.Time = 6 * 60 * 60
	// maxGap is the longest time without a missing fee that one listing bridges.
	maxGap stripe.Time = 24 * 60 * 60
)

const (
	batchSize = 1000
	// refusedWait is the least time between tries with a key that may not read balance transactions.
	refusedWait = 6 * time.Hour
)

// Reader reads fees into the ledger.
type Reader struct {
	DB     *db.DB
	Stripe *client.Client
	Ledger *ledger.Ledger
	Log    *slog.Logger
	Every  time.Duration
}

// Run reads the missing fees now and then at each interval, until ctx ends.
func (r Reader) Run(ctx context.Context) {
	for {
		wait := r.Every
		err := r.ReadMissing(ctx)
		refusal, refused := errors.AsType[*client.Error](err)
		switch {
		case ctx.Err() != nil:
			return
		case refused && refusal.Status == http.StatusForbidden:
			wait = max(wait, refusedWait)
			r.Log.Info("fees are left out, because the key may not read balance transactions")
		case err != nil:
			r.Log.Warn("cannot read Stripe's fees", "retry_in", wait.String(), "error", err.Error())
		}
		if clock.Sleep(ctx, wait) != nil {
			return
		}
	}
}

// ReadMissing looks once for every fee that is missing.
func (r Reader) ReadMissing(ctx context.Context) error {
	overdue := stripe.Time(r.DB.Now().Unix()) - patience
	var listed stripe.Time // all that was needed before this time has been listed
	err := r.eachBatch(ctx, func(missing []ledger.MissingFee) error {
		for _, p := range periodsOf(missing) {
			if p.to <= listed {
				continue
			}
			filter := url.Values{"created[gte]": {fmt.Sprint(max(p.from, listed))}, "created[lte]": {fmt.Sprint(p.to)}}
			if err := r.list(ctx, filter); err != nil {
				return err
			}
			listed = p.to
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.eachBatch(ctx, func(missing []ledger.MissingFee) error {
		for _, m := range missing {
			if m.At >= overdue {
				continue
			}
			if err := r.lastTry(ctx, m); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachBatch passes on the fees that are missing, oldest first.
func (r Reader) eachBatch(ctx context.Context, do func([]ledger.MissingFee) error) error {
	for last := (ledger.MissingFee{}); ; {
		missing, err := ledger.MissingFees(r.DB.Read(ctx), last, batchSize)
		if err != nil || len(missing) == 0 {
			return err
		}
		if err := do(missing); err != nil {
			return err
		}
		last = missing[len(missing)-1]
	}
}

// A period includes both of its ends.
type period struct{ from, to stripe.Time }

// periodsOf returns the times in which Stripe should have booked some fees, oldest first.
func periodsOf(missing []ledger.MissingFee) (periods []period) {
	for _, m := range missing {
		if n := len(periods); n == 0 || m.Since > periods[n-1].to+maxGap {
			periods = append(periods, period{from: m.Since - slack})
		}
		last := &periods[len(periods)-1]
		last.to = max(last.to, m.At+patience)
	}
	return periods
}

// lastTry asks for the balance transactions of one object, and then stops looking.
// It finds those that were booked long after the time that the ledger knows, as
// for an imported payment that was captured days after it was made.
func (r Reader) lastTry(ctx context.Context, m ledger.MissingFee) error {
	err := r.list(ctx, url.Values{"source": {string(m.Source)}})
	if refusal, ok := errors.AsType[*client.Error](err); err != nil && (!ok || !refusal.Missing()) {
		return err
	}
	return r.DB.Write(ctx, func(tx *db.Tx) error { return r.Ledger.GiveUpFee(tx, m) })
}

// list takes in the balance transactions that match a filter, a page to a commit.
func (r Reader) list(ctx context.Context, filter url.Values) error {
	for after := stripe.ID(""); ; {
		page, next, err := r.Stripe.Page(ctx, Path, filter, after)
		if err != nil {
			return fmt.Errorf("list balance transactions: %w", err)
		}
		if err := r.takeIn(ctx, page); err != nil || next == "" {
			return err
		}
		after = next
	}
}

func (r Reader) takeIn(ctx context.Context, page []client.Answer) error {
	if len(page) == 0 {
		return nil
	}
	var transactions []stripe.Transaction
	for _, answer := range page {
		t, err := stripe.ReadTransaction(answer.JSON)
		if err != nil {
			return err
		}
		transactions = append(transactions, t)
	}
	return r.DB.Write(ctx, func(tx *db.Tx) error {
		for _, t := range transactions {
			if err := r.Ledger.AddTransaction(tx, t); err != nil {
				return err
			}
		}
		return nil
	})
}
