package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// feeFacts is what is known of Stripe's fees for a sale. Package fees reads them from Stripe.
type feeFacts struct {
	Transactions []stripe.Transaction `json:"transactions,omitzero"` // oldest first

	// GivenUp is the time of the latest entry for which Stripe turned out to have no balance transaction.
	GivenUp stripe.Time `json:"given_up,omitzero"`
}

func (f feeFacts) merge(other feeFacts) feeFacts {
	all := slices.Concat(f.Transactions, other.Transactions)
	slices.SortFunc(all, func(a, b stripe.Transaction) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.ID, b.ID))
	})
	all = slices.CompactFunc(all, func(a, b stripe.Transaction) bool { return a.ID == b.ID })
	return feeFacts{Transactions: all, GivenUp: max(f.GivenUp, other.GivenUp)}
}

// incomingAt returns when Stripe booked the money that a charge brought in or a
// failed refund brought back, or zero. It dates what an import has no event for.
func (f feeFacts) incomingAt(source stripe.ID) stripe.Time {
	for _, t := range f.Transactions {
		if t.Source == source && t.Amount.Amount > 0 {
			return t.Created
		}
	}
	return 0
}

// fees returns a movement for each fee, and marks the movements whose fee is still
// unknown. An object's first balance transaction is for its first movement, and so on.
func (s *sale) fees(moves []*movement) (fees []*movement) {
	unpaired := slices.Clone(moves)
	for _, t := range s.Fees.Transactions {
		at := t.Created
		if i := slices.IndexFunc(unpaired, func(m *movement) bool { return m.Source == t.Source }); i >= 0 {
			// Stripe can book a bank debit while it is still pending.
			at = max(at, unpaired[i].At)
			unpaired = slices.Delete(unpaired, i, i+1)
		}
		if t.Fee != 0 {
			id := EntryID(fmt.Sprintf("%s%s.%s.%s", entryPrefix, s.entryKey(), FeeEntry, t.ID))
			fee := Entry{ID: id, Kind: FeeEntry, Total: t.Amount.Currency.Of(-t.Fee), At: at, Source: t.ID}
			fees = append(fees, &movement{Entry: fee})
		}
	}
	for _, m := range unpaired {
		if m.At > s.Fees.GivenUp {
			m.feeSince = m.since
		}
	}
	return fees
}

// MissingFee is an entry whose balance transaction has not been read.
type MissingFee struct {
	Sale   int64
	Source stripe.ID
	Since  stripe.Time // the earliest that Stripe can have booked it
	At     stripe.Time // of the entry
}

// MissingFees returns up to limit missing fees in the order of Since, from those
// that follow one. The zero MissingFee gives the first.
func MissingFees(q db.Querier, after MissingFee, limit int) ([]MissingFee, error) {
	missing, err := db.All(q, func(m *MissingFee) []any { return []any{&m.Sale, &m.Source, &m.Since, &m.At} },
		`SELECT sale, source, fee_since, at FROM entries WHERE (fee_since, sale) > (?, ?) AND fee_since > 0
		ORDER BY fee_since, sale LIMIT ?`, after.Since, after.Sale, limit)
	return missing, db.Wrap(err, "list the entries whose fee is unknown")
}

// AddTransaction takes in a balance transaction. It does nothing unless that is of a sale with a missing fee.
func (l *Ledger) AddTransaction(tx *db.Tx, t stripe.Transaction) error {
	seq, err := db.Value[int64](tx,
		`SELECT sale FROM sale_ids JOIN entries USING (sale) WHERE sale_ids.id = ? AND +fee_since > 0 LIMIT 1`, t.Source)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	} else if err != nil {
		return fmt.Errorf("find the sale of %s: %w", t.Source, err)
	}
	return l.addFeeFacts(tx, seq, feeFacts{Transactions: []stripe.Transaction{t}})
}

// GiveUpFee records that Stripe has no balance transaction for an entry, so that it is not looked for again.
func (l *Ledger) GiveUpFee(tx *db.Tx, m MissingFee) error {
	seq, err := Surviving(tx, m.Sale)
	if err != nil {
		return err
	}
	return l.addFeeFacts(tx, seq, feeFacts{GivenUp: m.At})
}

// addFeeFacts changes nothing that anyone is told of, so it derives only the entries and paid_at afresh.
func (l *Ledger) addFeeFacts(tx *db.Tx, seq int64, facts feeFacts) error {
	s, err := loadSale(tx, seq)
	if err != nil {
		return err
	}
	paidAt := s.paidAt()
	s.Fees = s.Fees.merge(facts)
	if err := tx.Exec(`UPDATE sales SET facts = ? WHERE seq = ?`, db.JSON{V: s}, seq); err != nil {
		return fmt.Errorf("save the fees of sale %d: %w", seq, err)
	}
	if s.paidAt() != paidAt {
		err := tx.Exec(`UPDATE orders SET details = json_set(details, '$.paid_at', ?)
			WHERE sale = ? AND details ->> 'paid_at' IS NOT NULL`, s.paidAt(), seq)
		if err != nil {
			return fmt.Errorf("date the order of sale %d: %w", seq, err)
		}
	}
	return replaceEntries(tx, seq, s.entries(l.Installed))
}
