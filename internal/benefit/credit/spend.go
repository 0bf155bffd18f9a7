package credit

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// Spend is credits that were used. Its JSON is the public API.
type Spend struct {
	ID        string      `json:"id"`
	Reference string      `json:"reference"`
	Unit      Unit        `json:"unit"`
	Amount    Amount      `json:"amount"`
	Balance   Amount      `json:"balance"` // just after it, or in the answer to a reversal just after that
	Created   stripe.Time `json:"created"`
	Reversed  stripe.Time `json:"reversed_at,omitzero"`

	Seq    int64  `json:"-"`
	Note   string `json:"-"`
	Repeat bool   `json:"-"` // the request had been carried out before

	digest          int64
	spentAs         identifiers
	reversedBalance Amount
}

// OwnerPrefix begins the references that are made up for the owner's forms and commands.
const OwnerPrefix = "owner_"

// ByOwner reports whether the spend's reference was made up, and so says nothing to a reader.
func (s Spend) ByOwner() bool { return strings.HasPrefix(s.Reference, OwnerPrefix) }

// spendID has a checksum of the reference, because a restored database gives a lost spend's seq to another.
func spendID(seq int64, key string) string {
	return fmt.Sprintf("spend_%d_%08x", seq, crc32.ChecksumIEEE([]byte(key)))
}

func readSpends(q db.Querier, clauses string, args ...any) ([]Spend, error) {
	spends, err := db.All(q, func(s *Spend) []any {
		return []any{&s.Seq, &s.Reference, &s.Unit, &s.Amount, &s.Balance, &s.Created, &s.Note,
			&s.digest, &s.spentAs, &s.Reversed, &s.reversedBalance}
	}, `SELECT seq, reference, unit, amount, balance, created, note, digest, spent_as, reversed_at, reversed_balance
		FROM spends `+clauses, args...)
	for i, s := range spends {
		spends[i].ID = spendID(s.Seq, s.Reference)
	}
	return spends, db.Wrap(err, "read spends")
}

// GetSpend returns a spend, or db.ErrNotFound.
func GetSpend(q db.Querier, id string) (Spend, error) {
	number, _, _ := strings.Cut(strings.TrimPrefix(id, "spend_"), "_")
	seq, _ := strconv.ParseInt(number, 10, 64) // A bad number matches no spend.
	spends, err := readSpends(q, `WHERE seq = ?`, seq)
	if err != nil {
		return Spend{}, err
	}
	if len(spends) == 0 || spends[0].ID != id {
		return Spend{}, db.ErrNotFound
	}
	return spends[0], nil
}

// Spend takes all of an amount from a buyer's balance, or nothing. A repeat of a request that was
// carried out gets the first answer. A refusal is an *Error, and leaves the reference unused.
func (a Accounts) Spend(tx *db.Tx, r Request) (Spend, error) {
	r, err := r.checked()
	if err != nil {
		return Spend{}, err
	}
	buyer := r.Buyer()
	b, err := balanceOf(tx, buyer, r.Unit, tx.Now)
	if err != nil {
		return Spend{}, err
	}
	if b.Balance < r.Amount {
		return firstAnswer(tx, r, refuse(Insufficient, "The balance is %s, which is less than %s.", r.Unit.Of(b.Balance), r.Amount))
	}

	s := Spend{
		Reference: r.Reference,
		Unit:      r.Unit,
		Amount:    r.Amount,
		Balance:   b.Balance - r.Amount,
		Created:   stripe.Time(tx.Now.Unix()),
		spentAs:   identifiersOf(buyer),
	}
	s.Seq, err = tx.Insert(`INSERT INTO spends (reference, digest, unit, amount, balance, created, note, spent_as)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		r.key(), r.Digest(), string(s.Unit), int64(s.Amount), int64(s.Balance), int64(s.Created), r.Note, int64(s.spentAs))
	if err != nil {
		return Spend{}, db.Wrap(err, "record a spend")
	}
	if s.Seq == 0 {
		return firstAnswer(tx, r, r.conflict())
	}
	s.ID = spendID(s.Seq, r.key())
	if err := repayDebts(tx, b.Lots); err != nil {
		return Spend{}, err
	}
	last, err := draw(tx, s, b.Lots)
	if err != nil || s.Balance > 0 {
		return s, err
	}
	return s, a.tellDepleted(tx, last, buyer, depletion{Cause: bySpend, Spend: stripe.Text(s.ID)}, s.ID)
}

// firstAnswer returns the spend that has a request's reference, or else the given error.
func firstAnswer(q db.Querier, r Request, otherwise error) (Spend, error) {
	spends, err := readSpends(q, `WHERE reference = ?`, r.key())
	switch {
	case err != nil:
		return Spend{}, err
	case len(spends) == 0:
		return Spend{}, otherwise
	case spends[0].digest != r.Digest():
		return Spend{}, r.conflict()
	}
	s := spends[0]
	s.Reference, s.Reversed, s.Repeat = r.Reference, 0, true
	return s, nil
}

// draw takes a spend from lots in turn, and returns the last that it drew on.
func draw(tx *db.Tx, s Spend, lots []Lot) (Lot, error) {
	wanted := s.Amount
	for _, l := range lots {
		part := min(wanted, l.Available(tx.Now))
		if part == 0 {
			continue
		}
		if err := tx.Exec(`INSERT INTO draws (lot, spend, amount) VALUES (?, ?, ?)`, l.Seq, s.Seq, int64(part)); err != nil {
			return Lot{}, db.Wrap(err, "draw on lot %d", l.Seq)
		}
		if err := l.add(tx, -part, s.spentAs); err != nil {
			return Lot{}, err
		}
		wanted -= part
		if wanted == 0 {
			return l, nil
		}
	}
	return Lot{}, fmt.Errorf("the lots are %s short of the balance that they add up to", wanted)
}

// Reverse gives a spend back to the lots that it came from, once. It returns db.ErrNotFound for an unknown ID.
func (a Accounts) Reverse(tx *db.Tx, id string) (Spend, error) {
	s, err := GetSpend(tx, id)
	if err != nil {
		return Spend{}, err
	}
	if s.Reversed != 0 {
		s.Balance, s.Repeat = s.reversedBalance, true
		return s, nil
	}
	draws, err := db.All(tx, shareFields, `SELECT lot, amount FROM draws WHERE spend = ? ORDER BY lot`, s.Seq)
	if err != nil {
		return Spend{}, db.Wrap(err, "read what %s drew on", id)
	}
	var l Lot
	for _, d := range draws {
		if l, err = giveBack(tx, d); err != nil {
			return Spend{}, err
		}
	}
	if err := settle(tx, l); err != nil {
		return Spend{}, err
	}
	if buyer := s.spentAs.only(l.Buyer); identifiersOf(buyer) != 0 { // an erasure may have taken the address
		b, err := balanceOf(tx, buyer, s.Unit, tx.Now)
		if err != nil {
			return Spend{}, err
		}
		s.reversedBalance = b.Balance
	}
	s.Balance, s.Reversed = s.reversedBalance, stripe.Time(tx.Now.Unix())
	err = tx.Exec(`UPDATE spends SET reversed_at = ?, reversed_balance = ? WHERE seq = ?`, s.Reversed, s.Balance, s.Seq)
	return s, db.Wrap(err, "reverse %s", id)
}
