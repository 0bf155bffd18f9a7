package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/job"
	"paidonce/internal/job/history"
	"paidonce/internal/ops/metrics"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/shop"
	"paidonce/internal/stripe"
	"paidonce/internal/web"
)

// intake takes events in: it verifies, records and only then answers.
type intake struct {
	db      *db.DB
	alerts  alert.Board
	log     *slog.Logger
	metrics *metrics.Metrics
	bodies  *web.Bodies
	mode    atomic.Pointer[shop.Mode] // the database's, once that is fixed

	// Anyone can send bad requests, so only so many reach the log and the database.
	complaints *rate.Limiter
	unlogged   atomic.Int64
}

func newIntake(d *db.DB, alerts alert.Board, m *metrics.Metrics, log *slog.Logger) *intake {
	return &intake{
		db:         d,
		alerts:     alerts,
		log:        log,
		metrics:    m,
		bodies:     web.NewBodies(),
		complaints: rate.NewLimiter(rate.Every(10*time.Second), 10),
	}
}

// webhook returns the handler of an endpoint that these secrets sign for.
func (in *intake) webhook(secrets []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		start, outcome := time.Now(), metrics.Refused
		defer func() { in.metrics.Delivery(outcome, time.Since(start)) }()

		signature := r.Header.Get("Stripe-Signature")
		if signature == "" && r.ContentLength <= web.MaxBody {
			in.refuse(w, r, stripe.Unsigned)
			return
		}
		err := in.bodies.Read(r, func(body []byte) { outcome = in.receive(w, r, body, signature, secrets) })
		switch {
		case errors.Is(err, web.ErrTooLarge):
			in.complain(w, http.StatusRequestEntityTooLarge, "too_large", err.Error())
		case errors.Is(err, web.ErrCutShort):
			in.complain(w, http.StatusBadRequest, "cut_short", err.Error())
		case err != nil:
			outcome = in.fail(w, err)
		}
	}
}

func (in *intake) receive(w http.ResponseWriter, r *http.Request, body []byte, signature string, secrets []string) metrics.Outcome {
	if refusal := stripe.Verify(body, signature, secrets, time.Now()); refusal != nil {
		in.refuse(w, r, refusal)
		return metrics.Refused
	}
	event, err := stripe.ReadEnvelope(body)
	if err != nil {
		in.refuse(w, r, &stripe.Refusal{Cause: stripe.NotAnEvent, Advice: "The body is signed but is not a Stripe event: " + err.Error() + "."})
		return metrics.Refused
	}
	isNew, err := in.record(r.Context(), event, body, inbox.Webhook)
	if err != nil {
		return in.fail(w, err)
	}
	w.Header().Set("Content-Type", "application/json")
	if !isNew {
		in.log.Info("duplicate event ignored", "event", event.ID, "type", event.Type)
		_, _ = io.WriteString(w, `{"received":true,"duplicate":true}`)
		return metrics.Duplicate
	}
	_, _ = io.WriteString(w, `{"received":true}`)
	return metrics.Accepted
}

var errLiveEvent = errors.New("This is a live event, but this database holds test data. " +
	"Set PAIDONCE_DB to a new file and use the live key; Stripe keeps retrying until then")

// record stores an event with its job in one commit, and reports whether it was
// new. The UNIQUE constraint on its ID decides. Catch-up comes in here too.
func (in *intake) record(ctx context.Context, e stripe.Envelope, body []byte, source inbox.Source) (isNew bool, err error) {
	var mode shop.Mode
	arrival := inbox.Arrival{Envelope: e, Payload: inbox.Pack(body), Source: source, IgnoredFor: inbox.WhyIgnored(e)}
	err = in.db.Write(ctx, func(tx *db.Tx) (err error) {
		if mode, err = in.modeFor(tx, e); err != nil {
			return err
		}
		if mode == shop.Test && e.Livemode {
			return errLiveEvent
		} else if mode == shop.Live && !e.Livemode {
			arrival.IgnoredFor = inbox.TestMode
		}
		seq, err := inbox.Insert(tx, arrival)
		isNew = seq != 0
		switch {
		case err != nil:
			return err
		case isNew && arrival.IgnoredFor == "":
			return job.Add(tx, job.Key{Kind: job.Event, Subject: seq}, tx.Now)
		case !isNew && source == inbox.Webhook:
			return countRepeat(tx, e.ID)
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	if mode != shop.Undecided {
		in.mode.Store(&mode)
	}
	if isNew && arrival.IgnoredFor != "" {
		in.log.Info("event ignored", "event", e.ID, "type", e.Type, "outcome", arrival.IgnoredFor.Explain())
	}
	return isNew, nil
}

// modeFor returns the database's mode, which the shop's own first event fixes if no key has.
func (in *intake) modeFor(tx *db.Tx, e stripe.Envelope) (shop.Mode, error) {
	if mode := in.mode.Load(); mode != nil {
		return *mode, nil
	}
	if e.Account != "" {
		return shop.Decide(tx, shop.Undecided)
	}
	return shop.Decide(tx, shop.ModeOf(e.Livemode))
}

// countRepeat notes another delivery of an event. If its work is stuck, that
// runs now: someone may have pressed Resend after mending the cause.
func countRepeat(tx *db.Tx, id stripe.ID) error {
	seq, err := inbox.CountDelivery(tx, id)
	if err != nil {
		return err
	}
	key := job.Key{Kind: job.Event, Subject: seq}
	if err := key.Note(tx, history.Repeat, "Stripe delivered it again, and the repeat was ignored."); err != nil {
		return err
	}
	if _, err := job.Retry(tx, key); err != nil {
		return err
	}
	return shop.CountRepeat(tx)
}

// refuse answers 400, and shows the owner the likely cause.
func (in *intake) refuse(w http.ResponseWriter, r *http.Request, refusal *stripe.Refusal) {
	if in.complain(w, http.StatusBadRequest, string(refusal.Cause), refusal.Advice) {
		in.showOwner(r.Context(), string(refusal.Cause), refusal.Advice)
	}
}

// fail answers 503, so that Stripe tries again.
func (in *intake) fail(w http.ResponseWriter, err error) metrics.Outcome {
	if !errors.Is(err, errLiveEvent) {
		in.complain(w, http.StatusServiceUnavailable, "not_stored", "The event could not be stored: "+err.Error())
	} else if in.complain(w, http.StatusServiceUnavailable, "live_event", err.Error()+".") {
		in.showOwner(context.Background(), "live_event", err.Error()+".")
	}
	return metrics.Failed
}

// complain answers with an error, and reports whether it was also logged.
func (in *intake) complain(w http.ResponseWriter, status int, code, message string) bool {
	web.Error(w, status, code, message)
	if !in.complaints.Allow() {
		in.unlogged.Add(1)
		return false
	}
	in.log.Warn("webhook refused", "status", status, "cause", code, "advice", message, "unlogged_before", in.unlogged.Swap(0))
	return true
}

func (in *intake) showOwner(ctx context.Context, cause, advice string) {
	err := in.db.Write(ctx, func(tx *db.Tx) error {
		return in.alerts.Renew(tx, alert.Alert{Kind: alert.Refused, About: cause, ShowAt: tx.Now,
			Text: fmt.Sprintf("A webhook was refused. %s", advice)})
	})
	if err != nil && ctx.Err() == nil {
		in.log.Error("cannot record a refused webhook", "error", err)
	}
}
