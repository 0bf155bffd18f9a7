// Package alert keeps what the owner should look at. An alert shows on the
// admin's home page until it is resolved or dismissed, and is mailed once.
package alert

import (
	"time"

	"paidonce/internal/db"
	"paidonce/internal/job"
)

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

// Job returns the job that the alert is about, if it is about one.
func (a Alert) Job() (key job.Key, ok bool) {
	if a.Kind != Dead && a.Kind != Failing {
		return job.Key{}, false
	}
	key, err := job.ParseKey(a.About)
	return key, err == nil
}

// Board raises alerts.
type Board struct {
	Mail   bool          // alerts are owed to the owner by mail
	Gather time.Duration // how long a digest waits for more alerts
}

// Raise opens an alert, or updates it if it is there. One that was resolved
// opens and is mailed again; one that the owner dismissed stays so.
func (b Board) Raise(tx *db.Tx, a Alert) error {
	var mailMs *int64
	if b.Mail && !a.MailAt.IsZero() {
		mailMs = new(a.MailAt.UnixMilli())
	}
	unmailed, err := db.Value[bool](tx, `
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
	if err != nil {
		return db.Wrap(err, "raise alert %s", a.ID())
	}
	if !unmailed || mailMs == nil {
		return nil
	}
	return job.Add(tx, job.Key{Kind: job.Digest}, a.MailAt.Add(b.Gather))
}

// Renew is Raise for something that has happened again: it opens the alert
// afresh, even if the owner dismissed it last time.
func (b Board) Renew(tx *db.Tx, a Alert) error {
	if err := tx.Exec(`UPDATE alerts SET state = 'resolved' WHERE id = ?`, a.ID()); err != nil {
		return db.Wrap(err, "renew alert %s", a.ID())
	}
	return b.Raise(tx, a)
}

// Resolve closes an alert whose cause is gone. It is then not mailed.
func Resolve(tx *db.Tx, id ID) error {
	err := tx.Exec(`UPDATE alerts SET state = 'resolved', mail_ms = NULL WHERE id = ? AND state = 'open'`, id)
	return db.Wrap(err, "resolve alert %s", id)
}

// End is Resolve for a cause that can come back. It undoes a dismissal too, so
// that the owner hears of the next time.
func End(tx *db.Tx, id ID) error {
	err := tx.Exec(`UPDATE alerts SET state = 'resolved', mail_ms = NULL WHERE id = ? AND state <> 'resolved'`, id)
	return db.Wrap(err, "end alert %s", id)
}

// ResolveJob closes the alerts about a job.
func ResolveJob(tx *db.Tx, key job.Key) error {
	if err := Resolve(tx, Failing.For(key.String())); err != nil {
		return err
	}
	return Resolve(tx, Dead.For(key.String()))
}

// ResolveJobs closes the alerts about all jobs of a kind.
func ResolveJobs(tx *db.Tx, kind job.Kind) error {
	err := tx.Exec(`UPDATE alerts SET state = 'resolved', mail_ms = NULL
		WHERE state = 'open' AND kind IN (?, ?) AND about GLOB ? || '-*'`, Dead, Failing, kind)
	return db.Wrap(err, "resolve the alerts about %s jobs", kind)
}

// Dismiss hides an alert at the owner's wish, and reports whether it was open.
func Dismiss(tx *db.Tx, id ID) (bool, error) {
	n, err := tx.Change(`UPDATE alerts SET state = 'dismissed', mail_ms = NULL WHERE id = ? AND state = 'open'`, id)
	return n > 0, db.Wrap(err, "dismiss alert %s", id)
}

// Move gives one sale's alerts to another.
func Move(tx *db.Tx, from, to int64) error {
	err := tx.Exec(`UPDATE alerts SET sale = ? WHERE sale = ?`, to, from)
	return db.Wrap(err, "move the alerts of sale %d", from)
}

// Blank replaces the text of an alert, if there is one with this ID.
func Blank(tx *db.Tx, id ID, replacement string) error {
	err := tx.Exec(`UPDATE alerts SET text = ? WHERE id = ?`, replacement, id)
	return db.Wrap(err, "blank alert %s", id)
}
