package stripe

import "slices"

// refundWire is a refund.
type refundWire struct {
	commonWire
	Amount int64 `json:"amount"`
	Reason Text  `json:"reason"`

	BalanceTransaction        transactionWire `json:"balance_transaction"`
	FailureBalanceTransaction transactionWire `json:"failure_balance_transaction"`

	PaymentIntent ref[*intentWire] `json:"payment_intent"`
	Charge        ref[*chargeWire] `json:"charge"`
}

func (w *refundWire) read(r reading) *Object {
	refund := &Refund{
		Object:      r.object(&w.commonWire, w.Amount),
		Reason:      w.Reason,
		Transaction: Transaction(w.BalanceTransaction),
		Reversal:    Transaction(w.FailureBalanceTransaction),
	}
	refund.When.Undone = refund.Reversal.Created
	// The ledger uses a refund's creation time to tell whether a charge's refunded
	// amount already includes it. The event's time could give the wrong answer, so
	// a missing creation time stays zero.
	refund.Created = w.Created
	refund.Links.Intent = w.PaymentIntent.follow(r)
	refund.Links.Charge = w.Charge.follow(r)
	return put(&r.into.Refunds, refund)
}

// longestAuthorisation is how long a card's authorisation can wait to be captured, with a day to spare.
const longestAuthorisation Time = 31 * 24 * 60 * 60

// MatchesRemainder reports whether the refund is for exactly the part of its charge
// that was not captured, and was made when the charge could have been captured.
func (r *Refund) MatchesRemainder(charges []*Charge) bool {
	return slices.ContainsFunc(charges, func(c *Charge) bool {
		remainder := c.Total.Amount - c.Captured
		return c.ID == r.Links.Charge && c.Captured > 0 && remainder > 0 &&
			r.Total.Amount == remainder && r.Created <= c.Created+longestAuthorisation
	})
}
