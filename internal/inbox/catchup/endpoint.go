package catchup

import (
	"time"

	"paidonce/internal/db"
	"paidonce/internal/outbox/alert"
)

const (
	brokenRun    = 5           // events: more than one purchase through Checkout has
	webhookGrace = time.Minute // how far a webhook may be behind catch-up
)

// endpoint watches for a run of events that only catch-up brought, although
// the server was there to take their webhooks.
type endpoint struct {
	mark      int64 // the events up to this seq are no sign of anything
	reachable bool  // the server has been up, awake and online since the last complete pass
}

// review follows a complete pass. It raises or ends the alert, and returns the next state.
func (e endpoint) review(tx *db.Tx, alerts alert.Board) (endpoint, error) {
	heard, err := db.Value[bool](tx, `SELECT EXISTS (SELECT 1 FROM events WHERE seq > ? AND deliveries > 0)`, e.mark)
	if err != nil {
		return e, err
	}
	if heard {
		if err := alert.End(tx, alert.CatchUp.For(aboutEndpoint)); err != nil {
			return e, err
		}
	}
	if heard || !e.reachable {
		last, err := lastEvent(tx)
		return endpoint{mark: last, reachable: true}, err
	}

	missed, err := db.All(tx, db.Self[int64], `SELECT seq FROM events WHERE seq > ? AND received_ms <= ? LIMIT ?`,
		e.mark, tx.Now.Add(-webhookGrace).UnixMilli(), brokenRun)
	if err != nil || len(missed) < brokenRun {
		return e, err
	}
	return e, alerts.Raise(tx, notice(tx, aboutEndpoint, "Stripe's webhooks are not arriving, so the endpoint seems broken. "+
		"Catch-up still finds each sale, but late. Check the endpoint's URL and secret in Stripe's Dashboard, "+
		"or that `stripe listen` is running; `paidonce doctor` helps."))
}

func lastEvent(q db.Querier) (seq int64, err error) {
	return db.Value[int64](q, `SELECT coalesce(max(seq), 0) FROM events`)
}
