package stripe

import "cmp"

// chargeWire is a charge.
type chargeWire struct {
	commonWire
	Paid           bool   `json:"paid"`
	Captured       *bool  `json:"captured"`
	Disputed       bool   `json:"disputed"`
	Amount         int64  `json:"amount"`
	AmountCaptured *int64 `json:"amount_captured"`
	AmountRefunded int64  `json:"amount_refunded"`

	PaymentIntent ref[*intentWire]  `json:"payment_intent"`
	Invoice       ref[*invoiceWire] `json:"invoice"` // before basil
	Refunds       list[refundWire]  `json:"refunds"` // from 2022-11-15, only if expanded

	BalanceTransaction transactionWire `json:"balance_transaction"`

	ReceiptEmail   Text        `json:"receipt_email"`
	BillingDetails contactWire `json:"billing_details"`
	Shipping       *Shipping   `json:"shipping"`
}

func (w *chargeWire) read(r reading) *Object {
	if !w.succeeded() {
		return nil
	}
	c := &Charge{
		Object:   r.object(&w.commonWire, w.Amount),
		Captured: w.amountCaptured(),
		Refunded: w.AmountRefunded,
		Disputed: w.Disputed,

		Transaction: Transaction(w.BalanceTransaction),
	}

	c.Links.Charge = c.ID
	c.Links.Intent = w.PaymentIntent.follow(r)
	c.Links.Invoice = w.Invoice.follow(r)
	for refund := range w.Refunds.all {
		refund.Charge = ref[*chargeWire]{id: c.ID}
		r.add(refund)
	}

	c.Buyer.Email = cmp.Or(w.ReceiptEmail, w.BillingDetails.Email)
	c.Buyer.Name = w.BillingDetails.Name
	c.Billing = w.BillingDetails.billing()
	c.Shipping = firstShipping(w.Shipping)
	return put(&r.into.Charges, c)
}

// succeeded reports whether the charge went through. A payload that leaves out
// the status is taken to be of one that did.
func (w *chargeWire) succeeded() bool {
	return w.Status == Succeeded || w.Status == "" || w.Paid
}

// amountCaptured returns how much of the charge was captured. That is all of
// it, unless the payload says otherwise.
func (w *chargeWire) amountCaptured() int64 {
	if w.Captured != nil && !*w.Captured {
		return 0
	}
	if w.AmountCaptured != nil {
		return *w.AmountCaptured
	}
	return w.Amount
}
