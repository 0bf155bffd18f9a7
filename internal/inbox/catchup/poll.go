package catchup

import (
	"context"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/db"
	"paidonce/internal/inbox/endpoint"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
)

const (
	// Each poll looks back this far before the previous one. The next pass finds an event that is listed later still.
	pollOverlap = time.Minute
	// Between passes, this is how often the runner asks itself whether to poll.
	tick = 250 * time.Millisecond
)

// polling reports whether no webhooks are expected, so that catch-up is the only way for events to come.
func (r *Runner) polling() bool { return r.Endpoint.Way() == endpoint.Polling }

// rest waits between two passes, and polls meanwhile if there are no webhooks. It returns early when a pass is needed:
// after a poll that failed, since passes retry and tell the owner, and once webhooks begin, to leave no gap before them.
func (r *Runner) rest(ctx context.Context, wait time.Duration) error {
	if r.failures > 0 || r.Endpoint.Way() == endpoint.Manual {
		return clock.Sleep(ctx, wait)
	}
	for end := time.Now().Add(wait); time.Now().Before(end); {
		if err := clock.Sleep(ctx, min(tick, time.Until(end))); err != nil {
			return err
		}
		if r.Endpoint.Starts() != r.starts {
			break
		}
		if !r.polling() {
			continue
		}
		due := r.pace.take(r.DB.Now())
		if !due {
			continue
		}
		if err := r.poll(ctx); err != nil {
			break
		}
	}
	return ctx.Err()
}

// poll records the events of the last moments. It usually takes one read, and writes nothing unless it finds something.
func (r *Runner) poll(ctx context.Context) error {
	state, err := shop.ReadState(r.DB.Read(ctx))
	if err != nil {
		return err
	}
	started := r.DB.Now()
	from := max(r.polledUntil, state.CaughtUp) - seconds(pollOverlap)
	w := window{Runner: r, installed: state.Installed, from: max(from, state.Installed), polling: true}
	if err := w.sweepAllTypes(ctx); err != nil {
		return err
	}
	r.polledUntil = r.byStripesClock(started)
	return nil
}

// setPace follows a pass of a polling server. The pass counts as a poll.
func (r *Runner) setPace(ctx context.Context) error {
	now := r.DB.Now()
	sales, err := db.Value[int64](r.DB.Read(ctx),
		`SELECT count(*) FROM (SELECT 1 FROM orders WHERE created >= ? AND net > 0 LIMIT ?)`,
		now.Add(-month).Unix(), enoughSales)
	if err != nil {
		return db.Wrap(err, "count the recent sales")
	}
	r.pace.earn(sales, now)
	r.pace.last = now
	return nil
}

// byStripesClock converts one of our times. Stripe dates its events, so windows are kept by its clock.
func (r *Runner) byStripesClock(t time.Time) stripe.Time {
	return stripe.Time(t.Add(r.Stripe.Skew()).Unix())
}
