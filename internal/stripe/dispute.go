package stripe

import (
	"cmp"
	"slices"
)

// disputeWire is a dispute.
type disputeWire struct {
	commonWire
	Amount          int64 `json:"amount"`
	Reason          Text  `json:"reason"`
	EvidenceDetails struct {
		DueBy Time `json:"due_by"`
	} `json:"evidence_details"`
	PaymentMethodDetails struct {
		Card struct {
			CaseType Text `json:"case_type"`
		} `json:"card"`
	} `json:"payment_method_details"`
	BalanceTransactions []transactionWire `json:"balance_transactions"`

	PaymentIntent ref[*intentWire] `json:"payment_intent"`
	Charge        ref[*chargeWire] `json:"charge"`
}

func (w *disputeWire) read(r reading) *Object {
	d := &Dispute{
		Object: r.object(&w.commonWire, w.Amount),
		Reason: w.Reason,
		DueBy:  w.EvidenceDetails.DueBy,

		CaseType: w.PaymentMethodDetails.Card.CaseType,
	}
	for _, t := range w.BalanceTransactions {
		d.Transactions = append(d.Transactions, Transaction(t))
		if t.Amount.Amount < 0 {
			d.When.Withdrawn = earliest(d.When.Withdrawn, t.Created)
		} else if t.Amount.Amount > 0 {
			d.When.Reinstated = earliest(d.When.Reinstated, t.Created)
		}
	}
	slices.SortFunc(d.Transactions, func(a, b Transaction) int {
		return cmp.Or(cmp.Compare(a.Created, b.Created), cmp.Compare(a.Amount.Amount, b.Amount.Amount))
	})
	d.Links.Intent = w.PaymentIntent.follow(r)
	d.Links.Charge = w.Charge.follow(r)
	return put(&r.into.Disputes, d)
}
