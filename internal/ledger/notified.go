package ledger

import (
	"cmp"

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
