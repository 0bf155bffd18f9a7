package catchup

import (
	"context"
	"errors"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	renewalGrace = 10 * time.Minute // for a renewal's own event to arrive
	maxRereads   = 100              // in one pass

	// A subscription that stays past its end is read again after this long, and
	// then after twice as long each time, up to six weeks.
	rereadWait   = time.Hour
	maxDoublings = 10
)

type overdue struct {
	id        stripe.ID
	periodEnd stripe.Time
	tries     int
}

// rereadOverdue fetches the live subscriptions whose period has ended with no event to say whether they were
// renewed. Customers' access depends on the answer.
func (r *Runner) rereadOverdue(ctx context.Context) error {
	now := r.DB.Now()
	fields := func(o *overdue) []any { return []any{&o.id, &o.periodEnd, &o.tries} }
	due, err := db.All(r.DB.Read(ctx), fields, `
		SELECT id, current_period_end, coalesce(tries, 0)
		FROM subscriptions LEFT JOIN rereads ON subscription = id AND period_end = current_period_end
		WHERE status NOT IN ('canceled', 'incomplete_expired')
			AND current_period_end BETWEEN 1 AND ? AND coalesce(next_ms, 0) <= ?
		ORDER BY current_period_end DESC LIMIT ?`, now.Add(-renewalGrace).Unix(), now.UnixMilli(), maxRereads)
	if err != nil {
		return db.Wrap(err, "list the overdue subscriptions")
	}
	for _, o := range due {
		err := r.reread(ctx, o)
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Missing() {
			r.Log.Warn("a subscription is missing at Stripe", "subscription", o.id)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// reread fetches one subscription and schedules its next fetch. It does so after a failure too, or else a
// subscription that always fails would come first in every pass and block the others.
func (r *Runner) reread(ctx context.Context, o overdue) error {
	objects, failure := r.Stripe.Sale(ctx, client.Want{Kind: stripe.KindSubscription, ID: o.id, Alone: true})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err := r.DB.Write(ctx, func(tx *db.Tx) error {
		if failure == nil && len(objects.Subscriptions) > 0 {
			update := ledger.Update{Objects: objects, Livemode: r.Config.LiveKey()}
			if _, err := r.Ledger.Apply(tx, update); err != nil {
				return err
			}
		}
		next := tx.Now.Add(rereadWait << min(o.tries, maxDoublings))
		err := tx.Exec(`INSERT INTO rereads (subscription, period_end, tries, next_ms) VALUES (?, ?, ?, ?)
			ON CONFLICT DO UPDATE
			SET period_end = excluded.period_end, tries = excluded.tries, next_ms = excluded.next_ms`,
			o.id, o.periodEnd, o.tries+1, next.UnixMilli())
		return db.Wrap(err, "schedule the next read of %s", o.id)
	})
	if err != nil {
		return err
	}
	return failure
}
