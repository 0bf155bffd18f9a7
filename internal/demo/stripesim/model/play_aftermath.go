package model

import (
	"fmt"

	"paidonce/internal/demo/stripesim"
)

// aftermath plays the refunds, credit notes and disputes of a payment.
func (p *player) aftermath(s *sale) {
	if !s.collected() {
		return
	}
	if p.oneIn(12) {
		p.did("warn of fraud", p.stripe.WarnOfFraud(s.PaymentIntent))
	}
	if p.oneIn(12) {
		p.preventDispute(s)
		return
	}
	for range pick(p, 0, 0, 0, 1, 1, 2, 3) {
		switch {
		case p.oneIn(3):
			p.dispute(s)
		case s.wholeRefunded() || s.chargedBack():
		case s.Invoice != "" && p.oneIn(2):
			p.credit(s)
		default:
			p.refund(s)
		}
	}
}

// refunded records that the latest action gave an amount back through Stripe.
func (p *player) refunded(s *sale, amount int64) {
	s.refunds++
	s.AmountRefunded += amount
	s.move(RefundEntry, -amount, p.actedAt)
}

// credit repays some of a paid invoice by credit note, in each of the ways that one can.
func (p *player) credit(s *sale) {
	remaining := s.Amount - s.AmountRefunded
	amount := pick(p, remaining, (remaining+1)/2)
	var note stripesim.CreditNote
	switch p.IntN(5) {
	case 0:
		note.Refund = amount
	case 1:
		note.OutOfBand = amount
	case 2:
		note.Refund, note.OutOfBand = amount/2, amount-amount/2
	case 3:
		note.LinkRefund = p.did("refund", p.stripe.Refund(s.PaymentIntent, amount)).Refund
		p.refunded(s, amount)
	case 4:
		note.Balance = amount
	}
	customer := p.did(fmt.Sprintf("credit %+v", note), p.stripe.Credit(s.Invoice, note)).Customer
	if note.Refund > 0 {
		p.refunded(s, note.Refund)
	}
	if outside := note.OutOfBand + note.Balance; outside > 0 {
		s.refunds++
		s.AmountRefunded += outside
		s.moveOutsideStripe(RefundEntry, -outside, p.actedAt)
	}
	if note.Balance > 0 { // The customer's next invoice then costs what the model expects.
		p.did("clear the balance", p.stripe.CreditCustomer(customer, -note.Balance))
	}
}

func (p *player) preventDispute(s *sale) {
	how := pick(p, stripesim.Blocked, stripesim.Resolved, stripesim.ResolvedByRefund)
	p.did(fmt.Sprint("prevent a dispute in way ", how), p.stripe.PreventDispute(s.PaymentIntent, how))
	s.disputes = append(s.disputes, stripesim.Prevented)
	if how != stripesim.Blocked {
		p.refunded(s, s.Amount)
	}
}

func (p *player) refund(s *sale) {
	remaining := s.Amount - s.AmountRefunded
	amount, pending := pick(p, remaining, (remaining+1)/2), p.oneIn(4)
	create := p.stripe.Refund
	if pending {
		create = p.stripe.RefundPending
	}
	id := p.did("refund", create(s.PaymentIntent, amount)).Refund
	p.refunded(s, amount)
	if pending && !p.oneIn(3) {
		p.did("settle refund", p.stripe.SettleRefund(id))
	}
	if !p.oneIn(4) {
		return
	}
	p.did("fail refund", p.stripe.FailRefund(id))
	s.move(RefundFailedEntry, amount, p.actedAt)
	s.AmountRefunded -= amount
	s.failedRefunds++
	s.failedAmount += amount
}

func (p *player) dispute(s *sale) {
	open, status := p.stripe.Dispute, stripesim.NeedsResponse
	if p.oneIn(3) {
		open, status = p.stripe.Inquiry, stripesim.WarningNeedsResponse
	}
	id := p.did("dispute", open(s.PaymentIntent)).Dispute
	if status.HoldsFunds() {
		s.move(DisputeEntry, -s.Amount, p.actedAt)
	}
	for !status.Closed() && p.IntN(4) > 0 {
		held := status.HoldsFunds()
		status = pick(p, disputeMoves[status]...)
		p.did("move dispute to "+string(status), p.stripe.UpdateDispute(id, status))
		if status == stripesim.Won {
			s.move(DisputeWonEntry, s.Amount, p.actedAt)
		} else if status.HoldsFunds() && !held {
			s.move(DisputeEntry, -s.Amount, p.actedAt)
		}
	}
	s.disputes = append(s.disputes, status)
}

var disputeMoves = map[stripesim.DisputeStatus][]stripesim.DisputeStatus{
	stripesim.WarningNeedsResponse: {stripesim.WarningClosed, stripesim.WarningUnderReview, stripesim.NeedsResponse},
	stripesim.WarningUnderReview:   {stripesim.WarningClosed, stripesim.NeedsResponse},
	stripesim.NeedsResponse:        {stripesim.Lost, stripesim.UnderReview},
	stripesim.UnderReview:          {stripesim.Won, stripesim.Won, stripesim.Lost},
}
