package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"paidonce/internal/demo/stripesim"
)

const maxTries = 3

// Source makes the random choices; *rand.Rand is one. Zero is always the plainest choice, so that
// shrinking leads to simple histories.
type Source interface{ IntN(n int) int }

// SourceFunc makes a Source of a function, such as one that draws from rapid.
type SourceFunc func(n int) int

// IntN returns a number from 0 to n-1.
func (f SourceFunc) IntN(n int) int { return f(n) }

// History is what happened in a shop.
type History struct {
	Events stripesim.Events
	Steps  []string // One line for each action, which a failing test prints.

	sales         []*sale
	subscriptions []*subscriber
}

// Play plays a number of stories. A story is one sale or subscription and what became of it. Play stops
// the simulator's clock and moves it forward by a few seconds in each story, so start that clock in the past.
func Play(s *stripesim.Stripe, source Source, stories int) *History {
	p := &player{Source: source, stripe: s}
	s.Advance(0)
	for range stories {
		pick(p, p.checkout, p.checkout, p.directPayment, p.invoice, p.subscription, p.noSale)()
	}
	return &p.History
}

type player struct {
	Source
	History
	stripe     *stripesim.Stripe
	references []string // The references that a later sale may use again.
	actedAt    int64    // The second of the latest action.
	plans      []plan
}

func pick[T any](p *player, choices ...T) T { return choices[p.IntN(len(choices))] }

func (p *player) oneIn(n int) bool { return p.IntN(n) == n-1 }

func (p *player) tick() { p.stripe.Advance(time.Second) }

// did records an action. Half of the time it then moves the clock on, so that some actions share a second.
func (p *player) did(action string, r stripesim.Result) stripesim.Result {
	p.actedAt = p.stripe.Now().Unix()
	p.Events = append(p.Events, r.Events...)
	p.Steps = append(p.Steps, fmt.Sprintf("%d %s %s: %v", p.actedAt, action,
		cmp.Or(r.Invoice, r.PaymentIntent, r.Session), r.Events.Types()))
	if p.oneIn(2) {
		p.tick()
	}
	return r
}

func (p *player) newSale(amount int64, currency, email string) *sale {
	s := &sale{Order: Order{Status: Pending, Amount: amount, Currency: currency, Email: email}}
	p.sales = append(p.sales, s)
	return s
}

// didFor records an action on a sale, and notes the IDs of any objects that the action made for it.
func (p *player) didFor(s *sale, action string, r stripesim.Result) {
	if s.Subscription == "" {
		s.billedAt = p.stripe.Now().Unix()
	}
	p.did(action, r)
	s.Session, s.PaymentIntent = cmp.Or(s.Session, r.Session), cmp.Or(s.PaymentIntent, r.PaymentIntent)
	s.Invoice, s.Subscription = cmp.Or(s.Invoice, r.Invoice), cmp.Or(s.Subscription, r.Subscription)
}

func (p *player) buyer() stripesim.Buyer {
	n := p.IntN(5)
	b := stripesim.Buyer{Email: fmt.Sprintf("buyer%d@example.com", n), Name: fmt.Sprintf("Sample Buyer %d", n)}
	if p.oneIn(3) {
		address := stripesim.Address{Line1: "1 Sample Street", City: "Sampleton", PostalCode: "00000", Country: "US"}
		b.Shipping = &stripesim.Shipping{Name: b.Name, Address: address}
	}
	if p.oneIn(4) {
		b.Customer = p.did("create customer", p.stripe.CreateCustomer(b)).Customer
	}
	return b
}

// goods chooses what the buyer buys, and starts a sale for it.
func (p *player) goods(b stripesim.Buyer, mayBeFree bool) ([]stripesim.Item, *sale) {
	s := p.newSale(0, pick(p, "usd", "eur", "jpy"), b.Email)
	free := mayBeFree && p.oneIn(10)
	items := make([]stripesim.Item, pick(p, 1, 1, 1, 2, 3, 12))
	unit := int64(500 + 100*p.IntN(50))
	for i := range items {
		items[i] = stripesim.Item{Name: fmt.Sprintf("Sample product %d", i+1), Quantity: int64(1 + i%3)}
		if !free {
			items[i].Amount = unit
		}
		s.Amount += items[i].Amount * items[i].Quantity
	}
	return items, s
}

func (p *player) reference(shareable bool) string {
	if shareable && len(p.references) > 0 && p.oneIn(3) {
		return pick(p, p.references...)
	}
	reference := fmt.Sprintf("order-%d", len(p.sales))
	if shareable {
		p.references = append(p.references, reference)
	}
	return reference
}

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
	if s.failed && (outcome == stripesim.Processing || s.Subscription != "") {
		p.tick()
	}
	p.didFor(s, "try to pay", try(id, outcome))
	p.follow(s, outcome)
}

// follow plays what comes after an attempt to pay, and sets the status that the payment ends with.
func (p *player) follow(s *sale, outcome stripesim.Outcome) {
	switch {
	case outcome == stripesim.Succeeds || s.Amount == 0:
		s.Status = Paid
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
		s.Status = Paid
	case p.oneIn(3):
		p.cancel(s)
	default:
		s.Amount = pick(p, s.Amount, s.Amount/2)
		p.didFor(s, "capture", p.stripe.Capture(s.PaymentIntent, s.Amount))
		s.Status = Paid
	}
}

func (p *player) cancel(s *sale) {
	p.did("cancel", p.stripe.Cancel(s.PaymentIntent))
	s.Status = Canceled
}

func (p *player) checkout() {
	c := stripesim.Checkout{
		Buyer:             p.buyer(),
		PaymentLink:       p.oneIn(2),
		InvoiceCreation:   p.oneIn(4),
		ClientReferenceID: pick(p, "", "user-1", "user-2"),
	}
	var s *sale
	c.Items, s = p.goods(c.Buyer, true)
	c.Currency = s.Currency
	if p.oneIn(2) {
		s.named = s.Amount > 0 && p.oneIn(2)
		onSession := !s.named || p.oneIn(2)
		s.Reference = p.reference(onSession && !c.InvoiceCreation)
		if onSession {
			c.OrderID = s.Reference
		}
		if s.named {
			c.PaymentOrderID = s.Reference
		}
	}
	p.payCheckout(s, c, !c.InvoiceCreation)
	p.aftermath(s)
}

// payCheckout lets the buyer retype a declined card until the session completes or they give up.
func (p *player) payCheckout(s *sale, c stripesim.Checkout, mayAuthorise bool) stripesim.Outcome {
	p.didFor(s, "open checkout", p.stripe.OpenCheckout(c))
	for tries := 1; ; tries++ {
		outcome := p.outcome(mayAuthorise)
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

func (p *player) directPayment() {
	b := p.buyer()
	_, s := p.goods(b, false)
	s.named = !p.oneIn(3)
	if s.named {
		s.Reference = p.reference(true)
	}
	payment := stripesim.Payment{Amount: s.Amount, Currency: s.Currency, OrderID: s.Reference, Buyer: b}
	p.didFor(s, "create payment", p.stripe.CreatePayment(payment))
	for range maxTries {
		p.attempt(s, p.outcome(true), p.stripe.Confirm, s.PaymentIntent)
		if s.Status != Failed || p.oneIn(3) {
			break
		}
	}
	if s.Status == Failed && p.oneIn(2) {
		p.cancel(s)
	}
	p.aftermath(s)
}

func (p *player) invoice() {
	b := p.buyer()
	items, s := p.goods(b, true)
	p.didFor(s, "issue invoice", p.stripe.Invoice(stripesim.Invoice{Items: items, Currency: s.Currency, Buyer: b}))
	if s.Amount == 0 {
		s.Status = Paid
		return
	}
	if !p.oneIn(4) {
		p.attempt(s, p.outcome(false), p.stripe.PayInvoice, s.Invoice)
		p.retryInvoice(s)
	}
	if s.PaymentIntent == "" || s.Status == Failed {
		switch p.IntN(4) {
		case 1:
			p.did("pay out of band", p.stripe.PayOutOfBand(s.Invoice))
			s.Status, s.outOfBand = Paid, true
		case 2:
			p.void(s)
		case 3:
			p.did("write off", p.stripe.MarkUncollectible(s.Invoice))
		}
	}
	p.aftermath(s)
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

// noSale plays a session that must leave no order.
func (p *player) noSale() {
	if p.oneIn(2) {
		p.did("save a card", p.stripe.Checkout(stripesim.Checkout{Setup: true, Buyer: p.buyer()}))
		return
	}
	opened := p.did("open checkout", p.stripe.OpenCheckout(stripesim.Checkout{OrderID: p.reference(true)}))
	p.did("expire", p.stripe.ExpireCheckout(opened.Session))
}

// aftermath plays the refunds and disputes of a payment.
func (p *player) aftermath(s *sale) {
	if !s.collected() {
		return
	}
	for range pick(p, 0, 0, 0, 1, 1, 2, 3) {
		if p.oneIn(3) {
			p.dispute(s)
		} else if s.AmountRefunded < s.Amount && !slices.ContainsFunc(s.disputes, stripesim.DisputeStatus.HoldsFunds) {
			p.refund(s)
		}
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
	s.refunds++
	if pending && !p.oneIn(3) {
		p.did("settle refund", p.stripe.SettleRefund(id))
	}
	if !p.oneIn(4) {
		s.AmountRefunded += amount
		return
	}
	p.did("fail refund", p.stripe.FailRefund(id))
	s.failedRefunds++
	s.failedAmount += amount
	// Another refund in this second could bring the charge back to an earlier state.
	p.tick()
}

func (p *player) dispute(s *sale) {
	open, status := p.stripe.Dispute, stripesim.NeedsResponse
	if p.oneIn(3) {
		open, status = p.stripe.Inquiry, stripesim.WarningNeedsResponse
	}
	id := p.did("dispute", open(s.PaymentIntent)).Dispute
	for !status.Closed() && p.IntN(4) > 0 {
		status = pick(p, disputeMoves[status]...)
		p.did("move dispute to "+string(status), p.stripe.UpdateDispute(id, status))
	}
	s.disputes = append(s.disputes, status)
}

var disputeMoves = map[stripesim.DisputeStatus][]stripesim.DisputeStatus{
	stripesim.WarningNeedsResponse: {stripesim.WarningClosed, stripesim.WarningUnderReview, stripesim.NeedsResponse},
	stripesim.WarningUnderReview:   {stripesim.WarningClosed, stripesim.NeedsResponse},
	stripesim.NeedsResponse:        {stripesim.Lost, stripesim.UnderReview},
	stripesim.UnderReview:          {stripesim.Won, stripesim.Won, stripesim.Lost},
}
