package ledger

import (
	"cmp"
	"slices"
	"time"

	"paidonce/internal/db"
	"paidonce/internal/outbox"
	"paidonce/internal/stripe"
)

// notified is what the shop's app and the buyer have been told of a sale. Each
// change owes them the difference between this and the facts.
type notified struct {
	PaidAs   OrderID      `json:"paid_as,omitzero"` // the ID under which it had order.paid
	Known    knownDetails `json:"known,omitzero"`
	Failed   bool         `json:"failed,omitzero"`
	Refunded int64        `json:"refunded,omitzero"`
	Screened bool         `json:"screened,omitzero"` // order.paid came from rules that tell sources apart

	// These are of the subscription.
	Announced announcement `json:"announced,omitzero"`
	Terms     stripe.Terms `json:"terms,omitzero"`    // what earlier versions kept in place of Announced
	Imported  bool         `json:"imported,omitzero"` // it came from an import, which told nobody

	Receipt      bool  `json:"receipt,omitzero"`
	RefundNotice int64 `json:"refund_notice,omitzero"` // the refunded total that the buyer knows of
}

func (n notified) merge(other notified) notified {
	return notified{
		PaidAs:       cmp.Or(n.PaidAs, other.PaidAs),
		Known:        n.Known | other.Known,
		Failed:       n.Failed || other.Failed,
		Screened:     n.Screened || other.Screened,
		Refunded:     max(n.Refunded, other.Refunded),
		Announced:    cmp.Or(n.Announced, other.Announced),
		Terms:        cmp.Or(n.Terms, other.Terms),
		Imported:     n.Imported || other.Imported,
		Receipt:      n.Receipt || other.Receipt,
		RefundNotice: max(n.RefundNotice, other.RefundNotice),
	}
}

// knownDetails has one bit for each detail of an order that owes an
// order.updated if it becomes known after order.paid.
type knownDetails uint8

func knownDetailsOf(o *Order) (known knownDetails) {
	for bit, has := range []bool{o.Email != "", o.Customer != "", o.ClientReferenceID != "", o.Reference != "", o.Shipping != nil} {
		if has {
			known |= 1 << bit
		}
	}
	priced := orZero(o.AmountTax) != 0 || orZero(o.AmountDiscount) != 0 || orZero(o.AmountShipping) != 0
	if priced || len(o.CustomFields) > 0 || len(o.TaxIDs) > 0 {
		known |= knownParticulars
	}
	if slices.ContainsFunc(o.Items, func(item stripe.Item) bool { return item.Plan != stripe.Text(item.Price) }) {
		known |= knownPlan
	}
	return known
}

// knownParticulars is the bit for an order's tax, discount, shipping cost, custom
// fields and tax IDs. They come together, with its session or its invoice.
const knownParticulars knownDetails = 1 << 5

// skipOldParticulars takes the particulars of an order that was fulfilled before
// they were read as told already, so that an upgrade sends no order.updated for them.
func (c *change) skipOldParticulars(o *Order) {
	wasUnknown := c.before.order != nil && c.before.order.AmountSubtotal == nil
	if o.Fulfilled && (c.rebuilding || wasUnknown) {
		c.sale.Notified.Known |= knownDetailsOf(o) & knownParticulars
	}
}

// knownPlan is the bit for an item's lookup key. Without a Stripe key, an invoice can arrive before anything shows that.
const knownPlan knownDetails = 1 << 6

// followPlan deals with an order that had order.paid before its plan was known. The app is told only while an
// event can still be late, so that giving an old price a lookup key does not stir up every order that it ever had.
func (c *change) followPlan(o *Order) error {
	const stripeRetries = 3 * 24 * time.Hour
	notified := &c.sale.Notified
	if !o.Fulfilled || notified.Known&knownPlan != 0 || knownDetailsOf(o)&knownPlan == 0 {
		return nil
	}
	paid, err := db.Maybe(outbox.GetMessage(c.tx, outbox.MessageID(outbox.OrderPaid, string(o.ID.stripeID()))))
	if err != nil {
		return db.Wrap(err, "read the order.paid of %s", o.ID)
	}
	recent := paid != nil && c.tx.Now.Sub(paid.Timestamp) < stripeRetries
	switch {
	case !recent || c.sale.fulfilledUnscreened() || c.telling == tellNobody:
		notified.Known |= knownPlan
	case c.telling == tellChanges:
		c.oweForPayment(o)
	}
	return nil
}
