// Package credit keeps buyers' credits. Each order line that gives some is a
// lot, whose size the ledger derives. Spends draw on lots, and exist only here.
//
// A lot goes by its own order's customer, email and client_reference_id, and
// nothing links one of those to another. So someone who types a stranger's
// address at a checkout can add to the stranger's balance, and never reach it.
package credit

import (
	"cmp"
	"math"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/ledger"
	"paidonce/internal/ledger/declaration"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// Accounts changes credits.
type Accounts struct {
	Outbox outbox.Outbox
}

// Amount and Unit are as they are declared.
type (
	Amount = declaration.Amount
	Unit   = declaration.Unit
)

// Lot is credits that came together: from one line of an order, or from the owner's hand. Its JSON is the public API.
type Lot struct {
	Order     ledger.OrderID `json:"order"` // empty if the owner gave it
	Unit      Unit           `json:"unit"`
	Granted   Amount         `json:"amount_granted"`
	Amount    Amount         `json:"amount"`    // after refunds
	Remaining Amount         `json:"remaining"` // negative if more was spent than a refund left
	Frozen    bool           `json:"frozen"`
	ExpiresAt stripe.Time    `json:"expires_at"`
	Created   stripe.Time    `json:"created"`

	Seq   int64        `json:"-"`
	Sale  int64        `json:"-"`
	Buyer ledger.Party `json:"-"`
	Note  string       `json:"-"`

	price   stripe.ID
	spentAs identifiers
	erased  bool
}

const selectLots = `SELECT order_id, unit, granted, amount, remaining, frozen, expires_at, created,
	seq, sale, customer, email_key, client_reference_id, note, price, spent_as, erased FROM lots`

func lotFields(l *Lot) []any {
	return []any{&l.Order, &l.Unit, &l.Granted, &l.Amount, &l.Remaining, &l.Frozen, &l.ExpiresAt, &l.Created,
		&l.Seq, &l.Sale, db.Text(&l.Buyer.Customer), db.Text(&l.Buyer.Email), db.Text(&l.Buyer.ClientReferenceID),
		&l.Note, &l.price, &l.spentAs, &l.erased}
}

func lotAt(q db.Querier, seq int64) (Lot, error) {
	l, err := db.One(q, lotFields, selectLots+` WHERE seq = ?`, seq)
	return l, db.Wrap(err, "read lot %d", seq)
}

// OfSale returns the lots that a sale's order gave.
func OfSale(q db.Querier, sale int64) ([]Lot, error) {
	lots, err := db.All(q, lotFields, selectLots+` WHERE sale = ? AND sale <> 0 ORDER BY seq`, sale)
	return lots, db.Wrap(err, "read the lots of sale %d", sale)
}

// Expired reports whether the lot has reached its end.
func (l Lot) Expired(now time.Time) bool { return l.ExpiresAt != 0 && int64(l.ExpiresAt) <= now.Unix() }

// Available returns how much of the lot can be spent.
func (l Lot) Available(now time.Time) Amount {
	if l.Frozen || l.Expired(now) {
		return 0
	}
	return max(l.Remaining, 0)
}

const never = math.MaxInt64

// openUntil is when the lot stops counting. A balance reads only the lots that are open, so it stays quick as they add up.
func (l Lot) openUntil() int64 {
	switch {
	case l.Remaining == 0:
		return 0
	case l.Remaining < 0:
		return never
	}
	return cmp.Or(int64(l.ExpiresAt), never)
}

// add changes what remains of a lot, and records by which identifiers it has been spent.
func (l *Lot) add(tx *db.Tx, amount Amount, spentAs identifiers) error {
	wasOpenUntil := l.openUntil()
	l.Remaining += amount
	l.spentAs |= spentAs
	// Most spends leave open_until as it is, and naming it would rewrite the indexes all the same.
	err := tx.Exec(`UPDATE lots SET remaining = ?, spent_as = ? WHERE seq = ?`, int64(l.Remaining), int64(l.spentAs), l.Seq)
	if err == nil && l.openUntil() != wasOpenUntil {
		err = tx.Exec(`UPDATE lots SET open_until = ? WHERE seq = ?`, l.openUntil(), l.Seq)
	}
	return db.Wrap(err, "change what remains of lot %d", l.Seq)
}

// Balance is what a buyer can spend of one unit. Its JSON is the public API.
type Balance struct {
	Unit    Unit   `json:"unit"`
	Balance Amount `json:"balance"`
	Lots    []Lot  `json:"lots"` // that have something left or owed, in the order in which they are spent
}

// Balances returns a buyer's balance in each unit that they have ever had.
func Balances(q db.Querier, buyer ledger.Party, now time.Time) ([]Balance, error) {
	where, err := lotsOf(buyer)
	if err != nil {
		return nil, err
	}
	units, err := db.All(q, db.Self[Unit], `SELECT DISTINCT unit FROM lots`+where.String()+` ORDER BY unit`, where.Args...)
	if err != nil {
		return nil, db.Wrap(err, "list the buyer's units")
	}
	balances := make([]Balance, len(units))
	for i, unit := range units {
		if balances[i], err = balanceOf(q, buyer, unit, now); err != nil {
			return nil, err
		}
	}
	return balances, nil
}

func balanceOf(q db.Querier, buyer ledger.Party, unit Unit, now time.Time) (Balance, error) {
	where, err := lotsOf(buyer)
	if err != nil {
		return Balance{}, err
	}
	where.Add("unit = ? AND open_until > ?", string(unit), now.Unix())
	lots, err := db.All(q, lotFields, selectLots+where.String(), where.Args...)
	if err != nil {
		return Balance{}, db.Wrap(err, "read the buyer's lots")
	}
	slices.SortFunc(lots, func(a, b Lot) int {
		return cmp.Or(cmp.Compare(a.openUntil(), b.openUntil()), cmp.Compare(a.Seq, b.Seq))
	})
	b := Balance{Unit: unit}
	for _, l := range lots {
		if l.Remaining < 0 && !l.isOwedBy(buyer, lots) {
			continue
		}
		b.Lots = append(b.Lots, l)
		b.Balance += l.Available(now) + min(l.Remaining, 0)
	}
	return b, nil
}
