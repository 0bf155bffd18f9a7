package ledger

import (
	"errors"
	"fmt"

	"paidonce/internal/db"
	"paidonce/internal/job/history"
)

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

// decide applies one of the owner's decisions to a sale. The decision returns
// its line for the timeline, or "" if there is nothing to do.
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
