package stripe

import "cmp"

// creditNoteWire is a credit note.
type creditNoteWire struct {
	commonWire
	Invoice  ref[*invoiceWire] `json:"invoice"`
	Number   Text              `json:"number"`
	Memo     Text              `json:"memo"`
	Reason   Text              `json:"reason"`
	VoidedAt Time              `json:"voided_at"`

	Amount            int64         `json:"amount"`
	Total             int64         `json:"total"`
	Type              string        `json:"type"`
	PrePaymentAmount  int64         `json:"pre_payment_amount"`  // from basil
	PostPaymentAmount int64         `json:"post_payment_amount"` // from basil
	TaxAmounts        []portionWire `json:"tax_amounts"`         // before basil
	TotalTaxes        []portionWire `json:"total_taxes"`         // from basil

	OutOfBandAmount int64 `json:"out_of_band_amount"`
	Refund          ID    `json:"refund"` // before basil
	Refunds         []struct {
		Refund ID    `json:"refund"`
		Amount int64 `json:"amount_refunded"`
	} `json:"refunds"` // from basil
}

func (w *creditNoteWire) read(r reading) *Object {
	total := cmp.Or(w.Amount, w.Total, w.PrePaymentAmount+max(w.PostPaymentAmount, w.OutOfBandAmount))
	n := &CreditNote{
		Object:        r.object(&w.commonWire, total),
		Number:        w.Number,
		Reason:        w.Reason,
		BeforePayment: w.PrePaymentAmount,
		OutOfBand:     w.OutOfBandAmount,
	}
	n.Links.Invoice = w.Invoice.follow(r)
	n.Description = w.Memo
	n.When.Undone = w.VoidedAt
	n.Tax, _ = taxesOf(w.TotalTaxes, w.TaxAmounts)
	if w.Type == "pre_payment" {
		n.BeforePayment = n.Total.Amount
	}
	n.AfterPayment = n.Total.Amount - n.BeforePayment

	// No field says how much went to the customer's balance. It is what the other ways leave.
	rest := n.AfterPayment - n.OutOfBand
	for _, refund := range w.Refunds {
		n.Refunds = append(n.Refunds, CreditRefund(refund))
		rest -= refund.Amount
	}
	if len(n.Refunds) == 0 && w.Refund != "" {
		// Before basil the refund's share is not given either, so it is taken to be all the rest.
		n.Refunds = []CreditRefund{{Refund: w.Refund, Amount: rest}}
		rest = 0
	}
	n.ToBalance = max(rest, 0)
	return put(&r.into.CreditNotes, n)
}
