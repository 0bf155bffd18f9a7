// Package catchup finds the events that no webhook brought, by listing them at
// Stripe, and takes them down the path that webhooks take.
package catchup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"paidonce/internal/clock"
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/stripe/client"
)

const (
	overlap   = time.Hour           // an event can join Stripe's list some time after its date
	retention = 30 * 24 * time.Hour // of events at Stripe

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

// Record is the path that webhooks take.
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

	endpoint endpoint

	failures     int // in a row
	failingSince time.Time
}

// Run catches up now and then at each interval, until ctx ends.
func (r *Runner) Run(ctx context.Context) {
	for step := r.start; ; step = r.pass {
		began := r.DB.Now().Round(0) // by the wall clock, which runs on while the machine sleeps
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

		if clock.Sleep(ctx, wait) != nil {
			return
		}
		if r.DB.Now().Sub(began) > wait+overslept {
			r.endpoint.reachable = false
		}
	}
}

// start is the first pass. At the moment of the install there is nothing to ask Stripe for.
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
		r.endpoint.mark, err = lastEvent(tx)
		return err
	})
	r.endpoint.reachable = justInstalled
	if err != nil || justInstalled {
		return err
	}
	return r.pass(ctx)
}

// pass takes in every event since the last complete pass. The mark of that pass
// is in the database with the events, so restoring a backup moves both back.
func (r *Runner) pass(ctx context.Context) error {
	state, err := shop.ReadState(r.DB.Read(ctx))
	if err != nil {
		return err
	}
	started, covered := r.DB.Now(), max(state.CaughtUp, state.Installed)
	w := window{Runner: r, installed: state.Installed, from: max(covered-seconds(overlap), state.Installed)}
	if err := w.sweep(ctx); err != nil {
		return err
	}
	// Stripe dates its events, so the window is kept by Stripe's clock.
	began := stripe.Time(started.Add(r.Stripe.Skew()).Unix())

	var watched endpoint
	err = r.DB.Write(ctx, func(tx *db.Tx) (err error) {
		if watched, err = r.endpoint.review(tx, r.Alerts); err != nil {
			return err
		}
		if kept := began - seconds(retention); covered < kept {
			if err := r.Alerts.Renew(tx, gap(tx, covered, kept)); err != nil {
				return err
			}
		}
		return errors.Join(alert.End(tx, alert.CatchUp.For(aboutFailing)), shop.MarkCaughtUp(tx, began))
	})
	if err != nil {
		return err
	}
	r.endpoint = watched
	if w.recovered > 0 {
		r.Log.Info("caught up", "recovered", w.recovered)
	}
	if err := r.rereadOverdue(ctx); err != nil && ctx.Err() == nil {
		r.Log.Warn("cannot re-read a subscription", "error", err.Error())
	}
	return nil
}

func gap(tx *db.Tx, from, to stripe.Time) alert.Alert {
	first, last := from.UTC().Format(time.DateOnly), to.UTC().Format(time.DateOnly)
	return notice(tx, aboutGap, fmt.Sprintf("Stripe keeps events for 30 days, so those from %s to %s could not be caught up. "+
		"Run `paidonce import --since %[1]s` to load that time's sales. It sends nothing: "+
		"paid orders that your shop never heard of then show up for you to fulfil.", first, last))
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
			r.endpoint.reachable = false // the machine may be offline
		}
	}
	r.Log.Warn("catch-up failed", "attempt", r.failures, "retry_in", wait.String(), "error", cause.Error())

	if r.failures >= warnFailures && r.DB.Now().Sub(r.failingSince) >= warnAfter {
		err := r.DB.Write(ctx, func(tx *db.Tx) error {
			return r.Alerts.Raise(tx, notice(tx, aboutFailing,
				fmt.Sprintf("Catching up with Stripe keeps failing, so a lost webhook would go unnoticed: %.1000s", cause)))
		})
		if err != nil && ctx.Err() == nil {
			r.Log.Error("cannot record that catch-up is failing", "error", err)
		}
	}
	return wait
}

// notice is an alert to show and mail at once.
func notice(tx *db.Tx, about, text string) alert.Alert {
	return alert.Alert{Kind: alert.CatchUp, About: about, Text: text, ShowAt: tx.Now, MailAt: tx.Now}
}

func seconds(d time.Duration) stripe.Time { return stripe.Time(d / time.Second) }
