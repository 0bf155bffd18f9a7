package stripesim

import (
	"cmp"
	"slices"
	"strings"
)

// DisputeStatus is the state of a chargeback or, if it begins with "warning_", of an inquiry.
type DisputeStatus string

// The statuses of disputes.
const (
	NeedsResponse        DisputeStatus = "needs_response"
	UnderReview          DisputeStatus = "under_review"
	Won                  DisputeStatus = "won"
	Lost                 DisputeStatus = "lost"
	WarningNeedsResponse DisputeStatus = "warning_needs_response"
	WarningUnderReview   DisputeStatus = "warning_under_review"
	WarningClosed        DisputeStatus = "warning_closed"
	Prevented            DisputeStatus = "prevented"
)

// Closed reports whether the dispute is over.
func (d DisputeStatus) Closed() bool {
	return d == Won || d == Lost || d == WarningClosed || d == Prevented
}

// HoldsFunds reports whether the money has left the shop, which rules out a refund.
func (d DisputeStatus) HoldsFunds() bool {
	return d != Won && d != Prevented && !strings.HasPrefix(string(d), "warning_")
}

// Prevention is how a dispute was kept from becoming a chargeback.
type Prevention int

// The preventions. Stripe does not document whether a resolved dispute has a Refund, so both are played.
const (
	Blocked          Prevention = iota // The bank dropped it, and the shop keeps the money.
	Resolved                           // The buyer got the money back, and only the dispute shows it.
	ResolvedByRefund                   // The buyer got the money back, and a Refund shows it too.
)

type dispute struct {
	header
	Amount               int64           `json:"amount"`
	BalanceTransactions  []ref           `json:"balance_transactions"`
	Charge               ref             `json:"charge"`
	Currency             string          `json:"currency"`
	EvidenceDetails      evidenceDetails `json:"evidence_details"`
	IsChargeRefundable   bool            `json:"is_charge_refundable"`
	Metadata             Metadata        `json:"metadata"`
	PaymentIntent        ref             `json:"payment_intent"`
	PaymentMethodDetails disputedMethod  `json:"payment_method_details"`
	Reason               string          `json:"reason"`
	Status               DisputeStatus   `json:"status"`

	intent       *paymentIntent
	transactions []*balanceTransaction
}

type disputedMethod struct {
	Card disputedCard `json:"card"`
	Type string       `json:"type"`
}

type disputedCard struct {
	Brand    string `json:"brand"`
	CaseType string `json:"case_type"`
}

type evidenceDetails struct {
	DueBy       int64 `json:"due_by"`
	HasEvidence bool  `json:"has_evidence"`
	PastDue     bool  `json:"past_due"`
}

func (d *dispute) render(v view) any {
	out := *d
	out.Charge, out.PaymentIntent = link(v, "charge", d.intent.charge), link(v, "payment_intent", d.intent)
	out.IsChargeRefundable = !d.tookFunds()
	for _, t := range d.transactions {
		out.BalanceTransactions = append(out.BalanceTransactions, ref{t.render(v.into("balance_transactions"))})
	}
	return &out
}

func (d *dispute) result() Result {
	r := d.intent.result()
	r.Dispute = d.ID
	return r
}

func (d *dispute) tookFunds() bool {
	return d.Status.HoldsFunds() || d.PaymentMethodDetails.Card.CaseType == "resolution"
}

func (pi *paymentIntent) chargedBack() bool {
	return slices.ContainsFunc(pi.disputes, (*dispute).tookFunds)
}

// Dispute opens a chargeback for the whole of a payment, with evidence due in a week.
func (s *Stripe) Dispute(paymentIntentID string) Result { return s.DisputePart(paymentIntentID, 0) }

// DisputePart is Dispute for an amount of the payment.
func (s *Stripe) DisputePart(paymentIntentID string, amount int64) Result {
	return s.act(func() Result {
		d := s.newDispute(get[*paymentIntent](s, paymentIntentID), NeedsResponse, "chargeback")
		d.Amount = cmp.Or(amount, d.Amount)
		s.withdraw(d)
		s.announceDispute(d)
		s.emit("charge.dispute.funds_withdrawn", d)
		return d.result()
	})
}

// Inquiry opens a dispute that withdraws no money.
func (s *Stripe) Inquiry(paymentIntentID string) Result {
	return s.act(func() Result {
		d := s.newDispute(get[*paymentIntent](s, paymentIntentID), WarningNeedsResponse, "inquiry")
		s.announceDispute(d)
		return d.result()
	})
}

// PreventDispute makes a dispute that is over as soon as the shop hears of it.
func (s *Stripe) PreventDispute(paymentIntentID string, how Prevention) Result {
	return s.act(func() Result {
		pi := get[*paymentIntent](s, paymentIntentID)
		var repaid *refund
		if how == ResolvedByRefund {
			var err *apiError
			repaid, err = s.createRefund(pi, refund{Status: "succeeded"})
			require(err == nil, "%v", err)
		}
		caseType := "resolution"
		if how == Blocked {
			caseType = "block"
		}
		d := s.newDispute(pi, Prevented, caseType)
		d.EvidenceDetails.DueBy = 0
		if how == Resolved {
			s.withdraw(d)
		}
		s.announceDispute(d)
		s.emit("charge.dispute.closed", d)
		r := d.result()
		r.Refund = idOf(repaid)
		return r
	})
}

// UpdateDispute moves an open dispute on. Won, Lost and WarningClosed close it.
func (s *Stripe) UpdateDispute(disputeID string, status DisputeStatus) Result {
	return s.act(func() Result {
		d := get[*dispute](s, disputeID)
		require(!d.Status.Closed(), "%s is %s", d.ID, d.Status)
		withdraws := status.HoldsFunds() && !d.Status.HoldsFunds()
		reinstates := d.Status.HoldsFunds() && !status.HoldsFunds()
		change := func() {
			d.Status = status
			if withdraws {
				d.PaymentMethodDetails.Card.CaseType = "chargeback"
				s.withdraw(d)
			}
			if reinstates {
				d.transactions = append(d.transactions, s.moveMoney(d.intent, d, "dispute_reversal", d.Amount, s.now()))
			}
		}
		if status.Closed() {
			change()
			s.emit("charge.dispute.closed", d)
		} else {
			s.update("charge.dispute.updated", d, func() {
				change()
				d.EvidenceDetails.HasEvidence = status == UnderReview || status == WarningUnderReview
			})
		}
		if withdraws {
			s.emit("charge.dispute.funds_withdrawn", d)
		}
		if reinstates {
			s.emit("charge.dispute.funds_reinstated", d)
		}
		return d.result()
	})
}

func (s *Stripe) newDispute(pi *paymentIntent, status DisputeStatus, caseType string) *dispute {
	pi.requireStatus("succeeded")
	pi.charge.Disputed = true
	return store(s, &dispute{
		header: s.newHeader("du", "dispute"), Amount: pi.AmountReceived, Currency: pi.Currency,
		EvidenceDetails: evidenceDetails{DueBy: s.now() + 7*day}, Reason: "fraudulent", Status: status, intent: pi,
		PaymentMethodDetails: disputedMethod{Card: disputedCard{Brand: "visa", CaseType: caseType}, Type: "card"},
	}, &s.disputes, &pi.disputes)
}

func (s *Stripe) announceDispute(d *dispute) {
	s.emit("charge.dispute.created", d)
	s.reviewFraudWarnings(d.intent)
}

func (s *Stripe) withdraw(d *dispute) {
	d.transactions = append(d.transactions, s.moveMoney(d.intent, d, "dispute", -d.Amount, s.now()))
}
