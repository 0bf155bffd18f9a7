// Package alert keeps what the owner should look at. An alert shows on the
// admin's home page until it is resolved or dismissed, and is mailed once.
package alert

import (
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
)

// Kind is what an alert is about.
type Kind string

// The kinds of alert, and what each one's About holds.
const (
	Dispute        Kind = "dispute"         // the dispute's ID
	DisputeLost    Kind = "dispute_lost"    // the dispute's ID
	Duplicate      Kind = "duplicate"       // the order's ID
	FulfilledTwice Kind = "fulfilled_twice" // the order's ID
	Unfulfilled    Kind = "unfulfilled"     // the order's ID
	Unmatched      Kind = "unmatched"       // the payment's ID
	RefundFailed   Kind = "refund_failed"   // the refund's ID
	Dead           Kind = "dead"            // the job's key
	Failing        Kind = "failing"         // the job's key
	Refused        Kind = "refused"         // the cause of refusing webhooks
	CatchUp        Kind = "catchup"         // what catch-up found wrong
)

// Kinds lists every kind, the most pressing first.
var Kinds = []Kind{Dispute, Duplicate, FulfilledTwice, Dead, Failing, Unfulfilled, RefundFailed, DisputeLost, CatchUp, Refused, Unmatched}

var titles = map[Kind]string{
	Dispute:        "A payment is disputed",
	DisputeLost:    "A dispute was lost",
	Duplicate:      "A buyer paid twice",
	FulfilledTwice: "One payment was fulfilled twice",
	Unfulfilled:    "A paid order was never fulfilled",
	Unmatched:      "A payment has no order",
	RefundFailed:   "A refund failed",
	Dead:           "Some work has stopped",
	Failing:        "Some work keeps failing",
	Refused:        "Webhooks were refused",
	CatchUp:        "Events from Stripe went missing",
}

// Title returns the kind as a headline for the owner.
func (k Kind) Title() string { return titles[k] }

// ID names an alert.
type ID string

// For returns the ID of the alert of this kind about something.
func (k Kind) For(about string) ID { return ID(string(k) + ":" + about) }

// Alert is one thing to look at.
type Alert struct {
	Kind     Kind
	About    string
	Sale     int64  // 0 if it concerns no sale
	Text     string // what happened and what to do; no secret and no buyer's details
	Deadline int64  // Unix seconds; 0 if none
	ShowAt   time.Time
	MailAt   time.Time // zero for an alert that is only shown; not read back
	Over     bool      // it needs no action any more, but the owner should still hear of it; not read back
}

// ID returns the alert's name.
func (a Alert) ID() ID { return a.Kind.For(a.About) }

// Board raises alerts.
type Board struct {
	Mail   bool          // the owner can be mailed
	Gather time.Duration // how long a digest waits for more alerts
}

// Raise opens an alert, or updates it if it is there. One that was resolved
// opens and is mailed again; one that the owner dismissed stays so.
func (b Board) Raise(tx *db.Tx, a Alert) error {
	var mailMs *int64
	if b.Mail && !a.MailAt.IsZero() {
		mailMs = new(a.MailAt.UnixMilli())
	}
	untold, err := db.Value[bool](tx, `
		INSERT INTO alerts (id, kind, about, sale, text, deadline, state, show_ms, mail_ms)
		VALUES (?, ?, ?, nullif(?, 0), ?, ?, iif(?, 'resolved', 'open'), ?, ?)
		ON CONFLICT DO UPDATE SET sale = excluded.sale, text = excluded.text, deadline = excluded.deadline,
			show_ms = iif(state = 'resolved', excluded.show_ms, show_ms),
			mail_ms = CASE
				WHEN state = 'resolved' AND excluded.state = 'open' THEN excluded.mail_ms
				WHEN state <> 'dismissed' THEN coalesce(mail_ms, iif(mail IS NULL, excluded.mail_ms, NULL)) END,
			state = iif(state = 'dismissed', state, excluded.state)
		RETURNING mail_ms IS NOT NULL`,
		a.ID(), a.Kind, a.About, a.Sale, a.Text, a.Deadline, a.Over, a.ShowAt.UnixMilli(), mailMs)
	if err != nil || !untold || mailMs == nil {
		return err
	}
	return job.Add(tx, job.Key{Kind: job.Digest}, a.MailAt.Add(b.Gather))
}

// Renew is Raise for something that has happened again: it opens the alert
// afresh, even if the owner dismissed it last time.
func (b Board) Renew(tx *db.Tx, a Alert) error {
	if err := tx.Exec(`UPDATE alerts SET state = 'resolved' WHERE id = ?`, a.ID()); err != nil {
		return err
	}
	return b.Raise(tx, a)
}

// Resolve closes an alert whose cause is gone. It is then not mailed.
func Resolve(tx *db.Tx, id ID) error {
	return tx.Exec(`UPDATE alerts SET state = 'resolved', mail_ms = NULL WHERE id = ? AND state = 'open'`, id)
}

// End is Resolve for a cause that can come back. It undoes a dismissal too, so
// that the owner hears of the next time.
func End(tx *db.Tx, id ID) error {
	return tx.Exec(`UPDATE alerts SET state = 'resolved', mail_ms = NULL WHERE id = ? AND state <> 'resolved'`, id)
}

// ResolveJob closes the alerts about a job.
func ResolveJob(tx *db.Tx, key job.Key) error {
	if err := Resolve(tx, Failing.For(key.String())); err != nil {
		return err
	}
	return Resolve(tx, Dead.For(key.String()))
}

// Dismiss hides an alert at the owner's wish, and reports whether it was open.
func Dismiss(tx *db.Tx, id ID) (bool, error) {
	n, err := tx.Change(`UPDATE alerts SET state = 'dismissed', mail_ms = NULL WHERE id = ? AND state = 'open'`, id)
	return n > 0, err
}

const selectAlerts = `SELECT kind, about, coalesce(sale, 0), text, deadline, show_ms FROM alerts `

func fields(a *Alert) []any {
	return []any{&a.Kind, &a.About, &a.Sale, &a.Text, &a.Deadline, db.Time(&a.ShowAt)}
}

// Get returns an alert in any state, or db.ErrNotFound.
func Get(q db.Querier, id ID) (Alert, error) {
	return db.One(q, fields, selectAlerts+`WHERE id = ?`, id)
}

// Open returns the newest open alerts of a kind, up to limit.
func Open(q db.Querier, kind Kind, now time.Time, limit int) ([]Alert, error) {
	return db.All(q, fields, selectAlerts+`WHERE state = 'open' AND kind = ? AND show_ms <= ? ORDER BY show_ms DESC LIMIT ?`,
		kind, now.UnixMilli(), limit)
}

// OfSale returns the open alerts about a sale, even those not yet due to show.
func OfSale(q db.Querier, sale int64) ([]Alert, error) {
	return db.All(q, fields, selectAlerts+`WHERE sale = ? AND state = 'open'`, sale)
}

// OfMail returns the alerts that a digest tells of, up to limit.
func OfMail(q db.Querier, mail int64, limit int) ([]Alert, error) {
	return db.All(q, fields, selectAlerts+`WHERE mail = ? ORDER BY kind <> 'dispute', show_ms LIMIT ?`, mail, limit)
}
