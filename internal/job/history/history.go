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
	return tx.Exec(`INSERT INTO history (at_ms, topic, subject, kind, text) VALUES (?, ?, ?, ?, ?)`,
		tx.Now.UnixMilli(), topic, subject, kind, text)
}

// Of returns the latest entries about one subject, up to db.MaxLimit, oldest first.
func Of(q db.Querier, topic Topic, subject int64) ([]Entry, error) {
	return db.All(q, func(e *Entry) []any { return []any{db.Time(&e.At), &e.Kind, &e.Text} },
		`SELECT at_ms, kind, text FROM (
			SELECT * FROM history WHERE topic = ? AND subject = ? ORDER BY seq DESC LIMIT ?
		) ORDER BY seq`, topic, subject, db.MaxLimit)
}
