// Package ledger turns the states of Stripe's objects into orders,
// subscriptions and the messages that they owe.
//
// Objects that name one another are kept together as a sale. Every change
// merges new states into the sale and derives the rest afresh. To read the
// rules, see events.go (which events count), rules.go (orders and their
// status), movements.go (money entries), benefits.go (what an order gives),
// messages.go (who is told what) and
// alerts.go (what the owner sees).
package ledger

import (
	"time"

	"paidonce/internal/db"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// Ledger changes sales.
type Ledger struct {
	Outbox    outbox.Outbox
	Alerts    alert.Board
	Installed stripe.Time   // nobody is told of what happened before this
	Started   stripe.Time   // when this process started
	Grace     time.Duration // how long a past_due subscription keeps its access
	Ignore    []string      // the products, prices and Payment Links of other apps
	Pages     *Pages        // may be nil, and messages then carry no url

	// Joined is called when two sales turn out to be one, so that packages
	// which keep rows about a sale can move them to the one that remains.
	Joined func(tx *db.Tx, from, to int64) error

	// Granted is called after each change of a sale that gives something, or has just ceased to.
	Granted func(tx *db.Tx, g Grant) error
}

func (l *Ledger) sinceInstall(t stripe.Time) bool { return t > l.Installed }

// Update is new states of the objects of one sale.
type Update struct {
	Objects  *stripe.Objects // at least one, which may be a price, product or customer with no sale
	Livemode bool
	Event    *stripe.Event // nil for a re-read or an import
	Import   bool          // record the states and tell nobody
}

// Result is what an update did.
type Result struct {
	Sale    int64  // 0 if the objects belong to no sale
	Outcome string // in plain words
	Erased  bool   // the buyer was erased, so the event's payload must not keep their details
}

// Apply takes in an update. A state older than the stored one is dropped.
func (l *Ledger) Apply(tx *db.Tx, u Update) (Result, error) {
	if len(u.Objects.All()) == 0 {
		t := tellChanges
		if u.Import {
			t = tellLater
		}
		return l.rememberAlone(tx, t, u.seen()...)
	}
	c := &change{Ledger: l, tx: tx, event: u.Event, silent: u.Import}
	if err := c.gather(u.Objects, nil); err != nil {
		return Result{}, err
	}
	c.sale.Livemode = u.Livemode
	if u.Event != nil {
		c.sale.EventsSeen = c.sale.EventsSeen.merge(seenIn(u.Event))
		c.sale.noteRefundedTotals(u.Event)
	}
	return c.merge(u.Objects, u.seen()...)
}

// seen returns the update's objects, after those of its event if they are others.
func (u Update) seen() []*stripe.Objects {
	if u.Event != nil && u.Objects != &u.Event.Objects {
		return []*stripe.Objects{&u.Event.Objects, u.Objects}
	}
	return []*stripe.Objects{u.Objects}
}
