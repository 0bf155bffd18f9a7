package model

import "paidonce/internal/demo/stripesim"

func (p *player) invoice() {
	b := p.buyer()
	items, s := p.goods(b, true)
	spec := stripesim.Invoice{Items: items, Currency: s.Currency, Extras: p.extras(s, items), Application: p.application()}
	if b.Customer != "" && s.Amount > 0 && p.oneIn(2) {
		balance := pick(p, 100, s.Amount)
		p.did("credit the customer", p.stripe.CreditCustomer(b.Customer, balance))
		s.Amount -= balance
	}
	spec.Buyer = b
	p.didFor(s, "issue invoice", p.stripe.Invoice(spec))
	if s.Amount == 0 {
		s.Status = Paid
		return
	}
	if s.Amount > 100 && p.oneIn(8) {
		p.did("credit a part", p.stripe.Credit(s.Invoice, stripesim.CreditNote{Amount: 50}))
		s.Amount, s.reduced = s.Amount-50, true
	}
	if p.oneIn(8) {
		p.payInParts(s)
		return
	}
	if !p.oneIn(4) {
		outcome := p.outcome(false)
		p.challenge(s, outcome, p.stripe.PayInvoice, s.Invoice)
		p.attempt(s, outcome, p.stripe.PayInvoice, s.Invoice)
		p.retryInvoice(s)
	}
	if s.PaymentIntent == "" || s.Status == Failed {
		switch p.IntN(5) {
		case 1:
			p.did("pay out of band", p.stripe.PayOutOfBand(s.Invoice))
			s.Status, s.outOfBand = Paid, true
			s.moveOutsideStripe(SaleEntry, s.Amount, p.actedAt)
		case 2:
			p.void(s)
		case 3:
			p.did("write off", p.stripe.MarkUncollectible(s.Invoice))
		case 4:
			p.did("credit the rest", p.stripe.Credit(s.Invoice, stripesim.CreditNote{}))
			s.Status, s.Amount, s.credited, s.reduced = Canceled, 0, true, true
		}
	}
	p.aftermath(s)
}

// payInParts pays half of an invoice, and most often the rest as well.
func (p *player) payInParts(s *sale) {
	pay := func(amount int64) {
		part := p.did("pay a part", p.stripe.PayPart(s.Invoice, amount))
		s.parts = append(s.parts, part.PaymentIntent)
		s.move(SaleEntry, amount, p.actedAt)
	}
	pay(s.Amount / 2)
	if !p.oneIn(4) {
		pay(s.Amount - s.Amount/2)
		s.Status = Paid
	}
}

func (p *player) retryInvoice(s *sale) {
	if s.Status == Failed && p.oneIn(2) {
		p.attempt(s, p.outcome(false), p.stripe.PayInvoice, s.Invoice)
	}
}

func (p *player) void(s *sale) {
	p.did("void", p.stripe.VoidInvoice(s.Invoice))
	s.Status = Canceled
}
