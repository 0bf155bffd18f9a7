package stripe

// invoicePaymentWire is an invoice payment. From basil on, it is the only
// object that says which payment is for which invoice.
type invoicePaymentWire struct {
	commonWire
	AmountPaid int64 `json:"amount_paid"`
	IsDefault  bool  `json:"is_default"`

	StatusTransitions transitionsWire `json:"status_transitions"`

	Invoice ref[*invoiceWire] `json:"invoice"`
	Payment struct {
		PaymentIntent ref[*intentWire] `json:"payment_intent"`
		Charge        ref[*chargeWire] `json:"charge"`
	} `json:"payment"`
}

func (w *invoicePaymentWire) read(r reading) *Object {
	p := &InvoicePayment{Object: r.object(&w.commonWire, w.AmountPaid), Default: w.IsDefault}
	p.When.Paid = w.StatusTransitions.PaidAt
	p.Links.Intent = w.Payment.PaymentIntent.follow(r)
	p.Links.Charge = w.Payment.Charge.follow(r)
	p.Links.Invoice = w.Invoice.follow(r)
	return put(&r.into.Payments, p)
}
