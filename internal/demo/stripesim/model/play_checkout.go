package model

import (
	"fmt"

	"paidonce/internal/demo/stripesim"
)

func (p *player) checkout() {
	c := stripesim.Checkout{
		Buyer:             p.buyer(),
		PaymentLink:       p.oneIn(4),
		InvoiceCreation:   p.oneIn(4),
		ClientReferenceID: pick(p, "", "user-1", "user-2"),
		Application:       p.application(),
		PaymentMetadata:   p.paymentMetadata(),
	}
	var s *sale
	c.Items, s = p.goods(c.Buyer, true)
	c.Currency, c.Extras, s.linked = s.Currency, p.extras(s, c.Items), c.PaymentLink
	if p.oneIn(2) {
		s.named = s.Amount > 0 && p.oneIn(2)
		s.Reference = p.reference(!c.PaymentLink)
		if !s.named || p.oneIn(2) {
			c.OrderID = s.Reference
		}
		if s.named {
			c.PaymentOrderID = s.Reference
		}
	}
	p.payCheckout(s, c, !c.InvoiceCreation)
	p.aftermath(s)
}

// A sharedLink is a Payment Link whose metadata gives all its buyers the same order_id.
type sharedLink struct {
	id        string
	reference string
	named     bool // Its PaymentIntents have the order_id too.
}

// paymentLink has a few buyers use the shop's one shared Payment Link.
func (p *player) paymentLink() {
	if p.link == nil {
		p.link = &sharedLink{reference: fmt.Sprintf("link-%d", len(p.sales)), named: p.oneIn(3)}
		spec := stripesim.PaymentLink{Metadata: stripesim.Metadata{"order_id": p.link.reference}}
		if p.link.named {
			spec.PaymentMetadata = spec.Metadata
		}
		p.link.id = p.stripe.AddPaymentLink(spec)
	}
	for range 1 + p.IntN(3) {
		b := p.buyer()
		items, s := p.goods(b, false)
		s.Reference, s.named, s.linked = p.link.reference, p.link.named, true
		p.payCheckout(s, stripesim.Checkout{Link: p.link.id, Items: items, Currency: s.Currency, Buyer: b}, false)
		p.aftermath(s)
	}
}

// payCheckout lets the buyer retype a declined card until the session completes or they give up.
func (p *player) payCheckout(s *sale, c stripesim.Checkout, mayAuthorise bool) stripesim.Outcome {
	s.ClientReferenceID, s.onSession = c.ClientReferenceID, c.OrderID != "" || c.Link != ""
	p.didFor(s, "open checkout", p.stripe.OpenCheckout(c))
	for tries := 1; ; tries++ {
		outcome := p.outcome(mayAuthorise)
		p.challenge(s, outcome, p.stripe.PayCheckout, s.Session)
		p.attempt(s, outcome, p.stripe.PayCheckout, s.Session)
		s.completed = outcome != stripesim.Declined || s.Amount == 0
		if s.completed {
			return outcome
		}
		if tries == maxTries || p.oneIn(3) {
			if p.oneIn(2) {
				p.did("expire", p.stripe.ExpireCheckout(s.Session))
				s.Status = Canceled
			}
			return outcome
		}
	}
}

// noSale plays a session that must leave no order.
func (p *player) noSale() {
	if p.oneIn(2) {
		p.did("save a card", p.stripe.Checkout(stripesim.Checkout{Setup: true, Buyer: p.buyer()}))
		return
	}
	opened := p.did("open checkout", p.stripe.OpenCheckout(stripesim.Checkout{OrderID: p.reference(true)}))
	p.did("expire", p.stripe.ExpireCheckout(opened.Session))
}
