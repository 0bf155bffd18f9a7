package catchup

import (
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/inbox"
	"paidonce/internal/inbox/endpoint"
	"paidonce/internal/ledger"
	"paidonce/internal/outbox/alert"
)

const (
	// missedBeforeAlert is how many events in a row must lack a webhook. One Checkout purchase has fewer.
	missedBeforeAlert = 5
	// webhookGrace is how long a webhook may take to arrive after catch-up has found its event.
	webhookGrace = time.Minute
)

// A watch detects a broken webhook endpoint. The sign is a run of events that only catch-up found, although the
// server was running and could have received their webhooks.
type watch struct {
	reviewedSeq int64 // Only the events after this one count as missed.
	reachable   bool  // The server has been running, awake and online since the last complete pass.
}

// review follows a complete pass. It raises or ends the alert, and returns the next state.
func (w watch) review(tx *db.Tx, alerts alert.Board, way endpoint.Way) (watch, error) {
	webhookArrived, err := db.Value[bool](tx,
		`SELECT EXISTS (SELECT 1 FROM events WHERE seq > ? AND deliveries > 0)`, w.reviewedSeq)
	if err != nil {
		return w, db.Wrap(err, "look for recent webhooks")
	}
	if webhookArrived || way == endpoint.Polling {
		if err := alert.End(tx, alert.CatchUp.For(aboutEndpoint)); err != nil {
			return w, err
		}
	}
	if webhookArrived || way == endpoint.Polling || !w.reachable {
		last, err := lastEventSeq(tx)
		return watch{reviewedSeq: last, reachable: true}, err
	}

	// A working endpoint may simply not be sent the supplementary types.
	expected := slices.DeleteFunc(ledger.EventTypes(), ledger.Supplementary)
	missed, err := db.All(tx, db.Self[int64], `SELECT seq FROM events
		WHERE seq > ? AND received_ms <= ? AND type IN (SELECT value FROM json_each(?)) LIMIT ?`,
		w.reviewedSeq, tx.Now.Add(-webhookGrace).UnixMilli(), db.JSON{V: expected}, missedBeforeAlert)
	if err != nil {
		return w, db.Wrap(err, "list the events that had no webhook")
	}
	if len(missed) < missedBeforeAlert {
		return w, nil
	}
	fix := "Check the endpoint's URL and secret in Stripe's Dashboard, or that `stripe listen` is running; " +
		"`paidonce doctor` helps."
	if way == endpoint.Automatic {
		fix = "Check that PAIDONCE_PUBLIC_URL leads to this server. " + endpoint.RolledFix
	}
	return w, alerts.Raise(tx, newAlert(tx, aboutEndpoint,
		"Stripe's webhooks are not arriving, so the endpoint seems broken. "+
			"Catch-up still finds each sale, but late. "+fix))
}

func lastEventSeq(q db.Querier) (int64, error) {
	next, err := inbox.NextSeq(q)
	return next - 1, err
}
