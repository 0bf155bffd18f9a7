package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/inbox/refusal"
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
	reads   bool // events are read from Stripe, so that a backlog can be slow to clear
	bodies  web.Bodies
	mode    atomic.Pointer[shop.Mode] // the database's, once that is fixed
}

func newIntake(d *db.DB, alerts alert.Board, m *metrics.Metrics, log *slog.Logger, reads bool) *intake {
	return &intake{db: d, alerts: alerts, log: log, metrics: m, reads: reads}
}

// endpoint is one URL that Stripe sends webhooks to.
type endpoint struct {
	*intake
	keys     keyring
	refusals *refusal.Reporter
}

// A keyring holds the secrets that sign for an endpoint.
type keyring interface {
	// Secrets may be empty, and may change while the server runs.
	Secrets() []string
	// Unverified hears of a request that looks like Stripe's and that no secret signed. It may return better advice.
	Unverified(*http.Request) string
}

// fixedSecrets is a keyring that comes from a setting.
type fixedSecrets []string

func (s fixedSecrets) Secrets() []string             { return s }
func (fixedSecrets) Unverified(*http.Request) string { return "" }

// webhook returns the handler of an endpoint that the keyring's secrets sign for.
func (in *intake) webhook(name refusal.Endpoint, keys keyring) http.Handler {
	return &endpoint{intake: in, keys: keys, refusals: refusal.NewReporter(name, in.db, in.alerts, in.log)}
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start, outcome := time.Now(), metrics.Refused
	defer func() { e.metrics.Delivery(outcome, time.Since(start)) }()

	// Without a signature, a body is worth reading only to learn whether a proxy has stripped a real webhook.
	if r.Header.Get("Stripe-Signature") == "" && !refusal.NamesStripe(r) && r.ContentLength <= web.MaxBody {
		e.refuse(w, r, refusal.OfSignature(stripe.Unsigned, r, nil))
		return
	}
	err := e.bodies.Read(w, r, func(body []byte) { outcome = e.receive(w, r, body) })
	if err != nil {
		outcome = e.refuse(w, r, refusal.OfBody(err))
	}
}

func (e *endpoint) receive(w http.ResponseWriter, r *http.Request, body []byte) metrics.Outcome {
	secrets := e.keys.Secrets()
	if bad := stripe.Verify(body, r.Header.Get("Stripe-Signature"), secrets, time.Now()); bad != nil {
		why := refusal.OfSignature(bad, r, body)
		if why.NeedsAnotherSecret() {
			why.Advice = cmp.Or(e.keys.Unverified(r), why.Advice)
		}
		if len(secrets) == 0 {
			why = refusal.NoSecret
		}
		return e.refuse(w, r, why)
	}
	event, err := stripe.ReadEnvelope(body)
	if err != nil {
		return e.refuse(w, r, refusal.OfEnvelope(err))
	}
	isNew, err := e.record(r.Context(), event, body, inbox.Webhook)
	if errors.Is(err, errLiveEvent) {
		return e.refuse(w, r, refusal.OfLiveEvent(err))
	} else if err != nil {
		return e.refuse(w, r, refusal.OfStore(err))
	}
	e.refusals.Accepted(r.Context())
	w.Header().Set("Content-Type", "application/json")
	if !isNew {
		e.log.Info("duplicate event ignored", "event", event.ID, "type", event.Type)
		_, _ = io.WriteString(w, `{"received":true,"duplicate":true}`)
		return metrics.Duplicate
	}
	_, _ = io.WriteString(w, `{"received":true}`)
	return metrics.Accepted
}

// refuse answers with an error, after which Stripe tries again, and reports it.
func (e *endpoint) refuse(w http.ResponseWriter, r *http.Request, why refusal.Refusal) metrics.Outcome {
	web.Error(w, why.Status, string(why.Cause), why.Advice)
	e.refusals.Refused(r.Context(), why)
	if why.Status >= http.StatusInternalServerError && why != refusal.NoSecret {
		return metrics.Failed
	}
	return metrics.Refused
}

var errLiveEvent = errors.New("This is a live event, but this database holds test data. " +
	"Set PAIDONCE_DB to a new file and use the live key; Stripe keeps retrying until then")

// record stores an event with its job in one commit, and reports whether it was
// new. The UNIQUE constraint on its ID decides. Catch-up comes in here too.
func (in *intake) record(ctx context.Context, e stripe.Envelope, body []byte, source inbox.Source) (isNew bool, err error) {
	var mode shop.Mode
	arrival := inbox.Arrival{Envelope: e, Payload: inbox.Pack(body), Source: source, IgnoredFor: inbox.WhyIgnored(e)}
	urgent := in.reads && source == inbox.Webhook && arrival.IgnoredFor == "" && inbox.Urgent(e, body, in.db.Now())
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
			return queue(tx, job.Key{Kind: job.Event, Subject: seq}, urgent)
		case !isNew && source == inbox.Webhook:
			return countRepeat(tx, e.ID, urgent)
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

// queue adds the job of a new event.
func queue(tx *db.Tx, key job.Key, urgent bool) error {
	if err := job.Add(tx, key, tx.Now); err != nil || !urgent {
		return err
	}
	return job.Hurry(tx, key)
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
func countRepeat(tx *db.Tx, id stripe.ID, urgent bool) error {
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
	if urgent { // Catch-up may have found it first.
		if err := job.Hurry(tx, key); err != nil {
			return err
		}
	}
	return shop.CountRepeat(tx)
}
