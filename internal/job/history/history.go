// Package history keeps what happened along the way, for the owner's timeline:
// each attempt at a job, each repeated delivery and each action taken by hand.
package history

import (
	"time"

	"paidonce/internal/db"
)

// Topic says what an entry's subject is the seq of: a job's kind, or Sale.
type Topic string

// Sale is the topic of entries about an order as a whole.
const Sale Topic = "sale"

// Kind is what happened.
type Kind string

// The kinds of entry.
const (
	Failed Kind = "failed" // an attempt failed
	Sent   Kind = "sent"   // a callback or mail was accepted
	Repeat Kind = "repeat" // Stripe delivered an event again
	Action Kind = "action" // the owner did something
)

// Entry is one thing that happened. Its text is plain words with no secret and
// no buyer's details.
type Entry struct {
	At   time.Time
	Kind Kind
	Text string
}

// Add records an entry.
func Add(tx *db.Tx, topic Topic, subject int64, kind Kind, text string) error {
	err := tx.Exec(`INSERT INTO history (at_ms, topic, subject, kind, text) VALUES (?, ?, ?, ?, ?)`,
		tx.Now.UnixMilli(), topic, subject, kind, text)
	return db.Wrap(err, "add to the history of %s %d", topic, subject)
}

// Move gives one subject's entries to another.
func Move(tx *db.Tx, topic Topic, from, to int64) error {
	err := tx.Exec(`UPDATE history SET subject = ? WHERE topic = ? AND subject = ?`, to, topic, from)
	return db.Wrap(err, "move the history of %s %d", topic, from)
}

// Blank replaces the text of one entry.
func Blank(tx *db.Tx, seq int64, replacement string) error {
	err := tx.Exec(`UPDATE history SET text = ? WHERE seq = ?`, replacement, seq)
	return db.Wrap(err, "blank history entry %d", seq)
}

// BlankFailures replaces the text of a subject's failed attempts.
func BlankFailures(tx *db.Tx, topic Topic, subject int64, replacement string) error {
	err := tx.Exec(`UPDATE history SET text = ? WHERE topic = ? AND subject = ? AND kind = ?`, replacement, topic, subject, Failed)
	return db.Wrap(err, "blank the failures of %s %d", topic, subject)
}

// Prune deletes an entry, unless it is an action of the owner's or its job is
// unfinished.
func Prune(tx *db.Tx, seq int64) error {
	err := tx.Exec(`DELETE FROM history WHERE seq = ? AND `+PrunableSQL, seq)
	return db.Wrap(err, "prune history entry %d", seq)
}

// PrunableSQL is true of the rows of the history table that Prune deletes.
const PrunableSQL = `history.kind <> 'action'
	AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.kind = history.topic AND jobs.subject = history.subject)`

// Of returns the latest entries about one subject, up to db.MaxLimit, oldest first.
func Of(q db.Querier, topic Topic, subject int64) ([]Entry, error) {
	return db.All(q, func(e *Entry) []any { return []any{db.Time(&e.At), &e.Kind, &e.Text} },
		`SELECT at_ms, kind, text FROM (
			SELECT * FROM history WHERE topic = ? AND subject = ? ORDER BY seq DESC LIMIT ?
		) ORDER BY seq`, topic, subject, db.MaxLimit)
}
