package ledger

import (
	"cmp"

	"paidonce/internal/db"
	"paidonce/internal/stripe"
)

// A bill is what a subscription needs to know of one of its invoices. There is one for an
// invoice that is no order too, such as one that Stripe voided because collection is paused.
type bill struct {
	subscription stripe.ID
	created      stripe.Time
	periodEnd    stripe.Time
	covers       coverage
	unpaid       Denial // why it gives no access, if it gives none
	email, name  stripe.Text
}

// coverage is what a bill pays for.
type coverage string

const (
	coversPeriod coverage = "period"
	coversUpdate coverage = "update" // the period that a change of plan began, if that change took effect
	coversExtra  coverage = "extra"  // a proration, or use beyond a threshold
)

// bill returns the bill of a sale that belongs to a subscription, or nil. o is the sale's order, or nil.
func (s *sale) bill(o *Order) *bill {
	b := &bill{subscription: cmp.Or(s.Links().Begins, s.continues()), covers: coversPeriod}
	if b.subscription == "" {
		return nil
	}
	b.created = s.principal().Created
	if o != nil {
		b.unpaid = periodDenial(o)
	}
	i := s.invoice()
	if i == nil {
		return b
	}
	b.periodEnd, b.email, b.name = i.PeriodEnd, i.Buyer.Email, i.Buyer.Name
	switch {
	case i.Proration || i.Reason == "subscription_threshold" || i.Reason == "manual":
		b.covers = coversExtra
	case i.Reason == "subscription_update":
		b.covers = coversUpdate
	}
	if b.unpaid == "" && i.Attempts == 0 && (i.Status == stripe.Void || i.Status == stripe.Uncollectible) {
		b.unpaid = CollectionPaused
	}
	return b
}

// saveBill writes the bill of a subscription's later invoice. The first is read from the sale itself.
func (c *change) saveBill() error {
	b, seq := c.after.bill, c.sale.seq
	if b == nil {
		return nil
	}
	if err := c.tx.Exec(`DELETE FROM bills WHERE sale = ?`, seq); err != nil || c.sale.continues() == "" {
		return db.Wrap(err, "delete the bill of sale %d", seq)
	}
	err := c.tx.Exec(`INSERT INTO bills (sale, subscription, created, period_end, covers, unpaid, email, name)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		seq, b.subscription, b.created, b.periodEnd, b.covers, db.Null(b.unpaid), db.Null(b.email), db.Null(b.name))
	return db.Wrap(err, "save the bill of sale %d", seq)
}

// unlink deletes what ties a sale to others, when it is joined to another sale.
func unlink(tx *db.Tx, s *sale) error {
	if s.continues() != "" {
		if err := tx.Exec(`DELETE FROM bills WHERE sale = ?`, s.seq); err != nil {
			return db.Wrap(err, "delete the bill of sale %d", s.seq)
		}
	}
	return deleteDependencies(tx, s.seq, s.Context.Dependencies)
}

// newestBills ends a query of a subscription's bills, leaving one sale out.
const newestBills = ` AND subscription = ?1 AND sale <> ?2 ORDER BY created DESC, period_end DESC, sale DESC LIMIT 1`

// latestPeriodBill returns the newest bill for a whole period of the sale's subscription, or nil. An update
// pays for the period only if it took effect: Stripe voids a declined upgrade and keeps the old plan.
func (c *change) latestPeriodBill(state *stripe.Subscription) (*bill, error) {
	b, err := db.Maybe(db.One(c.tx, func(b *bill) []any { return []any{&b.created, &b.periodEnd, db.Text(&b.unpaid)} },
		`SELECT created, period_end, unpaid FROM bills
		WHERE (covers = 'period' OR covers = 'update' AND period_end = ?3)`+newestBills,
		state.ID, c.sale.seq, state.PeriodEnd))
	if b != nil || err != nil {
		return b, db.Wrap(err, "read the latest bill of %s", state.ID)
	}
	return c.sale.bill(c.sale.order()), nil
}

// billedContacts returns the newest email and the newest name on a subscription's later invoices.
func billedContacts(q db.Querier, subscription stripe.ID, firstSale int64) ([]contact, error) {
	contacts, err := db.All(q, contactFields,
		`SELECT * FROM (SELECT created, email, NULL FROM bills WHERE email IS NOT NULL`+newestBills+`)
		UNION ALL SELECT * FROM (SELECT created, NULL, name FROM bills WHERE name IS NOT NULL`+newestBills+`)`,
		subscription, firstSale)
	return contacts, db.Wrap(err, "read who was billed for %s", subscription)
}
