package ledger

import (
	"fmt"

	"paidonce/internal/db"
)

// save writes the sale, and replaces the rows that are derived from it.
func (c *change) save() error {
	isNew := c.sale.seq == 0
	if err := c.saveFacts(); err != nil {
		return fmt.Errorf("save the sale: %w", err)
	}
	if err := c.saveEntries(isNew); err != nil {
		return err
	}
	if err := c.saveLinks(); err != nil {
		return err
	}
	if err := c.saveOtherSale(); err != nil {
		return err
	}
	if err := c.learnHabits(); err != nil {
		return err
	}
	seq := c.sale.seq
	if o := c.after.order; o != nil {
		o.Sale = seq
		if err := insertOrder(c.tx, o); err != nil {
			return fmt.Errorf("save order %s: %w", o.ID, err)
		}
		if err := saveCorrectedEmail(c.tx, o); err != nil {
			return err
		}
		if err := c.saveParcel(o); err != nil {
			return err
		}
	}
	if sub := c.after.subscription; sub != nil {
		if err := insertSubscription(c.tx, seq, sub); err != nil {
			return fmt.Errorf("save subscription %s: %w", sub.ID, err)
		}
	}
	if p := c.after.unmatched; p != nil {
		if err := insertUnmatched(c.tx, seq, p); err != nil {
			return fmt.Errorf("save unmatched payment %s: %w", p.ID, err)
		}
	}
	return nil
}

func (c *change) saveEntries(isNew bool) error {
	entries := c.sale.entries(c.Installed)
	if isNew {
		return insertEntries(c.tx, entries)
	}
	return replaceEntries(c.tx, c.sale.seq, entries)
}

// saveFacts writes the sale's own row and its IDs, and deletes the rows of its view.
func (c *change) saveFacts() (err error) {
	s := c.sale
	if s.seq == 0 {
		if s.seq, err = c.tx.Insert(`INSERT INTO sales (facts) VALUES (?)`, db.JSON{V: s}); err != nil {
			return err
		}
	} else {
		if err := c.tx.Exec(`UPDATE sales SET facts = ? WHERE seq = ?`, db.JSON{V: s}, s.seq); err != nil {
			return err
		}
		if err := deleteView(c.tx, s.seq); err != nil {
			return err
		}
	}
	for _, id := range c.unlisted {
		if err := c.tx.Exec(`INSERT INTO sale_ids (id, sale) VALUES (?, ?)`, string(id), s.seq); err != nil {
			return err
		}
	}
	return nil
}

// deleteDerived deletes every row that was derived from a sale. It does not ask
// the rules which rows those are, because earlier rules may have derived others.
func deleteDerived(tx *db.Tx, seq int64) error {
	if err := deleteEntries(tx, seq); err != nil {
		return err
	}
	return deleteView(tx, seq)
}

// deleteView deletes a sale's derived rows except its entries, which are replaced only when they change.
func deleteView(tx *db.Tx, seq int64) error {
	for _, query := range []string{
		`DELETE FROM orders WHERE sale = ?`,
		`DELETE FROM subscriptions WHERE sale = ?`,
		`DELETE FROM unmatched_payments WHERE sale = ?`,
	} {
		if err := tx.Exec(query, seq); err != nil {
			return err
		}
	}
	return nil
}

func insertOrder(tx *db.Tx, o *Order) error {
	net := o.Net().Amount
	return tx.Exec(`INSERT INTO orders (`+orderColumns+`, net, email_key)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		o.Sale, string(o.ID), string(o.Status), o.Total.Amount, o.AmountRefunded, string(o.Total.Currency),
		o.Livemode, int64(o.Created), o.Fulfilled, db.Null(o.DuplicateOf),
		db.Null(o.PaymentIntent), db.Null(o.CheckoutSession), db.Null(o.Invoice), db.Null(o.Subscription),
		db.Null(o.Customer), db.Null(o.Reference), db.Null(o.ClientReferenceID), db.Null(o.Email), db.Null(o.Name),
		db.JSON{V: &o.Details}, net, db.Null(Fold(o.Email)))
}
