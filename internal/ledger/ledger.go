// Package ledger turns the states of Stripe's objects into orders,
// subscriptions and the messages that they owe.
//
// Objects that name one another are kept together as a sale. Every change
// merges new states into the sale and derives the rest afresh. To read the
// rules, see events.go (which events count), rules.go (orders and their
// status), messages.go (who is told what) and alerts.go (what the owner sees).
package ledger

import (
	"errors"
	"fmt"

	"paidonce/internal/db"
	"paidonce/internal/job/history"
	"paidonce/internal/outbox"
	"paidonce/internal/outbox/alert"
	"paidonce/internal/stripe"
)

// Ledger changes sales.
type Ledger struct {
	Outbox    outbox.Outbox
	Alerts    alert.Board
	Installed stripe.Time // nobody is told of what happened before this

	// Joined is called when two sales turn out to be one, so that packages
	// which keep rows about a sale can move them to the one that remains.
	Joined func(tx *db.Tx, from, to int64) error
}

func (l *Ledger) sinceInstall(t stripe.Time) bool { return t > l.Installed }

// Update is new states of the objects of one sale.
type Update struct {
	Objects  *stripe.Objects // at least one
	Livemode bool
	Event    *stripe.Event // nil for a re-read or an import
	Import   bool          // record the state and tell nobody
}

// Result is what an update did.
type Result struct {
	Sale    int64
	Outcome string // in plain words
	Erased  bool   // the buyer was erased, so the event's payload must not keep their details
}

// Apply takes in an update. A state older than the stored one is dropped.
func (l *Ledger) Apply(tx *db.Tx, u Update) (Result, error) {
	c := &change{Ledger: l, tx: tx, event: u.Event, silent: u.Import}
	unlisted, err := c.gather(u.Objects)
	if err != nil {
		return Result{}, err
	}
	known := c.sale.buyer().Email
	c.sale.Merge(u.Objects)
	if err := c.checkErased(known); err != nil {
		return Result{}, err
	}
	c.sale.Livemode = u.Livemode
	if u.Event != nil {
		c.sale.Heard = c.sale.Heard.and(heardFrom(u.Event))
	}
	if err := c.commit(); err != nil {
		return Result{}, err
	}
	return Result{c.sale.seq, c.outcome(), c.sale.Owner.Erased}, listIDs(tx, c.sale.seq, unlisted)
}

// view is what a sale shows to the outside. Each part may be nil.
type view struct {
	order        *Order
	subscription *Subscription
	unmatched    *UnmatchedPayment
}

func (s *sale) view() view { return view{s.order(), s.subscription(), s.unmatched()} }

// commit derives what the sale now is and owes, and writes all of it.
func (c *change) commit() error {
	s, isNew := c.sale, c.sale.seq == 0
	if s.Owner.Erased {
		s.forget()
		if err := forgetMessages(c.tx, s.seq); err != nil {
			return err
		}
	}
	if err := c.checkDuplicate(); err != nil {
		return err
	}
	c.after = s.view()
	if c.after.order != nil && !c.silent {
		c.owe(c.after.order)
	}
	subscriptionChanged := c.oweSubscription()

	if err := c.save(); err != nil {
		return err
	}
	if err := c.post(); err != nil {
		return err
	}
	if subscriptionChanged {
		if err := c.tellSubscription(); err != nil {
			return err
		}
	}
	return c.alertOwner(isNew)
}

// checkDuplicate marks an order that is paid although another with its
// reference has had order.paid. An order that has had its own is checked only
// when its reference first shows, so the earlier of the two is never marked.
func (c *change) checkDuplicate() error {
	s, reference := c.sale, c.sale.reference()
	checked := s.Told.PaidAs != "" && c.before.order != nil && c.before.order.Reference == reference
	if reference == "" || s.DuplicateOf != "" || checked || !s.settled() {
		return nil
	}
	earlier, err := db.All(c.tx, db.Self[OrderID],
		`SELECT id FROM orders WHERE reference = ? AND fulfilled AND sale <> ? ORDER BY created LIMIT 1`, string(reference), s.seq)
	if len(earlier) > 0 {
		s.DuplicateOf = earlier[0]
	}
	return err
}

// ErrNotApplicable reports that a sale is not in the state that an action needs.
var ErrNotApplicable = errors.New("not applicable")

// Adopt makes an order of an unmatched payment and fulfils it. It does nothing
// if the sale has an order.
func (l *Ledger) Adopt(tx *db.Tx, seq int64) error {
	return l.decide(tx, seq, func(s *sale, v view) (string, error) {
		if v.order != nil {
			return "", nil
		} else if v.unmatched == nil {
			return "", fmt.Errorf("%w: no money has come in for this", ErrNotApplicable)
		}
		s.Owner.Adopted = true
		return "The owner made an order of this unmatched payment.", nil
	})
}

// Fulfil gives order.paid to a duplicate, or to a paid order that has had none.
// It does nothing to a paid order that has.
func (l *Ledger) Fulfil(tx *db.Tx, seq int64) error {
	return l.decide(tx, seq, func(s *sale, v view) (string, error) {
		if v.order == nil || v.order.Status != Paid && v.order.Status != Duplicate {
			return "", fmt.Errorf("%w: only a paid or duplicate order can be fulfilled", ErrNotApplicable)
		} else if v.order.Status == Paid && v.order.Fulfilled {
			return "", nil
		}
		s.Owner.Fulfil = true
		return "The owner chose to fulfil this order.", nil
	})
}

// Erase removes the buyer's details from a sale, its order, its subscription
// and its messages, now and whenever Stripe sends them again.
func (l *Ledger) Erase(tx *db.Tx, seq int64) error {
	return l.decide(tx, seq, func(s *sale, _ view) (string, error) {
		if s.Owner.Erased {
			return "", nil
		}
		s.Owner.Erased = true
		return "The buyer's details were erased.", nil
	})
}

// decide applies a decision of the owner's, which returns its line for the
// timeline, or "" if there is nothing to do.
func (l *Ledger) decide(tx *db.Tx, seq int64, decision func(*sale, view) (string, error)) error {
	s, err := loadSale(tx, seq)
	if err != nil {
		return err
	}
	c := &change{Ledger: l, tx: tx, sale: s, before: s.view()}
	wasErased := s.Owner.Erased
	note, err := decision(s, c.before)
	if note == "" || err != nil {
		return err
	}
	c.silent = s.Owner.Erased != wasErased
	if err := c.commit(); err != nil {
		return err
	}
	return history.Add(tx, history.Sale, seq, history.Action, note)
}
