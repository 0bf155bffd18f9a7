package credit

// A refund of credits that were spent leaves their lot in debt. The buyer's other
// lots repay it at once, so that credits which are owed cannot expire instead. If
// the debt turns out not to be one, because a spend is reversed or the refund
// fails, each of those lots gets back what it paid.

import (
	"slices"

	"paidonce/internal/db"
)

// A share is an amount of one lot.
type share struct {
	lot    int64
	amount Amount
}

func shareFields(s *share) []any { return []any{&s.lot, &s.amount} }

// settle repays what debts it can in each balance that a lot is part of.
func settle(tx *db.Tx, l Lot) error {
	for _, buyer := range Each(l.Buyer) {
		b, err := balanceOf(tx, buyer, l.Unit, tx.Now)
		if err != nil {
			return err
		}
		if err := repayDebts(tx, b.Lots); err != nil {
			return err
		}
	}
	return nil
}

// repayDebts moves credits to those of a balance's lots that are in debt. It leaves the balance as it is.
func repayDebts(tx *db.Tx, lots []Lot) error {
	for i := range lots {
		debtor := &lots[i]
		for j := 0; j < len(lots) && debtor.Remaining < 0; j++ {
			payer := &lots[j]
			part := min(-debtor.Remaining, payer.Available(tx.Now))
			if part == 0 {
				continue
			}
			err := tx.Exec(`INSERT INTO repayments (debtor, payer, amount) VALUES (?, ?, ?)`, debtor.Seq, payer.Seq, part)
			if err != nil {
				return db.Wrap(err, "repay the debt of lot %d", debtor.Seq)
			}
			if err := payer.add(tx, -part, debtor.spentAs); err != nil {
				return err
			}
			if err := debtor.add(tx, part, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// giveBack adds to a lot, which passes on what it can to the lots that repaid its debt, the latest first.
func giveBack(tx *db.Tx, s share) (Lot, error) {
	l, err := lotAt(tx, s.lot)
	if err != nil {
		return Lot{}, err
	}
	type repayment struct {
		seq int64
		share
	}
	repayments, err := db.All(tx, func(r *repayment) []any { return []any{&r.seq, &r.lot, &r.amount} },
		`SELECT seq, payer, amount FROM repayments WHERE debtor = ? AND amount > 0 ORDER BY seq`, l.Seq)
	if err != nil {
		return Lot{}, db.Wrap(err, "read who repaid lot %d", l.Seq)
	}
	var onward []share
	for _, r := range slices.Backward(repayments) {
		part := min(r.amount, l.Remaining+s.amount)
		if part <= 0 {
			break
		}
		if err := tx.Exec(`UPDATE repayments SET amount = amount - ? WHERE seq = ?`, part, r.seq); err != nil {
			return Lot{}, db.Wrap(err, "undo repayment %d", r.seq)
		}
		s.amount -= part
		onward = append(onward, share{r.lot, part})
	}
	if err := l.add(tx, s.amount, 0); err != nil {
		return Lot{}, err
	}
	for _, next := range onward {
		if _, err := giveBack(tx, next); err != nil {
			return Lot{}, err
		}
	}
	return l, nil
}
