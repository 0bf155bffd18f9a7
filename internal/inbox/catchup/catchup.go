// Package catchup finds the events whose webhooks never arrived. It lists recent events at Stripe and records the
// missing ones in the same way as webhooks are recorded. For a server that gets no webhooks, it also polls in between.
package catchup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/inbox/endpoint"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	// Each pass looks back this far before the previous one, because an event can appear in Stripe's list late.
	overlap = time.Hour
	// Stripe keeps events for this long.
	retention = 30 * 24 * time.Hour

	maxRetryWait = 5 * time.Minute
	// The owner is told once passes have failed both this long and this often.
	warnAfter    = time.Hour
	warnFailures = 5

	// A pass that begins this much too late means that the machine was asleep.
	overslept = 5 * time.Minute
)

// What an alert.CatchUp can be about.
const (
	aboutFailing  = "failing"
	aboutGap      = "gap"
	aboutEndpoint = "endpoint"
)

// Record stores an event in the same way as if a webhook had brought it.
type Record func(ctx context.Context, e stripe.Envelope, body []byte, source inbox.Source) (isNew bool, err error)

// Runner catches up with Stripe.
type Runner struct {
	DB     *db.DB
	Config *config.Config
	Stripe *client.Client
	Ledger *ledger.Ledger
	Alerts alert.Board
	Log    *slog.Logger
	Record Record

	Endpoint *endpoint.Keeper
	Buyers   *Buyers

	watch watch

	pace        *pace
	starts      int64       // Endpoint.Starts when the last pass began
	polledUntil stripe.Time // when the last complete poll began

	failures     int // in a row
	failingSince time.Time
}

// Run catches up now and then at each interval, until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	r.pace = newPace(r.Buyers, r.Config.LiveKey())
	for step := r.start; ; step = r.pass {
		// Round(0) drops the monotonic reading. Only the wall clock keeps running while the machine sleeps.
		began := r.DB.Now().Round(0)
		err := step(ctx)
		if ctx.Err() != nil {
			return
		}
		wait := r.Config.CatchUpEvery
		if err != nil {
			wait = r.failed(ctx, err)
		} else {
			r.failures = 0
		}

		if r.rest(ctx, wait) != nil {
			return
		}
		if r.DB.Now().Sub(began) > wait+overslept {
			r.watch.reachable = false
		}
	}
}

// start runs the first pass. It skips Stripe if the shop was installed just now, since nothing can be missing yet.
func (r *Runner) start(ctx context.Context) error {
	var justInstalled bool
	err := r.DB.Write(context.WithoutCancel(ctx), func(tx *db.Tx) error {
		state, err := shop.ReadState(tx)
		if err != nil {
			return err
		}
		justInstalled = state.CaughtUp == 0 && int64(state.Installed) >= tx.Now.Unix()-1
		if justInstalled {
			return shop.MarkCaughtUp(tx, state.Installed)
		}
		r.watch.reviewedSeq, err = lastEventSeq(tx)
		return err
	})
	r.watch.reachable = justInstalled
	if err != nil || justInstalled {
		return err
	}
	return r.pass(ctx)
}

// pass records every event that is missing since the last complete pass. The time of that pass is kept in the
// same database as the events, so after a backup is restored the next pass fetches the events that were lost.
func (r *Runner) pass(ctx context.Context) error {
	state, err := shop.ReadState(r.DB.Read(ctx))
	if err != nil {
		return err
	}
	started := r.DB.Now()
	covered := max(state.CaughtUp, state.Installed)
	starts, polling := r.Endpoint.Starts(), r.polling()
	if polling || starts != r.starts {
		r.watch.reachable = false // No webhook was expected, so none counts as missed.
	}
	r.starts = starts
	from := max(covered-seconds(overlap), state.Installed)
	w := window{Runner: r, installed: state.Installed, from: from, polling: polling}
	if err := w.sweep(ctx); err != nil {
		return err
	}
	began := r.byStripesClock(started)

	var watched watch
	err = r.DB.Write(ctx, func(tx *db.Tx) (err error) {
		watched, err = r.watch.review(tx, r.Alerts, r.Endpoint.Way())
		if err != nil {
			return err
		}
		if kept := began - seconds(retention); covered < kept {
			if err := r.Alerts.Renew(tx, gapAlert(tx, covered, kept)); err != nil {
				return err
			}
		}
		return errors.Join(alert.End(tx, alert.CatchUp.For(aboutFailing)), shop.MarkCaughtUp(tx, began))
	})
	if err != nil {
		return err
	}
	r.watch = watched
	if w.recovered > 0 {
		r.Log.Info("caught up", "recovered", w.recovered)
		r.Endpoint.Doubt()
	}
	if polling {
		if err := r.setPace(ctx); err != nil {
			return err
		}
	}
	if err := r.rereadOverdue(ctx); err != nil && ctx.Err() == nil {
		r.Log.Warn("cannot re-read a subscription", "error", err.Error())
	}
	return nil
}

// gapAlert tells the owner of a period whose events Stripe no longer keeps.
func gapAlert(tx *db.Tx, from, to stripe.Time) alert.Alert {
	first, last := from.UTC().Local().Format(time.DateOnly), to.UTC().Local().Format(time.DateOnly)
	return newAlert(
		tx,
		aboutGap,
		fmt.Sprintf("Stripe keeps events for 30 days, so those from %s to %s could not be caught up. "+
			"Run `paidonce import --since %[1]s` to load that time's sales. It sends nothing: "+
			"paid orders that your shop never heard of then show up for you to fulfil.", first, last),
	)
}

// failed notes a failed pass, and returns how long to wait before the next.
func (r *Runner) failed(ctx context.Context, cause error) time.Duration {
	if r.failures == 0 {
		r.failingSince = r.DB.Now()
	}
	wait := min(r.Config.RetryBase<<min(r.failures, 20), r.Config.CatchUpEvery/3, maxRetryWait)
	r.failures++
	if refusal, ok := errors.AsType[*client.Error](cause); ok {
		wait = max(wait, min(refusal.RetryAfter, maxRetryWait))
		if refusal.Status == 0 {
			r.watch.reachable = false // the machine may be offline
		}
	}
	r.Log.Warn("catch-up failed", "attempt", r.failures, "retry_in", wait.String(), "error", cause.Error())

	if r.failures >= warnFailures && r.DB.Now().Sub(r.failingSince) >= warnAfter {
		err := r.DB.Write(ctx, func(tx *db.Tx) error {
			return r.Alerts.Raise(tx, newAlert(
				tx,
				aboutFailing,
				fmt.Sprintf(
					"Catching up with Stripe keeps failing, so a lost webhook would go unnoticed: %.2000s",
					cause,
				),
			))
		})
		if err != nil && ctx.Err() == nil {
			r.Log.Error("cannot record that catch-up is failing", "error", err)
		}
	}
	return wait
}

// newAlert returns a catch-up alert that is shown and mailed at once.
func newAlert(tx *db.Tx, about, text string) alert.Alert {
	return alert.Alert{Kind: alert.CatchUp, About: about, Text: text, ShowAt: tx.Now, MailAt: tx.Now}
}

func seconds(d time.Duration) stripe.Time { return stripe.Time(d / time.Second) }
