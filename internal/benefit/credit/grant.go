package credit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/stripe"
)

// Grant makes a sale's lots match what its order now gives. It is the ledger's hook.
func (a Accounts) Grant(tx *db.Tx, g ledger.Grant) error {
	stored, err := OfSale(tx, g.Sale)
	if err != nil {
		return err
	}
	if g.Erased && slices.ContainsFunc(stored, func(l Lot) bool { return !l.erased }) {
		if err := eraseSale(tx, stored); err != nil {
			return err
		}
	}

	// A lot that the order no longer gives stays, with nothing in it, because spends may have drawn on it.
	wanted := slices.Clone(stored)
	for i := range wanted {
		wanted[i].Amount, wanted[i].Frozen = 0, false
	}
	for _, credit := range g.Benefits.Credits {
		i := slices.IndexFunc(wanted, func(l Lot) bool { return l.price == credit.Price && l.Unit == credit.Unit })
		if i < 0 {
			i = len(wanted)
			created := cmp.Or(g.Order.PaidAt, g.Order.Created)
			wanted = append(wanted, Lot{Sale: g.Sale, Unit: credit.Unit, Created: created, price: credit.Price})
		}
		l := &wanted[i]
		l.Granted, l.Amount, l.ExpiresAt = credit.Granted, credit.Amount, credit.ExpiresAt
		l.Frozen = credit.Status == ledger.BenefitFrozen
	}
	for i := range wanted {
		if g.Order != nil {
			wanted[i].Order, wanted[i].Buyer = g.Order.ID, BuyerOf(g.Order)
		}
		wanted[i].erased = g.Erased
	}

	// New lots come first, so that one which takes another's place never lets the balance run out.
	for _, l := range wanted[len(stored):] {
		if _, err := insertLot(tx, l, nil); err != nil {
			return err
		}
	}
	for i, before := range stored {
		if wanted[i] == before {
			continue
		}
		if err := a.revise(tx, wanted[i], g.Quiet); err != nil {
			return err
		}
	}
	return nil
}

// Move gives one sale's lots to another.
func Move(tx *db.Tx, from, to int64) error {
	err := tx.Exec(`UPDATE lots SET sale = ? WHERE sale = ? AND sale <> 0`, to, from)
	return db.Wrap(err, "move the lots of sale %d", from)
}

// insertLot adds a lot, and returns its seq. gift is the request of one that the owner gives.
func insertLot(tx *db.Tx, l Lot, gift *Request) (int64, error) {
	var reference, digest any
	if gift != nil {
		reference, digest = gift.key(), gift.Digest()
	}
	l.Remaining = l.Amount
	seq, err := tx.Insert(`INSERT INTO lots (sale, order_id, price, unit, granted, amount, remaining, frozen, expires_at,
			open_until, watched, created, customer, email_key, client_reference_id, note, reference, digest, erased)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		l.Sale, l.Order, l.price, l.Unit, l.Granted, l.Amount, l.Remaining, l.Frozen, l.ExpiresAt,
		l.openUntil(), l.willExpire(tx.Now), l.Created,
		db.Null(l.Buyer.Customer), db.Null(l.Buyer.Email), db.Null(l.Buyer.ClientReferenceID), l.Note, reference, digest, l.erased)
	if err != nil {
		return 0, db.Wrap(err, "add a lot")
	}
	if err := settle(tx, l); err != nil {
		return 0, err
	}
	return seq, scheduleExpiry(tx, l)
}

// revise changes a stored lot to match another, apart from what has been spent of it. Unless quiet is
// set, it tells the app if that ends the buyer's balance.
func (a Accounts) revise(tx *db.Tx, l Lot, quiet bool) error {
	before, err := lotAt(tx, l.Seq)
	if err != nil {
		return err
	}
	had, err := bestBalance(tx, l, tx.Now)
	if err != nil {
		return err
	}
	l.Remaining = before.Remaining
	revision, err := db.Value[int64](tx, `UPDATE lots SET order_id = ?, granted = ?, amount = ?, frozen = ?, expires_at = ?,
			open_until = ?, watched = ?, customer = ?, email_key = ?, client_reference_id = ?, revision = revision + 1
		WHERE seq = ? RETURNING revision`,
		l.Order, l.Granted, l.Amount, l.Frozen, l.ExpiresAt, l.openUntil(), l.willExpire(tx.Now),
		db.Null(l.Buyer.Customer), db.Null(l.Buyer.Email), db.Null(l.Buyer.ClientReferenceID), l.Seq)
	if err != nil {
		return db.Wrap(err, "revise lot %d", l.Seq)
	}
	if _, err := giveBack(tx, share{l.Seq, l.Amount - before.Amount}); err != nil {
		return err
	}
	if err := settle(tx, l); err != nil {
		return err
	}
	if err := scheduleExpiry(tx, l); err != nil {
		return err
	}
	if quiet || had <= 0 {
		return nil
	}
	cause := byTakingBack
	if l.Frozen {
		cause = byFreeze
	}
	return a.tellIfDepleted(tx, l, cause, fmt.Sprint(revision))
}

// Gift is a lot that the owner gave by hand.
type Gift struct {
	Lot
	Repeat bool // the request had been carried out before
}

// Give adds a lot that no order paid for. It belongs to the identifiers in the request, and to no others.
// A repeat of the request adds nothing. A refusal is an *Error.
func (a Accounts) Give(tx *db.Tx, r Request, expiresAt stripe.Time) (Gift, error) {
	r, err := r.checked()
	if err != nil {
		return Gift{}, err
	}
	earlier, err := db.Maybe(db.One(tx, func(found *[2]int64) []any { return []any{&found[0], &found[1]} },
		`SELECT seq, digest FROM lots WHERE reference = ?`, r.key()))
	if err != nil {
		return Gift{}, db.Wrap(err, "look for an earlier gift")
	}
	if earlier != nil {
		if earlier[1] != r.Digest() {
			return Gift{}, r.conflict()
		}
		l, err := lotAt(tx, earlier[0])
		return Gift{l, true}, err
	}
	l := Lot{
		Unit:      r.Unit,
		Granted:   r.Amount,
		Amount:    r.Amount,
		ExpiresAt: expiresAt,
		Created:   stripe.Time(tx.Now.Unix()),
		Buyer:     r.Buyer(),
		Note:      r.Note,
	}
	l.Seq, err = insertLot(tx, l, &r)
	return Gift{Lot: l}, err
}

// TakeBack ends a lot that the owner gave, as a refund ends an order's. It returns db.ErrNotFound for any other lot.
func (a Accounts) TakeBack(tx *db.Tx, seq int64) (Gift, error) {
	l, err := lotAt(tx, seq)
	switch {
	case err != nil:
		return Gift{}, err
	case l.Sale != 0:
		return Gift{}, db.ErrNotFound
	case l.Amount == 0:
		return Gift{l, true}, nil
	}
	l.Amount = 0
	return Gift{Lot: l}, a.revise(tx, l, false)
}

// Used reports whether a spend or a gift has a reference.
func Used(q db.Querier, reference string) (bool, error) {
	used, err := db.Value[bool](q, `SELECT EXISTS (SELECT 1 FROM spends WHERE reference = ?1)
		OR EXISTS (SELECT 1 FROM lots WHERE reference = ?1)`, Request{Reference: reference}.key())
	return used, db.Wrap(err, "look for a reference")
}

func (l Lot) willExpire(now time.Time) bool { return l.ExpiresAt != 0 && !l.Expired(now) }
