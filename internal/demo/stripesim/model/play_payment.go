package model

import "paidonce/internal/demo/stripesim"

func (p *player) outcome(mayAuthorise bool) stripesim.Outcome {
	if mayAuthorise && p.oneIn(6) {
		return stripesim.Authorised
	}
	return pick(p, stripesim.Succeeds, stripesim.Succeeds, stripesim.Succeeds, stripesim.Declined, stripesim.Processing)
}

// payAction is an action of the simulator that tries to pay the object with this ID.
type payAction func(id string, outcome stripesim.Outcome) stripesim.Result

// attempt has the buyer try to pay, and plays what follows from a bank debit or an authorisation.
func (p *player) attempt(s *sale, outcome stripesim.Outcome, try payAction, id string) {
	p.didFor(s, "try to pay", try(id, outcome))
	p.follow(s, outcome)
}

// challenge may have the bank ask for 3-D Secure before a card's first attempt is decided.
func (p *player) challenge(s *sale, outcome stripesim.Outcome, try payAction, id string) {
	if s.Amount > 0 && !s.failed && outcome != stripesim.Processing && p.oneIn(6) {
		p.didFor(s, "challenge", try(id, stripesim.Challenged))
		s.challenged = true
	}
}

// paid records that the latest action paid the whole of a sale.
func (p *player) paid(s *sale) {
	s.Status = Paid
	s.move(SaleEntry, s.Amount, p.actedAt)
}

// follow plays what comes after an attempt to pay, and sets the status that the payment ends with.
func (p *player) follow(s *sale, outcome stripesim.Outcome) {
	switch {
	case outcome == stripesim.Succeeds || s.Amount == 0:
		p.paid(s)
	case outcome == stripesim.Declined:
		s.Status, s.failed = Failed, true
	case p.oneIn(4) && (s.Invoice == "" || !s.failed):
		// A failed invoice is never left with a new debit under way, because its
		// status would then depend on whether the ledger has a key.
		s.Status = Pending
	case outcome == stripesim.Processing && p.oneIn(3):
		p.didFor(s, "fail", p.stripe.Fail(s.PaymentIntent))
		s.Status, s.failed = Failed, true
	case outcome == stripesim.Processing:
		p.didFor(s, "settle", p.stripe.Settle(s.PaymentIntent))
		p.paid(s)
	case p.oneIn(3):
		p.cancel(s)
	default:
		if p.oneIn(2) {
			s.Amount, s.reduced = s.Amount/2, true
		}
		p.didFor(s, "capture", p.stripe.Capture(s.PaymentIntent, s.Amount))
		p.paid(s)
	}
}

func (p *player) cancel(s *sale) {
	p.did("cancel", p.stripe.Cancel(s.PaymentIntent))
	s.Status = Canceled
}

func (p *player) directPayment() {
	b := p.buyer()
	_, s := p.goods(b, false)
	s.named = !p.oneIn(3)
	if s.named {
		s.Reference = p.reference(true)
	}
	payment := stripesim.Payment{
		Amount: s.Amount, Currency: s.Currency, OrderID: s.Reference, Buyer: b,
		Application: p.application(), Metadata: p.paymentMetadata(),
	}
	p.didFor(s, "create payment", p.stripe.CreatePayment(payment))
	for range maxTries {
		outcome := p.outcome(true)
		p.challenge(s, outcome, p.stripe.Confirm, s.PaymentIntent)
		p.attempt(s, outcome, p.stripe.Confirm, s.PaymentIntent)
		if s.Status != Failed || p.oneIn(3) {
			break
		}
	}
	if s.Status == Failed && p.oneIn(2) {
		p.cancel(s)
	}
	p.aftermath(s)
}
