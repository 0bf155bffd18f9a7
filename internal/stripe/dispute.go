package stripe

// disputeWire is a dispute.
type disputeWire struct {
	commonWire
	Amount          int64 `json:"amount"`
	Reason          Text  `json:"reason"`
	EvidenceDetails struct {
		DueBy Time `json:"due_by"`
	} `json:"evidence_details"`

	PaymentIntent ref[*intentWire] `json:"payment_intent"`
	Charge        ref[*chargeWire] `json:"charge"`
}

func (w *disputeWire) read(r reading) *Object {
	d := &Dispute{
		Object: r.object(&w.commonWire, w.Amount),
		Reason: w.Reason,
		DueBy:  w.EvidenceDetails.DueBy,
	}
	d.Links.Intent = w.PaymentIntent.follow(r)
	d.Links.Charge = w.Charge.follow(r)
	return put(&r.into.Disputes, d)
}
