package stripesim

import (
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
)

// Closed reports whether the dispute is over.
func (d DisputeStatus) Closed() bool { return d == Won || d == Lost || d == WarningClosed }

// HoldsFunds reports whether the money has left the shop, which rules out a refund.
func (d DisputeStatus) HoldsFunds() bool {
	return d != Won && !strings.HasPrefix(string(d), "warning_")
}

type dispute struct {
	header
	Amount             int64           `json:"amount"`
	Charge             ref             `json:"charge"`
	Currency           string          `json:"currency"`
	EvidenceDetails    evidenceDetails `json:"evidence_details"`
	IsChargeRefundable bool            `json:"is_charge_refundable"`
	Metadata           Metadata        `json:"metadata"`
	PaymentIntent      ref             `json:"payment_intent"`
	Reason             string          `json:"reason"`
	Status             DisputeStatus   `json:"status"`

	intent *paymentIntent
}

type evidenceDetails struct {
	DueBy       int64 `json:"due_by"`
	HasEvidence bool  `json:"has_evidence"`
	PastDue     bool  `json:"past_due"`
}

func (d *dispute) render(v view) any {
	out := *d
	out.Charge, out.PaymentIntent = link(v, "charge", d.intent.charge), link(v, "payment_intent", d.intent)
	out.IsChargeRefundable = !d.Status.HoldsFunds()
	return &out
}

func (d *dispute) result() Result {
	r := d.intent.result()
	r.Dispute = d.ID
	return r
}

func (pi *paymentIntent) chargedBack() bool {
	return slices.ContainsFunc(pi.disputes, func(d *dispute) bool { return d.Status.HoldsFunds() })
}

// Dispute opens a chargeback for the whole of a payment, with evidence due in a week.
func (s *Stripe) Dispute(paymentIntentID string) Result {
	return s.openDispute(paymentIntentID, NeedsResponse)
}

// Inquiry opens a dispute that withdraws no money.
func (s *Stripe) Inquiry(paymentIntentID string) Result {
	return s.openDispute(paymentIntentID, WarningNeedsResponse)
}

// UpdateDispute moves an open dispute on. Won, Lost and WarningClosed close it.
func (s *Stripe) UpdateDispute(disputeID string, status DisputeStatus) Result {
	return s.act(func() Result {
		d := get[*dispute](s, disputeID)
		was := d.Status
		require(!was.Closed(), "%s is %s", d.ID, was)
		if status.Closed() {
			d.Status = status
			s.emit("charge.dispute.closed", d)
		} else {
			s.update("charge.dispute.updated", d, func() {
				d.Status, d.EvidenceDetails.HasEvidence = status, status == UnderReview || status == WarningUnderReview
			})
		}
		s.moveDisputedFunds(d, was.HoldsFunds())
		return d.result()
	})
}

func (s *Stripe) openDispute(paymentIntentID string, status DisputeStatus) Result {
	return s.act(func() Result {
		pi := get[*paymentIntent](s, paymentIntentID)
		pi.requireStatus("succeeded")
		pi.charge.Disputed = true
		d := store(s, &dispute{
			header: s.newHeader("du", "dispute"), Amount: pi.AmountReceived, Currency: pi.Currency,
			EvidenceDetails: evidenceDetails{DueBy: s.now() + 7*day}, Reason: "fraudulent", Status: status, intent: pi,
		}, &s.disputes, &pi.disputes)
		s.emit("charge.dispute.created", d)
		s.moveDisputedFunds(d, false)
		return d.result()
	})
}

func (s *Stripe) moveDisputedFunds(d *dispute, held bool) {
	switch holds := d.Status.HoldsFunds(); {
	case holds && !held:
		s.emit("charge.dispute.funds_withdrawn", d)
	case held && !holds:
		s.emit("charge.dispute.funds_reinstated", d)
	}
}
