package ledger

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"paidonce/internal/db"
	"paidonce/internal/job/history"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// gather loads the sale that some objects belong to, or begins a new one. If
// they tie several sales together, those become one. own is a sale that is known
// to be among them, or nil.
func (c *change) gather(objects *stripe.Objects, own *sale) error {
	var sales []*sale
	if own != nil {
		sales = append(sales, own)
	}
	for _, id := range objects.IDs() {
		seq, err := SaleOf(c.tx, id)
		if errors.Is(err, db.ErrNotFound) {
			c.unlisted = append(c.unlisted, id)
			continue
		} else if err != nil {
			return db.Wrap(err, "find the sale of %s", id)
		}
		if slices.ContainsFunc(sales, func(s *sale) bool { return s.seq == seq }) {
			continue
		}
		s, err := loadSale(c.tx, seq)
		if err != nil {
			return err
		}
		if !sharesOnlyCharge(objects.Links(), s, id) {
			sales = append(sales, s)
		}
	}
	if len(sales) == 0 {
		c.sale = new(sale)
		return nil
	}

	// The sale that remains is the one that the shop's app knows most about, or else the oldest.
	slices.SortFunc(sales, func(a, b *sale) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(a.seq, b.seq))
	})
	c.sale, c.before = sales[0], sales[0].view()
	for _, other := range sales[1:] {
		if err := c.join(other); err != nil {
			return fmt.Errorf("join sale %d to sale %d: %w", other.seq, c.sale.seq, err)
		}
	}
	return nil
}

// sharesOnlyCharge reports whether a sale was found by a charge's ID although it
// has another PaymentIntent. Hand-written test events often all use one charge,
// and that must not make them one order.
func sharesOnlyCharge(links stripe.Links, s *sale, foundBy stripe.ID) bool {
	return foundBy == links.Charge && links.Intent != "" && s.Intent() != "" && s.Intent() != links.Intent
}

func (s *sale) weight() int64 { return when(s.Notified.PaidAs != "", 2) + when(s.isOrder(), 1) }

// join makes another sale part of this one, with all that refers to it.
func (c *change) join(other *sale) error {
	if err := deleteDerived(c.tx, other.seq); err != nil {
		return err
	}
	if !other.ours() {
		if err := deleteOtherSale(c.tx, other.seq); err != nil {
			return err
		}
	}
	for _, id := range other.IDs() {
		if err := c.tx.Exec(`UPDATE sale_ids SET sale = ? WHERE id = ? AND sale = ?`, c.sale.seq, id, other.seq); err != nil {
			return err
		}
	}
	// The emptied row stays, so that its seq is never given to another sale.
	if err := c.tx.Exec(`UPDATE sales SET facts = json_object('joined', ?) WHERE seq = ?`, c.sale.seq, other.seq); err != nil {
		return err
	}
	c.sale.absorb(other)
	if err := history.Move(c.tx, history.Sale, other.seq, c.sale.seq); err != nil {
		return err
	}
	if err := outbox.Move(c.tx, other.seq, c.sale.seq); err != nil {
		return err
	}
	return c.Joined(c.tx, other.seq, c.sale.seq)
}
