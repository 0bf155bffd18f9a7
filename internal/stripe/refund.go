package stripe

// refundWire is a refund.
type refundWire struct {
	commonWire
	Amount int64 `json:"amount"`

	PaymentIntent ref[*intentWire] `json:"payment_intent"`
	Charge        ref[*chargeWire] `json:"charge"`
}

func (w *refundWire) read(r reading) *Object {
	refund := &Refund{Object: r.object(&w.commonWire, w.Amount)}
	// The ledger uses a refund's creation time to tell whether a charge's refunded
	// amount already includes it. The event's time could give the wrong answer, so
	// a missing creation time stays zero.
	refund.Created = w.Created
	refund.Links.Intent = w.PaymentIntent.follow(r)
	refund.Links.Charge = w.Charge.follow(r)
	return put(&r.into.Refunds, refund)
}
